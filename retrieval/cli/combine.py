"""`retrieval combine`."""

from pathlib import Path

import click

from retrieval.cli import common
from retrieval.cli.common import PATH


@click.command(short_help="Take in the review work that was done on other copies.")
@click.argument("survey", type=PATH, metavar="SURVEY.json")
@click.argument("others", nargs=-1, type=PATH, metavar="[OTHER]...")
@click.option("--force", is_flag=True, help="Go on even if a merge or a removal there takes work that was done here.")
def combine(survey: Path, others: tuple[Path, ...], force: bool) -> None:
    """Add the decisions and marks of other copies of a project to this one.

    OTHER is a copy's survey, its folder or its decisions file, and is left as it is. Copies of the decisions file
    that lie beside SURVEY, as a sync tool leaves them, are taken in too. Where people disagree, both sides are kept
    and review shows them.

    \b
    Example:
      retrieval combine survey.json ../laptop/survey.json
    """
    from retrieval.project.project import Project

    common.say(Project.open(survey, heal=False).combine(others, force=force).summary())
