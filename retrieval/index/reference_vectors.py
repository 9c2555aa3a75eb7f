"""Every reference vector under one transform: a prototype a species, and search among the photos."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask, top_columns, unit, widened
from retrieval.index import gpu_copies
from retrieval.index.derived import Derived
from retrieval.index.inverted_lists import InvertedLists, build_lists
from retrieval.index.segments import Segment
from retrieval.index.storage import damage_reported

_MOST_CACHED_PHOTOS = 128  # of one species
_MOST_CACHED_SPECIES = 256
_CHUNK = 256  # rows that stay in the processor's cache


@dataclass(frozen=True)
class _SegmentLists:
    name: str
    lists: InvertedLists
    first_row: int
    starts: Ints  # each list's first row within the segment
    columns: Ints  # of each list
    list_of_column: Ints  # -1 for a species that is not in this segment


class ReferenceVectors:
    """An inverted-file index whose lists are species. A species' prototype is its mean vector.

    A species is known by its column in score matrices. Rows are numbered through the segments, in order. The rows
    that are `left_out` of each segment keep their numbers, and count for nothing: their vectors are zero. Every
    method takes `queries` of shape (n, dimensions) that `transform` gave.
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
        self._gpu_key: gpu_copies.CacheKey | None = None
        species_count = int(column_of_code.max()) + 1
        self.sums = np.zeros((species_count, dimensions), np.float32)
        self.counts = np.zeros(species_count, int)
        self._parts = []
        first_row = 0
        for segment, is_left_out in zip(segments, left_out, strict=True):
            what = f"{name}{'-photos' if is_left_out.any() else ''}.{segment.entry.id}"
            build = partial(build_lists, segment, self.transform, is_left_out)
            content = derived.get(what, ".faiss", build)
            with damage_reported(segment.root, "derived"):
                lists = InvertedLists(content)
            columns = column_of_code[segment.species]
            list_of_column = np.full(species_count, -1, np.int32)
            list_of_column[columns] = np.arange(len(columns))
            self._parts.append(_SegmentLists(what, lists, first_row, segment.starts, columns, list_of_column))
            self.sums[columns] += lists.sums()
            self.counts[columns] += np.add.reduceat(~is_left_out, segment.starts[:-1], dtype=int)
            first_row += segment.entry.rows
        self._photo_cache: dict[tuple[int, int], list[tuple[Ints, Floats]]] = {}
        self.lengths = np.sqrt(np.einsum("ij,ij->i", self.sums, self.sums))

    def move_to_gpu(self, key: gpu_copies.CacheKey) -> bool:
        """Search on the GPU from now on, as far as it can. Returns whether that is for all segments."""
        self._gpu_key = key
        return gpu_copies.hold(key, {part.name: part.lists for part in self._parts}) == len(self._parts)

    def transform(self, vectors: Floats) -> Floats:
        """The model's vectors through the whitening matrix, if there is one, and to unit length."""
        return unit(vectors if self._matrix is None else np.asarray(vectors, np.float32) @ self._matrix)

    def prototype_cosines(self, queries: Floats) -> Floats:
        """Shape (n, species), with -inf for a species that has no photos."""
        return np.where(self.counts > 0, queries @ self.sums.T / np.maximum(self.lengths, 1e-9), -np.inf)

    def search(self, queries: Floats, shortlists: Ints, count: int) -> tuple[Floats, Ints]:
        """For each query and each species on its shortlist, the nearest `count` photos.

        `shortlists` holds columns, with shape (n, k). Returns cosines and rows of shape (n, k, count), padded with
        -inf and -1.
        """
        wanted = shortlists.ravel()  # the species of each (query, species) pair
        cosines = np.full((len(wanted), count), -np.inf, np.float32)
        rows = np.full((len(wanted), count), -1)
        # By species, so that a list is still in the processor's cache for the next tile that wants it.
        by_species = np.argsort(wanted, kind="stable")
        for part in self._parts:
            pairs = by_species[part.list_of_column[wanted[by_species]] >= 0]
            if len(pairs):
                pair_queries = queries[pairs // shortlists.shape[1]]
                found, found_rows = self._search_lists(part, pair_queries, part.list_of_column[wanted[pairs]], count)
                cosines[pairs], rows[pairs] = best_of(
                    count, (cosines[pairs], found), (rows[pairs], found_rows + part.first_row)
                )
        rows[np.isinf(cosines)] = -1
        return cosines.reshape(*shortlists.shape, count), rows.reshape(*shortlists.shape, count)

    def _search_lists(self, part: _SegmentLists, queries: Floats, lists: Ints, count: int) -> tuple[Floats, Ints]:
        if self._gpu_key:
            return gpu_copies.search(self._gpu_key, part.name, part.lists, queries, lists, count)
        return part.lists.search(queries, lists, count)

    def best_photos(self, queries: Floats) -> Floats:
        """Each query's cosine to the nearest photo of every species, by an exact scan. Shape (n, species)."""
        best = np.full((len(self.counts), len(queries)), -np.inf, np.float32)
        for part in self._parts:
            for column, cosines in zip(part.columns, part.lists.scan(queries), strict=True):
                np.maximum(best[column], cosines.max(axis=1), out=best[column])
        return best.T

    def focused_cosines(
        self, queries: Floats, columns: Ints, focus: float, without: Ints | None = None, sample: int | None = None
    ) -> Floats:
        """Each query's cosine to an attention-weighted mean of a species' photos: softmax(focus * cosine).

        `columns` gives each query its species, and has the result's shape, (n, k). `without` gives each query a row
        to leave out, and a species with no other photo gets -inf. With `sample`, a species with many times that number
        of photos is judged by about so many of them.
        """
        cosines = np.full(columns.shape, -np.inf, np.float32)
        for column in np.unique(columns).tolist():
            query_numbers, slots = np.nonzero(columns == column)
            selected = queries[query_numbers]
            step = max(1, int(self.counts[column]) // sample) if sample else 1
            photos_of = self._cached_photos if self.counts[column] // step <= _MOST_CACHED_PHOTOS else self._photos
            weighted_sums = np.zeros_like(selected)
            for rows, photos in photos_of(column, step):
                weights = np.exp(focus * (selected @ photos.T))
                if without is not None:
                    weights[without[query_numbers, None] == rows] = 0
                weighted_sums += weights @ photos
            to_means = (unit(weighted_sums) * selected).sum(axis=1)
            cosines[query_numbers, slots] = np.where(weighted_sums.any(axis=1), to_means, -np.inf)
        return cosines

    def _cached_photos(self, column: int, step: int) -> list[tuple[Ints, Floats]]:
        """A survey asks for the same species again and again."""
        if (kept := self._photo_cache.get((column, step))) is None:
            if len(self._photo_cache) >= _MOST_CACHED_SPECIES:
                self._photo_cache.clear()
            kept = self._photo_cache[column, step] = list(self._photos(column, step))
        return kept

    def _photos(self, column: int, step: int) -> Iterator[tuple[Ints, Floats]]:
        """Every `step`th of a species' vectors, a bounded number at a time, with their rows."""
        for part in self._parts:
            if (number := int(part.list_of_column[column])) >= 0:
                stored = part.lists.vectors(number)
                first_row = part.first_row + int(part.starts[number])
                rows = np.arange(first_row, first_row + len(stored), step)
                stored = stored[::step]
                for start in range(0, len(stored), _CHUNK):
                    yield rows[start : start + _CHUNK], widened(stored[start : start + _CHUNK])

    def nearest(self, queries: Floats, count: int, shortlist: int | None) -> tuple[Floats, Ints]:
        """k-NN among the photos of each query's `shortlist` nearest prototypes, or with None among all photos.

        Returns cosines and species columns, both of shape (n, count).
        """
        # The nearest `count` photos all belong to the `count` species whose best photos are nearest.
        guide = self.prototype_cosines(queries) if shortlist else self.best_photos(queries)
        columns = top_columns(guide, shortlist or count)
        cosines, _ = self.search(queries, columns, count)
        return best_of(count, (cosines.reshape(len(queries), -1),), (np.repeat(columns, count, axis=1),))


def best_of(count: int, cosines: tuple[Floats, ...], labels: tuple[Ints, ...]) -> tuple[Floats, Ints]:
    """Merge top-k lists: the `count` highest of each row's cosines, with their labels."""
    joined = np.hstack(cosines)
    best = np.argsort(-joined, axis=1, kind="stable")[:, :count]
    return np.take_along_axis(joined, best, 1), np.take_along_axis(np.hstack(labels), best, 1)
