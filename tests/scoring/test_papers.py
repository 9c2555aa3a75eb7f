"""Each published formula against an example worked out by hand."""

import json
from math import exp, sqrt

import numpy as np
import pytest
import torch

from retrieval.index.search_index import Places
from retrieval.scoring import pooling, priors, selection
from retrieval.scoring.geography import distances_km
from retrieval.scoring.scorers import head_bar, idw_weights, shares
from retrieval.training.networks import semi_hard_triplet_loss

TILES = np.array([[0.7, 0.2, 0.1, 0.0], [0.6, 0.1, 0.3, 0.0], [0.0, 0.35, 0.25, 0.4]])
ALL = np.arange(4)
NAN = np.nan
# Species 0 is known from Montpellier, 1 from Oslo, 2 from a photo with no position, 3 from no photo.
PLACES = Places(
    np.array([0, 0, 1, 2]),
    np.array([43.6, NAN, 59.9, NAN]),
    np.array([3.9, NAN, 10.7, NAN]),
    np.array([100, 900, NAN, NAN]),
)


def evidence(pooled, genera=(-1, -1, -1, -1), tiles=TILES):
    return selection.Scores(np.array(tiles), np.array(pooled, float), np.array(genera))


def test_inverse_distance_weighting():
    # Distances 0.25, 0.5 and 1 to the power -5 are 1024, 32 and 1.
    assert shares(idw_weights(np.array([0.75, 0.5, 0.0]), 5)) == pytest.approx(np.array([1024, 32, 1]) / 1057)


def test_composite_score():
    # Among each tile's best two: counts 2, 2, 1, 1 and sums 1.3, 0.55, 0.3, 0.4.
    assert pooling.Composite(per_tile=2)(TILES) == pytest.approx([1.51, 0.985, 0.51, 0.58])


def test_bayesian_model_averaging():
    # Two percentages 50 ± d have a sample variance of 2 d²: here 0.1 and 0.001, so |log10| is 1 and 3.
    tiles = np.array([[50 + d, 50 - d] for d in (sqrt(0.05), sqrt(0.0005))]) / 100
    confidence = np.array([sqrt(2.5 / 3.5), sqrt(0.5 / 3.5)])
    weights = confidence / confidence.sum()
    assert pooling.BayesianAverage().tile_weights(tiles) == pytest.approx(weights)
    assert pooling.BayesianAverage(per_tile=1)(tiles) == pytest.approx([weights @ tiles[:, 0], 0])


def test_the_surest_tile_weighs_most_among_few_species_too():
    assert pooling.BayesianAverage().tile_weights(
        np.array([[0.5, 0.5], [0.6, 0.4], [0.99, 0.01]])
    ).argsort().tolist() == [0, 1, 2]


def test_z_score():
    # Mean 1.8 and deviation 2.4 give the 9 a z-score of 3.
    pooled = evidence([9] + [1] * 9 + [0] * 50)
    assert selection.ZScore(at=2.99)(np.arange(10), pooled).tolist() == [0]
    assert selection.ZScore(at=3.01)(np.arange(10), pooled).tolist() == []


def test_top_k_as_the_paper_says_and_as_the_code_does():
    assert np.floor(pooling.Votes(per_tile=2)(TILES)).tolist() == [2, 2, 1, 1]
    # The best three entries are 0.7 and 0.6 of one species, and 0.4 of another.
    assert pooling.TopEntries(per_tile=2, keep=3)(TILES).tolist() == [0.7, 0, 0, 0.4]


def test_one_species_a_genus():
    assert selection.OnePerGenus()(np.array([1, 0, 3, 2]), evidence([0] * 4, [5, 5, -1, -1])).tolist() == [1, 3, 2]


def test_genus_filter():
    # Genus 0 leads the first two tiles, and genus 1, at 0.35 + 0.25, the third. Genus 2 leads none.
    assert selection.GenusFilter()(ALL, evidence([0] * 4, [0, 1, 1, 2])).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("tile", "species", "genera"),
    [([0.3, 0.3, 0.1], [], [0]), ([0.48, 0.45, 0.0], [], [0]), ([0.8, 0.1, 0.1], [0], []), ([0.1, 0.1, 0.3], [], [])],
)
def test_relatives_that_split_the_score_give_their_genus(tile, species, genera):
    chosen, split = selection.GenusFallback()(
        np.flatnonzero(np.array(tile) >= 0.4), evidence(tile, [0, 0, -1], [tile]), 0.4, pooling.Maximum()
    )
    assert (chosen.tolist(), [find.genus for find in split]) == (species, genera)


def test_distances():
    assert distances_km(np.array([1.0, 0.0]), np.array([179.5, -179.5]), 0, 179.5) == pytest.approx(
        [111.195] * 2, abs=1e-3
    )


def test_the_geographic_filter_keeps_species_with_no_position(tmp_path):
    assert selection.Place(latitude=44, longitude=4, radius_km=100)(PLACES, 4).tolist() == [True, False, True, True]
    polygon = {"type": "Polygon", "coordinates": [[[5, 55], [15, 55], [15, 65], [5, 65], [5, 55]]]}
    area = {"type": "FeatureCollection", "features": [{"type": "Feature", "properties": {}, "geometry": polygon}]}
    (tmp_path / "a.geojson").write_text(json.dumps(area))
    assert selection.Place(area=tmp_path / "a.geojson")(PLACES, 4).tolist() == [False, True, True, True]


def test_range_and_altitude_prior():
    # At species 0's own place, 400 m above its highest record.
    assert priors.RangePrior()(PLACES, 4, 43.6, 3.9, 1300) == pytest.approx([0.1 + 0.9 * exp(-0.5), 0.1, 1, 1])
    assert priors.RangePrior()(PLACES, 4, None, None, None).tolist() == [1] * 4


def test_a_region_takes_its_dominant_cluster():
    assert priors.by_region(np.array([0, 0, 1, 2, 1, 1]), list("aaabbb")).tolist() == [0, 0, 0, 1, 1, 1]
    ids = ["CBN-PdlC-A1-20130807", "RNNB-8-8-20240118", "OPTMix-0598-P4-104-20231207"]
    assert list(map(priors.region_of, ids)) == ["CBN-PdlC", "RNNB", "OPTMix"]


def test_fusing_visits():
    visits = [np.array([0.8, 0.0]), np.array([0.2, 0.4])]
    assert priors.Visits()(np.stack(visits)) == pytest.approx([0.65, 0.1])


def test_triplet_loss():
    # Squared distances: the pair 0.8; to the other photo 2 and 0.4. The second anchor has no farther one.
    embeddings = torch.tensor([[1.0, 0.0], [0.6, 0.8], [0.0, 1.0]])
    assert semi_hard_triplet_loss(embeddings, torch.tensor([0, 0, 1])).item() == pytest.approx((0 + 0.6) / 2)


def test_the_heads_bar_ignores_the_scale_of_logits():
    logits = np.random.default_rng(0).normal(size=(5, 50))
    assert head_bar(7 * logits + 3, 0.5) == pytest.approx(head_bar(logits, 0.5))
