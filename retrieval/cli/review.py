"""`retrieval review`."""

from pathlib import Path

import click

from retrieval.cli.app import open_page, page_options
from retrieval.cli.common import PATH


@click.command(short_help="Check a survey's results in your browser.")
@click.argument("survey", type=PATH, metavar="SURVEY.json")
@page_options
@click.option("--index", type=PATH, metavar="DIR", help="The survey's index, if it has moved.")
def review(survey: Path, reviewer: str, port: int, no_browser: bool, device: str, index: Path | None) -> None:
    """Accept, reject, correct and add species on a local page: that of `retrieval app`.

    Decisions are kept in review-decisions.sqlite, beside the survey.

    \b
    Example:
      retrieval review survey.json --reviewer "Your Name"
    """
    survey.stat()  # a mistyped name must not look like a new project
    open_page(f"Reviewing {survey}", survey, reviewer, port, no_browser, device, index)
