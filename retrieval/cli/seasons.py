"""`retrieval add-season` and `retrieval take-out`."""

from pathlib import Path

import click

from retrieval.base.words import counted
from retrieval.cli import common
from retrieval.cli.common import PATH

_survey = click.argument("survey", type=PATH, metavar="SURVEY.json")
_photos = click.argument("photos", nargs=-1, type=PATH, metavar="[PHOTOS]...")


@click.command("add-season", short_help="Add a new season's photos to a survey.")
@_survey
@_photos
@common.plots_option
@common.device_option
def add_season(survey: Path, photos: tuple[Path, ...], plots: tuple[Path, ...], device: str) -> None:
    """Add photos to a survey, and score them with its own index, recipe and checklist.

    The photos that it has keep their ids, plots, dates and positions, so a sheet needs rows only for the new ones.

    \b
    Example:
      retrieval add-season survey.json photos/2026 --plots plots-2026.xlsx
    """
    if not (photos or plots):
        raise click.UsageError("Give the PHOTOS to add, or --plots.")
    from retrieval.project.project import Project

    project = Project.open(survey, device=device)
    new = project.add_season(photos, plots=plots)
    common.say(f"Added {counted(len(new), 'photo')}. The survey has:")
    for folder, ids in project.photo_folders().items():
        common.say(f"  {counted(len(ids), 'photo')} in {folder}")
    common.finish(project.survey.skipped)


@click.command("take-out", short_help="Take a folder's photos out of a survey.")
@_survey
@_photos
@click.option("--missing", is_flag=True, help="Take out the photos whose files have gone.")
@click.option("--yes", is_flag=True, help="Don't ask first.")
def take_out(survey: Path, photos: tuple[Path, ...], missing: bool, yes: bool) -> None:
    """Take folders or single photos out of a survey. It says what they hold, and asks first.

    No file is deleted, and the photos' decisions count again if you add them again.

    \b
    Examples:
      retrieval take-out survey.json photos/trial
      retrieval take-out survey.json --missing
    """
    if not (photos or missing):
        raise click.UsageError("Give the PHOTOS to take out, or --missing.")
    from retrieval.project.project import Project

    project = Project.open(survey)
    common.note(project.take_out(photos, missing=missing, dry_run=True).question)
    if not yes:
        click.confirm("Take them out?", abort=True, err=True)
    common.say(project.take_out(photos, missing=missing).message)
