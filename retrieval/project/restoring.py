"""Bringing a removed species back into an index, with its photos and its marks."""

from collections.abc import Sequence
from pathlib import Path

from retrieval.api import Index
from retrieval.base.errors import RetrievalError
from retrieval.base.words import counted
from retrieval.building import removal
from retrieval.building.build import changing
from retrieval.index.snapshot import Snapshot
from retrieval.index.species import Species, SpeciesTable
from retrieval.photos.find import walk_photos
from retrieval.project.files import ProjectFiles
from retrieval.references.sources import species_folder


def restore_species(
    index: Index, name: str, files: ProjectFiles | None, folder: Path | None = None, roots: Sequence[Path] = ()
) -> str:
    """Returns what was done. Its photos are in `folder`, or else in its own folders under `roots`.

    The marks that the project's decisions hold of it go back into the index at the next scoring.
    """
    table = Snapshot.open(index.path).species
    species = _removed(table, name)
    folders = [folder] if folder else _folders_of(species, table, roots)
    reviews = [files.reviews_now()[photo] for photo in files.snapshot().plots] if files else []
    mark_count = sum(table.find(mark.name) is species for review in reviews for mark in review.marks)
    if not (folders or mark_count or species.in_head):
        raise RetrievalError(
            f"The project's references have no folder of {species.name}. Choose the folder of its photos, "
            "or mark it on a quadrat photo."
        )
    parts = []
    if folders:
        parts.append(
            counted(index.add(folders, species=species.name, background=species.background).added, "reference")
        )
    if mark_count:
        parts.append(counted(mark_count, "mark"))
    with changing(index.path) as update:
        removal.restore_species(update.writer, species.name)
    return f"{species.name} is back in the index{', with ' if parts else ''}{' and '.join(parts)}."


def allow_again(index: Index, name: str) -> str:
    """Bring a species back with no photos, and no project at hand. Returns what was done."""
    species = _removed(Snapshot.open(index.path).species, name)
    with changing(index.path) as update:
        removal.restore_species(update.writer, species.name)
    return (
        f"{species.name} is no longer kept out. Its marks come back when their survey is next scored, and its photos "
        "when you add them or build the index again."
    )


def _removed(table: SpeciesTable, name: str) -> Species:
    if (species := table.find(name)) is None or not species.removed:
        raise RetrievalError(f"{name} is not among the removed species.")
    return species


def _folders_of(species: Species, table: SpeciesTable, roots: Sequence[Path]) -> list[Path]:
    """The folders of this species' photos, without those that lie inside another of them."""
    found = {
        folder
        for root in roots
        for folder in {Path(entry).parent for entry in walk_photos(root, [])}
        if table.find(species_folder(str(root), folder.as_posix())[0]) is species
    }
    return sorted(folder for folder in found if found.isdisjoint(folder.parents))
