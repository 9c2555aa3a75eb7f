"""Adding boxes and points on photos as references."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import PhotoError, RetrievalError, Skipped
from retrieval.building.ingest import store_as_they_come
from retrieval.building.spelling import respell_from_marks
from retrieval.building.update import IndexUpdate
from retrieval.embedding.embedder import Embedder
from retrieval.index.catalogue import BACKGROUND, CROP
from retrieval.index.manifest import CENTRE, CONTEXT, LOOK
from retrieval.index.marks import StoredMark, stored_marks
from retrieval.index.snapshot import Snapshot
from retrieval.inputs.names import is_another_plant, tidy_name
from retrieval.photos.decode import Picture, content_hash, decode, read_file
from retrieval.photos.identity import picture_identity
from retrieval.photos.turning import Upright
from retrieval.references.embed import Embedded, Row, as_rows
from retrieval.references.mark_files import read_marks
from retrieval.references.marks import Mark, box_within, mark_hash, region_of, squares_along
from retrieval.references.options import BuildOptions
from retrieval.tiling.cache import TileCache
from retrieval.tiling.layouts import Square
from retrieval.tiling.patches import widened
from retrieval.tiling.sources import open_source
from retrieval.tiling.surface import Features, Surface


class MarkedPhoto(NamedTuple):
    path: Path
    content: bytes
    hash: bytes
    identity: bytes
    upright: Upright
    modified: int

    @classmethod
    def read(cls, path: Path) -> "MarkedPhoto":
        content = read_file(path)
        upright = Upright.of(content)
        modified = path.stat().st_mtime_ns
        return cls(path.resolve(), content, content_hash(content), picture_identity(content), upright, modified)

    def marks_among(self, marks: Sequence[StoredMark]) -> list[StoredMark]:
        """Those that are on this photo, with their boxes as it is turned now."""
        on_photo = (mark for mark in marks if mark.is_on(self.identity.hex(), self.hash.hex(), self.path))
        return [replace(mark, box=self.upright.box(mark.box, mark.turn), turn=self.upright.turn) for mark in on_photo]


def add_drawn(embedder: Embedder, update: IndexUpdate, marks: Mapping[Path, Sequence[Mark]]) -> list[str]:
    """Add marks that a person drew, whatever was removed before. Returns the hashes of those that were new."""
    marker = _MarkEmbedder(embedder, update, restores=False, from_person=True)
    parts = [marker.embed(photo, on_photo) for photo, on_photo in marks.items()]
    update.report.skipped += [skipped for part in parts for skipped in part.skipped]
    if added := [bytes(row["hash"]).hex() for part in parts for row in part.rows if row["view"] == CENTRE]:
        update.store(as_rows(parts))
        respell_from_marks(update.writer, marker.species)
    return added


def add_mark(embedder: Embedder, update: IndexUpdate, photo: Path, mark: Mark) -> str:
    if not (added := add_drawn(embedder, update, {photo: [mark]})):
        reasons = [f"{item.path}: {item.reason}" for item in update.report.skipped]
        raise RetrievalError(f"The mark was not added: {next(iter(reasons), 'it is already a reference')}.")
    return added[0]


def add_marks(
    embedder: Embedder, update: IndexUpdate, table: Path, sources: Sequence[Path], options: BuildOptions
) -> None:
    """Add a table's marks, which are on photos among `sources`."""
    update.report.unit = "mark"
    plants = [species.name for species in update.writer.species.present() if not species.background]
    by_photo = read_marks(table, sources, update.report.skipped, options.background, plants)
    marker = _MarkEmbedder(embedder, update, options.restore, from_person=False)
    parts = (marker.embed(photo, marks) for photo, marks in by_photo.items())
    store_as_they_come(update, parts, sum(map(len, by_photo.values())))
    respell_from_marks(update.writer, marker.species)


def marks_on(snapshot: Snapshot, photo: Path) -> list[StoredMark]:
    try:
        return MarkedPhoto.read(photo).marks_among(stored_marks(snapshot.segments()))
    except PhotoError as error:
        raise RetrievalError(f"{photo}: {error}") from error


