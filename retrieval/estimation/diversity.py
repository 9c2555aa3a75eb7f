"""Indices of one visit's diversity, as vegan's `diversity` gives them."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Floats


def shannon_and_simpson(covers: Sequence[Sequence[float]]) -> tuple[Floats, Floats]:
    """Shannon's index in natural logarithms, and Simpson's as 1 less the sum of squared shares.

    Parameters:
        covers: For each visit, the cover of each of its species, which is above 0.

    Returns:
        Two arrays of the shape (visits,), with NaN for a visit that has no species.
    """
    from scipy.special import entr

    sizes = np.array([len(visit) for visit in covers], int)
    visit_numbers = np.repeat(np.arange(len(covers)), sizes)
    values = np.array([cover for visit in covers for cover in visit], float)

    def summed(terms: Floats) -> Floats:
        return np.where(sizes > 0, np.bincount(visit_numbers, terms, len(covers)), np.nan)

    shares = values / summed(values)[visit_numbers]
    return summed(entr(shares)), 1 - summed(shares**2)
