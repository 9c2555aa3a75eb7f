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
from retrieval.inputs.names import name_key
from retrieval.photos.find import walk_photos
from retrieval.project.files import ProjectFiles
from retrieval.project.index_contents import IndexContents
from retrieval.references.sources import species_folder


def folders_to_restore(
    index: Index, name: str, files: ProjectFiles | None, folder: Path | None = None, roots: Sequence[Path] = ()
) -> tuple[Species, list[Path]]:
    """A removed species, and the folders of its photos: `folder`, or else its own under `roots`.

    Raises if there would be nothing to know it by.
    """
    snapshot = Snapshot.open(index.path)
    species = _removed(snapshot.species, name)
    folders = [folder] if folder else _folders_of(species, snapshot.species, roots)
    removals = (change for change in snapshot.manifest.changes if change.is_removal and change.segments)
    is_set_aside = any(fields["code"] == species.code for change in removals for fields in change.species)
    if not (folders or is_set_aside or species.in_head or _mark_count(species, files)):
        raise RetrievalError(
            f"The project's references have no folder of {species.name}. Choose the folder of its photos, "
            "or mark it on a quadrat photo."
        )
    return species, folders


def add_photos_again(index: Index, species: Species, folders: Sequence[Path], files: ProjectFiles | None) -> str:
    """Returns what the species has once it is back. A project's marks go back in at its next scoring."""
    if folders:
        index.add(folders, species=species.name, background=species.background)
    with changing(index.path) as update:
        removal.restore_species(update.writer, species.name)
    contents = IndexContents(index.path)
    stored_marks = sum(mark.species == species.code for mark in contents.marks.values())
    counts = {"reference": contents.species[species.code].photos - stored_marks, "mark": _mark_count(species, files)}
    parts = [counted(count, noun) for noun, count in counts.items() if count]
    return f"{species.name} is back in the index{', with ' if parts else ''}{' and '.join(parts)}."


def _mark_count(species: Species, files: ProjectFiles | None) -> int:
    reviews = [files.reviews_now()[photo] for photo in files.snapshot().plots] if files else []
    keys = set(map(name_key, species.labels))
    return sum(name_key(mark.name) in keys for review in reviews for mark in review.marks)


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