class _MarkEmbedder:
    """`from_person` is for marks that were drawn one by one, as opposed to those of a table."""

    def __init__(self, embedder: Embedder, update: IndexUpdate, restores: bool, from_person: bool) -> None:
        self._embedder, self._update, self._restores, self._from_person = embedder, update, restores, from_person
        self._stored = stored_marks(update.writer.centred)
        self.species: set[int] = set()

    def embed(self, path: Path, marks: Sequence[Mark]) -> Embedded:
        """The new marks of one photo, which is decoded once at most."""
        skipped: list[Skipped] = []
        vectors: Floats = np.empty((0, self._embedder.model.dimensions), np.float32)
        try:
            photo = MarkedPhoto.read(path)
            if rows := self._unstored_rows(photo, marks, skipped):
                picture = decode_for_marks(self._embedder, photo.content, rows)
                if rows := list(filter(self._update.accepts, rows)):
                    rows, vectors = embed_marks(self._embedder, photo.content, picture, rows)
        except PhotoError as error:
            rows, skipped = [], [Skipped(str(path), str(error))]
        return Embedded(len(marks), rows, vectors, skipped)

    def _unstored_rows(self, photo: MarkedPhoto, marks: Sequence[Mark], skipped: list[Skipped]) -> list[Row]:
        stored = {mark.box: mark for mark in photo.marks_among(self._stored)}
        rows = []
        for mark in marks:
            try:
                row = self._row(photo, mark)
            except PhotoError as error:
                skipped.append(Skipped(mark.where or str(photo.path), str(error)))
                continue
            if earlier := stored.get(row["box"]):
                row["hash"] = bytes.fromhex(earlier.hash)
            if earlier is None or earlier.species != row["species"]:
                rows.append(row)
            else:
                self._update.report.already_stored += 1
                if not earlier.photo.exists():
                    self._update.note_copy(row)
        return rows

    def _row(self, photo: MarkedPhoto, mark: Mark) -> Row:
        drawn_box = photo.upright.box(mark.box, mark.turn) if mark.turn else mark.box
        box = box_within(drawn_box, photo.upright.width, photo.upright.height)
        if not (name := tidy_name(mark.species) or (BACKGROUND if mark.background else "")):
            raise PhotoError("a mark needs a species' name")
        try:
            code = self._update.enter_marked(name, mark.background or is_another_plant(name), self._restores)
        except RetrievalError as error:
            # A table can be corrected and read again, whereas one drawn mark must not hold up the others.
            raise PhotoError(str(error).rstrip(".")) if self._from_person else error from None
        self.species.add(code)
        return {
            "species": code,
            "label": name,
            "author": mark.author,
            "kind": BACKGROUND if self._update.writer.species[code].background else CROP,
            "view": CENTRE,
            "hash": bytes.fromhex(mark.hash) or mark_hash(photo.identity, box, photo.upright),
            "box": box,
            "turn": photo.upright.turn,
            "parent": photo.hash,
            "identity": photo.identity,
            "source": str(photo.path),
            "member": "",
            "size": len(photo.content),
            "modified": None if self._from_person else photo.modified,  # no rerun brings a drawn mark again
            "restores": self._restores or self._from_person,
        }


def decode_for_marks(embedder: Embedder, content: bytes, rows: list[Row]) -> Picture:
    """At the size at which the smallest mark still fills the model's input."""
    size = Upright.of(content)[:2]
    regions = (region_of(row["box"], *size) for row in rows)
    smallest = min(min(right - left, bottom - top) for left, top, right, bottom in regions)
    return decode(content, ceil(min(size) * embedder.model.image_size / smallest))


def embed_marks(embedder: Embedder, content: bytes, picture: Picture, rows: list[Row]) -> tuple[list[Row], Floats]:
    """The marks' rows and then those of their looks and contexts, with a vector for each."""
    vectors = np.stack([_box_vector(embedder, picture, row["box"]) for row in rows])
    try:
        # The photo gets the pass that a query gives it, so either finds the other's in the cache.
        surface = Surface.of(open_source(embedder, content, cache=TileCache()))
    except PhotoError:  # too small or too long for a grid; the mark is still a reference
        return rows, vectors
    are_plants = (row["kind"] == CROP or is_another_plant(row["label"] or "") for row in rows)
    features = Features.joined(list(map(surface.features, (row["box"] for row in rows), are_plants)))
    rows = [row | {"colour": colour} for row, colour in zip(rows, features.colours.tolist(), strict=True)]
    further_rows = [row | {"view": view} for view in (LOOK, CONTEXT) for row in rows]
    further_vectors = widened(np.vstack([features.patches, features.contexts]), vectors.shape[1])
    return rows + further_rows, np.concatenate([vectors, further_vectors])


def _box_vector(embedder: Embedder, picture: Picture, box: Square) -> Floats:
    """The mean vector of the squares that cover a mark."""
    model = embedder.model
    squares = squares_along(region_of(box, picture.width, picture.height))
    return embedder.mean_of_views([[picture.cut(square, model.image_size, model.resample) for square in squares]])[0]
