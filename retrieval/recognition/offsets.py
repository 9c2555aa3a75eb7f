"""What whole lists of species teach: an offset for each species, on the log-odds of its score.

The offsets have a normal prior around 0, so a list moves only the species that it says something about. Moving them all
is the threshold's job. The prior's spread is itself estimated from the lists, which is empirical Bayes.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Mask, softmax

# The grids over which the posterior is summed. A slope says how sharply presence follows the score.
_OFFSETS = np.linspace(-6, 6, 49, dtype=np.float32)
_SLOPES = np.array([1, 2, 4], np.float32)
_SPREADS = 2.0 ** np.arange(-3, 3)
_PRIORS = softmax(-0.5 * (_OFFSETS / _SPREADS[:, None]) ** 2).T  # offsets by spreads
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
        self._visits, self._species_count = visits, scores.shape[1]
        # The rest are absent and far from being found, which says next to nothing.
        self._columns = np.flatnonzero((is_judged & (is_present | (scores > threshold / 10))).any(axis=0))
        logits = _logit(scores[:, self._columns]) - _logit(np.float32(threshold))
        signs = np.where(is_present[:, self._columns], 1, -1)
        margins = signs[..., None] * (logits[..., None] + _OFFSETS)
        log_likelihoods = -np.logaddexp(0, -_SLOPES[:, None, None, None] * margins, dtype=np.float32)
        self._log_likelihoods = log_likelihoods * is_judged[:, self._columns, None]  # slopes, lists, species, offsets
        self._without = cache(self._posterior_means)

    def of(self, visit: str) -> Floats:
        """A visit's own lists never change its findings, which they may be compared with."""
        return self._without(visit if visit in self._visits else None)

    def _posterior_means(self, left_out: str | None) -> Floats:
        offsets = np.zeros(self._species_count, np.float32)
        if not (kept := self._visits != left_out).any():
            return offsets
        log_likelihoods = self._log_likelihoods[:, kept].sum(axis=1, dtype=float)
        peaks = log_likelihoods.max(axis=2, keepdims=True, initial=-np.inf)
        likelihoods = np.exp(log_likelihoods - peaks)
        marginals = likelihoods @ _PRIORS + 1e-300  # slopes, species, spreads
        log_evidence = (np.log(marginals) + peaks).sum(axis=1)
        hyperposterior = softmax(log_evidence.ravel()).reshape(log_evidence.shape)
        means = (likelihoods * _OFFSETS) @ _PRIORS / marginals
        offsets[self._columns] = np.einsum("ap,asp->s", hyperposterior, means)
        return offsets


def _logit(scores: Floats | np.floating) -> Floats:
    scores = np.clip(scores, _LEAST_SCORE, 1 - _LEAST_SCORE)
    return np.log(scores / (1 - scores))
