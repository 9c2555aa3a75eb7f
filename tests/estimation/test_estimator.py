"""The estimator, by a plain oracle and by simulation."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from retrieval.estimation.estimator import Sample

PHOTOS, PLACES, COUNTS = 12, 400, (40, 60, 100)
COVERS = (0.3, 0.06, 0.01)
MEAN, DIFFERENCE = np.full(PHOTOS, 1 / PHOTOS), np.array([2, -2] * (PHOTOS // 2)) / PHOTOS
CONTRASTS = csr_array(np.array([MEAN, DIFFERENCE]))


def truth_of(random):
    """Photos by places by names."""
    chances = random.gamma(3, np.array(COVERS) / 3, (PHOTOS, 1, 3)).cumsum(axis=2)
    return np.diff(random.random((PHOTOS, PLACES, 1)) < chances, prepend=False, axis=2).astype(float)


def map_of(truth, random, wrong):
    """`wrong` is each photo's share of places at which the map is that of another place."""
    mixed = np.where(random.random((PHOTOS, PLACES, 1)) < np.reshape(wrong, (-1, 1, 1)), truth[:, ::-1], truth)
    return 0.9 * mixed + 0.1 * mixed.mean(axis=(0, 1))


def sample_of(truth, maps, random, is_unanswered=lambda photos, answers: np.zeros(len(photos), bool)):
    """With what each point alone says of the mean of all photos."""
    parts, design_variances, each = [], np.zeros(PHOTOS), []
    for round, (count, said) in enumerate(zip(COUNTS, maps, strict=True)):
        doubt = np.sqrt((said * (1 - said) / COVERS).sum(axis=2))
        chance = 0.2 / doubt.size + 0.8 * doubt / doubt.sum()
        photos, places = np.divmod(random.choice(chance.size, count, p=chance.ravel()), PLACES)
        photo_chances, weight = chance.sum(axis=1), count / sum(COUNTS)
        densities = PLACES * chance[photos, places] / photo_chances[photos]
        blank = is_unanswered(photos, truth[photos, places])
        residuals = (truth - said)[photos, places] * ~blank[:, None]
        point_weights = weight / (count * photo_chances[photos])
        errors = residuals / densities[:, None]
        parts.append((np.full(count, round), photos, point_weights, errors, said[photos, places], blank / densities))
        design_variances += weight**2 / (count * photo_chances)
        each += list(said.mean(axis=(0, 1)) + residuals / (chance.size * chance[photos, places, None]))
    means = np.average(np.mean(maps, axis=2), axis=0, weights=COUNTS)
    per_point = map(np.concatenate, zip(*parts, strict=True))
    return Sample(means, design_variances, np.zeros(PHOTOS), 0 * means, np.array(COUNTS), *per_point), each


def test_the_estimate_is_the_mean_of_what_each_point_says():
    random = np.random.default_rng(0)
    maps = [map_of(truth := truth_of(np.random.default_rng(1)), random, 0.2) for _ in COUNTS]
    sample, each = sample_of(truth, maps, random)
    cover, margin, *hidden = (figures[0] for figures in sample.estimate(CONTRASTS))
    assert cover == pytest.approx(np.mean(each, axis=0))
    assert sample.photo_covers.mean(axis=0) == pytest.approx(cover) and not np.any(hidden)
    plain = 1.96 * np.std(each, axis=0, ddof=1) / np.sqrt(sum(COUNTS))
    assert plain[0] < margin[0] < 1.25 * plain[0]


@pytest.mark.parametrize("wrong", [0.05, 1, [0.05, 1] * (PHOTOS // 2)], ids=["good", "bad", "bad in one group"])
def test_margins_hold_and_nothing_is_biased_however_poor_the_map(wrong):
    random = np.random.default_rng(0)
    truth = truth_of(random)
    maps = [map_of(truth, random, wrong) for _ in COUNTS]
    estimates = [sample_of(truth, maps, random)[0].estimate(CONTRASTS) for _ in range(400)]
    covers, margins, *_ = np.swapaxes(estimates, 0, 1)
    errors = covers - CONTRASTS @ truth.mean(axis=1)
    assert ((abs(errors) <= margins).mean(axis=0) >= 0.92).all()
    assert (abs(errors.mean(axis=0)) < 3.5 * errors.std(axis=0) / 20).all()
    assert (margins[..., 0].mean(axis=0) < 1.5 * 1.96 * errors[..., 0].std(axis=0)).all()


def test_the_bounds_hold_what_the_missing_answers_would_have_given_and_only_in_their_own_group():
    truth = truth_of(np.random.default_rng(0))
    maps = [map_of(truth, np.random.default_rng(1), 1)] * len(COUNTS)
    contrasts = csr_array(np.array([DIFFERENCE.clip(0), (-DIFFERENCE).clip(0), DIFFERENCE]))

    def is_the_first_plant_in_an_odd_photo(photos, answers):
        return (photos % 2 == 1) & (answers[:, 0] == 1)

    whole, gappy = (
        sample_of(truth, maps, np.random.default_rng(2), *blanks)[0].estimate(contrasts)
        for blanks in ([], [is_the_first_plant_in_an_odd_photo])
    )
    assert gappy.covers[0] == pytest.approx(whole.covers[0]) and not gappy.hidden_above[0].any()
    # Every blank was the first plant, which is the most that they could hide of it, and the least of the others.
    assert whole.covers[1, 0] == pytest.approx(gappy.covers[1, 0] + gappy.hidden_above[1, 0])
    assert whole.covers[1, 1:] == pytest.approx(gappy.covers[1, 1:] - gappy.hidden_below[1, 1:])
    assert gappy.hidden_below[2] == pytest.approx(gappy.hidden_above[1])
    assert (gappy.margins > gappy.hidden_above).all()
