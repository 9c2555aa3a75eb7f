"""How soon the next question and the photos' species follow an answer, and how long field sheets take to learn.

The survey is made of copies of the 72 composite plots, which share their cached tiles.
"""

import logging
import resource
import secrets
import shutil
import statistics
import time
from pathlib import Path

import numpy as np
from benchmark import Benchmark
from common import machine, parser, timed
from questions import Herbs

from retrieval import Index, Project
from retrieval.project.urgency import likeliest_to_change

ANSWERS, FOLLOWED = 60, 3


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
    """When each photo whose species change has its new ones, and when every map is redrawn, in seconds."""
    start, changes = time.perf_counter(), []

    def note(before, now):
        if set(before.species) != set(now.species):
            changes.append(time.perf_counter() - start)

    project.score(lambda: likeliest_to_change(project, project.behind()), note)
    return changes, time.perf_counter() - start


def figures(project, plots, with_scoring):
    yield "The first question", f"{timed(project.questions)[0]:.1f}"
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
    changes, maps = zip(*runs, strict=True)
    last_changes = [max(times, default=0) for times in changes]
    yield "Every photo's species follow an answer: each run", ", ".join(f"{last:.1f}" for last in last_changes)
    yield "Photos whose species changed: each run", ", ".join(str(len(times)) for times in changes)
    yield "The share of those changes that show within 2 s", f"{np.mean(np.concatenate(changes) <= 2):.2f}"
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
    print(f"{options.photos:,} photos on {machine()}, in seconds")
    for title, figure in figures(project, plots, not options.questions_only):
        print(f"{title}: {figure}", flush=True)
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main()
