"""How much a point is worth, and how often the margins hold, with points named from the masks of two sets.

Each run starts from five clicks a class, and names 400 points in five rounds. The decisions are kept in memory.
"""

import logging
from pathlib import Path

import numpy as np
from benchmark import Benchmark, lessons_of, map_figures, mask_of, mask_values
from common import parser, show
from scipy.sparse import csr_array

from retrieval.decisions.file import Entry, Log
from retrieval.decisions.kinds import PointNamed, PointsDrawn
from retrieval.decisions.review import Reviews
from retrieval.estimation.covers import Covers
from retrieval.querying.observing import Observation
from retrieval.querying.query import score_survey
from retrieval.sampling import drawing, point_maps

ROUNDS = (40, 60, 100, 100, 100)
FIRST_SEED = 1002  # the margin's form was chosen on earlier ones
MAPS = {"as learned": lambda photo: False, "bad": lambda photo: True, "bad in one group": lambda photo: photo % 2}


class UpsideDown:
    """A bad map, which is as sure of itself as the right one. The photos have no frames, so its means are the same."""

    def __init__(self, chances):
        self._chances = chances
        self.ground, self.means, self.place_in = chances.ground, chances.means, chances.place_in

    def at(self, row, column):
        return self._chances.at(len(self.ground) - 1 - row, column)

    def doubt(self, importance):
        return self._chances.doubt(importance)[::-1]


class SpoiltMaps:
    def __init__(self, maps, photo_ids):
        self._maps, self._photo_ids, self.ensemble = maps, photo_ids, maps.ensemble

    def of(self, review):
        chances = self._maps.of(review)
        return UpsideDown(chances) if review.latest.quadrat_id in self._photo_ids else chances


class Runs:
    def __init__(self, benchmark, name):
        self.folder = benchmark.data / name
        lessons = lessons_of(self.folder, ["clicks-5"]).items()
        self.indexes = [benchmark.taught(f"{name}-{lesson}", self.folder / "teach", marks) for lesson, marks in lessons]
        self.surveys = [index.query(self.folder / "test") for index in self.indexes]
        self.values = mask_values(self.folder)
        self.masks = [mask_of(self.folder, photo) for photo in self.surveys[0].plots]
        self.plants = [name for name in self.values if name not in ("Soil", "Other")]
        self.truth = np.array([[(mask == self.values[name]).mean() for name in self.plants] for mask in self.masks])
        # The two groups are the odd photos and the even ones.
        self.contrasts = np.array([np.ones(len(self.masks)), 2 * (-1) ** np.arange(len(self.masks))]) / len(self.masks)

    def run(self, seed, is_spoilt):
        """The decisions that hold 400 named points."""
        ensemble, survey = self.indexes[seed % 3].ensemble(), self.surveys[seed % 3]
        reviews = Reviews(survey.taxonomy(), Log())
        random, numbers = np.random.default_rng(seed), {photo.quadrat_id: at for at, photo in enumerate(survey.plots)}
        names = {value: name for name, value in self.values.items()} | {self.values.get("Other"): "Another plant"}

        spoilt = {id for id, number in numbers.items() if is_spoilt(number)}
        for clock, count in enumerate(ROUNDS):
            maps, decided = SpoiltMaps(point_maps.PointMaps(ensemble, survey, reviews), spoilt), []
            draws = drawing.Drawer(maps, survey.plots, reviews).draw(count, np.ones(len(numbers)), (), random)
            for photo, draw in draws:
                decided.append((photo, PointsDrawn(draw=draw)))
                for point in draw.points:
                    name = names[self.masks[numbers[photo.quadrat_id]][point.place[::-1]]]
                    value = {"box": point.place * 2, "background": name == "Soil"}
                    decided.append((photo, PointNamed(name=name, reference=point.id, **value)))
            entries = (Entry(clock, str(clock), line, (), photo.key, one) for line, (photo, one) in enumerate(decided))
            reviews = reviews.after(reviews.log.plus(entries))
        return reviews

    def estimates(self, seed, reviews):
        """Covers and margins, of the mean and of the difference, for each plant."""
        covers = Covers([reviews[photo] for photo in self.surveys[seed % 3].plots])
        figures, margins, *_ = covers.estimate(csr_array(self.contrasts))
        figures[:1] = covers.bounded(figures[:1])
        return np.array([figures, margins])[..., [covers.names.index(name) for name in self.plants]]

    def overlap(self, seed, reviews):
        survey = self.surveys[seed % 3].with_photos(self.surveys[seed % 3].plots)
        score_survey(self.indexes[seed % 3].ensemble(), survey, reviews=reviews)
        return map_figures(self.folder, survey.plots, self.plants)[0]

    def rows(self, estimates):
        (figures, margins), true = np.swapaxes(estimates, 0, 1), self.contrasts @ self.truth
        errors = figures - true
        held = (abs(errors) <= margins).mean(axis=0)
        worth = true[0] * (1 - true[0]) / sum(ROUNDS) / (errors[:, 0] ** 2).mean(axis=0)
        columns = 100 * true[0], 100 * errors[:, 0].mean(axis=0), 100 * margins[:, 0].mean(axis=0), worth, *held
        return [
            [name, *(f"{value:.2f}" for value in values)] for name, *values in zip(self.plants, *columns, strict=True)
        ]


if __name__ == "__main__":
    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("data", type=Path, help="the folder of the sets, laid out as data/README.md says")
    arguments.add_argument("--runs", type=int, default=200)
    arguments.add_argument("--sets", nargs="+", default=["potato", "crop-weed"])
    arguments.add_argument("--maps", nargs="+", choices=MAPS, default=list(MAPS))
    options = arguments.parse_args()
    logging.basicConfig(level=logging.ERROR)
    # Each photo's patches are read once, and not once a round.
    surfaces, read = {}, Observation.surface
    Observation.surface = lambda self, *key: (
        surfaces.get(self.photo.hash) or surfaces.setdefault(self.photo.hash, read(self, *key))
    )
    for name in options.sets:
        runs = Runs(Benchmark(options.data, options.work, "dinov2-small"), name)
        for kind in options.maps:
            estimates, overlaps = [], []
            for seed in range(FIRST_SEED, FIRST_SEED + options.runs):
                reviews = runs.run(seed, MAPS[kind])
                estimates.append(runs.estimates(seed, reviews))
                overlaps += [runs.overlap(seed, reviews)] if len(estimates) <= 6 else []
            print(f"{name}, with a map that is {kind}. IoU after the points: {np.mean(overlaps):.3f}")
            show(runs.rows(estimates), ["", "Cover", "Bias", "Margin", "Worth", "Held", "Held for a difference"])
