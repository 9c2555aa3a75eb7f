"""What each term of recognition and cover is worth: the benchmark's figures with one term taken out in turn."""

import logging
import zlib
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from benchmark import Benchmark, f1_of, lessons_of, truth_of
from common import parser, show

from retrieval.querying import analysis
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.explaining import Explainer
from retrieval.querying.observing import Observer

# A term is taken out by settings of the recipe, or by giving a name in the source another value.
RECOGNITION = {
    "Whitening": {"learn": {"whitening": 0}},
    "Averaging the windows around a place": {"retrieval.tiling.surface._CONTEXT_SPREAD": 0.05},
    "A mark's own square": {"retrieval.querying.examples._CROP_SHARE": 0},
    "Focus": {"learn": {"focus": 0}},
    "The contest among windows": {"retrieval.recognition.survey_sample.chance_radius": lambda *given: 0.02},
    "A radius from the survey, for 0.55": {"retrieval.recognition.survey_sample.chance_radius": lambda *given: 0.55},
    "The regression on patches": {"learn": {"saturation": 1e-9}},
    "Saturation of its priors": {"learn": {"saturation": 1e9}},
    "Centring patches on their photo": {"learn": {"photo_centring": 0}},
    "References as rivals of labelled places": {"learn": {"reference_weight": 0}},
    "Verdicts as labelled places": {"retrieval.decisions.review.Review.judged_tiles": []},
    "Offsets from lists": {"retrieval.querying.analysis.species_lists": lambda *given: []},
    "The lift of split tiles": {"score": {"method": "combined", "split_lift": 1}},
    "The nearest reference photo": {"score": {"method": "combined", "prototype_weight": 1}},
    "Focused prototypes of references": {"score": {"method": "combined", "finalists": 0}},
    "The lift for few references": {"score": {"method": "combined", "count_correction": 0}},
    "Stand-ins for absent rivals": {"score": {"method": "combined", "absent_rival": 0}},
}
COVER = {
    "Colour in the regression": {"cover": {"colour_scale": 0}},
    "Purple as plant": {"cover": {"purple": -9}},
    "The cap on a colour's odds": {"retrieval.cover.vegetation._SUREST_COLOUR": 99},
    "The photo's pixels as a prior": {
        "cover": {"colour_prior_weight": 1e-6},
        "retrieval.cover.vegetation._PRIOR_PER_MARK": 0,
    },
    "Balancing plant and ground marks": {"retrieval.cover.vegetation._GREATEST_EXCESS": 10**6},
    "The intercept's penalty": {"retrieval.cover.vegetation._INTERCEPT_SHRINKAGE": 0},
    "The prior shift": {"cover": {"prior_shift": 0}},
    "Smoothing": {"cover": {"reach": 0.01}},
    "Seeds as the classifier's examples": {"cover": {"seed_weight": 1e-6}},
    "The distance beyond which is unnamed": {"cover": {"novelty": 99}},
}


class Ablation(Benchmark):
    def recognition(self):
        herbs, photos = self.herb_marks("clicks"), self.data / "herbs/test"
        indexes = {
            "herbs: F1": self.references("herbs"),
            "with 170 clicks": self.with_references("herbs-170-clicks", herbs),
            "those alone": self.taught("herbs-alone-clicks", self.data / "herbs/tune", herbs),
        }
        figures = {
            name: f1_of(index.query(photos, recipe=self.recipe), truth_of(photos)) for name, index in indexes.items()
        }
        figures["recall of its rare species"] = self.rare_recall()
        paddy = self.data / "paddy/plots"
        before, after, *_ = self.finished(self.references("paddy"), paddy, truth_of(paddy), 8, 0)
        figures |= {"paddy: F1": before, "8 finished": after}
        for count in (3, 50):
            recall, false_alarms = self.found("Clover", count)
            figures[f"clover, {count} boxes: recall less false alarms"] = recall - false_alarms
        [marks, *_] = lessons_of(self.data / "potato", ["clicks-5"]).values()
        index = self.taught("potato-clicks-5a", self.data / "potato/teach", marks)
        survey = index.query(self.data / "potato/test", recipe=self.recipe)
        return figures | {"potato: species a photo, of 4": np.mean([len(photo.species) for photo in survey.plots])}

    def rare_recall(self):
        """Of the herbs with at most five reference photos."""
        index, photos = self.references("herbs"), self.data / "herbs/test"
        rare, truth = {species.name for species in index.species() if species.photos <= 5}, truth_of(photos)
        plots = index.query(photos, recipe=self.recipe).plots
        return np.mean([name in photo.species for photo in plots for name in truth[photo.quadrat_id] & rare])

    def cover(self):
        figures = {}
        for name, clicks in (("potato", 5), ("potato", 100), ("crop-weed", 5)):
            overlap, error = self.clicked(name, clicks, lessons=1)
            figures |= {f"{name}, {clicks} clicks: IoU": overlap, f"{name}, {clicks}: error": error}
        figures["one weed marked: IoU"] = self.clicked("potato", 20, lessons=1, only="Cow-tongue")[0]
        return figures | {"herbs: IoU with the pasted discs": self.disc_overlap(12)}

    def without(self, changes, figures):
        self.recipe = {"extends": "default"} | {key: value for key, value in changes.items() if "." not in key}
        with ExitStack() as stack:
            for target in changes.keys() - self.recipe.keys():
                stack.enter_context(patch(target, changes[target]))
            if figures == "recognition":
                stack.enter_context(patch.object(analysis, "cover_of", lambda *given: None))
            return getattr(self, figures)()


def skip_repeated_work():
    """Each photo is read once, and scored once by each set of references. Findings are not explained."""
    observations, scores = {}, {}
    observe, score = Observer.observe, Ensemble.scores

    def observed(self, photo):
        if photo.path not in observations:
            observations[photo.path] = observe(self, photo)
        return observations[photo.path]

    def scored(self, scorer, vectors, marks=()):
        key = repr(scorer), *self.names, self.index.has_photos, zlib.crc32(vectors[0].tobytes())
        if key not in scores:
            scores[key] = score(self, scorer, vectors, marks)
        return scores[key]

    Observer.observe = Observer.recall = observed
    Ensemble.scores, Explainer.explained = scored, lambda self, tiles, *others: tiles


if __name__ == "__main__":
    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("data", type=Path, help="the folder of the sets, laid out as data/README.md says")
    arguments.add_argument("--model", default="dinov2-small")
    arguments.add_argument("--parts", nargs="+", choices=("recognition", "cover"), default=("recognition", "cover"))
    options = arguments.parse_args()
    logging.basicConfig(level=logging.ERROR)
    skip_repeated_work()
    ablation = Ablation(options.data, options.work, options.model)
    for part in options.parts:
        whole = ablation.without({}, part)
        rows = [["Nothing", *(f"{figure:.3f}" for figure in whole.values())]]
        for term, changes in {"recognition": RECOGNITION, "cover": COVER}[part].items():
            rows.append([term, *(f"{now - whole[name]:+.3f}" for name, now in ablation.without(changes, part).items())])
        show(rows, ["Taken out", *whole])
