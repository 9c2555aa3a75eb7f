"""Against plain NumPy and worked examples."""

import numpy as np
import pytest

from retrieval.base.arrays import softmax, total_variance, unit
from retrieval.base.logistic_regression import LogisticRegression
from retrieval.recognition.contest import Exemplars, chance_radius
from retrieval.recognition.labelled import first_of_each
from retrieval.recognition.whitening import Whitening
from retrieval.scoring.learning import Learning
from retrieval.scoring.scorers import Combined


def test_the_regression_is_the_minimum_that_gradient_descent_finds():
    random = np.random.default_rng(0)
    features, labels, offsets = random.normal(size=(60, 4)), random.integers(3, size=60), random.normal(size=(60, 3))
    weights = random.random(60)
    design, expected = np.c_[features - np.average(features, 0, weights), np.ones(60)], np.zeros((5, 3))
    for _ in range(3000):
        errors = (softmax(design @ expected + offsets) - np.eye(3)[labels]) * weights[:, None]
        expected -= 0.02 * (design.T @ errors + [[2], [2], [2], [2], [9]] * expected)
    fitted = LogisticRegression(2, intercept_penalty=9).fit(features, labels, weights, offsets)
    assert fitted.decision_function(features) == pytest.approx(design @ expected, abs=0.02)


def test_full_whitening_evens_out_all_but_the_weakest_directions():
    sample = (np.random.default_rng(0).normal(size=(4000, 40)) * np.r_[8, 4, np.full(38, 0.1)] + 5).astype(np.float32)
    whitened = Whitening(sample, 0.5).transform(sample)
    variances = sample.var(axis=0)
    expected = variances / (variances + variances.mean())
    assert whitened.var(axis=0) == pytest.approx(expected / expected.sum(), abs=0.01)
    assert (total_variance(whitened), abs(whitened.mean(axis=0)).max()) == pytest.approx((1, 0), abs=1e-3)


def test_a_label_weighs_by_the_inverse_distance_to_its_focused_prototype():
    random, settings = np.random.default_rng(0), Learning()
    vectors, queries = unit(random.normal(size=(12, 8))), unit(random.normal(size=(5, 8)))
    labels, is_ignored = random.integers(3, size=12), np.arange(12) < 2
    weights = Exemplars(vectors, labels, 4, 0.6, settings).weights(queries, is_ignored)
    for query, row in zip(queries, weights, strict=True):
        for label in range(3):
            exemplars = vectors[(labels == label) & ~is_ignored]
            distance = 1 - query @ unit(np.exp(settings.focus * exemplars @ query) @ exemplars)
            assert row[label] == pytest.approx((distance / 0.6) ** -settings.power, rel=1e-3)
    assert not weights[:, 3].any()


@pytest.mark.parametrize("dimensions", [25, 100])
def test_the_radius_follows_the_spread_of_random_cosines(dimensions):
    vectors = unit(np.random.default_rng(0).normal(size=(2000, dimensions)))
    cosines = vectors[:1000] @ vectors[1000:].T
    assert chance_radius(vectors, 3) == pytest.approx(1 - np.tanh(3 * cosines.std()), abs=0.01)


def test_only_the_first_rows_of_a_label_are_kept():
    assert first_of_each(np.array(list("abaacab")), 2).tolist() == [True, True, True, False, True, False, True]


def test_split_tiles_are_lifted_only_in_a_photo_with_no_sure_plant():
    split, alone, sure, soil = [0.35, 0.3, 0.25, 0], [0.35, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1]

    def lifted(*tiles, genera=(-1, -1, -1, -1)):
        return Combined().lifted_where_split(np.array(tiles), np.array(genera), np.arange(4) < 3)

    assert lifted(split, alone)[:, 0] == pytest.approx([0.49, 0.35])
    assert lifted(split, sure)[0] == pytest.approx(split)
    assert lifted(split, soil)[0] == pytest.approx(lifted(split)[0])
    one_genus = lifted(split, genera=(0, 0, -1, -1))[0]
    assert one_genus[0] / one_genus[1] == pytest.approx(0.35 / 0.3)
