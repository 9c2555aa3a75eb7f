"""`retrieval remove` and `retrieval rename`."""

from pathlib import Path

import click

from retrieval.cli import common
from retrieval.cli.common import PATH

_survey_option = click.option(
    "--survey",
    type=PATH,
    metavar="SURVEY.json",
    help="Decide it in this project, so that it can be undone and combined.",
)
_force_option = click.option("--force", is_flag=True, help="With --survey: go on even if it takes a colleague's work.")
_reviewer_option = click.option("--reviewer", default="", metavar="NAME", help="With --survey: your name.")


@click.command(short_help="Remove species or single photos.")
@click.argument("species", nargs=-1)
@click.option(
    "--photo", "photos", multiple=True, type=PATH, metavar="FILE", help="A photo, or a mark's hash. Repeatable."
)
@click.option("--with-marks", is_flag=True, help="Also remove every mark on those photos.")
@common.index_option
@_survey_option
@_reviewer_option
@_force_option
def remove(
    species: tuple[str, ...],
    photos: tuple[Path, ...],
    with_marks: bool,
    index: Path,
    survey: Path | None,
    reviewer: str,
    force: bool,
) -> None:
    """Remove species, by name or id, or photos. Running the build again does not bring them back.

    No command undoes a removal that was decided with --survey. Use Undo in the app, or project.undo() from Python,
    under the same reviewer's name.

    \b
    Examples:
      retrieval remove "Poa annua"
      retrieval remove --photo "references/Poa annua/blurred.jpg"
    """
    if not (species or photos):
        raise click.UsageError("Give a SPECIES, or --photo.")
    if survey and photos:
        raise click.UsageError("Photos are removed from an index. Leave out --survey.")
    if survey:
        from retrieval.project.project import Project

        project = Project.open(survey, reviewer, heal=False)
        for name in species:
            common.say(project.remove_species(name, force=force).message)
        return
    from retrieval.api import Index

    count = Index.open(index).remove(species, photos=photos, with_marks=with_marks)
    whole = f"{len(species)} species and " if species else ""
    common.say(f"Removed {whole}{count:,} {'photo' if count == 1 else 'photos'}.")
    if species:
        common.note(
            "Where a person marked or accepted a species, surveys keep it. "
            f'To undo this: retrieval add --restore --species "{species[0]}"'
        )


@click.command(short_help="Rename a species.")
@click.argument("old")
@click.argument("new")
@click.option("--merge", is_flag=True, help="If NEW is already a species, make the two one.")
@common.index_option
@_survey_option
@_reviewer_option
@_force_option
def rename(old: str, new: str, merge: bool, index: Path, survey: Path | None, reviewer: str, force: bool) -> None:
    """Rename a species. The old name stays as a synonym.

    No command undoes a renaming that was decided with --survey. Use Undo in the app, or project.undo() from Python,
    under the same reviewer's name.

    \b
    Example:
      retrieval rename "Aster alpinus" "Aster alpinus subsp. cebennensis"
    """
    if survey:
        from retrieval.project.project import Project

        common.say(Project.open(survey, reviewer, heal=False).rename(old, new, merge=merge, force=force).message)
        return
    from retrieval.api import Index

    Index.open(index).rename(old, new, merge=merge)
    common.say(f"{old} is now {new}")
