"""The references nearest to a vector, by the plain cosine of the model's vectors.

This is an inverted-file (IVF) search over the segments as they are stored. A list is the run of one species' rows in
one segment, and its centroid is their mean direction. A query scans the lists with the nearest centroids.
"""

from functools import cached_property, partial
from typing import NamedTuple

import faiss
import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask, one_blas_thread, unit, widened
from retrieval.index import storage
from retrieval.index.derived import Derived
from retrieval.index.segments import Segment
from retrieval.index.snapshot import Snapshot

EXACT_ROWS = 100_000  # an index of up to this many rows is always scanned whole
PROBED_ROWS = 50_000
PROBED_LISTS = 32
_BLOCK_ROWS = 256  # these stay in the processor's cache
_QUERIES_AT_ONCE = 1024


class _InvertedList(NamedTuple):
    vectors: Floats  # (rows, dimensions), float16 of unit length, mapped from the segment
    first_row: int


class NearestReferences:
    """Rows are numbered through the segments, in order."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._segments = snapshot.segments()
        self._lists: list[_InvertedList] = []
        self._rows = 0
        for segment in self._segments:
            for vectors in _by_species(segment):
                self._lists.append(_InvertedList(vectors, self._rows))
                self._rows += len(vectors)

    def search(self, queries: Floats, count: int, exact: bool = False) -> tuple[Floats, Ints]:
        """For queries of shape (n, dimensions): cosines and rows of shape (n, min(count, rows)), nearest first."""
        count = min(count, self._rows)
        cosines = np.empty((len(queries), count), np.float32)
        rows = np.empty((len(queries), count), np.int64)
        for start in range(0, len(queries) if count else 0, _QUERIES_AT_ONCE):
            batch = slice(start, start + _QUERIES_AT_ONCE)
            with one_blas_thread():  # the products are small
                cosines[batch], rows[batch] = self._search_batch(unit(queries[batch]), count, exact)
        return cosines.clip(-1, 1), rows

    def _search_batch(self, queries: Floats, count: int, exact: bool) -> tuple[Floats, Ints]:
        if exact or self._rows <= EXACT_ROWS:
            is_probed = np.ones((len(queries), len(self._lists)), bool)
        else:
            is_probed = self._probes(queries, count)
        best = faiss.ResultHeap(len(queries), count, keep_max=True)
        for number in np.flatnonzero(is_probed.any(axis=0)).tolist():
            vectors, first_row = self._lists[number]
            query_numbers = np.flatnonzero(is_probed[:, number])
            probing = queries[query_numbers]
            for start in range(0, len(vectors), _BLOCK_ROWS):
                block = widened(vectors[start : start + _BLOCK_ROWS])
                best.add_result_subset(query_numbers, probing @ block.T, first_row + start + np.arange(len(block)))
        best.finalize()
        return best.D, best.I

    def _probes(self, queries: Floats, count: int) -> Mask:
        """Which lists each query scans, with shape (queries, lists)."""
        nearest_first = np.argsort(-(queries @ self._centroids.T), axis=1)
        sizes = np.array([len(inverted.vectors) for inverted in self._lists])[nearest_first]
        rows_before = sizes.cumsum(axis=1) - sizes
        is_wanted = rows_before < PROBED_ROWS + 10 * count
        is_wanted[:, :PROBED_LISTS] = True
        is_probed = np.empty_like(is_wanted)
        np.put_along_axis(is_probed, nearest_first, is_wanted, axis=1)
        # A mark is part of a quadrat, and may lie far from the centroid of its species' photos.
        return is_probed | self._has_marks

    @cached_property
    def _has_marks(self) -> Mask:
        by_segment = [np.logical_or.reduceat(segment.is_mark, segment.starts[:-1]) for segment in self._segments]
        return np.concatenate(by_segment)

    @cached_property
    def _centroids(self) -> Floats:
        derived = Derived(self._snapshot.root, self._snapshot.manifest)
        centroids = []
        for segment in self._segments:
            content = derived.get(f"centroids.{segment.entry.id}", ".h5", partial(_centroid_file, segment))
            with storage.damage_reported(segment.root, "derived"):
                centroids.append(storage.hdf5_arrays(content)["centroids"])
        return np.concatenate(centroids)


def _by_species(segment: Segment) -> list[Floats]:
    return np.split(segment.arrays()["vectors"], segment.starts[1:-1])


def _centroid_file(segment: Segment) -> memoryview:
    sums = np.stack([widened(vectors).sum(axis=0) for vectors in _by_species(segment)])
    return storage.hdf5_bytes({"centroids": unit(sums)})
