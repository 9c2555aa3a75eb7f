"""Every figure of docs/teaching.md: marks, rejections, unknown plants, and the wait after a new box."""

import csv
import shutil
import time
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path

import numpy as np
from common import Herbs, fit_head, machine, parser, show, vectors_and_names
from PIL import Image
from retrieval.survey.reviewer import Reviewer

from retrieval import Index
from retrieval.survey.review import Decision
from retrieval.tiling.layouts import grid_boxes

CLOVERS = ["Alfalfa", "Red Clover", "Crimson Clover"]  # taken out of the references, so that marks must teach them
SIDES = ("left", "top", "right", "bottom")
RELEASED = "thorough"  # with no marks in the index, it gives the results of 0.2.0
FINISHED_PLOTS = 24


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def names_in(survey):
    return {photo.quadrat_id: set(photo.species) for photo in survey.plots}


class Tally:
    """Of quadrats with and without a plant, how often it was reported."""

    def __init__(self):
        self.cases = Counter()

    def add(self, is_there, is_found):
        self.cases[is_there, is_found] += 1

    def share(self, is_there):
        found, cases = self.cases[is_there, True], self.cases[is_there, True] + self.cases[is_there, False]
        return f"{found / cases:.2f} ({found} of {cases})"

    @property
    def row(self):
        return self.share(True), self.share(False)


