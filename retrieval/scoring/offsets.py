"""What whole lists of species teach: an offset for each species, on the log-odds of its score.

How far species differ, and so how far one list may move one of them, is itself estimated from the lists.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Mask, softmax

# The grids over which the posterior is summed.
_OFFSETS = np.linspace(-6, 6, 49, dtype=np.float32)
_SLOPES = np.array([1, 2, 4], np.float32)
_CENTRES, _SPREADS = (one.ravel() for one in np.meshgrid(np.linspace(-2, 2, 17), 2.0 ** np.arange(-3, 3)))
_PRIORS = softmax(-0.5 * ((_OFFSETS - _CENTRES[:, None]) / _SPREADS[:, None]) ** 2).T  # offsets by those pairs
_LEAST_SCORE = 1e-3


class SpeciesList(NamedTuple):
    """Of one visit or photo. Species are columns."""

    visit: str
    scores: Floats  # with no offsets
    is_present: Mask
    is_judged: Mask  # the list says nothing of the others


def shifted(scores: Floats, offsets: Floats) -> Floats:
    """A score of 0 stays 0."""
    raised = scores * np.exp(offsets)
    return raised / (1 - scores.clip(max=1) + raised)


class Offsets:
    def __init__(self, lists: Sequence[SpeciesList], threshold: float) -> None:
        visits, scores, is_present, is_judged = map(np.array, zip(*lists, strict=True))
        self._visits, self._width = visits, scores.shape[1]
        # The rest are absent and far from being found, which says next to nothing.
        self._columns = np.flatnonzero((is_judged & (is_present | (scores > threshold / 10))).any(axis=0))
        leads = _log_odds(scores[:, self._columns]) - _log_odds(np.float32(threshold))
        signed = np.where(is_present[:, self._columns], 1, -1)[..., None] * (leads[..., None] + _OFFSETS)
        fits = -np.logaddexp(0, -_SLOPES[:, None, None, None] * signed, dtype=np.float32)
        self._fits = fits * is_judged[:, self._columns, None]  # slopes, lists, species, offsets
        self._without = cache(self._estimate)

    def of(self, visit: str) -> Floats:
        """A visit's own lists never change its findings, which they may be compared with."""
        return self._without(visit if visit in self._visits else None)

    def _estimate(self, left_out: str | None) -> Floats:
        if not (kept := self._visits != left_out).any():
            return np.zeros(self._width, np.float32)
        fits = self._fits[:, kept].sum(axis=1, dtype=float)
        best = fits.max(axis=2, keepdims=True, initial=-np.inf)
        likelihoods = np.exp(fits - best)
        evidence = likelihoods @ _PRIORS + 1e-300  # slopes, species, pairs
        fit_of_pairs = (np.log(evidence) + best).sum(axis=1) - _CENTRES**2 / 2
        belief = softmax(fit_of_pairs.ravel()).reshape(fit_of_pairs.shape)
        offsets = np.full(self._width, (belief * _CENTRES).sum(), np.float32)
        offsets[self._columns] = np.einsum("ap,asp->s", belief, (likelihoods * _OFFSETS) @ _PRIORS / evidence)
        return offsets


def _log_odds(scores: Floats | np.floating) -> Floats:
    scores = np.clip(scores, _LEAST_SCORE, 1 - _LEAST_SCORE)
    return np.log(scores / (1 - scores))
