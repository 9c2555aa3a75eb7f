"""`retrieval relink`."""

from pathlib import Path

import click

from retrieval.base.errors import Skipped
from retrieval.cli import common
from retrieval.cli.common import PATH


@click.command(short_help="Find a survey's photos or its index after they have moved.")
@click.argument("survey", type=PATH, metavar="SURVEY.json")
@click.argument("folders", nargs=-1, type=PATH, metavar="[FOLDER]...")
@click.option("--index", type=PATH, metavar="DIR", help="Where the survey's index is now.")
def relink(survey: Path, folders: tuple[Path, ...], index: Path | None) -> None:
    """Look for a survey's photos in these folders, under any name, and save where they are.

    A project folder that moves as a whole needs none of this.

    \b
    Example:
      retrieval relink survey.json /media/backup/photos
    """
    if not (folders or index):
        raise click.UsageError("Give a FOLDER to look in, or --index.")
    from retrieval.project.project import Project

    files = Project.open(survey, heal=False).files
    missing = files.relink(list(folders), index)
    total = len(files.survey.plots)
    common.say(f"{total - len(missing):,} of {total:,} photos are in place.")
    common.finish([Skipped(photo.path, "not found") for photo in missing])
