"""Every reference vector under one transform: a prototype a species, and search among the photos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask, top_columns, unit, widened
from retrieval.index import card
from retrieval.index.derived import Derived
from retrieval.index.inverted_lists import InvertedLists, build_lists
from retrieval.index.segments import Segment
from retrieval.index.storage import damage_reported

_FEW, _KEPT_SPECIES = 128, 256
_CHUNK = 256  # rows that stay in the processor's cache


@dataclass(frozen=True)
class _Part:
    name: str
    lists: InvertedLists
    first_row: int
    starts: Ints
    columns: Ints  # of each list
    list_of_column: Ints  # -1 for a species that is not in this segment


class ReferenceVectors:
    """Species are columns. Rows are numbered through the segments, in order.

    The rows that are `left_out` of each segment keep their numbers, and count for nothing: their vectors are zero.
    """

    def __init__(
        self,
        segments: Sequence[Segment],
        column_of_code: Ints,
        dimensions: int,
        derived: Derived,
        name: str,
        matrix: Floats | None,
        left_out: Sequence[Mask],
    ) -> None:
        self._matrix = matrix
        self._on_card: card.Owner | None = None
        width = int(column_of_code.max()) + 1
        self.sums = np.zeros((width, dimensions), np.float32)
        self.counts = np.zeros(width, int)
        self._parts = []
        first_row = 0
        for segment, is_left_out in zip(segments, left_out, strict=True):
            what = f"{name}{'-photos' if is_left_out.any() else ''}.{segment.entry.id}"
            build = partial(build_lists, segment, self.transform, is_left_out)
            content = derived.get(what, ".faiss", build)
            with damage_reported(segment.root, "derived"):
                lists = InvertedLists(content)
            columns = column_of_code[segment.species]
            list_of_column = np.full(width, -1, np.int32)
            list_of_column[columns] = np.arange(len(columns))
            self._parts.append(_Part(what, lists, first_row, segment.starts, columns, list_of_column))
            self.sums[columns] += lists.sums()
            self.counts[columns] += np.add.reduceat(~is_left_out, segment.starts[:-1], dtype=int)
            first_row += segment.entry.rows
        self._kept_photos: dict[tuple[int, int], list[tuple[Ints, Floats]]] = {}
        self.lengths = np.sqrt(np.einsum("ij,ij->i", self.sums, self.sums))

    def move_to_gpu(self, owner: card.Owner) -> bool:
        """Search on the card from now on, as far as it can. Returns whether that is for all segments."""
        self._on_card = owner
        return card.hold(owner, {part.name: part.lists for part in self._parts}) == len(self._parts)

    def transform(self, vectors: Floats) -> Floats:
        return unit(vectors if self._matrix is None else np.asarray(vectors, np.float32) @ self._matrix)

    def prototype_cosines(self, queries: Floats) -> Floats:
        """-inf for a species with no photos."""
        return np.where(self.counts > 0, queries @ self.sums.T / np.maximum(self.lengths, 1e-9), -np.inf)

    def search(self, queries: Floats, shortlists: Ints, count: int) -> tuple[Floats, Ints]:
        """For each query and each species on its shortlist, the best `count` photos: cosines and rows."""
        wanted = shortlists.ravel()
        cosines = np.full((len(wanted), count), -np.inf, np.float32)
        rows = np.full((len(wanted), count), -1)
        # By species, so that a list is still in the processor's cache for the next tile that wants it.
        by_species = np.argsort(wanted, kind="stable")
        for part in self._parts:
            pairs = by_species[part.list_of_column[wanted[by_species]] >= 0]
            if len(pairs):
                asked = queries[pairs // shortlists.shape[1]]
                search = (
                    partial(card.search, self._on_card, part.name, part.lists) if self._on_card else part.lists.search
                )
                found, found_rows = search(asked, part.list_of_column[wanted[pairs]], count)
                cosines[pairs], rows[pairs] = best_of(
                    count, (cosines[pairs], found), (rows[pairs], found_rows + part.first_row)
                )
        rows[np.isinf(cosines)] = -1
        return cosines.reshape(*shortlists.shape, count), rows.reshape(*shortlists.shape, count)

    def best_photos(self, queries: Floats) -> Floats:
        """Exact: each query's cosine to the nearest photo of every species."""
        best = np.full((len(self.counts), len(queries)), -np.inf, np.float32)
        for part in self._parts:
            for column, cosines in zip(part.columns, part.lists.scan(queries), strict=True):
                np.maximum(best[column], cosines.max(axis=1), out=best[column])
        return best.T

    def focused_cosines(
        self, queries: Floats, columns: Ints, focus: float, without: Ints | None = None, sample: int | None = None
    ) -> Floats:
        """Each query's cosine to the mean of each of its species' photos, weighted by `exp(focus * cosine)`.

        `without` gives each query a row to ignore. A species with no other photo gets -inf.
        With `sample`, a species with many times that number of photos is judged by about so many of them.
        """
        cosines = np.full(columns.shape, -np.inf, np.float32)
        for column in np.unique(columns).tolist():
            askers, places = np.nonzero(columns == column)
            asked = queries[askers]
            means, step = np.zeros_like(asked), max(1, int(self.counts[column]) // sample) if sample else 1
            photos_of = self._few_photos if self.counts[column] // step <= _FEW else self._photos
            for rows, photos in photos_of(column, step):
                weights = np.exp(focus * (asked @ photos.T))
                if without is not None:
                    weights[without[askers, None] == rows] = 0
                means += weights @ photos
            cosines[askers, places] = np.where(means.any(axis=1), (unit(means) * asked).sum(axis=1), -np.inf)
        return cosines

    def _few_photos(self, column: int, step: int) -> list[tuple[Ints, Floats]]:
        """A survey asks for the same species again and again."""
        if (kept := self._kept_photos.get((column, step))) is None:
            if len(self._kept_photos) >= _KEPT_SPECIES:
                self._kept_photos.clear()
            kept = self._kept_photos[column, step] = list(self._photos(column, step))
        return kept

    def _photos(self, column: int, step: int) -> Iterator[tuple[Ints, Floats]]:
        """Every `step`th of a species' vectors, a bounded number at a time, with their rows."""
        for part in self._parts:
            if (number := int(part.list_of_column[column])) >= 0:
                stored, first_row = part.lists.vectors(number), part.first_row + int(part.starts[number])
                rows, stored = np.arange(first_row, first_row + len(stored), step), stored[::step]
                for start in range(0, len(stored), _CHUNK):
                    yield rows[start : start + _CHUNK], widened(stored[start : start + _CHUNK])

    def nearest(self, queries: Floats, count: int, shortlist: int | None) -> tuple[Floats, Ints]:
        """The nearest photos' cosines and species. With no shortlist, the search is exact."""
        # The nearest `count` photos all belong to the `count` species whose best photos are nearest.
        guide = self.prototype_cosines(queries) if shortlist else self.best_photos(queries)
        columns = top_columns(guide, shortlist or count)
        cosines, _ = self.search(queries, columns, count)
        return best_of(count, (cosines.reshape(len(queries), -1),), (np.repeat(columns, count, axis=1),))


def best_of(count: int, cosines: tuple[Floats, ...], labels: tuple[Ints, ...]) -> tuple[Floats, Ints]:
    joined = np.hstack(cosines)
    best = np.argsort(-joined, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(joined, best, 1), np.take_along_axis(np.hstack(labels), best, 1)
