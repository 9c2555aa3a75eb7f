"""The learner's numerics, against plain NumPy and worked examples."""

import numpy as np
import pytest

from retrieval import RetrievalError
from retrieval.base.arrays import softmax, unit
from retrieval.querying.advice import advise
from retrieval.scoring.learner import Examples, Learning, fit, regression, share_ratios
from retrieval.scoring.offsets import Offsets, SpeciesList, shifted
from retrieval.scoring.recipe import load_recipe
from retrieval.scoring.scorers import Combined
from retrieval.tiling.lattice import Lattice
from retrieval.tiling.surface import Look

SIDE = 16
LATTICE = Lattice(np.arange(SIDE + 1.0), np.arange(SIDE + 1.0), (SIDE, SIDE))


def test_the_regression_is_the_minimum_that_gradient_descent_finds():
    random = np.random.default_rng(0)
    features, labels, offsets = random.normal(size=(60, 4)), random.integers(3, size=60), random.normal(size=(60, 3))
    targets, counts, padded = np.eye(3)[labels], random.random(60), np.c_[features, np.full(60, 1 / 3)]
    expected = np.zeros((5, 3))
    for _ in range(3000):
        errors = (softmax(padded @ expected + offsets) - targets) * counts[:, None]
        expected -= 0.02 * (padded.T @ errors + 2 * expected)
    weights, biases = regression(features, targets, 2, offsets, counts)
    assert np.c_[weights, biases] == pytest.approx((expected * [[1], [1], [1], [1], [1 / 3]]).T, abs=0.02)


def test_shares_are_estimated_from_the_places():
    logits = 20 * np.eye(2)[[0] * 9 + [1]]
    assert share_ratios(logits, np.array([0.5, 0.5]), np.ones(10)) == pytest.approx(np.log([1.8, 0.2]), abs=0.01)


class Meadow:
    """Plants as directions, under a model that may find everything alike."""

    def __init__(self, common):
        self.random = np.random.default_rng(0)
        self.kinds, self.common = np.eye(48)[1:6], common * np.eye(48)[0]

    def patches(self, kinds):
        noise = self.random.normal(0, 0.06, (*np.shape(kinds), 48))
        return unit(self.common + self.kinds[kinds] + noise)

    def photo(self, *kinds):
        return self.patches(np.repeat(np.repeat(np.reshape(kinds, (2, 2)), SIDE // 2, 0), SIDE // 2, 1))

    def examples(self, names):
        kinds = np.repeat(list(names), 4)
        looks = Look(self.patches(kinds), np.tile(np.float32([0.6, 0, 4]), (len(kinds), 1)))
        every = np.ones(len(kinds), bool)
        return Examples(looks, [names[kind] for kind in kinds], every, np.arange(len(kinds)) % 4, ~every)

    def areas(self, names, photo):
        kinds = (self.random.integers(5, size=2)[self.random.integers(2, size=128)] for _ in range(12))
        crowd = [Look(self.patches(own), np.tile(np.float32([0.6, 0, 4]), (128, 1))) for own in kinds]
        namer = fit(self.examples(names), crowd, Learning()).plants
        values = np.moveaxis(photo @ namer.directions.T, 2, 0)
        named = namer.read(values, np.ones((SIDE, SIDE), np.float32), LATTICE, Learning())
        return dict(zip(named.names, (named.chances > 0.5).mean(axis=(1, 2)).tolist(), strict=True))


@pytest.mark.parametrize("common", [0.5, 3])
def test_marks_name_their_plants_and_no_others_at_any_models_scale(common):
    meadow = Meadow(common)
    areas = meadow.areas({0: "A", 1: "B"}, meadow.photo(0, 0, 1, 4))
    assert areas == pytest.approx({"A": 0.5, "B": 0.25}, abs=0.06)
    assert meadow.areas({0: "A"}, meadow.photo(1, 2, 3, 4)) == {"A": 0}


def test_another_plant_keeps_a_look_alike_from_a_name():
    meadow = Meadow(0.5)
    meadow.kinds[1] = unit(meadow.kinds[0] + 0.5 * meadow.kinds[1])
    photo = meadow.photo(0, 1, 1, 1)
    assert meadow.areas({0: "A", 2: "B"}, photo)["A"] > 0.9
    assert meadow.areas({0: "A", 2: "B", 1: ""}, photo)["A"] == pytest.approx(0.25, abs=0.06)


def test_advice_names_what_is_confused_and_what_has_few_marks():
    meadow = Meadow(0.5)
    meadow.kinds[1] = meadow.kinds[0]
    examples = meadow.examples({0: "A", 1: "B", 2: "C", 3: "D"})
    advice = {one.name: one for one in advise(examples.of(np.arange(16) < 13), Learning())}
    assert "B" in advice["A"].text or "A" in advice["B"].text
    assert (advice["C"].text, advice["C"].right, advice["D"].text) == ("", 1, "Mark it in at least 3 photos.")


def lists_of(scores, present):
    judged = np.ones(scores.shape[1], bool)
    return [SpeciesList(str(visit), *own, judged) for visit, own in enumerate(zip(scores, present, strict=True))]


def test_lists_move_species_only_as_far_as_they_show_that_species_differ():
    random = np.random.default_rng(0)
    scores = random.random((8, 30)).astype(np.float32)
    agreeing = Offsets(lists_of(scores, random.random((8, 30)) < scores**2 / (scores**2 + (1 - scores) ** 2)), 0.5)
    assert abs(agreeing.of("new")).mean() < 0.2
    everywhere = np.tile(np.arange(30) < 10, (8, 1))
    taught = shifted(random.uniform(0.2, 0.8, 30), Offsets(lists_of(scores, everywhere), 0.5).of("new"))
    assert ((taught > 0.5) == everywhere[0]).all()


def test_a_visit_is_taught_as_if_its_own_list_did_not_exist():
    random = np.random.default_rng(1)
    lists = lists_of(random.uniform(0.1, 1, (5, 6)), random.random((5, 6)) < 0.5)
    assert Offsets(lists, 0.4).of("0") == pytest.approx(Offsets(lists[1:], 0.4).of("new"), abs=1e-5)
    assert not Offsets(lists[:1], 0.4).of("0").any()


def test_an_offset_is_added_to_the_log_odds():
    assert shifted(np.array([0, 0.2, 1]), np.log([9, 4, 0.01])) == pytest.approx([0, 0.5, 1])


def test_split_tiles_are_lifted_only_in_a_photo_with_no_sure_species():
    split, alone, sure = [0.35, 0.3, 0.25], [0.35, 0, 0], [1, 0, 0]
    apart = np.full(3, -1)
    assert Combined().lifted_where_split(np.array([split, alone]), apart)[:, 0] == pytest.approx([0.49, 0.35])
    assert Combined().lifted_where_split(np.array([split, sure]), apart)[0] == pytest.approx(split)
    one_genus = Combined().lifted_where_split(np.array([split]), np.array([0, 0, -1]))[0]
    assert one_genus[0] / one_genus[1] == pytest.approx(0.35 / 0.3)


def test_a_recipe_of_the_last_release_still_opens():
    score = {"method": "combined", "power": 9, "agreement": 10, "marks": {"least_bar": 0.4, "style": 0.75}}
    assert load_recipe({"extends": "default", "score": score}).score == Combined(power=9)
    with pytest.raises(RetrievalError, match="no such setting"):
        load_recipe({"extends": "default", "score": score | {"mark": 1}})
