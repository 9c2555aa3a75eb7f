"""Intervals over arrays, against SciPy's tests and by simulation."""

import numpy as np
import pytest
from scipy import stats

from retrieval.estimation.intervals import Term, intervals


def term(photos, coefficient=1):
    return Term(coefficient, {(str(photo),): {photo: 1} for photo in photos})


def ends(contrast, values, **options):
    found = intervals([contrast], values, **options)
    return np.array([found.estimates - found.below, found.estimates + found.above])[:, 0]


def test_an_even_figure_has_students_the_paired_and_welchs_interval():
    values = np.random.default_rng(0).normal(20, 3, (11, 4))
    paired = Term(1, {(str(at),): {at: -1, at + 5: 1} for at in range(5)})
    tests = [
        ([term(range(11))], stats.ttest_1samp(values, 0)),
        ([paired], stats.ttest_rel(values[5:10], values[:5])),
        ([term(range(4), -1), term(range(4, 11))], stats.ttest_ind(values[4:], values[:4], equal_var=False)),
    ]
    for contrast, test in tests:
        assert ends(contrast, values) == pytest.approx(np.array(test.confidence_interval()))


@pytest.mark.parametrize("plots", [5, 10, 30])
@pytest.mark.parametrize("kind", ["absent from most", "long-tailed"])
def test_a_patchy_figures_interval_holds_where_students_does_not(plots, kind):
    """Each column is a study, and the true mean is 1."""
    random, shape = np.random.default_rng(0), (plots, 3000)
    absent = (random.random(shape) < 0.3) * random.lognormal(-0.5, 1, shape) / 0.3
    values = absent if kind == "absent from most" else random.gamma(0.5, 2, shape)
    low, high = ends([term(range(plots))], values)
    is_given = ~np.isnan(low)
    assert (is_given == ((values > 0).sum(axis=0) >= 3)).all()
    assert ((low <= 1) & (high >= 1))[is_given].mean() >= 0.93
    plain = stats.ttest_1samp(values, 0).confidence_interval()
    assert ((plain.low <= 1) & (plain.high >= 1)).mean() < 0.92


def test_a_small_group_that_missed_the_patches_is_no_significant_difference():
    random, shape = np.random.default_rng(0), (34, 3000)
    values = (random.random(shape) < 0.3) * random.lognormal(0, 0.7, shape)
    low, high = ends([term(range(4), -1), term(range(4, 34))], values)
    assert ((low > 0) | (high < 0)).mean() < 0.05
    assert (stats.ttest_ind(values[:4], values[4:], equal_var=False).pvalue < 0.05).mean() > 0.15


def test_a_species_that_only_one_treatment_has_is_a_clear_difference():
    values = np.array([[0, 0, 0, 0, 0.4, 0.5, 0.6, 0.5]]).T
    low, high = ends([term(range(4), -1), term(range(4, 8))], values, maximum=1)
    assert 0.3 < low[0] < 0.5 < high[0] < 0.7
