"""Bringing an index's marks and species into line with the decisions, which are the only truth about them."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.base.progress import log
from retrieval.building.build import changing
from retrieval.building.marks import add_drawn
from retrieval.building.removal import drop_marks
from retrieval.building.species_changes import SpeciesChange, follow, is_in_line
from retrieval.decisions.file import Log
from retrieval.decisions.kinds import Decision, Marked, MarkRemoved, SpeciesRemoved, SpeciesRenamed
from retrieval.decisions.review import Reviews
from retrieval.embedding.embedder import Embedder
from retrieval.index.manifest import Manifest, read_manifest
from retrieval.index.marks import MarksByPhoto, stored_marks
from retrieval.index.snapshot import Snapshot
from retrieval.references.marks import Mark
from retrieval.results.photo import Photo
from retrieval.survey.relinking import content_of
from retrieval.survey.survey import Survey

_WAIT_SECONDS = 30  # for another app that is storing its own marks


@dataclass
class Differences:
    lacking: dict[Path, list[Mark]] = field(default_factory=lambda: defaultdict(list))
    surplus: list[str] = field(default_factory=list)
    removed: list[tuple[Photo, Decision]] = field(default_factory=list)  # taken out of the index by a person

    def __bool__(self) -> bool:
        return bool(self.lacking or self.surplus or self.removed)


def differences(survey: Survey, reviews: Reviews, snapshot: Snapshot) -> Differences:
    """A mark that no decision knows of came from a table or from another survey, and is left alone."""
    found, key = Differences(), reviews.taxonomy.key
    if not (
        marked := [(photo, mark_history) for photo in survey.plots if (mark_history := reviews[photo].mark_history)]
    ):
        return found
    stored = {mark.hash: mark for mark in stored_marks(snapshot.segments())}
    by_photo = MarksByPhoto(stored.values())
    for photo, history in marked:
        others = {
            indexed_mark.box
            for indexed_mark in by_photo.on(photo.identity, photo.hash, Path(photo.path))
            if indexed_mark.hash not in history
        }
        for hash, said in history.items():
            mark, is_wanted = said.decision, isinstance(said.decision, Marked)
            if hash in stored and is_wanted and key(snapshot.species[stored[hash].species].name) == key(mark.name):
                continue
            if hash in stored:
                found.surplus.append(hash)
            if not is_wanted or not mark.box or mark.box in others:
                continue
            if snapshot.manifest.withdrawn.get(hash, 0) > said.clock:
                found.removed.append((photo, MarkRemoved(name=mark.name, reference=hash)))
            elif Path(photo.path).exists() and not snapshot.is_shelved(hash, mark.name):
                found.lacking[Path(photo.path)].append(
                    Mark(mark.box, mark.name, mark.background, mark.reviewer or None, hash=hash, turn=mark.turn)
                )
    return found


def are_species_in_line(manifest: Manifest, decisions: Log) -> bool:
    return is_in_line(manifest, *_species_changes(decisions))


def heal_species(root: Path, decisions: Log) -> bool:
    """Apply the renames, merges and removals that stand, and take back the others. Returns whether any were."""
    if are_species_in_line(read_manifest(root), decisions):
        return False
    with changing(root, wait=_WAIT_SECONDS) as update:
        follow(update.writer, *_species_changes(decisions))
    return True


def _species_changes(decisions: Log) -> tuple[list[SpeciesChange], set[str]]:
    """Those that stand, and the ids of all."""
    wanted = [
        SpeciesChange(entry.step, change.instead_of, new_name=change.name)
        if isinstance(change := entry.decision, SpeciesRenamed)
        else SpeciesChange(entry.step, change.name, is_removal=isinstance(change, SpeciesRemoved))
        for entry in decisions.species_changes
    ]
    return wanted, {entry.step for entry in decisions.project_entries}


def heal_marks(embedder: Embedder, root: Path, survey: Survey, reviews: Reviews) -> None:
    """A mark that can't be stored is still in the decisions, and is tried again the next time."""
    if not (found := differences(survey, reviews, Snapshot.open(root))):
        return
    if found.removed:
        survey.decisions.add(found.removed, "", reviews.taxonomy.species)
    readable = {}
    for photo in survey.plots:
        if marks := found.lacking.get(Path(photo.path)):
            with suppress(PhotoError):
                content_of(photo)
                readable[Path(photo.path)] = marks
    if not (readable or found.surplus):
        return
    try:
        with changing(root, embedder.model, wait=_WAIT_SECONDS) as update:
            if surplus := {mark.hash for mark in stored_marks(update.writer.centred)}.intersection(found.surplus):
                drop_marks(update.writer, surplus)
                update.commit()  # which counts again what each species has left
            add_drawn(embedder, update, readable)
    except OSError as error:
        raise RetrievalError(f"The marks are saved, but the index has not taken them in: {error.strerror}.") from error
    for skipped in update.report.skipped:
        log.warning("A mark on %s is saved, but the index has not taken it in: %s.", skipped.path, skipped.reason)
