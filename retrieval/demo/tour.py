"""The whole job in a minute, through the public API."""

import shlex
from collections.abc import Callable
from pathlib import Path

import numpy as np

from retrieval.api import Index
from retrieval.base.arrays import Mask
from retrieval.base.errors import RetrievalError
from retrieval.demo.drawing import PLANTS, Drawing, draw_ground, draw_plot
from retrieval.outputs.map_files import write_maps
from retrieval.outputs.report import write_report
from retrieval.outputs.tables import survey_text, text_table
from retrieval.project.project import Project
from retrieval.survey.records import ALL_PLANTS
from retrieval.survey.survey import Survey

MISSING, CLICKED = "Drawn Blue Star", "Drawn Clover"
STRANGER = "Drawn Houseleek"  # of which it is given no photo and no click
PLOTS = {
    "plot-1": [
        ("Drawn Daisy", 10, 20, 240),
        ("Drawn Fern", 660, 215, 235),
        (MISSING, 215, 440, 240),
        ("Drawn Berry", 665, 660, 225),
    ],
    "plot-2": [
        (CLICKED, 60, 80, 300),
        ("Drawn Grass", 520, 120, 260),
        (CLICKED, 480, 520, 340),
        (STRANGER, 130, 600, 150),
    ],
    "plot-3": [("Drawn Daisy", 560, 60, 250), (CLICKED, 120, 450, 320), (STRANGER, 640, 600, 160)],
}
_PALE = "Drawn Daisy"
_MARKER = "made-by-retrieval-demo"
_PHOTOS_A_SPECIES = 5
_CLICKS = 3
_MOST_QUESTIONS = 12
_ROUNDS = (40, 60, 100)


