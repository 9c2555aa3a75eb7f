"""Correct teaching does no harm among 40 species. Each has stripes of two colours, and shares one with many others."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from retrieval import Index, Project, evaluate
from tests.support import build, save

PALETTE = [(r, g, b) for r in (20, 125, 230) for g in (90, 230) for b in (20, 170)][:10]
SPECIES = {f"Herb {number:02}": pair for number, pair in enumerate(list(combinations(PALETTE, 2))[:40])}
SWARD = (70, 150, 40), (120, 85, 60)
CELL, PLOTS, PLANTS_A_PLOT = 64, 10, 6


def striped(colours, random, side):
    """No two plants have quite the same tints, or the same share of each."""
    tints = np.array(colours) + random.normal(0, 12, (2, 3))
    is_second = np.indices((side, side))[0] % 8 < random.integers(3, 6)
    return Image.fromarray(tints[is_second.astype(int)].clip(0, 255).astype(np.uint8))


def plants_of(folder):
    """For each plot, its species and the top left corners of their cells."""
    random = np.random.default_rng(len(folder))
    cells = [(left * CELL, top * CELL) for left in range(4) for top in range(4)]
    return {
        f"{folder}-{plot}": dict(
            zip(random.choice(list(SPECIES), PLANTS_A_PLOT, replace=False).tolist(), random.permutation(cells).tolist())  # noqa: B905
        )
        for plot in range(PLOTS)
    }


def forty_species(folder):
    random = np.random.default_rng(0)
    for name, colours in SPECIES.items():
        for number in range(4):
            save(striped(colours, random, 32), folder / "references" / name / f"{number}.png")
    for kind in ("teaching", "test"):
        for plot, plants in plants_of(kind).items():
            image = striped(SWARD, random, 4 * CELL)
            for name, corner in plants.items():
                image.paste(striped(SPECIES[name], random, CELL), tuple(corner))
            save(image, folder / kind / f"{plot}.png")
    build(folder / "references", folder / "index").query(folder / "test", out=folder / "survey.json")


@pytest.fixture
def index(copy_of):
    copy_of(forty_species)
    return Index.open("index")


TRUTH = {plot: list(plants) for plot, plants in plants_of("test").items()}


@pytest.mark.parametrize("inset", [CELL // 2, CELL // 6], ids=["clicks", "boxes"])
def test_correct_marks_do_no_harm(index, inset):
    rows = [
        f"{plot}.png,{name},{left + inset},{top + inset},{left + CELL - inset},{top + CELL - inset}\n"
        for plot, plants in plants_of("teaching").items()
        for name, (left, top) in plants.items()
    ]
    untaught = evaluate("survey.json", TRUTH)["f1_by_plot"]
    assert 0.6 < untaught < 0.97  # there is something to lose, and something to get wrong
    for count in (1, 10, len(rows)):
        Path("marks.csv").write_text("file,species,left,top,right,bottom\n" + "".join(rows[:count]))
        index.add("teaching", marks="marks.csv")
        survey = index.query("test")
        assert evaluate(survey, TRUTH)["f1_by_plot"] >= untaught - 0.015, count
    has_figure = [name in photo.cover.percentages() for photo in survey.plots for name in photo.species]
    assert np.mean(has_figure) >= 0.95


def test_finishing_photos_rightly_helps_the_rest_and_lowers_no_species_that_was_never_rejected(index):
    project, (finished, rest) = Project.open("survey.json"), np.split(np.array(list(TRUTH)), [4])
    truth_of_rest = {plot: TRUTH[plot] for plot in rest.tolist()}
    before, rejected = project.survey, set()
    for plot in finished.tolist():
        for item in project.review(plot).items:
            if item.state == "pending" and item.name not in TRUTH[plot]:
                project.reject(plot, item.name)
                rejected.add(item.name)
        for name in TRUTH[plot]:
            project.accept(plot, name)
        project.finish(plot, seen=project.review(plot))
    project.rescore()
    assert evaluate(project.survey, truth_of_rest)["f1_by_plot"] > evaluate(before, truth_of_rest)["f1_by_plot"]
    for earlier, later in zip(before.plots, project.survey.plots, strict=True):
        assert set(earlier.species).intersection(TRUTH[earlier.quadrat_id]) - rejected <= set(later.species)
