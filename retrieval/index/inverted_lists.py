"""A segment as a FAISS index: one inverted list of float16 vectors a species, under its summed vector."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import faiss
import numpy as np
import pyarrow as pa

from retrieval.base.arrays import Floats, Ints, Mask, widened
from retrieval.base.streams import cores
from retrieval.index.segments import Segment

# On macOS, FAISS's threads crash beside torch's OpenMP runtime.
faiss.omp_set_num_threads(1 if sys.platform == "darwin" else min(faiss.omp_get_max_threads(), cores()))

_CHUNK = 8192


def search_on_this_thread_alone() -> None:
    """For a thread that is one of a pool, whose other threads need the cores."""
    faiss.omp_set_num_threads(1)


def build_lists(segment: Segment, transform: Callable[[Floats], Floats], left_out: Mask) -> memoryview:
    """The serialised FAISS index of a segment's transformed vectors. Rows that are `left_out` become zeros."""
    stored = segment.arrays()["vectors"]
    dimensions = stored.shape[1]
    list_count = len(segment.species)
    quantizer = faiss.IndexFlatIP(dimensions)
    index = faiss.IndexIVFScalarQuantizer(
        quantizer, dimensions, list_count, faiss.ScalarQuantizer.QT_fp16, faiss.METRIC_INNER_PRODUCT, False
    )
    sums = np.zeros((list_count, dimensions), np.float32)
    list_of_row = np.repeat(np.arange(list_count), segment.counts)
    for start in range(0, len(stored), _CHUNK):
        vectors = transform(stored[start : start + _CHUNK])
        vectors[left_out[start : start + _CHUNK]] = 0
        codes = vectors.astype(np.float16).view(np.uint8)
        runs = np.unique(list_of_row[start : start + _CHUNK], return_index=True, return_counts=True)
        for number, first, count in zip(*(part.tolist() for part in runs), strict=True):
            rows = np.arange(start + first, start + first + count, dtype=np.int64)
            index.invlists.add_entries(
                number, count, faiss.swig_ptr(rows), faiss.swig_ptr(codes[first : first + count])
            )
            sums[number] += vectors[first : first + count].sum(axis=0)
    quantizer.add(sums)
    index.ntotal, index.is_trained = len(stored), True
    return faiss.serialize_index(index).data


class InvertedLists:
    def __init__(self, content: pa.Buffer) -> None:
        # FAISS reads our map in place. It never sees a path, as it can't open every path on Windows.
        self._bytes = np.frombuffer(content, np.uint8)
        self._reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(self._bytes), len(self._bytes))
        self.index = faiss.read_index(self._reader)

    def sums(self) -> Floats:
        """Each list's sum of vectors, with shape (lists, dimensions)."""
        return self.index.quantizer.reconstruct_n(0, self.index.nlist)

    def search(self, queries: Floats, lists: Ints, count: int, gpu_copy: Any = None) -> tuple[Floats, Ints]:
        """The top `count` rows for each query, in the one list that `lists` gives it.

        Returns cosines and rows of shape (queries, count), padded with -inf and -1 where a list is too short.
        `gpu_copy` is searched in this index's place.
        """
        searched = self.index if gpu_copy is None else gpu_copy
        cosines, rows = searched.search_preassigned(queries, count, lists[:, None], None)
        return np.where(rows < 0, -np.inf, cosines), rows

    def vectors(self, number: int) -> Floats:
        """One list's float16 vectors, with shape (rows, dimensions), not copied."""
        lists = self.index.invlists
        codes = faiss.rev_swig_ptr(lists.get_codes(number), lists.list_size(number) * lists.code_size)
        return codes.view(np.float16).reshape(-1, self.index.d)

    def scan(self, queries: Floats) -> Iterator[Floats]:
        """For each list in turn, every query's cosine to every row."""
        for number in range(self.index.nlist):
            yield queries @ widened(self.vectors(number)).T