def draw_sample(folder: Path) -> dict[str, Drawing]:
    """Write the reference photos and the plots, and return the plots."""
    for number, name in enumerate([*PLANTS, "soil"]):
        if name in (CLICKED, STRANGER):
            continue
        place = folder / {MISSING: "new", "soil": "backgrounds"}.get(name, "references") / name
        place.mkdir(parents=True)
        for photo in range(_PHOTOS_A_SPECIES):
            size = 200 + 15 * photo
            plants = [(name, (224 - size) // 2, (224 - size) // 2, size)] if name in PLANTS else []
            draw_ground(plants, 224, 100 * number + photo).save(place / f"{photo + 1}.jpg", quality=90)
    (folder / "plots").mkdir()
    plots = {name: draw_plot(plants, 896, seed) for seed, (name, plants) in enumerate(PLOTS.items(), 9000)}
    for name, drawing in plots.items():
        drawing.image.save(folder / "plots" / f"{name}.jpg", quality=90)
    return plots


def run_demo(folder: Path, say: Callable[[str], None]) -> None:
    folder = _own_folder(folder)
    say(f"The plants are drawings that the demo makes in {folder}, not real species. The model, dinov2-small, is real.")
    plots, first = draw_sample(folder), folder / "plots" / "plot-1.jpg"

    say(f"\n1. Building an index of {len(PLANTS) - 3} species, with bare soil as background.")
    index = Index.build(folder / "references", folder / "index", model="dinov2-small")
    index.add(folder / "backgrounds", background=True)

    say(f"\n2. Querying a plot that holds {', '.join(plots['plot-1'].seen)}. The index lacks {MISSING}.")
    say(survey_text(index.query(first)))

    say(f"\n3. Adding {MISSING} from {_PHOTOS_A_SPECIES} photos, with no training.")
    for check in index.add(folder / "new").checks:
        say(check.summary())

    say(f"\n4. Teaching {CLICKED}, of which there are no photos, by {_CLICKS} clicks on plot-2.")
    say(f"   {_PALE} gets as many on plot-1, since white petals count as ground until someone marks them.")
    petals = plots["plot-1"].seen[_PALE] & (np.asarray(plots["plot-1"].image).min(axis=2) > 200)
    for plot, name, seen in (("plot-2", CLICKED, plots["plot-2"].seen[CLICKED]), ("plot-1", _PALE, petals)):
        for x, y in _clicks(seen):
            index.add_mark(folder / "plots" / f"{plot}.jpg", (x, y, x, y), name)

    say(f"\n5. Querying all {len(plots)} plots. As they are drawings, their true cover is known.")
    survey = index.query(folder / "plots", out=folder / "survey.json")
    say(_cover_beside_truth(survey, plots))
    write_report(survey, folder / "report.html")
    for name, photo in ((MISSING, survey.plots[0]), (CLICKED, survey.plots[2])):
        if name not in photo.species:
            raise RetrievalError(f"{name} should have been found in {photo.quadrat_id}. See {folder / 'report.html'}.")

    say(f"\n6. Letting it ask, and answering from the drawings. It has never been shown {STRANGER}.")
    project = Project.open(folder / "survey.json")
    say(_ask_until_the_stranger(project, plots))
    project.rescore()
    found_in = [photo.quadrat_id for photo in project.survey.plots if STRANGER in photo.species]
    if not found_in:
        raise RetrievalError(f"{_MOST_QUESTIONS} questions should have led to {STRANGER}. See {folder / 'plots'}.")
    say(f"From that one answer, it finds {STRANGER} in {' and '.join(found_in)}.")

    say(f"\n7. Naming {sum(_ROUNDS)} random points from the drawings, as a person would, to measure mean cover.")
    say(_mean_beside_truth(project, plots))
    write_report(project.survey, folder / "report.html", force=True)
    write_maps(project.survey, folder / "maps")
    say(f"\nFound {MISSING}, {CLICKED} and {STRANGER}.")
    say(f"Open {folder / 'report.html'} to see the maps, or check them yourself:")
    say(f"  retrieval review {shlex.quote(str(folder / 'survey.json'))}")


def _own_folder(folder: Path) -> Path:
    if folder.exists() and any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise RetrievalError(f"{folder} holds other files. Choose another folder with --out.")
    # An earlier run is left alone: the user may have reviewed it, or added photos of their own.
    if (folder / _MARKER).exists():
        folder = next(again for number in range(2, 10**6) if not (again := folder / f"run-{number}").exists())
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    return folder


def _clicks(seen: Mask) -> list[tuple[int, int]]:
    """Places spread over the plant, each well inside a leaf or a petal."""
    inner = np.all([np.roll(seen, shift, axis) for shift in (-5, 0, 5) for axis in (0, 1)], axis=0)
    return [
        (int(part[len(part) // 2, 1]), int(part[len(part) // 2, 0]))
        for part in np.array_split(np.argwhere(inner), _CLICKS)
    ]


def _cover_beside_truth(survey: Survey, plots: dict[str, Drawing]) -> str:
    rows = []
    for photo in survey.plots:
        drawn = {name: 100 * seen.mean() for name, seen in plots[photo.quadrat_id].seen.items()}
        mapped = photo.cover.percentages() if photo.cover else {}
        for number, name in enumerate(dict.fromkeys([*drawn, *mapped])):
            cover = f"{mapped[name]:.1f}%" if name in mapped else "not found"
            rows.append(("" if number else photo.quadrat_id, name, cover, f"{drawn.get(name, 0):.1f}%"))
    return text_table(rows, ("quadrat", "species", "cover", "as drawn"))


def _drawn_at(plot: Drawing, x: int, y: int) -> str:
    return next((name for name, seen in plot.seen.items() if seen[y, x]), "soil")


def _ask_until_the_stranger(project: Project, plots: dict[str, Drawing]) -> str:
    rows = []
    for _ in range(_MOST_QUESTIONS):
        [question] = project.questions(1)
        name = _drawn_at(plots[question.photo], question.x, question.y)
        project.answer(question, name)
        rows.append((question.photo, f"{question.x}, {question.y}", question.reason, question.guess or "none", name))
        if name == STRANGER:
            break
    return text_table(rows, ("quadrat", "place", "reason", "guess", "answer"))


def _mean_beside_truth(project: Project, plots: dict[str, Drawing]) -> str:
    for seed, count in enumerate(_ROUNDS):
        for point in project.draw_points(count, seed=seed):
            project.name_point(point.photo, point.id, _drawn_at(plots[point.photo], point.x, point.y))
    drawn = {name: np.mean([100 * np.mean(plot.seen.get(name, 0)) for plot in plots.values()]) for name in PLANTS}
    drawn[ALL_PLANTS] = np.sum(list(drawn.values()))
    rows = [
        (row["species"], f"{row['cover']:.1f}% ± {row['margin']:.1f}", f"{drawn[row['species']]:.1f}%")
        for row in project.summary().rows
        if row["species"] in drawn
    ]
    return text_table(rows, ("species", "mean cover and margin", "as drawn"))
