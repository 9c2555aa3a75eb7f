"""Whole studies whose truth is known, played through `Project`: drawing, naming, framing, importing and summarising.

Each run takes new plots from one population, in which the treatment does nothing. To be quick, a scenario's photos are
scored once, and a made-up map with known faults stands in for the learner. `is_real=True` paints and scores each run's
photos instead, and lets the placeholder model learn from the points.
"""

import shutil
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import numpy as np
from PIL import Image
from scipy.special import expit

from retrieval import Project
from retrieval.results.cover import UNNAMED_GROUND, UNNAMED_PLANT, Region
from retrieval.results.photo import Finding
from retrieval.tiling.frame import ground_area
from tests.support import COLOURS, GENTIAN, POA, POPPY, plot_image, save

SIDE = 64
NAMES = (POA, POPPY, GENTIAN, "Soil")
KINDS = ("common", "patchy", "rare", "ground")
TREATMENTS, YEARS = ("control", "grazed"), ("2024", "2025")
TILTED = ((12, 6), (52, 6), (62, 60), (2, 60))
SMALL = ((8, 8), (54, 8), (54, 54), (8, 54))


@dataclass(frozen=True)
class Scenario:
    design: str = "plot"  # the column of the units: plot, paddock or block
    units: int = 5  # of each treatment
    quadrats: int = 1
    mishap: str = ""


SCENARIOS = {
    "Nested: 3 paddocks of 3 quadrats a treatment": Scenario("paddock", 3, 3),
    "Blocked: 4 blocks, with 2 quadrats a treatment": Scenario("block", 4, 2),
    "Can't tell on half of the plants' edges": Scenario(mishap="edges"),
    "Can't tell at a third of one group's points": Scenario(mishap="group"),
    "Frames set late, and some then widened": Scenario(mishap="frames"),
    "10 plots a treatment, and a picture twice": Scenario(units=10, mishap="twice"),
    "An import whose last points are unconfirmed": Scenario(mishap="import"),
    "Two copies that read one file, combined": Scenario(mishap="combine"),
}


def covers_of(scenario, units, random):
    """In the shape (treatments, units, quadrats, years, names)."""
    shape = (len(TREATMENTS), units, scenario.quadrats, len(YEARS))
    of_unit, of_visit = (*shape[:2], 1, 1), (*shape[:2], 1, shape[3])
    blocks = random.normal(0, 0.6, (1, units, 1, 1)) * (scenario.design == "block")
    noise = random.normal(0, 0.45, of_unit) + random.normal(0, 0.2, of_visit) + random.normal(0, 0.25, shape)
    common = expit(-0.8 + blocks + noise + np.array([0, 0.3]))
    patches = (random.random(of_unit) < 0.4) * random.lognormal(-2.3, 0.8, of_unit)
    patchy = (patches * random.lognormal(0, 0.3, shape) * np.array([1, 1.4])).clip(0, 0.8) * (1 - common)
    rare = (random.gamma(0.5, 0.03, of_unit) * random.lognormal(0, 0.3, shape)).clip(0, 0.15) * (1 - common)
    return np.stack([common, patchy, rare, 1 - common - patchy - rare], axis=-1)


@cache
def population_of(scenario):
    """The true means in percent, in the shape (treatments, years, names). The treatments are alike."""
    means = 100 * covers_of(scenario, 50_000, np.random.default_rng(0)).mean(axis=(0, 1, 2))
    return np.array([means] * len(TREATMENTS))


def labels_of(covers, random):
    """Bands across the photo, which start anywhere."""
    labels = np.searchsorted(covers.cumsum()[:-1], (np.arange(SIDE**2) + 0.5) / SIDE**2)
    return np.roll(labels, random.integers(SIDE**2)).reshape(SIDE, SIDE)


@cache
def ground_of(frame):
    centres = np.arange(SIDE) + 0.5
    ground = ground_area(frame, centres, centres[:, None]) if frame else np.ones((SIDE, SIDE))
    return ground / ground.sum()


