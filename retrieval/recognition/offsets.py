"""What lists of species and answered guesses teach: an offset for each species, on the log-odds of its score.

The offsets have a normal prior around 0, so a list moves only the species that it says something about. Moving them all
is the threshold's job. The prior's spread is itself estimated from the lists, which is empirical Bayes.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Mask, expit, softmax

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


class Outcome(NamedTuple):
    """Whether a species that had this score, with no offset, was found to be there."""

    visit: str
    column: int
    score: float
    is_found: bool
    miss_rate: float = 0  # the chance that it was not found though it is there


def outcomes_of(lists: Sequence[SpeciesList], threshold: float) -> list[Outcome]:
    """A species that no list has, and that was never near being found, says next to nothing and is left out."""
    if not lists:
        return []
    is_telling = [listed.is_judged & (listed.is_present | (listed.scores > threshold / 10)) for listed in lists]
    is_kept = np.any(is_telling, axis=0)
    return [
        Outcome(listed.visit, column, float(listed.scores[column]), bool(listed.is_present[column]))
        for listed in lists
        for column in np.flatnonzero(is_kept & listed.is_judged).tolist()
    ]


def shifted(scores: Floats, offsets: Floats) -> Floats:
    """A score of 0 stays 0."""
    raised = scores * np.exp(offsets)
    return raised / (1 - scores.clip(max=1) + raised)


class Offsets:
    def __init__(self, outcomes: Sequence[Outcome], species_count: int, threshold: float) -> None:
        self._visits, columns, scores, is_found, miss_rates = map(np.array, zip(*outcomes, strict=True))
        self._species_count = species_count
        self._columns, self._rows = np.unique(columns, return_inverse=True)
        logits = _logit(scores) - _logit(np.float32(threshold))
        margins = _SLOPES[:, None] * (logits[:, None, None].astype(float) + _OFFSETS)  # outcomes, slopes, offsets
        not_found = expit(-margins) + miss_rates[:, None, None] * expit(margins)
        self._log_likelihoods = np.log(np.where(is_found[:, None, None], expit(margins), not_found) + 1e-300)
        self._totals = self._by_species(np.ones(len(columns), bool))
        self._without = cache(self._posterior_means)

    def of(self, visit: str) -> Floats:
        """By species. A visit's own lists never change its findings, which they may be compared with."""
        return self._without(visit if visit in self._visits else None)

    def _by_species(self, is_counted: Mask) -> Floats:
        """The summed log-likelihoods of these outcomes, as slopes by species by offsets."""
        sums = np.zeros((len(self._columns), len(_SLOPES), len(_OFFSETS)))
        np.add.at(sums, self._rows[is_counted], self._log_likelihoods[is_counted])
        return sums.swapaxes(0, 1)

    def _posterior_means(self, left_out: str | None) -> Floats:
        offsets = np.zeros(self._species_count, np.float32)
        if (is_left_out := self._visits == left_out).all():
            return offsets
        log_likelihoods = self._totals - self._by_species(is_left_out)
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
