"""Contrasts between sets of replicates, and their 95% intervals. Any figure that a visit has can go through them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask
from retrieval.estimation.estimator import Sparse

Key = tuple[str, ...]
Replicates = Mapping[Key, Mapping[int, float]]  # each is a weighted sum of photos, which go by their numbers

_LEAST_HOLDERS = 3
_ROUNDING_ERROR = 1e-9
_PATCHY_VARIATION = 0.6  # the coefficient of variation from which the t interval is too short on one side
_MOST_REACH, _REACH_REPLICATES = 3, 15


class Term(NamedTuple):
    """The mean of some replicates, times a coefficient."""

    coefficient: float
    replicates: Replicates


Contrast = Sequence[Term]  # the sum of terms that are independent of each other


class Intervals(NamedTuple):
    """Each array has the shape (contrasts, figures)."""

    estimates: Floats
    below: Floats  # from the estimate down to the interval's end; NaN where there are too few replicates for one
    above: Floats
    is_patchy: Mask


def replicate_matrix(replicates: Sequence[Mapping[int, float]], photos: int) -> Sparse:
    """Of the shape (replicates, photos)."""
    from scipy.sparse import csr_array

    columns = np.array([photo for replicate in replicates for photo in replicate], int)
    weights = np.array([weight for replicate in replicates for weight in replicate.values()], float)
    return csr_array((weights, columns, np.cumsum([0, *map(len, replicates)])), (len(replicates), photos))


def contrast_matrix(contrasts: Sequence[Contrast], photos: int) -> Sparse:
    """Each photo's weight in each contrast, in the shape (contrasts, photos)."""
    rows = []
    for contrast in contrasts:
        row: dict[int, float] = {}
        for coefficient, replicates in contrast:
            for replicate in replicates.values():
                for photo, weight in replicate.items():
                    row[photo] = row.get(photo, 0) + coefficient * weight / len(replicates)
        rows.append(row)
    return replicate_matrix(rows, photos)


def intervals(
    contrasts: Sequence[Contrast], values: Floats, is_present: Mask | None = None, maximum: float = np.inf
) -> Intervals:
    """Student's t interval for a contrast of one term, and the Welch-Satterthwaite one for several.

    Where a figure is patchy, most samples miss its best plots, and the t interval holds far less often than it says.
    Each end is then the wider of that, and of the end that one more replicate beyond the most extreme one would give.

    Parameters:
        values: (photos, figures). For a figure of a visit, each of the visit's photos has the visit's value.
        is_present: (photos, figures), by default where the value is not 0. There is no interval unless three
            replicates hold the figure, or all of them.
        maximum: The most that a figure can be. The least is 0.
    """
    terms = [term for contrast in contrasts for term in contrast]
    matrix = replicate_matrix([replicate for term in terms for replicate in term.replicates.values()], len(values))
    term_sizes = np.array([len(term.replicates) for term in terms])
    contrast_sizes = np.array([len(contrast) for contrast in contrasts])
    by_term, by_contrast = _starts(term_sizes), _starts(contrast_sizes)
    counts = term_sizes[:, None]
    coefficients = np.array([term.coefficient for term in terms])[:, None]

    def moments(figures: Floats) -> tuple[Floats, Floats, Floats]:
        """Each term's mean and sum of squares, and each replicate's deviation."""
        means = np.add.reduceat(figures, by_term) / counts
        deviations = figures - np.repeat(means, term_sizes, axis=0)
        return means, np.add.reduceat(deviations**2, by_term), deviations

    def t_interval(means: Floats, sums_of_squares: Floats, counts: Ints) -> tuple[Floats, Floats]:
        from scipy.special import stdtrit

        freedoms = np.where(counts > 1, counts - 1, np.nan)
        variances = coefficients**2 * sums_of_squares / (freedoms * counts) + 1e-30
        variance = np.add.reduceat(variances, by_contrast)
        degrees_of_freedom = variance**2 / np.add.reduceat(variances**2 / freedoms, by_contrast)
        return np.add.reduceat(coefficients * means, by_contrast), stdtrit(degrees_of_freedom, 0.975) * variance**0.5

    means, sums_of_squares, deviations = moments(matrix @ values)
    estimates, half_widths = t_interval(means, sums_of_squares, counts)

    # A replicate that is a difference is judged by the mean of its two sides.
    sides = abs(matrix).sum(axis=1)[:, None]
    levels, level_squares, _ = moments(abs(matrix) @ values / sides)
    spreads = np.sqrt(level_squares / np.maximum(counts - 1, 1))
    is_patchy = (spreads >= _PATCHY_VARIATION * np.minimum(levels, maximum - levels)) & (counts > 1)
    least = np.where(np.minimum.reduceat(matrix.sum(axis=1), by_term) > 0.5, 0, -maximum)[:, None]
    reach = np.minimum(_MOST_REACH, 1 + _REACH_REPLICATES / counts) * is_patchy

    def extra_deviations(sign: int, room: Floats) -> Floats:
        """A set that happens to have no patch may have ones like those of the sets that it is compared with."""
        extremes = np.maximum.reduceat(sign * deviations, by_term) * is_patchy
        pooled = np.repeat(np.maximum.reduceat(extremes, by_contrast), contrast_sizes, axis=0)
        return sign * np.minimum(reach * pooled, room.clip(0))

    upward, downward = extra_deviations(1, maximum - means), extra_deviations(-1, means - least)
    distances = []
    for direction in (-1, 1):
        extra = np.where(direction * coefficients > 0, upward, downward)
        shifted, half = t_interval(
            means + extra / (counts + 1), sums_of_squares + extra**2 * counts / (counts + 1), counts + (extra != 0)
        )
        distances.append(np.maximum(half_widths, direction * (shifted - estimates) + half))

    is_held = abs(matrix) @ (values != 0 if is_present is None else is_present) > 0
    holders = np.add.reduceat(np.add.reduceat(is_held.astype(int), by_term), by_contrast)
    has_interval = holders >= np.minimum(np.add.reduceat(counts, by_contrast), _LEAST_HOLDERS)
    below, above = (np.where(has_interval, distance, np.nan) for distance in distances)
    is_widened = np.maximum(below, above) > half_widths + _ROUNDING_ERROR
    return Intervals(estimates, below, above, is_widened)


def _starts(sizes: Ints) -> Ints:
    return np.cumsum(sizes) - sizes
