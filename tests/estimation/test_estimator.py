"""The estimator, by a plain oracle and by simulation."""

import numpy as np
import pytest

from retrieval.estimation.estimator import Sample

PHOTOS, PLACES, COUNTS = 12, 400, (40, 60, 100)
COVERS = (0.3, 0.06, 0.01)


def truth_of(random):
    """Photos by places by names."""
    chances = random.gamma(3, np.array(COVERS) / 3, (PHOTOS, 1, 3)).cumsum(axis=2)
    return np.diff(random.random((PHOTOS, PLACES, 1)) < chances, prepend=False, axis=2).astype(float)


def map_of(truth, random, wrong):
    """`wrong` is each photo's share of places at which the map is that of another place."""
    mixed = np.where(random.random((PHOTOS, PLACES, 1)) < np.reshape(wrong, (-1, 1, 1)), truth[:, ::-1], truth)
    return 0.9 * mixed + 0.1 * mixed.mean(axis=(0, 1))


def sample_of(truth, maps, random):
    parts, chances = [], []
    for round, (count, said) in enumerate(zip(COUNTS, maps, strict=True)):
        doubt = np.sqrt((said * (1 - said) / COVERS).sum(axis=2))
        chance = 0.2 / doubt.size + 0.8 * doubt / doubt.sum()
        photos, places = np.divmod(random.choice(chance.size, count, p=chance.ravel()), PLACES)
        chances.append(chance.sum(axis=1))
        densities = PLACES * chance[photos, places] / chances[-1][photos]
        parts.append((np.full(count, round), photos, densities, said[photos, places], truth[photos, places]))
    weights = np.tile(np.array(COUNTS)[:, None] / sum(COUNTS), PHOTOS)
    means = np.einsum("rp,rpn->pn", weights, np.mean(maps, axis=2))
    return Sample(means, weights, np.array(chances), np.array(COUNTS), *map(np.concatenate, zip(*parts, strict=True)))


def test_the_estimate_is_the_mean_of_what_each_point_says():
    random = np.random.default_rng(0)
    maps = [map_of(truth := truth_of(np.random.default_rng(1)), random, 0.2) for _ in COUNTS]
    sample = sample_of(truth, maps, random)
    each = [
        maps[round].mean(axis=(0, 1)) + (named - said) / (PHOTOS * sample.chances[round, photo] * density)
        for round, photo, density, said, named in zip(
            sample.rounds, sample.photos, sample.densities, sample.said, sample.named, strict=True
        )
    ]
    cover, margin = sample.estimate(np.full(PHOTOS, 1 / PHOTOS))
    assert cover == pytest.approx(np.mean(each, axis=0))
    assert sample.by_photo().mean(axis=0) == pytest.approx(cover)
    plain = 1.96 * np.std(each, axis=0, ddof=1) / np.sqrt(sum(COUNTS))
    assert plain[0] < margin[0] < 1.25 * plain[0]


@pytest.mark.parametrize("wrong", [0.05, 1, [0.05, 1] * (PHOTOS // 2)], ids=["good", "bad", "bad in one group"])
def test_margins_hold_and_nothing_is_biased_however_poor_the_map(wrong):
    random = np.random.default_rng(0)
    truth = truth_of(random)
    maps = [map_of(truth, random, wrong) for _ in COUNTS]
    samples = [sample_of(truth, maps, random) for _ in range(400)]
    for photos in (np.full(PHOTOS, 1 / PHOTOS), np.array([2, -2] * (PHOTOS // 2)) / PHOTOS):
        covers, margins = np.swapaxes([sample.estimate(photos) for sample in samples], 0, 1)
        errors = covers - photos @ truth.mean(axis=1)
        assert ((abs(errors) <= margins).mean(axis=0) >= 0.92).all()
        assert (abs(errors.mean(axis=0)) < 3.5 * errors.std(axis=0) / 20).all()
        assert margins[:, 0].mean() < 1.5 * 1.96 * errors[:, 0].std()
