"""The figures of docs/questions.md: a program answers from the truth, through `Project`, beside random places."""

import logging
import shutil
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from benchmark import MODELS, Benchmark, figures_of, lessons_of, rows_of, truth_of, write_rows
from common import parser, show
from PIL import Image, ImageOps

from retrieval import Index, Project
from retrieval.questions.question import Question

PARTS = ("herbs", "herbs_alone", "paddy", "clover", "unmet", "newcomer")
SIDES = ("left", "top", "right", "bottom")
ANSWERS = {True: "Clover", False: "Another plant", None: ""}
WRONG_SHARE = 1 / 20


class Herbs:
    """Composite plots. A place is the species within 0.45 of a side from its square's middle."""

    def __init__(self, data):
        self.photos = sorted([*(data / "herbs/tune").iterdir(), *(data / "herbs/test").iterdir()])
        self.truth = truth_of(data / "herbs/tune") | truth_of(data / "herbs/test")
        self._squares = defaultdict(list)
        for row in (*rows_of(data / "herbs/tune.csv"), *rows_of(data / "herbs/test.csv")):
            self._squares[row["quadrat_id"]].append(row)

    def name_at(self, photo, x, y):
        for square in self._squares[photo]:
            side = int(square["size"])
            if np.hypot(x - int(square["left"]) - side / 2, y - int(square["top"]) - side / 2) <= 0.45 * side:
                return square["species"]
        return "Another plant"


class Paddy:
    """Real plots. A place is the species of the smallest box there."""

    def __init__(self, data):
        self.photos, self.truth = sorted((data / "paddy/plots").iterdir()), truth_of(data / "paddy/plots")
        self._boxes = defaultdict(list)
        for row in rows_of(data / "paddy/boxes.csv"):
            self._boxes[row["quadrat_id"]].append((*(int(row[side]) for side in SIDES), row["species"]))

    def name_at(self, photo, x, y):
        holding = [
            ((right - left) * (bottom - top), name)
            for left, top, right, bottom, name in self._boxes[photo]
            if left <= x <= right and top <= y <= bottom
        ]
        return min(holding)[1] if holding else "Soil"


class Session:
    """One person's answers on one new project."""

    def __init__(self, benchmark, plots, references=None, photos=None, seed=0):
        (folder := benchmark.fresh("asking")).mkdir()
        if references:
            index = Index.open(shutil.copytree(benchmark.references(references).path, folder / "index"))
        else:
            index = Index.create(folder / "index", model=benchmark.model)
        survey = index.query(photos or plots.photos, out=folder / "survey.json")
        self.project = Project.open(folder / "survey.json")
        self._plots, self._random = plots, np.random.default_rng(seed)
        self.truth = {photo.quadrat_id: plots.truth[photo.quadrat_id] for photo in survey.plots}
        self.species = sorted(set().union(*self.truth.values()))
        self.asked, self.named, self.seconds = [], [], []

    def answer_until(self, total, at_random=False, wrong_share=0):
        while len(self.asked) < total:
            start = time.perf_counter()
            question = self._random_place() if at_random else self.project.questions(1)[0]
            self.seconds.append(time.perf_counter() - start)
            name = self._plots.name_at(question.photo, question.x, question.y)
            if self._random.random() < wrong_share:
                name = self._random.choice([other for other in self.species if other != name])
            self.project.answer(question, name)
            self.asked.append(question.photo)
            self.named.append(name)

    def _random_place(self):
        photo = self._random.choice(self.project.survey.plots)
        x, y = (int(self._random.integers(side)) for side in (photo.width, photo.height))
        return Question(photo.quadrat_id, x, y, (x, y, x, y), None, "novelty")

    @property
    def unmet(self):
        return len(set(self.species) - set(self.named))

    def f1(self, photos=None):
        """Of the records once the answers are applied, as a mean over photos."""
        scores = []
        for photo in photos or self.truth:
            recorded = {item.name for item in self.project.review(photo).items if item.is_present}
            scores.append(2 * len(recorded & self.truth[photo]) / (len(recorded) + len(self.truth[photo])))
        return np.mean(scores)


