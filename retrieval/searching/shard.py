"""The windows of a run of photos, as one FAISS index."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import faiss
import numpy as np

from retrieval.base.arrays import Floats, Ints
from retrieval.tiling.cache import Arrays


@dataclass(frozen=True)
class Shard:
    """Vectors take a byte a number and are all scanned, so a rare plant is never missed for lying in a far cluster."""

    index: Any
    boxes: Ints  # (windows, 4)
    starts: Ints  # (photos + 1,): the row of each photo's first window

    @classmethod
    def of(cls, boxes: Sequence[Ints], vectors: Sequence[Floats]) -> Self:
        """For each photo, its windows' `boxes` of shape (windows, 4) and unit `vectors` (windows, dimensions)."""
        rows = np.concatenate(vectors)
        index = faiss.IndexScalarQuantizer(rows.shape[1], faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT)
        if len(rows):
            with _one_faiss_thread():
                index.train(rows)
                index.add(rows)
        return cls(index, np.concatenate(boxes, dtype=np.int32), np.cumsum([0, *map(len, boxes)]))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(faiss.deserialize_index(arrays["index"]), arrays["boxes"], arrays["starts"])

    def to_arrays(self) -> Arrays:
        return {"index": faiss.serialize_index(self.index), "boxes": self.boxes, "starts": self.starts}

    @property
    def is_complete(self) -> bool:
        """A photo that could not be read has no windows."""
        return bool(np.diff(self.starts).all())

    def boxes_of(self, photo: int) -> Ints:
        return self.boxes[self.starts[photo] : self.starts[photo + 1]]

    def search(self, query: Floats, count: int) -> tuple[Floats, Ints, Ints]:
        """The `count` nearest windows: their cosines, their photos' numbers, and their numbers within those photos."""
        if not len(self.boxes):
            return np.empty(0, np.float32), np.empty(0, int), np.empty(0, int)
        with _one_faiss_thread():
            [cosines], [rows] = self.index.search(query[None], min(count, len(self.boxes)))
        photos = np.searchsorted(self.starts, rows, side="right") - 1
        return cosines, photos, rows - self.starts[photos]


@contextmanager
def _one_faiss_thread() -> Iterator[None]:
    """FAISS shares out queries and not rows, so with one query its other threads only spin. The limit is per thread."""
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(threads)
