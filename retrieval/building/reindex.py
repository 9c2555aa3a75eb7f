"""Embedding an index's references again with another model.

Rows keep their hashes and species their codes, so decisions, renames, removals and credits all still hold.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.errors import PhotoError, RetrievalError, Skipped, list_skipped
from retrieval.base.progress import log
from retrieval.building.dictionary import add_ten_crop
from retrieval.building.ingest import store_as_they_come
from retrieval.building.marks import decode_for_marks, embed_marks
from retrieval.building.update import IndexUpdate
from retrieval.embedding.embedder import Embedder
from retrieval.index.catalogue import CATALOGUE, PASSED
from retrieval.index.manifest import HEAD, LESSONS, TEN_CROP
from retrieval.index.row_files import read_rows
from retrieval.index.segments import Segment
from retrieval.index.snapshot import Snapshot
from retrieval.index.species import Species, SpeciesTable
from retrieval.index.writer import Writer
from retrieval.photos.archives import PhotoReader
from retrieval.photos.turning import Upright
from retrieval.references.embed import Embedded, Row, embed_rows, read_photos
from retrieval.references.stored import in_disk_order


def check_request(old: Snapshot, new: Path, from_head: bool) -> None:
    if old.root.resolve() == new.resolve():
        raise RetrievalError(f"{old.root} is never changed by reindexing. Give a new folder as --index.")
    if not (old.segments() or from_head):
        raise RetrievalError(f"{old.root} has no reference photos or marks to embed.")


def reindex(old: Snapshot, embedder: Embedder, update: IndexUpdate) -> None:
    """What the new index already holds is left as it is, so this resumes, and takes in photos that have come back."""
    writer, report = update.writer, update.report
    report.unit = "reference"
    passed = pa.concat_tables(
        [PASSED.empty_table(), *(read_rows(old.root, old.content(name), PASSED) for name in old.manifest.passed)]
    )
    if _has_diverged(writer, old, passed):
        raise RetrievalError(
            f"{writer.root} is no unfinished copy of {old.root}: it holds references, names or removals that differ. "
            "Give a new folder as --index."
        )
    # Of two species with one code, the table keeps the later.
    writer.species = SpeciesTable([*(replace(species, in_head=False) for species in old.species), *writer.species])
    writer.set_passed(passed)
    writer.manifest.withdrawn |= old.manifest.withdrawn

    rows = _catalogue(old.segments(), CATALOGUE.names)
    wanted = rows.filter(pc.invert(pc.is_in(rows["hash"], _catalogue(writer.centred, ["hash"])["hash"])))
    report.already_stored = len(rows) - len(wanted)
    store_as_they_come(update, _embedded(wanted, embedder, old.species), len(wanted))
    if len(rows) and not writer.centred:
        raise RetrievalError(
            f"None of the photos of {old.root} can be read. If they were moved, run `retrieval add` on their new "
            f"place with that index.\n{list_skipped(report.skipped)}"
        )
    if old.segments(TEN_CROP):
        add_ten_crop(embedder, update)


def warn_of_losses(old: Snapshot, new: Snapshot) -> None:
    """What was fitted to the old model's vectors can't come along."""
    if lost := [species.name for species in old.species.present() if not new.species[species.code].present]:
        names = ", ".join(lost[:10]) + (f" and {len(lost) - 10:,} more" if len(lost) > 10 else "")
        log.warning("The new index has no reference for these species, and can't find them: %s.", names)
    for kind in sorted(old.manifest.learned.keys() - new.manifest.learned.keys()):
        what, remedy = kind, f"`retrieval train {kind}` makes a new one"
        if kind == HEAD:
            remedy = "--from-head takes the new model's"
        elif kind.startswith(LESSONS):
            what, remedy = (
                "record of what a project learned",
                "`retrieval teach --keep` on that project makes a new one",
            )
        log.warning("The old index's %s fits only the old model, and stays behind. %s.", what, remedy)


def _catalogue(segments: list[Segment], columns: list[str]) -> pa.Table:
    empty = CATALOGUE.empty_table().select(columns)
    return pa.concat_tables([empty, *(segment.catalogue(columns) for segment in segments)])


def _has_diverged(writer: Writer, old: Snapshot, old_passed: pa.Table) -> bool:
    """Whether either index was changed in a way that copying on would undo or muddle."""

    def has_extra_rows(ours: pa.Table, theirs: pa.Table) -> bool:
        keys = ["hash", "species"]
        return bool(len(ours.select(keys).join(theirs.select(keys), keys, join_type="left anti")))

    old_species = {species.code: species for species in old.species}

    def differs(ours: Species) -> bool:
        if (theirs := old_species.get(ours.code)) is None:
            return not ours.in_head
        is_renamed = writer.species.find(theirs.name) is not ours
        return is_renamed or (ours.removed, ours.background) != (theirs.removed, theirs.background)

    passed = writer.passed()
    return (
        has_extra_rows(_catalogue(writer.centred, ["hash", "species"]), _catalogue(old.segments(), ["hash", "species"]))
        or has_extra_rows(passed.filter(passed["removed"]), old_passed.filter(old_passed["removed"]))
        or any(map(differs, writer.species))
    )


def _embedded(catalogue: pa.Table, embedder: Embedder, species: SpeciesTable) -> Iterator[Embedded]:
    is_mark = catalogue["parent"].is_valid()
    marks = in_disk_order(catalogue.filter(is_mark).sort_by("parent"))
    for _, rows in groupby(marks, lambda row: (row["source"], row["parent"])):
        yield _marks_of_one_photo(list(rows), embedder, species)
    yield from embed_rows(in_disk_order(catalogue.filter(pc.invert(is_mark))), embedder)


def _marks_of_one_photo(rows: list[Row], embedder: Embedder, species: SpeciesTable) -> Embedded:
    with PhotoReader() as reader:
        [read] = read_photos(rows[:1], reader, lambda _, content: content, 1)
    try:
        if isinstance(read, Skipped):
            raise PhotoError(read.reason)
        first, content = read
        upright = Upright.of(content)
        now = {"identity": first["identity"], "turn": upright.turn}
        turned = [row | now | {"box": upright.box(row["box"], row["turn"])} for row in rows]
        embedded, vectors = embed_marks(embedder, content, decode_for_marks(embedder, content, turned), turned)
        return Embedded(len(rows), embedded, vectors, [])
    except PhotoError as error:
        skipped = [
            Skipped(f"the mark of {species[row['species']].name} on {row['source']}", str(error)) for row in rows
        ]
        return Embedded(len(rows), [], np.empty((0, embedder.model.dimensions), np.float32), skipped)