class Questions(Benchmark):
    def curves(self, title, plots, references, totals):
        ways = {"chosen": {}, "one in twenty wrong": {"wrong_share": WRONG_SHARE}, "at random": {"at_random": True}}
        for way in self.ways:
            session, scores, met = Session(self, plots, references), [], []
            before = {photo: session.f1([photo]) for photo in session.truth}
            for total in totals:
                session.answer_until(total, **ways[way])
                session.project.rescore()
                scores.append(session.f1())
                met.append(1 - session.unmet / len(session.species))
                if way == "chosen" and (unasked := session.truth.keys() - set(session.asked)):
                    figures = figures_of([np.mean([before[photo] for photo in unasked]), session.f1(unasked)], 3)
                    yield f"{title}, {total} answers: F1 of the photos never asked about", f"{figures} ({len(unasked)})"
            counts = ", ".join(map(str, totals))
            yield f"{title}, {way}: F1 after {counts}", figures_of(scores, 3)
            yield f"{title}, {way}: share of species met after {counts}", figures_of(met, 2)
        yield f"{title}: F1 with no answers", f"{np.mean(list(before.values())):.3f}"

    def herbs(self):
        yield from self.curves("herbs", Herbs(self.data), "herbs", (100, 200))

    def herbs_alone(self):
        yield from self.curves("herbs, no references", Herbs(self.data), None, (200, 400))

    def paddy(self):
        yield from self.curves("paddy", Paddy(self.data), "paddy", (50, 100))

    def clover(self):
        """One box, and ten answers about clover. Only the weighed truth of a whole quadrat is known."""
        cases = defaultdict(list)
        for marks in lessons_of(self.data / "pasture", ["clover-1"]).values():
            [mark] = marks
            (folder := self.fresh("asking")).mkdir()
            others = [id for id, row in self.quadrats.items() if row["visit"] != mark["visit"]]
            photos = [self.data / "pasture/photos" / name for name in (mark["file"], *(f"{id}.jpg" for id in others))]
            Index.create(folder / "index", model=self.model).query(photos, out=folder / "survey.json")
            project, asked = Project.open(folder / "survey.json"), set()
            project.mark(photos[0].stem, tuple(int(mark[side]) for side in SIDES), "Clover")
            for stage in ("box", "answers"):
                for _ in range(10 if stage == "answers" else 0):
                    [question] = project.questions(1, species="Clover")
                    project.answer(question, ANSWERS[self.holds(question.photo, "Clover")])
                    asked.add(question.photo)
                project.rescore()
                for id in set(others) - asked:
                    cases[stage, self.holds(id, "Clover")].append("Clover" in project.review(id).photo.species)
        for stage, title in (("box", "one box"), ("answers", "one box and ten answers")):
            figures = figures_of([np.mean(cases[stage, is_there]) for is_there in (True, False)], 2)
            yield f"pasture, {title}: recall and false alarms where not asked", figures

    def newcomer(self):
        """The real quadrats, and as their next year the same turned and darker, with a plant pasted into one."""
        quadrats, ranks = sorted((self.data / "quadrats").iterdir()), defaultdict(list)
        plants = sorted((self.data / "herbs/heldout").glob("*/*"))
        for seed, changed in enumerate(quadrats):
            (folder := self.fresh("newcomer")).mkdir()
            (later := folder / "later").mkdir()
            random, rows = np.random.default_rng(seed), []
            for path in quadrats:
                picture = Image.open(path).convert("RGB").point(lambda level: round(0.85 * level))
                picture = picture.transpose(Image.Transpose.ROTATE_90)
                if path == changed:
                    side = min(picture.size) // 7
                    left, top = (int(random.integers(side, length - 2 * side)) for length in picture.size)
                    mask = Image.radial_gradient("L").resize((side, side)).point(lambda level: 255 * (level < 180))
                    picture.paste(ImageOps.fit(Image.open(random.choice(plants)), (side, side)), (left, top), mask)
                picture.save(later / f"next-{path.name}", quality=95)
                rows.append({"file": path.name, "plot": path.stem, "date": "2025-07-01"})
                rows.append({"file": f"next-{path.name}", "plot": path.stem, "date": "2026-07-01"})
            sheet, empty = write_rows(folder / "plots.csv", rows), Index.create(folder / "index", model=self.model)
            for title, index in (("no references", empty), ("the herbs' references", self.references("herbs"))):
                index.query([*quadrats, later], plots=sheet, out=(survey := folder / title / "survey.json"))
                is_on_it = [
                    asked.photo == f"next-{changed.stem}" and 0 <= asked.x - left <= side and 0 <= asked.y - top <= side
                    for asked in Project.open(survey).questions(10)
                ]
                ranks[title].append(str(is_on_it.index(True) + 1) if any(is_on_it) else "later")
        for title, found in ranks.items():
            yield f"the question that is on a pasted plant, with {title}", ", ".join(found)

    def unmet(self):
        """Surveys of random sizes, each judged after three numbers of answers."""
        herbs, paddy, pairs = Herbs(self.data), Paddy(self.data), []
        for seed in range(self.first_seed, self.first_seed + 6):
            random = np.random.default_rng(seed)
            plots, references = [(herbs, None), (herbs, "herbs"), (paddy, None), (herbs, None)][seed % 4]
            photos = list(random.choice(plots.photos, random.integers(12, len(plots.photos) + 1), replace=False))
            session = Session(self, plots, references, photos)
            for total in (50, 100, 200):
                session.answer_until(total)
                pairs.append((session.project.completeness().unmet, session.unmet))
        is_near = [abs(said - true) <= 2 or true / 2 <= said <= 2 * true for said, true in pairs]
        yield "species unmet: estimates within a factor of two, or two species", f"{sum(is_near)} of {len(pairs)}"
        yield "species unmet: each estimate and truth", "; ".join(f"{said:.0f}, {true}" for said, true in pairs)


def main():
    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("data", type=Path, help="the folder that holds herbs, paddy and pasture")
    arguments.add_argument("--models", nargs="+", default=MODELS)
    arguments.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments.add_argument("--ways", nargs="+", default=["chosen", "one in twenty wrong", "at random"])
    arguments.add_argument("--seed", type=int, default=100, help="of the first survey in the part `unmet`")
    options = arguments.parse_args()
    logging.basicConfig(level=logging.WARNING)
    for model in options.models:
        benchmark = Questions(options.data, options.work, model)
        benchmark.ways, benchmark.first_seed = options.ways, options.seed
        for part in options.parts:
            show(getattr(benchmark, part)(), ["", model])


if __name__ == "__main__":
    main()
