"""Every figure of docs/accuracy.md for real plots and composite ones, through the product and for three models."""

import csv
import logging
import shutil
from collections import defaultdict
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from common import parser, show, vector_table, vectors_and_names
from PIL import Image

from retrieval import Index, Project, evaluate
from retrieval.tiling.layouts import grid_boxes

MODELS = ("dinov2-small", "dinov2-base", "vit_small_patch16_224.augreg_in21k_ft_in1k")
PARTS = (
    "potato",
    "crop_weed",
    "another_plant",
    "pasture",
    "finding",
    "white_balance",
    "turned",
    "paddy",
    "herbs",
    "many_names",
    "single_marks",
    "small",
)
SIDES = ("left", "top", "right", "bottom")
FINISHED, DRAWS = (1, 4, 8), 3
MARK_COUNTS, SINGLE_MARKS = (1, 10, 40, 170), 20


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def truth_of(photos):
    truth = defaultdict(set)
    for row in rows_of(photos.with_suffix(".csv")):
        truth[row["quadrat_id"]].add(row["species"])
    return truth


def records_of(survey):
    return {(photo.quadrat_id, name) for photo in survey.plots for name in photo.species}


def f1_of(survey, truth):
    return evaluate(survey, truth)["f1_by_plot"]


def share_with_cover(survey):
    return np.mean([name in photo.cover.percentages() for photo in survey.plots for name in photo.species])


