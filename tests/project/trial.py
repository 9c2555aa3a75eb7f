"""A trial of two treatments in two years, whose true cover is known, and a person who names its points."""

from pathlib import Path

import numpy as np
import pytest

from retrieval import Project
from tests import support
from tests.support import POA, POPPY, SURE_MARGINS, patch_of, plot_image, save

SIDE = 128
SOIL = (120, 85, 60)
# Each photo's plot, treatment and year, and the pixel rows of Poa at its top and of poppy at its foot.
PHOTOS = {
    f"{plot}-{2024 + year}": (plot, treatment, 2024 + year, 24 + 7 * number + year * (gain + 3 * (number % 2)), 16)
    for number, plot in enumerate("ABCDEF")
    for treatment, gain in [("mown", 26) if number < 3 else ("grazed", 0)]
    for year in (0, 1)
}


def lay_out(folder, monkeypatch, years=(2024, 2025)):
    monkeypatch.setitem(support.COLOURS, "soil", SOIL)
    rows = ["file,plot,treatment,date,latitude,longitude"]
    for seed, (name, (plot, treatment, year, poa, poppy)) in enumerate(PHOTOS.items()):
        if year in years:
            image = plot_image(seed=seed, size=(SIDE, SIDE))
            image.paste(patch_of(POA, seed, (SIDE, poa)))
            image.paste(patch_of(POPPY, seed, (SIDE, poppy)), (0, SIDE - poppy))
            save(image, folder / "photos" / f"{name}.png")
            rows.append(f"{name}.png,{plot},{treatment},{year}-06-30,43.56789,3.2{seed}")
    (folder / "plots.csv").write_text("\n".join(rows))


def scored_trial(folder):
    index = support.build(support.make_references(folder / "references"), folder / "index")
    with pytest.MonkeyPatch.context() as patched:
        lay_out(folder, patched)
    index.query(folder / "photos", plots=folder / "plots.csv", out=folder / "survey.json")


def queried(index, **options):
    index.query("photos", plots="plots.csv", out="survey.json", **options)
    return Project.open("survey.json", "A")


def name_at(photo, y):
    *_, poa, poppy = PHOTOS[photo]
    return POA if y < poa else POPPY if y >= SIDE - poppy else "Soil"


def name_all(project, points):
    for point in points:
        project.name_point(point.photo, point.id, name := name_at(point.photo, point.y), background=name == "Soil")


def table_of(rows):
    Path("points.csv").write_text(
        "\n".join(["file,x,y,species", *(f"{p}.png,{x},{y},{name}" for p, x, y, name in rows)])
    )
    return "points.csv"


def answer(project, points, name=name_at):
    """In one step, which is quicker for many."""
    project.read_points(table_of((point.photo, point.x, point.y, name(point.photo, point.y)) for point in points))


def true_cover(names=PHOTOS):
    return 100 * np.mean([PHOTOS[name][3] for name in names]) / SIDE


def holds(row, true):
    """For points on a grid, and for margins that are mostly the worst case of unanswered ground."""
    return abs(row["cover"] - true) <= row["margin"]


def fits(row, true):
    """For random points. Draw enough of them that the fault which is guarded against lies further off than this."""
    return abs(row["cover"] - true) <= SURE_MARGINS * row["margin"]


def row_of(summary, species=POA, **cells):
    [row] = (row for row in summary.rows if row.items() >= (cells | {"species": species}).items())
    return row