class Study(Herbs):
    def __init__(self, options):
        super().__init__(options)
        self.pasture, self.split, self.seeds = options.pasture, options.split, range(options.seeds)
        self.plots = {row["quadrat_id"]: row for row in rows_of(self.pasture / "plots.csv")}
        self.lessons = defaultdict(list)
        for row in rows_of(self.pasture / "lessons.csv"):
            self.lessons[row["lesson"]].append(row)
        self.vectors, self.names = vectors_and_names(self.index)

    def without(self, species):
        kept = ~np.isin(self.names, species)
        return self.index_of(self.vectors[kept], self.names[kept])

    def empty(self):
        return Index.create(self.fresh("empty"), model=self.model_name)

    @cached_property
    def _head(self):
        kept = ~np.isin(self.names, CLOVERS)
        return self.head_checkpoint(*fit_head(self.vectors[kept], self.names[kept], 10))

    def head(self):
        return Index.build(path=self.fresh("head"), **self._head)

    def add_marks(self, index, photos, marks):
        with (table := self.work / "marks.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, ["file", "species", *SIDES], extrasaction="ignore")
            writer.writeheader()
            writer.writerows(marks)
        index.add(photos, marks=table)
        return index

    def holds(self, plot, species):
        """None where a plot has too little clover to call it either."""
        row = self.plots[plot]
        if species != "Clover":
            return row["sward"] == "Lucerne"
        return float(row["clover_share"]) >= 0.1 or (None if float(row["clover_g"]) else False)

    def quadrats(self, species, marks=()):
        """Those that can be scored, of visits that gave no mark."""
        visits = {mark["visit"] for mark in marks}
        plots = (plot for plot, row in self.plots.items() if row["visit"] not in visits)
        return [self.pasture / "photos" / f"{plot}.jpg" for plot in plots if self.holds(plot, species) is not None]

    def taught(self, new_index, lessons, species):
        tally = Tally()
        for marks in lessons:
            index = self.add_marks(new_index(), self.pasture / "photos", marks)
            for plot, found in names_in(index.query(self.quadrats(species, marks))).items():
                tally.add(self.holds(plot, species), species in found)
        return tally.row

    def of_kind(self, kind):
        return [marks for lesson, marks in self.lessons.items() if lesson.startswith(kind.lower())]

    def fifty_marks(self, species):
        """A lesson for each visit with nearly pure quadrats of the species: their 50 greenest squares."""
        pure = defaultdict(list)
        for plot, row in self.plots.items():
            if float(row["clover_share"]) >= 0.85 if species == "Clover" else self.holds(plot, species):
                picture = Image.open(self.pasture / "photos" / f"{plot}.jpg").convert("RGB")
                for box in grid_boxes(*picture.size, 8):
                    red, green, blue = np.asarray(picture.crop(box).reduce(4), float).T
                    mark = {"file": f"{plot}.jpg", "species": species, "visit": row["visit"]}
                    greenness = (2 * green - red - blue > 0.08 * (red + green + blue)).mean()
                    pure[row["visit"]].append((greenness, mark | dict(zip(SIDES, box, strict=True))))
        return [[mark for _, mark in sorted(marks, key=lambda one: -one[0])[:50]] for marks in pure.values()]

    def pasture_lessons(self):
        rows = [
            ("1 or 3 boxes", species, *self.taught(lambda: self.without(CLOVERS), self.of_kind(species), species))
            for species in ("Clover", "Lucerne")
        ]
        show(rows, ["Lesson", "Plant", "Recall", "False alarms"])

    def other_lessons(self):
        def herbs():
            return self.without(CLOVERS)

        rows = []
        for species in ("Clover", "Lucerne"):
            own = self.of_kind(species)[::2]
            cases = {
                "1 or 3 boxes, and no other references": (self.empty, own),
                "1 or 3 boxes, on a head's index": (self.head, own),
                "5 boxes each of clover, grass and lucerne": (herbs, self.of_kind("all")),
                "50 boxes from one visit": (herbs, self.fifty_marks(species)),
            }
            for name, (new_index, lessons) in cases.items():
                # Lessons that mark every visit of lucerne leave none to find.
                usable = [
                    one for one in lessons if any(self.holds(p.stem, species) for p in self.quadrats(species, one))
                ]
                if usable:
                    rows.append((name, species, *self.taught(new_index, usable, species)))
        show(rows, ["Lesson", "Plant", "Recall", "False alarms"])

    def reviewed(self, index, photos, species, name, seed, tallies):
        """Finish some plots as a reviewer who knows the truth would, and tally the others before and after."""
        (folder := self.fresh("reviewed")).mkdir()
        survey = index.query(photos, out=folder / "survey.json")
        reviewer, order = Reviewer(survey), np.random.default_rng(seed).permutation(len(photos))
        for photo in (survey.plots[at] for at in order[:FINISHED_PLOTS]):
            if name in photo.species and not self.holds(photo.quadrat_id, species):
                reviewer.reject(photo, name)
            reviewer.finish(photo, [name])
        for scored, tally in zip((survey, index.rescore(survey)), tallies, strict=True):
            for photo in (scored.plots[at] for at in order[FINISHED_PLOTS:]):
                tally.add(self.holds(photo.quadrat_id, species), name in photo.species)

    def rejections(self):
        clover, alfalfa = (Tally(), Tally()), (Tally(), Tally())
        for seed, marks in enumerate(self.of_kind("Clover")[::2]):
            index = self.add_marks(self.without(CLOVERS), self.pasture / "photos", marks)
            self.reviewed(index, self.quadrats("Clover", marks), "Clover", "Clover", seed, clover)
            self.reviewed(self.index, self.quadrats("Lucerne"), "Lucerne", "Alfalfa", seed, alfalfa)
        rows = [
            (name, when, *tally.row)
            for name, tallies in (("Clover, from boxes", clover), ("Lucerne, from photos", alfalfa))
            for when, tally in zip(("before", "after"), tallies, strict=True)
        ]
        show(rows, ["Plant", f"{FINISHED_PLOTS} finished plots", "Recall", "False alarms"])

    def thirds(self):
        for seed in self.seeds:
            shuffled = np.random.default_rng(seed).permutation(np.unique(self.names))
            yield from ((seed, shuffled[start::3]) for start in range(3))

    def boxed_herbs(self):
        """Each species loses its photos, and gets one box in one plot."""
        truth, places, folder = self.truth(self.split), defaultdict(list), self.data / self.split
        for row in rows_of(self.data / f"{self.split}.csv"):
            if row["species"]:
                left, top, size = (int(row[name]) for name in ("left", "top", "size"))
                box = dict(zip(SIDES, (left, top, left + size, top + size), strict=True))
                places[row["species"]].append({"file": f"{row['quadrat_id']}.jpg", "species": row["species"]} | box)
        now, as_photos = Tally(), Tally()
        for seed, third in self.thirds():
            marks = [places[name][seed % len(places[name])] for name in third if len(places[name]) > 1]
            index = self.add_marks(self.without(third), folder, marks)
            found_now, search = names_in(index.query(folder)), index.search_index
            names = [search.species[column].name for column in search.row_columns[search.mark_rows]]
            index = self.without(third)
            index.add(self.parquet(search.mark_vectors, names))
            for found, tally in ((found_now, now), (names_in(index.query(folder, recipe=RELEASED)), as_photos)):
                for mark in marks:
                    for plot in found.keys() - {Path(mark["file"]).stem}:
                        tally.add(mark["species"] in truth.get(plot, ()), mark["species"] in found[plot])
        rows = [("As a mark", *now.row), (f"As a photo, with `{RELEASED}`", *as_photos.row)]
        show(rows, ["One box of a herb", "Recall", "False alarms"])

    def unknown_herbs(self):
        truth, scores, true_finds, runs = self.truth(self.split), defaultdict(list), 0, 0
        for _, third in self.thirds():
            index = self.without(third)
            true_finds += sum(len(names - set(third)) for names in truth.values())
            runs += len(self.photos(self.split))
            for recipe in (RELEASED, "default"):
                lenient = index.recipe(recipe).adjusted(threshold=0.2)
                for photo in index.query(self.data / self.split, recipe=lenient).plots:
                    true = truth.get(photo.quadrat_id, ())
                    scores[recipe] += [(one.score, one.species in true) for one in photo.findings if one.species]

        def row(name, recipe, threshold):
            score, is_true = np.array(scores[recipe]).T
            right, wrong = (((score >= threshold) & (is_true == kind)).sum() for kind in (1, 0))
            return name, f"{threshold:.2f}", f"{right / true_finds:.3f}", f"{wrong / runs:.2f}"

        def matching(recipe, other):
            """The threshold at which `recipe` has the recall that the other has by default."""
            right = sum(is_true for score, is_true in scores[other] if score >= self.index.recipe(other).threshold)
            own = sorted((score for score, is_true in scores[recipe] if is_true), reverse=True)
            return own[min(right, len(own)) - 1]

        rows = [row(f"`{recipe}`", recipe, self.index.recipe(recipe).threshold) for recipe in (RELEASED, "default")]
        rows.append(row(f"`default`, at the recall of `{RELEASED}`", "default", matching("default", RELEASED)))
        rows.append(row(f"`{RELEASED}`, at the recall of `default`", RELEASED, matching(RELEASED, "default")))
        show(rows, ["A third of the species out", "Threshold", "Recall", "False finds a plot"])

    def unknown_in_pasture(self):
        """Of the herbs, only Alfalfa is known to grow there, so every other name counts as false."""
        rows = []
        for recipe in (RELEASED, "default"):
            survey, alfalfa = self.index.query(self.pasture / "photos", recipe=recipe), Tally()
            false = Counter()
            for plot, found in names_in(survey).items():
                alfalfa.add(is_there := self.holds(plot, "Lucerne"), "Alfalfa" in found)
                false.update(found - {"Alfalfa"} if is_there else found)
            pointed = np.mean([bool(photo.unknown) for photo in survey.plots])
            commonest = ", ".join(f"{name} {count}" for name, count in false.most_common(4))
            rows.append(
                (f"`{recipe}`", *alfalfa.row, f"{false.total() / len(self.plots):.2f}", commonest, f"{pointed:.2f}")
            )
        show(rows, ["Recipe", "Alfalfa: recall", "False alarms", "False finds a plot", "Commonest", "Unknown shown"])

    def wait_after_a_box(self, count=600):
        """The pasture's photos, each under several names, so that nothing but a box's own tiles is embedded."""
        (folder := self.fresh("season")).mkdir()
        photos = sorted((self.pasture / "photos").glob("*.jpg"))
        for number in range(count):
            shutil.copy(photo := photos[number % len(photos)], folder / f"{photo.stem}-{number}.jpg")
        index, ([mark], [other_mark], *_) = self.without(CLOVERS), self.of_kind("Clover")
        survey, done = box_and_wait(index, index.query(folder, out=folder / "survey.json"), mark)
        gains = np.array(["Clover" in photo.species for _, photo in done])
        rows = [
            ("The plot on screen", f"{done[0][0]:.1f} s"),
            ("The next plot", f"{done[1][0]:.1f} s"),
            (f"All {count}", f"{done[-1][0]:.1f} s"),
            ("Plots that gain the species", gains.sum()),
            (f"Those of them among the first {gains.sum()} to be done", gains[: gains.sum()].sum()),
        ]
        reviewer, finished = Reviewer(survey), survey.plots[: count // 2]
        reviewer.reject([one for one in finished if self.holds(one.quadrat_id.split("-")[0], "Lucerne")], "Clover")
        reviewer.accept([one for one in finished if self.holds(one.quadrat_id.split("-")[0], "Clover")], "Clover")
        reviewer.record((photo, Decision("finished")) for photo in finished)
        _, done = box_and_wait(index, survey, other_mark)
        rows.append((f"The plot on screen, with {len(finished)} finished", f"{done[0][0]:.1f} s"))
        rows.append((f"All {count}, with {len(finished)} finished", f"{done[-1][0]:.1f} s"))
        show(rows, ["After a new box", machine()])


def box_and_wait(index, survey, mark):
    """What review does after a box. Returns the new survey, and each photo with the seconds until it was done."""
    shown = next(photo for photo in survey.plots if photo.quadrat_id.startswith(Path(mark["file"]).stem))
    box, done, start = tuple(int(mark[side]) for side in SIDES), [], time.perf_counter()
    reference = index.add_mark(shown.path, box, mark["species"])
    decision = Decision("reference", mark["species"], reference=reference, value={"box": box, "background": False})
    Reviewer(survey).record([(shown, decision)])

    def note(photo, _):
        done.append((time.perf_counter() - start, photo))

    return index.rescore(survey, first=[shown], on_photo=note), done


PARTS = [
    Study.pasture_lessons,
    Study.other_lessons,
    Study.rejections,
    Study.boxed_herbs,
    Study.unknown_herbs,
    Study.unknown_in_pasture,
    Study.wait_after_a_box,
]

if __name__ == "__main__":
    parts = {part.__name__.replace("_", "-"): part for part in PARTS}
    arguments = parser(__doc__)
    arguments.add_argument("pasture", type=Path, help="the pasture folder, laid out as data/README.md says")
    arguments.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    arguments.add_argument("--split", default="test", help="which composite plots")
    arguments.add_argument("--seeds", type=int, default=2, help="how many ways to cut the species into thirds")
    options = arguments.parse_args()
    study = Study(options)
    for name in options.parts:
        parts[name](study)
        print()
