"""How much a point is worth, and how often the margins hold, with points named from the masks of two sets.

Each run starts from five clicks a class, and names 400 points in five rounds. The decisions are kept in memory.
"""

import logging
import pickle
from pathlib import Path
from unittest.mock import patch

import numpy as np
from benchmark import Benchmark, lessons_of, map_figures, mask_of, mask_values
from common import parser, show

from retrieval.estimation.tally import Tally
from retrieval.querying import drawing, point_maps
from retrieval.querying.observing import Observation
from retrieval.querying.query import score_survey
from retrieval.survey.decisions import Decision, Entry, Log
from retrieval.survey.review import Reviews

ROUNDS = (40, 60, 100, 100, 100)
FIRST_SEED = 1002  # the margin's form was chosen on earlier ones
MAPS = {"as learned": lambda photo: False, "bad": lambda photo: True, "bad in one group": lambda photo: photo % 2}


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

    def run(self, seed, is_spoilt):
        """The sample that 400 points give, and the decisions that hold them."""
        ensemble, survey = self.indexes[seed % 3].ensemble(), self.surveys[seed % 3]
        reviews = Reviews(survey.taxonomy(), Log())
        random, numbers = np.random.default_rng(seed), {photo.quadrat_id: at for at, photo in enumerate(survey.plots)}
        names = {value: name for name, value in self.values.items()} | {self.values.get("Other"): "Another plant"}

        def spoilt(observation, *others, real=point_maps.taught_map):
            """A bad map is upside down, and as sure of itself as the right one."""
            taught = real(observation, *others)
            if is_spoilt(numbers[observation.photo.quadrat_id]):
                taught.plant_odds = taught.plant_odds[::-1]
                taught.named = {kind: one._replace(chances=one.chances[:, ::-1]) for kind, one in taught.named.items()}
            return taught

        for clock, count in enumerate(ROUNDS):
            maps, decided = point_maps.PointMaps(ensemble, survey, reviews), []
            with patch.object(point_maps, "taught_map", spoilt):
                draws = drawing.Drawer(maps, survey.plots, reviews).draw(count, np.ones(len(numbers)), (), random)
            for photo, draw in draws:
                decided.append((photo, Decision("drawn", value=draw.model_dump())))
                for point in draw.points:
                    name = names[self.masks[numbers[photo.quadrat_id]][point.place[::-1]]]
                    value = {"box": point.place * 2, "background": name == "Soil"}
                    decided.append((photo, Decision("named", name, reference=point.id, value=value)))
            entries = (Entry(clock, str(clock), line, (), photo.key, one) for line, (photo, one) in enumerate(decided))
            reviews = reviews.after(reviews.log.plus(entries))
        tally = Tally([reviews[photo] for photo in survey.plots])
        return tally.sample(list(dict.fromkeys([*self.plants, *tally.names()]))), reviews

    def overlap(self, seed, reviews):
        survey = self.surveys[seed % 3].with_photos(self.surveys[seed % 3].plots)
        score_survey(self.indexes[seed % 3].ensemble(), survey, reviews=reviews)
        return map_figures(self.folder, survey.plots, self.plants)[0]

    def rows(self, samples):
        """The two groups are the odd photos and the even ones."""
        mean = np.full(len(self.masks), 1 / len(self.masks))
        found = [
            np.array([np.array(one.estimate(photos))[:, : len(self.plants)] for one in samples])
            for photos in (mean, 2 * mean * (-1) ** np.arange(len(mean)))
        ]
        true = mean @ self.truth, 2 * mean * (-1) ** np.arange(len(mean)) @ self.truth
        errors = [own[:, 0] - value for own, value in zip(found, true, strict=True)]
        held = [(abs(error) <= own[:, 1]).mean(axis=0) for error, own in zip(errors, found, strict=True)]
        worth = true[0] * (1 - true[0]) / sum(ROUNDS) / (errors[0] ** 2).mean(axis=0)
        columns = 100 * true[0], 100 * errors[0].mean(axis=0), 100 * found[0][:, 1].mean(axis=0), worth, *held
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
            samples, overlaps = [], []
            for seed in range(FIRST_SEED, FIRST_SEED + options.runs):
                sample, reviews = runs.run(seed, MAPS[kind])
                samples.append(sample)
                overlaps += [runs.overlap(seed, reviews)] if len(samples) <= 6 else []
            (options.work / f"{name}-{kind}.pickle").write_bytes(pickle.dumps((samples, runs.truth)))
            print(f"{name}, with a map that is {kind}. IoU after the points: {np.mean(overlaps):.3f}")
            show(runs.rows(samples), ["", "Cover", "Bias", "Margin", "Worth", "Held", "Held for a difference"])
