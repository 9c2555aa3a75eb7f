"""Every figure of docs/accuracy.md for real plots and composite ones, through the product and for three models.

`--choose` picks the learner's settings with one set left out in turn, and reports on the one left out.
"""

import csv
import logging
import shutil
from collections import defaultdict
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from common import parser, show, vector_table, vectors_and_names
from PIL import Image

from retrieval import Index, Project, evaluate
from retrieval.tiling.layouts import grid_boxes

MODELS = ("dinov2-small", "dinov2-base", "vit_small_patch16_224.augreg_in21k_ft_in1k")
PARTS = ("potato", "crop_weed", "another_plant", "pasture", "finding", "white_balance", "paddy", "herbs", "small")
SIDES = ("left", "top", "right", "bottom")
CHOICES = [
    dict(zip(("penalty", "shift", "style"), one, strict=True)) for one in product((0.1, 0.3, 1), (0.25, 0.5), (0, 0.25))
]
FINISHED, DRAWS = 8, 3


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def lessons_of(folder, kind):
    lessons = defaultdict(list)
    for row in rows_of(folder / "lessons.csv"):
        if row["lesson"][:-1] in kind:
            lessons[row["lesson"]].append(row | {"background": "yes" if row["species"] == "Soil" else ""})
    return lessons


def mask_values(folder):
    if folder.name == "crop-weed":
        return {"Soil": 0, "Weed": 1, "Crop": 2}
    return {row["species"]: int(row["value"]) for row in rows_of(folder / "classes.csv")}


def mask_of(folder, photo):
    return np.asarray(Image.open(folder / "masks" / f"{photo.quadrat_id}.png"))


def named_pixels(photo):
    """Each name's pixels, at the photo's size."""
    small, names = Image.fromarray(photo.cover.pixels()), ["", *(share.name for share in photo.cover.by_region())]
    regions = np.asarray(small.resize((photo.width, photo.height), Image.Resampling.NEAREST))
    return lambda name: (np.array(names) == name)[regions]


def map_figures(folder, photos, plants):
    """IoU over all pixels, averaged over the plants, and the mean error of cover in points."""
    overlaps, errors, values = np.zeros((len(plants), 2)), [], mask_values(folder)
    for photo in photos:
        truth, pixels = mask_of(folder, photo), named_pixels(photo)
        for number, name in enumerate(plants):
            said, true = pixels(name), truth == values[name]
            overlaps[number] += (said & true).sum(), (said | true).sum()
            errors.append(abs(photo.cover.percentages().get(name, 0) - 100 * true.mean()))
    return np.divide(*overlaps.T).mean(), np.mean(errors)


