"""The one contract of the map's classifier, for ours and for those that a program may pass."""

import numpy as np
import pytest
from sklearn import linear_model, neighbors

from retrieval import RetrievalError
from retrieval.base.arrays import unit
from retrieval.base.logistic_regression import LogisticRegression
from retrieval.cover.mapper import Mapper
from retrieval.cover.naming import Present, estimate_prior_shift
from retrieval.querying.advice import advise
from retrieval.recognition.labelled import UNNAMED, Marks
from retrieval.scoring.learning import CoverSettings
from retrieval.scoring.own_stages import OwnClassifier
from retrieval.tiling.patches import Patches
from retrieval.tiling.surface import Features, Surface, Windows
from tests.support import POA, POPPY

SIDE = 16
QUARTERS = [(left, top, left + 8, top + 8) for top in (0, 8) for left in (0, 8)]
CLASSIFIERS = {
    "ours": lambda: LogisticRegression(CoverSettings().name_penalty),
    "logistic": OwnClassifier(function=linear_model.LogisticRegression(C=3)),
    "no weights": OwnClassifier(function=neighbors.KNeighborsClassifier(3)),
}


@pytest.fixture(params=CLASSIFIERS)
def new_classifier(request):
    return CLASSIFIERS[request.param]


class Meadow:
    """Plants as directions, under a model that may find everything alike."""

    def __init__(self, common):
        self.random = np.random.default_rng(0)
        self.kinds, self.common = np.eye(48)[1:6], common * np.eye(48)[0]

    def patches(self, kinds):
        return unit(self.common + self.kinds[kinds] + self.random.normal(0, 0.06, (*np.shape(kinds), 48)))

    def features(self, kinds):
        return Features(self.patches(kinds), self.patches(kinds), np.tile(np.float32([0.6, 0, 4]), (len(kinds), 1)))

    def marks(self, names):
        kinds = np.repeat(list(names), 4)
        labels, photos = np.array([names[kind] for kind in kinds], str), (np.arange(len(kinds)) % 4).astype(str)
        return Marks(
            self.features(kinds.astype(int)), labels, np.ones(len(kinds), bool), photos, np.ones(len(kinds), bool)
        )

    def areas(self, marked, quarters, present, new_classifier):
        """`present` gives each name the quarter in which it was found."""
        patches = self.patches(np.reshape(quarters, (2, 2)).repeat(8, 0).repeat(8, 1))
        green = np.tile(np.uint8([40, 200, 40])[:, None, None], (1, SIDE, SIDE))
        edges = np.arange(SIDE + 1.0)
        surface = Surface(Windows(QUARTERS, self.patches(list(quarters))), Patches(patches, edges, edges), green)
        sample = self.features(self.random.integers(5, size=500))
        mapper = Mapper(self.marks(marked), sample, CoverSettings(), new_classifier)
        species = [Present(name, [QUARTERS[quarter]]) for name, quarter in present.items()]
        layers = mapper.predict_proba(surface, species, [], []).plants
        assert (sum(layer.probabilities for layer in layers) <= 1 + 1e-5).all()
        return {layer.name: (layer.probabilities > 0.5).mean() for layer in layers}


def test_probabilities_come_in_the_order_of_the_labels(new_classifier):
    meadow, labels, classifier = Meadow(0.5), np.tile([2, 0, 1], 6), new_classifier()
    classifier.fit(meadow.patches(labels), labels, sample_weight=np.ones(18))
    probabilities = classifier.predict_proba(meadow.patches([1, 2, 0, 0]))
    assert probabilities.argmax(axis=1).tolist() == [1, 2, 0, 0]
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("common", [0.5, 3])
@pytest.mark.parametrize("marked", [{0: "A", 1: "B"}, {0: "A"}, {}], ids=["marks", "both", "tiles"])
def test_names_take_their_plants_and_no_others_at_any_models_scale(new_classifier, common, marked):
    areas = Meadow(common).areas(marked, (0, 0, 1, 4), {"A": 0, "B": 2}, new_classifier)
    assert areas == pytest.approx({"A": 0.5, "B": 0.25}, abs=0.06)


def test_a_name_that_is_not_present_holds_no_area(new_classifier):
    meadow = Meadow(0.5)
    meadow.kinds[1] = unit(meadow.kinds[0] + 0.5 * meadow.kinds[1])
    areas = meadow.areas({0: "A", 1: "B"}, (0, 1, 1, 4), {"A": 0}, new_classifier)
    assert areas == pytest.approx({"A": 0.75}, abs=0.06)


def test_another_plant_keeps_a_look_alike_from_a_name_and_takes_nothing_else(new_classifier):
    meadow = Meadow(0.5)
    meadow.kinds[1] = unit(meadow.kinds[0] + 0.5 * meadow.kinds[1])
    areas = meadow.areas({0: "A", 2: "B", 1: UNNAMED}, (0, 1, 1, 2), {"A": 0, "B": 3}, new_classifier)
    assert areas == pytest.approx({"A": 0.25, "B": 0.25}, abs=0.06)


def test_a_program_passes_its_own_classifier_as_a_stage(index, plot):
    class OneColumn(linear_model.LogisticRegression):
        def predict_proba(self, features):
            return super().predict_proba(features)[:, :1]

    given = linear_model.LogisticRegression()
    survey = index.query(plot, recipe={"extends": "default", "classifier": given}, out="survey.json")
    assert survey.plots[0].cover.percentages() == pytest.approx({POA: 25, POPPY: 25}, abs=1)
    assert survey.recipe["classifier"]["function"] == "LogisticRegression" and not hasattr(given, "coef_")
    with pytest.raises(RetrievalError, match="`classifier` stage, OneColumn, must give an array of shape"):
        index.query(plot, recipe={"extends": "default", "classifier": OneColumn()})
    with pytest.raises(RetrievalError, match="fit and predict_proba"):
        index.query(plot, recipe={"extends": "default", "classifier": len})


def test_the_prior_shift_is_estimated_from_the_unlabelled_rows():
    probabilities = np.eye(2)[[0] * 9 + [1]]
    assert estimate_prior_shift(probabilities, np.array([4, 4])) == pytest.approx(np.log([1.8, 0.2]), abs=0.02)


def test_advice_names_what_is_confused_and_what_has_few_marks():
    meadow = Meadow(0.5)
    meadow.kinds[1] = meadow.kinds[0]
    marks = meadow.marks({0: "A", 1: "B", 2: "C", 3: "D"})
    advice = {row.name: row for row in advise(marks.take(np.arange(13)), CoverSettings())}
    assert "B" in advice["A"].text or "A" in advice["B"].text
    assert (advice["C"].text, advice["C"].right, advice["D"].text) == ("", 1, "Mark it in at least 3 photos.")
