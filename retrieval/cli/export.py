"""`retrieval export`."""

from pathlib import Path
from typing import Any

import click

from retrieval.cli import common
from retrieval.cli.common import PATH
from retrieval.exports.formats import DEFAULT_FORMATS, FORMATS

_DEFAULTS = ", ".join(f"{name} for {suffix}" for suffix, name in DEFAULT_FORMATS.items())


@click.command(short_help="Write a reviewed survey for R, Turboveg, Excel or GBIF, or as a report.")
@click.argument("survey", type=PATH, metavar="SURVEY.json")
@click.option("--out", required=True, type=PATH, metavar="FILE", help="The file to write.")
@click.option(
    "--format",
    type=click.Choice(list(FORMATS)),
    metavar="NAME",
    help=f"One of {', '.join(FORMATS)}.  [default: {_DEFAULTS}]",
)
@common.by_option
@click.option(
    "--values",
    type=click.Choice(["presence", "cover", "braun-blanquet"]),
    help="What a matrix or an archive holds.  [default: presence in a matrix, cover in an archive]",
)
@click.option("--reviewed-only", is_flag=True, help="Only visits in which a person has checked every finding.")
@click.option(
    "--positions",
    metavar="WHICH",
    help="sheet: only the plot sheet's. exif: the camera's too. none. Or the degrees to round to, as in 0.1 or "
    "exif,0.1.  [default: sheet]",
)
@click.option("--title", metavar="TEXT", help="The archive's title.")
@click.option("--contact", metavar="TEXT", help='Who answers for the archive, as "Your Name <you@example.org>".')
@click.option("--licence", "--license", type=click.Choice(["CC0", "CC-BY", "CC-BY-NC"]), help="The archive's licence.")
@click.option("--date", metavar="DATE", help="A year, a day or a range for the archive's visits that have no date.")
@common.force_option
def export(survey: Path, out: Path, **options: Any) -> None:
    """Export a survey with its review decisions applied.

    \b
    Examples:
      retrieval export survey.json --format vegan --values cover --out matrix.csv
      retrieval export survey.json --reviewed-only --positions 0.1 --out archive.zip
    """
    from retrieval.exports.export import export as write
    from retrieval.project.project import Project

    common.check_suffix(out, tuple(DEFAULT_FORMATS))
    common.check_apart([out], [survey])
    project = Project.open(survey)
    for path in write(project, out, **options):
        common.say(f"Wrote {path}")
    common.finish(project.survey.skipped)