class Benchmark:
    def __init__(self, data, work, model):
        self.data, self.model, self.work = data, model, work / model
        self.work.mkdir(parents=True, exist_ok=True)
        self.recipe = {"extends": "default"}

    def fresh(self, name):
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def taught(self, name, photos, marks):
        """An index of these marks alone, which is kept for the next run."""
        table = write_rows(self.work / "marks.csv", marks)
        return Index.build(photos, self.work / "taught" / name, model=self.model, marks=table)

    def references(self, name):
        return Index.build(self.data / name / "references", self.work / name, model=self.model)

    def clicked(self, name, clicks):
        folder, figures = self.data / name, []
        for lesson, marks in lessons_of(folder, [f"clicks-{clicks}"]).items():
            survey = self.taught(f"{name}-{lesson}", folder / "teach", marks).query(folder / "test", recipe=self.recipe)
            figures.append(map_figures(folder, survey.plots, sorted({one["species"] for one in marks} - {"Soil"})))
        return np.mean(figures, axis=0)

    def potato(self):
        for clicks in (5, 20, 100):
            yield (
                f"potato, {clicks} clicks: IoU, error of cover",
                "{:.3f}, {:.2f}".format(*self.clicked("potato", clicks)),
            )

    def crop_weed(self):
        yield "crop-weed, 5 clicks: IoU, error of cover", "{:.3f}, {:.2f}".format(*self.clicked("crop-weed", 5))

    def another_plant(self):
        """Kikuyu is never marked. Half of the clicks on "another plant" are its own, and half are on other weeds."""
        folder, named, values = self.data / "potato", np.zeros(2), mask_values(self.data / "potato")
        teaching = sorted((folder / "teach").iterdir())
        masks = np.stack([np.asarray(Image.open(folder / "masks" / f"{path.stem}.png")) for path in teaching])
        others = np.argwhere(masks == values["Other"])
        for seed, (lesson, marks) in enumerate(lessons_of(folder, ["clicks-20"]).items()):
            clicks = [one for one in marks if one["species"] == "Kikuyu"][:10]
            for number, y, x in np.random.default_rng(seed).choice(others, 10):
                clicks.append(clicks[0] | {"file": teaching[number].name, "x": x, "y": y})
            marks = [one for one in marks if one["species"] != "Kikuyu"]
            marks += [one | {"species": "another plant"} for one in clicks]
            for photo in self.taught(f"another-{lesson}", folder / "teach", marks).query(folder / "test").plots:
                pixels, is_kikuyu = named_pixels(photo), mask_of(folder, photo) == values["Kikuyu"]
                named += sum((pixels(name) & is_kikuyu).sum() for name in photo.cover.percentages()), is_kikuyu.sum()
        yield "potato: share of unmarked Kikuyu that gets a name", f"{named[0] / named[1]:.2f}"

    @cached_property
    def quadrats(self):
        return {row["quadrat_id"]: row for row in rows_of(self.data / "pasture/plots.csv")}

    def other_visits(self, lesson, marks):
        folder, visits = self.data / "pasture/photos", {mark["visit"] for mark in marks}
        photos = [folder / f"{id}.jpg" for id, row in self.quadrats.items() if row["visit"] not in visits]
        return self.taught(f"pasture-{lesson}", folder, marks).query(photos, recipe=self.recipe).plots

    def clover_fits(self):
        """r² of all lessons' cases together, and then of each lesson's."""
        lessons = []
        for lesson, marks in lessons_of(self.data / "pasture", ["all-5"]).items():
            covers = {photo.quadrat_id: photo.cover.percentages() for photo in self.other_visits(lesson, marks)}
            shares = {id: cover.get("Clover", 0) / (sum(cover.values()) or 1) for id, cover in covers.items()}
            lessons.append([(share, float(self.quadrats[id]["clover_share"])) for id, share in shares.items()])
        return [np.corrcoef(np.transpose(cases))[0, 1] ** 2 for cases in (np.concatenate(lessons), *lessons)]

    def pasture(self):
        yield (
            "pasture, 5 boxes: r² of clover's share (each lesson's)",
            "{:.2f} ({:.2f}, {:.2f}, {:.2f})".format(*self.clover_fits()),
        )

    def holds(self, id, species):
        """None where a plot has too little clover to call it either."""
        row = self.quadrats[id]
        if species != "Clover":
            return row["sward"] == "Lucerne"
        return float(row["clover_share"]) >= 0.1 or (None if float(row["clover_g"]) else False)

    def fifty_boxes(self, species):
        """A lesson for each visit with nearly pure quadrats of the species: their 50 greenest squares."""
        pure = defaultdict(list)
        for id, row in self.quadrats.items():
            if float(row["clover_share"]) >= 0.85 if species == "Clover" else self.holds(id, species):
                picture = Image.open(self.data / "pasture/photos" / f"{id}.jpg").convert("RGB")
                for box in grid_boxes(*picture.size, 8):
                    red, green, blue = np.asarray(picture.crop(box).reduce(4), float).T
                    mark = {"file": f"{id}.jpg", "species": species, "visit": row["visit"]}
                    greenness = (2 * green - red - blue > 0.08 * (red + green + blue)).mean()
                    pure[row["visit"]].append((greenness, mark | dict(zip(SIDES, box, strict=True))))
        return {
            f"{species}-50-{visit}": [mark for _, mark in sorted(marks, key=lambda one: -one[0])[:50]]
            for visit, marks in pure.items()
        }

    def finding(self):
        for species, count in product(("Clover", "Lucerne"), (1, 3, 50)):
            kind, cases = f"{species.lower()}-{count}", defaultdict(list)
            lessons = self.fifty_boxes(species) if count == 50 else lessons_of(self.data / "pasture", [kind])
            for lesson, marks in lessons.items():
                for photo in self.other_visits(lesson, marks):
                    cases[self.holds(photo.quadrat_id, species)].append(species in photo.species)
            found = f"{np.mean(cases[True]):.2f}, {np.mean(cases[False]):.2f}"
            yield f"pasture, {count} of {species.lower()}: recall, false alarms", found

    def white_balance(self):
        """Red is multiplied by 1.15 and blue divided by it, and then the reverse."""
        lesson, marks = next(iter(lessons_of(self.data / "pasture", ["all-5"]).items()))
        index, totals = self.taught(f"pasture-{lesson}", self.data / "pasture/photos", marks), []
        for gain in (1.15, 1 / 1.15):
            (folder := self.work.parent / f"light-{gain:.2f}").mkdir(exist_ok=True)
            for path in sorted((self.data / "pasture/photos").iterdir())[::4]:
                pixels = np.asarray(Image.open(path).convert("RGB")) * np.array([gain, 1, 1 / gain])
                Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8)).save(folder / path.name, quality=95)
            totals.append([photo.cover.total_cover for photo in index.query(folder).plots])
        yield "pasture: mean change of total cover from warm to cool", f"{np.abs(np.subtract(*totals)).mean():.1f}"

    def project(self, index, photos):
        (folder := self.fresh("project")).mkdir()
        index.query(photos, out=folder / "survey.json")
        return Project.open(folder / "survey.json")

    def finishing(self, name, photos, table):
        """Untaught on all photos, and then on the rest before and after some are finished by the truth."""
        index, truth, rest = self.references(name), defaultdict(set), []
        for row in rows_of(table):
            truth[row["quadrat_id"]].add(row["species"])
        for seed in range(DRAWS):
            project = self.project(index, photos)
            before, chosen = project.survey, np.random.default_rng(seed).permutation(sorted(truth))[:FINISHED]
            for id in chosen.tolist():
                for item in project.review(id).items:
                    if item.state == "pending" and item.name not in truth[id]:
                        project.reject(id, item.name)
                for species in truth[id]:
                    project.accept(id, species)
                project.finish(id)
            project.rescore()
            others = {id: names for id, names in truth.items() if id not in chosen}
            rest.append([evaluate(survey, others)["f1_by_plot"] for survey in (before, project.survey)])
        yield f"{name}: F1", f"{evaluate(before, truth)['f1_by_plot']:.3f}"
        yield (
            f"{name}: F1 of the rest before and after {FINISHED} are finished",
            "{:.3f}, {:.3f}".format(*np.mean(rest, 0)),
        )

    def paddy(self):
        yield from self.finishing("paddy", self.data / "paddy/plots", self.data / "paddy/plots.csv")

    def herbs(self):
        yield from self.finishing("herbs", self.data / "herbs/test", self.data / "herbs/test.csv")

    def small(self):
        """Only the index's own species count."""
        herbs, truth = (
            self.references("herbs"),
            {tuple(row.values())[:2] for row in rows_of(self.data / "herbs/test.csv")},
        )
        (vectors, names), figures = vectors_and_names(herbs), []
        for seed in range(10):
            kept = np.isin(names, chosen := np.random.default_rng(seed).choice(np.unique(names), 5, replace=False))
            pq.write_table(
                vector_table(vectors[kept], names[kept], herbs.search_index.model), self.work / "five.parquet"
            )
            survey = Index.build(self.work / "five.parquet", self.fresh("five")).query(self.data / "herbs/test")
            found = {(photo.quadrat_id, name) for photo in survey.plots for name in photo.species}
            figures.append(len(found & truth) / np.array([len(found), sum(name in chosen for _, name in truth)]))
        precisions, recalls = np.transpose(figures)
        yield "five herbs: mean precision, mean recall", f"{precisions.mean():.2f}, {recalls.mean():.2f}"
        yield "five herbs: draws of ten with precision 0.6", str((precisions >= 0.6).sum())

    def choose(self):
        """The other sets' figures count by their ratio to their best."""
        sets = {
            "potato, 20 clicks: IoU": lambda: self.clicked("potato", 20)[0],
            "crop-weed, 5 clicks: IoU": lambda: self.clicked("crop-weed", 5)[0],
            "pasture, 5 boxes: r²": lambda: self.clover_fits()[0],
        }
        figures = []
        for settings in CHOICES:
            self.recipe = {"extends": "default", "learn": settings}
            figures.append([figure() for figure in sets.values()])
        for left_out, name in enumerate(sets):
            best = np.delete(figures / np.max(figures, axis=0), left_out, axis=1).mean(axis=1).argmax()
            yield f"{name}, with the other sets' choice", f"{figures[best][left_out]:.3f} {CHOICES[best]}"


if __name__ == "__main__":
    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("data", type=Path, help="the folder of the sets, laid out as data/README.md says")
    arguments.add_argument("--models", nargs="+", default=MODELS)
    arguments.add_argument("--parts", choices=PARTS, nargs="+", default=PARTS)
    arguments.add_argument("--choose", action="store_true")
    options = arguments.parse_args()
    logging.basicConfig(level=logging.ERROR)
    for part in ["choose"] if options.choose else options.parts:
        columns = [dict(getattr(Benchmark(options.data, options.work, model), part)()) for model in options.models]
        show([[name, *(own[name] for own in columns)] for name in columns[0]], ["", *options.models])