def figures_of(values, digits):
    return ", ".join(f"{value:.{digits}f}" for value in values)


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
        self.recipe, self._indexes = {"extends": "default"}, {}

    def fresh(self, name):
        shutil.rmtree(self.work / name, ignore_errors=True)
        return self.work / name

    def taught(self, name, photos, marks):
        """An index of these marks, which is kept for the next run."""
        if name not in self._indexes:
            table = write_rows(self.work / "marks.csv", marks)
            self._indexes[name] = Index.build(photos, self.work / "taught" / name, model=self.model, marks=table)
        return self._indexes[name]

    def references(self, name):
        if name not in self._indexes:
            self._indexes[name] = Index.build(self.data / name / "references", self.work / name, model=self.model)
        return self._indexes[name]

    def clicked(self, name, clicks, lessons=3, only=None):
        """IoU and the error of cover. With `only`, no other plant is marked."""
        folder, figures = self.data / name, []
        for lesson, marks in list(lessons_of(folder, [f"clicks-{clicks}"]).items())[:lessons]:
            marks = [mark for mark in marks if not only or mark["species"] in (only, "Soil")]
            index = self.taught(f"{name}-{lesson}{only or ''}", folder / "teach", marks)
            survey = index.query(folder / "test", recipe=self.recipe)
            figures.append(map_figures(folder, survey.plots, sorted({mark["species"] for mark in marks} - {"Soil"})))
        return np.mean(figures, axis=0)

    def disc_overlap(self, count):
        """Of a species known only from photos: the IoU of its area with the plants in its pasted disc."""
        squares = {(row["quadrat_id"], row["species"]): row for row in rows_of(self.data / "herbs/test.csv")}
        photos, overlaps = sorted((self.data / "herbs/test").iterdir())[:count], []
        for photo in self.references("herbs").query(photos, recipe=self.recipe).plots:
            pixels, names = photo.cover.pixels(), np.array(["", *(share.name for share in photo.cover.by_region())])
            is_plant = np.array([False, *(region.is_plant for region in photo.cover.regions)])[pixels]
            y, x = np.indices(pixels.shape) * photo.width / pixels.shape[1]
            for name in photo.species:
                if square := squares.get((photo.quadrat_id, name)):
                    radius = int(square["size"]) / 2
                    distances = np.hypot(x - int(square["left"]) - radius, y - int(square["top"]) - radius)
                    said, true = (names == name)[pixels], is_plant & (distances < 0.9 * radius)
                    overlaps.append((said & true).sum() / (said | true).sum())
        return np.mean(overlaps)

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

    @cache  # noqa: B019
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

    def found(self, species, count):
        """Recall and false alarms, from so many boxes."""
        kind, cases = f"{species.lower()}-{count}", defaultdict(list)
        lessons = self.fifty_boxes(species) if count == 50 else lessons_of(self.data / "pasture", [kind])
        for lesson, marks in lessons.items():
            for photo in self.other_visits(lesson, marks):
                cases[self.holds(photo.quadrat_id, species)].append(species in photo.species)
        return np.mean(cases[True]), np.mean(cases[False])

    def finding(self):
        for species, count in product(("Clover", "Lucerne"), (1, 3, 50)):
            figures = figures_of(self.found(species, count), 2)
            yield f"pasture, {count} of {species.lower()}: recall, false alarms", figures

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
        index.query(photos, recipe=self.recipe, out=folder / "survey.json")
        return Project.open(folder / "survey.json")

    def finished(self, index, photos, truth, count, seed):
        """The F1 and recall of the other photos, before and after `count` are finished by the truth."""
        project = self.project(index, photos)
        before, chosen = project.survey, np.random.default_rng(seed).permutation(sorted(truth))[:count]
        for id in chosen.tolist():
            for item in project.review(id).items:
                if item.state == "pending" and item.name not in truth[id]:
                    project.reject(id, item.name)
            for species in sorted(truth[id]):
                project.accept(id, species)
            project.finish(id, seen=project.review(id))
        project.rescore()
        others = {id: names for id, names in truth.items() if id not in chosen}
        results = [evaluate(survey, others) for survey in (before, project.survey)]
        return [result[figure] for figure in ("f1_by_plot", "recall") for result in results]

    def finishing(self, name, photos):
        index, truth = self.references(name), truth_of(photos)
        survey = index.query(photos, recipe=self.recipe)
        yield f"{name}: F1", f"{f1_of(survey, truth):.3f}"
        yield f"{name}: share of records with a cover figure", f"{share_with_cover(survey):.2f}"
        losses = []
        for count in FINISHED:
            figures = np.array([self.finished(index, photos, truth, count, seed) for seed in range(DRAWS)])
            losses += (figures[:, 2] - figures[:, 3]).tolist()
            yield f"{name}: F1 of the rest before and after {count} are finished", figures_of(figures[:, :2].mean(0), 3)
        yield f"{name}: most recall that finishing costs the rest", f"{max(losses):.3f}"

    def paddy(self):
        yield from self.finishing("paddy", self.data / "paddy/plots")

    def herbs(self):
        yield from self.finishing("herbs", self.data / "herbs/test")
        yield "herbs: IoU of a found species with its pasted disc", f"{self.disc_overlap(48):.2f}"

    def herb_marks(self, kind):
        """A click at the middle of each plant of the tuning plots, or a box of 0.65 of its square's side."""
        marks = []
        for row in rows_of(self.data / "herbs/tune.csv"):
            size = int(row["size"])
            x, y = int(row["left"]) + size // 2, int(row["top"]) + size // 2
            half = round(0.325 * size) if kind == "boxes" else 0
            box = dict(zip(SIDES, (x - half, y - half, x + half, y + half), strict=True))
            marks.append({"file": f"{row['quadrat_id']}.jpg", "species": row["species"]} | box)
        return marks

    def with_references(self, name, marks):
        """The herbs' references and these marks, kept for the next run."""
        if not (path := self.work / "taught" / name).exists():
            shutil.copytree(self.references("herbs").path, path)
        return self.taught(name, self.data / "herbs/tune", marks)

    def many_names(self):
        photos = self.data / "herbs/test"
        truth = truth_of(photos)
        for kind in ("clicks", "boxes"):
            marks = self.herb_marks(kind)
            indexes = [self.with_references(f"herbs-{count}-{kind}", marks[:count]) for count in MARK_COUNTS]
            surveys = [index.query(photos, recipe=self.recipe) for index in indexes]
            counts = ", ".join(map(str, MARK_COUNTS))
            yield f"herbs, {counts} {kind}: F1", figures_of([f1_of(survey, truth) for survey in surveys], 3)
            yield f"herbs, all {kind}: share of records with a cover figure", f"{share_with_cover(surveys[-1]):.2f}"
            alone = self.taught(f"herbs-alone-{kind}", self.data / "herbs/tune", marks)
            yield f"herbs, all {kind} alone: F1", f"{f1_of(alone.query(photos, recipe=self.recipe), truth):.3f}"
            added = self.new_records(indexes[-1], self.data / "pasture/photos")
            yield f"pasture, the herbs' {kind}: names added to a photo", f"{len(added) / len(self.quadrats):.2f}"

    @cache  # noqa: B019
    def untaught_records(self, photos):
        return records_of(self.references("herbs").query(photos, recipe=self.recipe))

    def new_records(self, index, photos):
        """Those that the herbs' references do not give alone."""
        return records_of(index.query(photos, recipe=self.recipe)) - self.untaught_records(photos)

    def single_marks(self):
        photos, false_records = self.data / "herbs/test", []
        true = {(id, name) for id, names in truth_of(photos).items() for name in names}
        for number in range(SINGLE_MARKS):
            mark = self.herb_marks("boxes" if number % 2 else "clicks")[8 * number]
            index = self.with_references(f"herbs-single-{number}", [mark])
            false_records.append(len(self.new_records(index, photos) - true))
            self._indexes.pop(index.path.name, None)  # each holds a model
        yield f"herbs, {SINGLE_MARKS} single marks: most false records that one adds", str(max(false_records))

    def turned(self):
        """The real quadrats and some of the pasture, as they are and then turned and 15% darker."""
        photos = [*sorted((self.data / "quadrats").iterdir()), *sorted((self.data / "pasture/photos").iterdir())[::6]]
        (folder := self.work.parent / "turned").mkdir(exist_ok=True)
        for path in photos:
            if not (copy := folder / path.name).exists():
                darker = Image.open(path).convert("RGB").point(lambda level: round(0.85 * level))
                darker.transpose(Image.Transpose.ROTATE_90).save(copy, quality=95)
        _, marks = next(iter(lessons_of(self.data / "pasture", ["all-5"]).items()))
        if not (path := self.work / "taught" / "herbs-and-pasture").exists():
            shutil.copytree(self.references("herbs").path, path)
        index = self.taught(path.name, self.data / "pasture/photos", marks)
        before, after = (
            index.query(given, recipe=self.recipe) for given in (photos, [folder / p.name for p in photos])
        )
        totals = [np.mean([photo.cover.total_cover for photo in survey.plots]) for survey in (before, after)]
        changed = records_of(before) ^ records_of(after)
        yield "turned and darker: change of mean total cover", f"{totals[1] - totals[0]:.1f}"
        yield "turned and darker: records gained or lost", f"{len(changed)} of {len(records_of(before))}"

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


if __name__ == "__main__":
    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("data", type=Path, help="the folder of the sets, laid out as data/README.md says")
    arguments.add_argument("--models", nargs="+", default=MODELS)
    arguments.add_argument("--parts", choices=PARTS, nargs="+", default=PARTS)
    options = arguments.parse_args()
    logging.basicConfig(level=logging.ERROR)
    for part in options.parts:
        columns = [dict(getattr(Benchmark(options.data, options.work, model), part)()) for model in options.models]
        show([[name, *(own[name] for own in columns)] for name in columns[0]], ["", *options.models])