class MadeUpMap:
    """It is blurred, leaves a tenth unnamed, and in the grazed plots takes a quarter of the grass for soil."""

    names = (*NAMES, UNNAMED_PLANT, UNNAMED_GROUND)

    def __init__(self, labels, is_grazed):
        sharp = (labels == np.arange(len(NAMES))[:, None, None]).astype(np.float32)
        named = sum(np.roll(sharp, rows, axis=1) for rows in (-2, 0, 1)) / 3
        if is_grazed:
            named[3, :, : SIDE // 4] += named[0, :, : SIDE // 4]
            named[0, :, : SIDE // 4] = 0
        self.layers = np.concatenate([0.9 * named, [0.1 * (1 - named[3]), 0.1 * named[3]]])
        self._doubt = np.sqrt((self.layers * (1 - self.layers)).clip(0).sum(axis=0))
        self.ground = ground_of(None)

    def means(self):
        return dict(
            zip(self.names, (self.layers.reshape(len(self.names), -1) @ self.ground.ravel()).tolist(), strict=True)
        )

    def at(self, row, column):
        return dict(zip(self.names, self.layers[:, row, column].tolist(), strict=True))

    def doubt(self, importance):
        return self._doubt

    def pixel_of(self, x, y):
        return int(y), int(x)

    def place_in(self, row, column, random):
        return int(column), int(row)


class MadeUpMaps:
    def __init__(self, maps, ensemble):
        self._maps, self.ensemble = maps, ensemble

    def of(self, review):
        chances = self._maps[review.latest.quadrat_id]
        chances.ground = ground_of(review.frame)
        return chances

    def held_out(self, photo_ids, undecided):
        return self


class Studies:
    """The runs of one scenario, in a folder of its own."""

    def __init__(self, index, folder, scenario, is_real=False):
        self.index, self.folder, self.scenario, self.is_real = index, Path(folder), scenario, is_real
        shape = (len(TREATMENTS), scenario.units, scenario.quadrats, len(YEARS))
        self.photos = {"t{}u{}q{}y{}".format(*place): place for place in np.ndindex(shape)}
        self.copies = {"copy": "t0u0q0y0"} if scenario.mishap == "twice" else {}
        rows = [f"file,{scenario.design},treatment,date" + ",quadrat" * (scenario.quadrats > 1)]
        for photo in (*self.photos, *self.copies):
            treatment, unit, quadrat, year = self.photos[self.copies.get(photo, photo)]
            name = f"U{unit}" if scenario.design == "block" else f"U{treatment}{unit}"
            cells = [f"{photo}.png", name, TREATMENTS[treatment], f"{YEARS[year]}-06-15"]
            rows.append(",".join(cells + [f"Q{treatment}{quadrat}"] * (scenario.quadrats > 1)))
        self.folder.mkdir(parents=True)
        (self.folder / "plots.csv").write_text("\n".join(rows))
        if not is_real:
            images = [plot_image(POA, POPPY, GENTIAN, seed=seed, size=(SIDE, SIDE)) for seed in range(len(self.photos))]
            self.scored = self._query(self.folder, images)

    def _query(self, folder, images):
        for photo, image in zip(self.photos, images, strict=True):
            save(image, folder / "photos" / f"{photo}.png")
        for copy, photo in self.copies.items():
            shutil.copy(folder / "photos" / f"{photo}.png", folder / "photos" / f"{copy}.png")
        return self.index.query(folder / "photos", plots=self.folder / "plots.csv")

    def run(self, seed):
        """For each figure: its kind, its row, and its true value in these photos and in the population."""
        self.random, self.here = np.random.default_rng(seed), Path(mkdtemp(dir=self.folder))
        covers = covers_of(self.scenario, self.scenario.units, self.random)
        self.labels = {photo: labels_of(covers[place], self.random) for photo, place in self.photos.items()}
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, self.here)
            survey = self._painted() if self.is_real else self._made_up(stack)
            self.labels |= {copy: self.labels[photo] for copy, photo in self.copies.items()}
            survey.save(self.here / "survey.json")
            self._measure(project := Project.open(self.here / "survey.json", "A"))
            return list(self._figures(project))

    def _painted(self):
        palette = np.array([*(COLOURS[name] for name in NAMES[:3]), (120, 85, 60)])
        pixels = (palette[labels] + self.random.normal(0, 12, (SIDE, SIDE, 3)) for labels in self.labels.values())
        return self._query(self.here, [Image.fromarray(image.clip(0, 255).astype(np.uint8)) for image in pixels])

    def _made_up(self, stack):
        maps = {photo: MadeUpMap(labels, self.photos[photo][0]) for photo, labels in self.labels.items()}
        maps |= {copy: maps[photo] for copy, photo in self.copies.items()}
        stack.enter_context(
            patch("retrieval.project.point_sample.PointMaps", lambda ensemble, *_: MadeUpMaps(maps, ensemble))
        )
        stack.enter_context(patch.object(Project, "score"))

        def with_its_map(photo):
            regions = [
                Region(
                    names=[name] * (name in NAMES[:3]),
                    is_plant=name not in ("Soil", UNNAMED_GROUND),
                    percent=100 * share,
                )
                for name, share in maps[photo.quadrat_id].means().items()
            ]
            cover = photo.cover.model_copy(update={"regions": regions, "basis": dict.fromkeys(NAMES[:3], "marks")})
            findings = [Finding(species=name, score=1) for name in NAMES[:3]]
            return photo.model_copy(update={"cover": cover, "findings": findings})

        return self.scored.with_photos(map(with_its_map, self.scored.plots))

    def _measure(self, project):
        first, *others = self.photos
        match self.scenario.mishap:
            case "import":
                project.read_points(self._import(unconfirmed=3), is_random=True)
            case "combine":
                shutil.copytree(self.here, copy := self.here / "copy", ignore=shutil.ignore_patterns("copy"))
                table, theirs = self._import(unconfirmed=0), Project.open(copy / "survey.json", "B")
                project.read_points(table, is_random=True)
                theirs.read_points(table, is_random=True)
                self._round(theirs, 40)
                project.combine(copy)
            case "frames":
                project.set_frame(first, SMALL, also=others[:3])
                self._round(project, 120)
                project.set_frame(first, TILTED, also=others)
                self._round(project, 40)
            case _:
                self._round(project, 60)
                self._round(project, 120, stop_after=100)

    def _round(self, project, count, stop_after=None):
        points = project.draw_points(count, seed=int(self.random.integers(2**31)))[:stop_after]
        project.read_points(self._table((point.photo, point.x, point.y, self._answer(point)) for point in points))

    def _answer(self, point):
        labels = self.labels[point.photo]
        label = labels[point.y, point.x]
        is_plants_edge = NAMES[label] != "Soil" and (labels[max(point.y - 2, 0) : point.y + 3, point.x] != label).any()
        doubts = {"edges": is_plants_edge / 2, "group": point.photo.startswith("t1") / 3}
        return "?" if self.random.random() < doubts.get(self.scenario.mishap, 0) else NAMES[label]

    def _import(self, unconfirmed):
        """Ten random points a photo, from the top down. Of the last few, those on grass have no answer."""
        rows = []
        for photo, labels in self.labels.items():
            places = np.sort(self.random.choice(SIDE**2, 10, replace=False))
            for at, (y, x) in enumerate(zip(*np.divmod(places, SIDE), strict=True)):
                is_blank = at >= len(places) - unconfirmed and NAMES[labels[y, x]] == POA
                rows.append((photo, x, y, "" if is_blank else NAMES[labels[y, x]]))
        return self._table(rows)

    def _table(self, rows):
        lines = [f"{photo}.png,{x},{y},{name}" for photo, x, y, name in rows]
        (self.here / "points.csv").write_text("\n".join(["file,x,y,species", *lines]))
        return self.here / "points.csv"

    def _figures(self, project):
        ground = ground_of(TILTED if self.scenario.mishap == "frames" else None).ravel()
        covers = [np.bincount(self.labels[photo].ravel(), 100 * ground, len(NAMES)) for photo in self.photos]
        in_photos = np.reshape(covers, (len(TREATMENTS), -1, len(YEARS), len(NAMES))).mean(axis=1)
        truths = np.array([in_photos, population_of(self.scenario)])
        changes, differences = truths[:, :, 1] - truths[:, :, 0], truths[:, 1] - truths[:, 0]
        over_time = project.summary(["treatment"], change="year")
        tables = {
            "mean": (project.summary(["treatment", "year"]).rows, truths.reshape(2, -1, len(NAMES))),
            "change": (over_time.rows, changes),
            "treatments": (project.summary(["year"], change="treatment").rows, differences),
            "difference in changes": (over_time.contrasts, changes[:, 1:] - changes[:, :1]),
        }
        for (figure, (rows, true)), (column, name) in product(tables.items(), enumerate(NAMES)):
            if named := [row for row in rows if row["species"] == name]:
                for row, values in zip(named, true[:, :, column].T, strict=True):
                    yield (figure, KINDS[column]), row, *values


def outcomes(runs):
    """Whether each margin held, each interval that was given held, and each null contrast was significant.

    Each of the three is keyed by the kind of figure and of species.
    """
    margins, intervals, significant = (defaultdict(list) for _ in range(3))
    for kind, row, in_photos, in_population in (figure for run in runs for figure in run):
        margins[kind].append(abs(row["cover"] - in_photos) <= row["margin"])
        if row["low"] is not None:
            intervals[kind].append(row["low"] <= in_population <= row["high"])
        if kind[0] in ("treatments", "difference in changes"):
            significant[kind].append(row["low"] is not None and not row["low"] <= 0 <= row["high"])
    return margins, intervals, significant
