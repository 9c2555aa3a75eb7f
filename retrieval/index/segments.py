"""A segment: vectors in HDF5 and the same rows in Parquet, sorted by species and never changed."""

from collections.abc import Sequence
from functools import cached_property
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.arrays import Floats, Ints, Mask
from retrieval.index import storage
from retrieval.index.catalogue import CATALOGUE, as_catalogue
from retrieval.index.manifest import SegmentEntry, StoredFile
from retrieval.index.row_files import read_rows, row_file_bytes

MAX_ROWS = 65_536


class Rows(NamedTuple):
    """References in memory: their catalogue, float16 unit vectors of shape (n, dimensions), and original lengths."""

    catalogue: pa.Table
    directions: Floats
    norms: Floats

    def take(self, rows: Ints) -> "Rows":
        return Rows(self.catalogue.take(rows), self.directions[rows], self.norms[rows])

    def with_species(self, codes: Ints) -> "Rows":
        column = self.catalogue.column_names.index("species")
        return self._replace(catalogue=self.catalogue.set_column(column, "species", pa.array(codes, pa.int32())))


def join_rows(parts: Sequence[Rows]) -> Rows:
    catalogues, directions, norms = zip(*parts, strict=True)
    return Rows(pa.concat_tables(catalogues), np.concatenate(directions), np.concatenate(norms))


def as_numbers(hashes: pa.ChunkedArray) -> Ints:
    """Each 16-byte hash as two 64-bit numbers."""
    column = hashes.combine_chunks()
    return np.frombuffer(column.buffers()[1] or b"", np.uint64, 2 * len(column), 16 * column.offset).reshape(-1, 2)


class WrittenSegment(NamedTuple):
    """On disk, but part of no index until a writer commits it."""

    entry: SegmentEntry
    files: dict[str, StoredFile]


def write_segment(root: Path, rows: Rows) -> WrittenSegment:
    rows = rows._replace(catalogue=as_catalogue(rows.catalogue))
    order = pc.sort_indices(rows.catalogue, [("species", "ascending"), ("hash", "ascending")])
    rows = rows.take(order.to_numpy())
    species, counts = np.unique(rows.catalogue["species"].to_numpy(), return_counts=True)
    entry = SegmentEntry(storage.new_id(), len(rows.norms), rows.catalogue["view"][0].as_py())
    arrays = {"vectors": rows.directions, "norms": rows.norms, "species": species, "counts": counts}
    files = storage.store(root, entry.vectors_file, storage.hdf5_bytes(arrays))
    files |= storage.store(root, entry.catalogue_file, row_file_bytes(root, rows.catalogue))
    return WrittenSegment(entry, files)


class Segment:
    def __init__(self, root: Path, entry: SegmentEntry, pinned: dict[str, pa.Buffer] | None = None) -> None:
        """A reader pins the files, since a writer may delete them at any time.

        A writer maps them afresh for each read, so that going through a big index keeps little resident.
        """
        self.root, self.entry, self._pinned = root, entry, pinned

    def _content(self, name: str) -> pa.Buffer:
        return self._pinned[name] if self._pinned else storage.map_file(self.root / name)

    def arrays(self) -> storage.Arrays:
        """The HDF5 datasets `vectors`, `norms`, `species` and `counts`, mapped and not copied."""
        with storage.damage_reported(self.root, self.entry.vectors_file):
            return storage.hdf5_arrays(self._content(self.entry.vectors_file))

    @cached_property
    def _runs(self) -> tuple[Ints, Ints]:
        arrays = self.arrays()
        return arrays["species"].copy(), arrays["counts"].copy()

    @property
    def species(self) -> Ints:
        """The codes of the species here, ascending."""
        return self._runs[0]

    @property
    def counts(self) -> Ints:
        """The number of rows of each of `species`."""
        return self._runs[1]

    @cached_property
    def starts(self) -> Ints:
        """Each species' first row, then the number of rows."""
        return np.concatenate([[0], np.cumsum(self.counts)])

    def row_species(self) -> Ints:
        """Each row's species code."""
        return np.repeat(self.species, self.counts)

    def catalogue(self, columns: Sequence[str] | None = None, start: int = 0, stop: int | None = None) -> pa.Table:
        stop = self.entry.rows if stop is None else stop
        groups = range(start // storage.ROW_GROUP, ceil(stop / storage.ROW_GROUP))
        schema = pa.schema(map(CATALOGUE.field, columns or CATALOGUE.names))
        with storage.damage_reported(self.root, self.entry.catalogue_file):
            rows = read_rows(self.root, self._content(self.entry.catalogue_file), schema, groups)
        return rows.slice(start % storage.ROW_GROUP, stop - start)

    @cached_property
    def is_mark(self) -> Mask:
        return self.catalogue(["parent"])["parent"].is_valid().to_numpy()

    def hashes(self) -> Ints:
        """Each row's content hash, as two 64-bit numbers."""
        return as_numbers(self.catalogue(["hash"])["hash"])

    def rows(self, start: int = 0, stop: int | None = None) -> Rows:
        """A copy in memory."""
        arrays = self.arrays()
        # Taken, not sliced: a slice would keep its whole row group alive.
        catalogue = self.catalogue(None, start, stop)
        catalogue = catalogue.take(np.arange(len(catalogue)))
        return Rows(catalogue, arrays["vectors"][start:stop].copy(), arrays["norms"][start:stop].copy())
