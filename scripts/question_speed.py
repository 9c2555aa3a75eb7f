"""How soon the next question and the photos' species follow an answer, and how long field sheets take to learn.

The survey is made of copies of the 72 composite plots, which share their cached tiles.
"""

import logging
import secrets
import shutil
import statistics
import time
from pathlib import Path

import numpy as np
from benchmark import Benchmark
from common import machine, parser, show, timed
from questions import Herbs

from retrieval import Index, Project

ANSWERS, FOLLOWED = 100, 5


def make_project(benchmark, plots, count):
    (folder := benchmark.fresh("question-speed")).mkdir()
    index = Index.open(shutil.copytree(benchmark.references("herbs").path, folder / "index"))
    survey = index.query(plots.photos)
    originals, survey.plots = survey.plots, []
    for number in range(count):
        original = originals[number % len(originals)]
        # Decisions go by the picture, so each copy needs an identity of its own.
        identity = original.identity if number < len(originals) else secrets.token_hex(16)
        update = {"quadrat_id": f"{original.quadrat_id}_{number}", "identity": identity}
        survey.plots.append(original.model_copy(update=update))
    survey.save(folder / "survey.json")
    return Project.open(folder / "survey.json")


def answer(project, plots):
    seconds, [question] = timed(project.questions)
    name = plots.name_at(question.photo.rpartition("_")[0], question.x, question.y)
    return seconds + timed(lambda: project.answer(question, name))[0]


def following(project):
    """Seconds until the last photo whose species change has them, and until every map is redrawn."""
    start, changes = time.perf_counter(), [0]

    def note(before, now):
        if set(before.species) != set(now.species):
            changes.append(time.perf_counter() - start)

    project.score(project.behind, note, changed_first=True)
    return changes[-1], time.perf_counter() - start, len(changes) - 1


def figures(project, plots, with_scoring):
    yield "The first question, which looks at every photo", f"{timed(project.questions)[0]:.1f}"
    seconds = [answer(project, plots) for _ in range(ANSWERS)]
    yield "An answer and the next question: median, slowest", f"{statistics.median(seconds):.2f}, {max(seconds):.2f}"
    yield "When to stop", f"{timed(project.completeness)[0]:.2f}"
    if not with_scoring:
        return
    project.rescore()
    runs = []
    for _ in range(FOLLOWED):
        answer(project, plots)
        runs.append(following(project))
    species, maps, changed = np.transpose(runs)
    yield "Every photo's species follow an answer: median, slowest", f"{np.median(species):.1f}, {species.max():.1f}"
    yield "Photos whose species changed", ", ".join(f"{count:.0f}" for count in changed)
    yield "Every map follows", f"{np.median(maps):.1f}"
    sheets = {photo.quadrat_id: photo.cover.percentages() for photo in project.survey.plots}
    yield (
        "A field sheet for each photo is learned",
        f"{timed(lambda: (project.teach_lists(sheets), project.sheet_errors()))[0]:.1f}",
    )


def main():
    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("data", type=Path, help="the folder that holds herbs")
    arguments.add_argument("--photos", type=int, default=600)
    arguments.add_argument("--questions-only", action="store_true")
    options = arguments.parse_args()
    logging.basicConfig(level=logging.WARNING)
    plots = Herbs(options.data)
    project = make_project(Benchmark(options.data, options.work, "dinov2-small"), plots, options.photos)
    show(figures(project, plots, not options.questions_only), [f"{options.photos:,} photos, {machine()}", "Seconds"])


if __name__ == "__main__":
    main()
