"""Within-class whitening, which shrinks the directions in which photos of one species differ.

It is within-class covariance normalisation (WCCN) in its symmetric (ZCA) form, regularised by the mean variance.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask, unit
from retrieval.index.segments import Segment
from retrieval.index.storage import Arrays

# What is assumed of two photos of one species until the index has enough species to say.
_ASSUMED_COSINE, _ASSUMED_SPECIES = 0.5, 5
_CHUNK = 8192


class SpeciesSums:
    """Running sums by species code, so that memory does not grow with the photos."""

    def __init__(self, code_count: int, dimensions: int) -> None:
        self._sums, self._counts = np.zeros((code_count, dimensions)), np.zeros(code_count)

    def add(self, vectors: Floats, species: Ints) -> None:
        """`vectors` has the shape (n, dimensions), and is sorted by `species`."""
        for code, first, count in zip(*np.unique(species, return_index=True, return_counts=True), strict=True):
            self._sums[code] += vectors[first : first + count].sum(axis=0, dtype=np.float64)
            self._counts[code] += count

    def present(self) -> tuple[Floats, Floats]:
        """The sums and counts of the species that have photos."""
        return self._sums[self._counts > 0], self._counts[self._counts > 0]


def plant_photos(segments: Sequence[Segment], is_plant: Mask) -> Iterator[tuple[Floats, Ints]]:
    """The unit vectors of single-plant photos and their species, in chunks that are sorted by species."""
    for segment in segments:
        stored, row_species = segment.arrays()["vectors"], segment.row_species()
        counted = np.flatnonzero(is_plant[row_species] & ~segment.is_mark)
        for start in range(0, len(counted), _CHUNK):
            rows = counted[start : start + _CHUNK]
            yield unit(stored[rows]), row_species[rows]


def typical_cosine(sums: Floats, counts: Floats) -> float:
    """The mean cosine between two photos of one species, averaged over species and shrunk towards a prior.

    `sums` has the shape (species, dimensions), and holds the sum of each species' unit vectors.
    """
    has_pairs = counts > 1
    sums, counts = sums[has_pairs], counts[has_pairs]
    # The squared length of a sum of n unit vectors is n, plus the cosines of all ordered pairs.
    pair_totals = (sums**2).sum(axis=1) - counts
    pair_means = pair_totals / (counts * (counts - 1))
    return (pair_means.sum() + _ASSUMED_COSINE * _ASSUMED_SPECIES) / (len(counts) + _ASSUMED_SPECIES)


def fit_whitening(segments: Sequence[Segment], is_plant: Mask, dimensions: int) -> Arrays:
    """The `matrix`, of shape (dimensions, dimensions), and the `typical_cosine`. `is_plant` is by species code."""
    scatter = np.zeros((dimensions, dimensions))
    by_species = SpeciesSums(len(is_plant), dimensions)
    for vectors, species in plant_photos(segments, is_plant):
        scatter += vectors.T @ vectors
        by_species.add(vectors, species)
    sums, counts = by_species.present()
    within_scatter = scatter - sums.T @ (sums / counts[:, None])
    matrix = np.eye(dimensions)
    if np.trace(within_scatter) > 1e-4 * max(counts.sum(), 1):  # else it is only rounding
        variances, eigenvectors = np.linalg.eigh(within_scatter)
        # The symmetric root, which unlike the eigenvectors themselves barely moves when rounding differs.
        scales = np.sqrt(1 + variances.clip(0) / variances.mean())
        matrix = (eigenvectors / scales) @ eigenvectors.T
    return {"matrix": matrix.astype(np.float32), "typical_cosine": np.array([typical_cosine(sums, counts)])}
