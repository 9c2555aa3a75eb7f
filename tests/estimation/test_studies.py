"""A quick version of `scripts/studies.py`. With so few runs, the rates are pooled over figures and species."""

import numpy as np
import pytest

from tests.estimation.studies import SCENARIOS, Studies, outcomes

RUNS = 6


def pooled(found):
    return np.mean([outcome for kind in found.values() for outcome in kind])


@pytest.mark.parametrize("number", range(len(SCENARIOS)), ids=list(SCENARIOS))
def test_margins_and_intervals_hold_and_no_effect_is_found(index, tmp_path, number):
    studies = Studies(index, tmp_path / "studies", list(SCENARIOS.values())[number])
    margins, intervals, significant = outcomes(studies.run([number, seed]) for seed in range(RUNS))
    assert pooled(margins) >= 0.92 and pooled(intervals) >= 0.92 and pooled(significant) <= 0.08
    assert len(intervals["mean", "common"]) == 4 * RUNS
