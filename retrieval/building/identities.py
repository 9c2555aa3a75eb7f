"""Learning the identities of the photos that format 1 knew only by their files' hashes and paths."""

from collections.abc import Iterator
from contextlib import suppress
from os.path import isfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.arrays import Floats, Ints, unit
from retrieval.base.errors import PhotoError
from retrieval.base.progress import progress_bar
from retrieval.building.follow import follow_files
from retrieval.building.update import IndexUpdate
from retrieval.embedding.embedder import Embedder
from retrieval.index.catalogue import PASSED
from retrieval.index.segments import Segment
from retrieval.index.writer import Writer
from retrieval.photos.decode import content_hash, read_file
from retrieval.photos.identity import picture_identity
from retrieval.references.embed import Row, embed_rows

MOST_READ_UNASKED = 20_000
_SAME_PICTURE = 0.99  # two runtimes agree on one photo more closely than this, and two photos far less


def learn_identities(embedder: Embedder, update: IndexUpdate, files_to_read: pa.ChunkedArray) -> None:
    """Of all such photos, or in a big index only of those that this run has to read anyway."""
    identify_removed(update.writer)
    segments = update.writer.centred
    lacking = [_lacking_identity(segment.catalogue(["identity", "member", "size"])) for segment in segments]
    is_big = sum(map(len, lacking)) > MOST_READ_UNASKED
    stored = [
        found
        for segment, rows in zip(segments, lacking, strict=True)
        if len(rows)
        for found in _within_reach(segment, rows, files_to_read if is_big else None)
    ]
    if stored:
        with progress_bar(len(stored), "Upgrading") as bar:
            for row, vector in stored:
                with suppress(PhotoError):
                    now, is_unchanged = _as_it_is_now(row)
                    if is_unchanged or _looks_the_same(embedder, row, vector):
                        update.note_copy(now)
                bar.update()
        follow_files(update)


def identify_removed(writer: Writer) -> None:
    """No vector is kept of a removed photo, so whatever lies at its path is taken to be that photo."""
    passed = writer.passed()
    rows = _lacking_identity(passed)
    rows = rows[passed["removed"].to_numpy()[rows] & passed["modified"].is_valid().to_numpy()[rows]]
    identified = {}
    for number, row in zip(rows.tolist(), passed.take(rows).to_pylist(), strict=True):
        with suppress(PhotoError):
            identified[number] = _as_it_is_now(row)[0]
    if identified:
        others = passed.take(np.setdiff1d(np.arange(len(passed)), list(identified)))
        writer.set_passed(pa.concat_tables([others, pa.Table.from_pylist(list(identified.values()), PASSED)]))


def _lacking_identity(rows: pa.Table) -> Ints:
    """Archives are left alone, as nobody edits a photo inside one. An imported vector has no size."""
    is_file = pc.equal(rows["member"], "").fill_null(False).to_numpy() & rows["size"].is_valid().to_numpy()
    return np.flatnonzero(is_file & rows["identity"].is_null().to_numpy())


def _within_reach(segment: Segment, rows: Ints, among: pa.ChunkedArray | None) -> Iterator[tuple[Row, Floats]]:
    if among is not None:
        rows = rows[pc.is_in(segment.catalogue(["source"])["source"], among).to_numpy()[rows]]
    if len(rows):
        vectors = segment.arrays()["vectors"][rows]
        for row, vector in zip(segment.catalogue().take(rows).to_pylist(), vectors, strict=True):
            if isfile(row["source"]):  # noqa: PTH113
                yield row, vector


def _as_it_is_now(row: Row) -> tuple[Row, bool]:
    """The row with the identity, size and time of its file, and whether that is the very file that was stored."""
    path = Path(row["source"])
    content = read_file(path)
    modified = None if row["modified"] is None else path.stat().st_mtime_ns
    now = row | {"identity": picture_identity(content), "size": len(content), "modified": modified}
    return now, content_hash(content) == (row["parent"] or row["hash"])


def _looks_the_same(embedder: Embedder, row: Row, stored: Floats) -> bool:
    """New metadata leaves the vector as it was. Another photo under the same name does not."""
    [embedded] = embed_rows([row | {"hash": None, "parent": None}], embedder)
    return bool(embedded.rows) and float(unit(embedded.vectors[0]) @ unit(stored)) >= _SAME_PICTURE
