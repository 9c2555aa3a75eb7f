"""What commit f0ea094 stored opens whole."""

import json
import shutil
from pathlib import Path

import pytest

from retrieval import Index, Project, Survey, evaluate, export
from tests.project.meadow import of_photo, states, turn
from tests.support import CALTHA, GENTIAN, POA, VIOLA, counts, rows_of
from tests.survey.exported import ids, tabbed

RELEASED = Path(__file__).parents[1] / "fixtures" / "0.3"
POPPY = "Papaver dubium"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path / "meadow")


def test_every_figure_and_published_id_is_as_it_was():
    survey = Survey.load("meadow/survey.json")
    export(survey, "long.csv")
    # The waiting mark on plot E was made, and its map redrawn, after that export.
    released, now = (
        [row for row in rows_of(folder / "long.csv") if row["plot"] != "E"]
        for folder in (RELEASED / "exported", Path())
    )
    assert [{column: row[column] for column in released[0]} for row in now] == released
    published = {
        (row["eventID"], row["occurrenceID"]) for row in tabbed((RELEASED / "exported/occurrence.txt").read_text())
    }
    assert published < ids(survey)
    assert evaluate(survey).items() >= json.loads((RELEASED / "exported/evaluation.json").read_text()).items()


def test_the_waiting_mark_and_the_draft_move_into_the_decisions():
    project = Project.open("meadow/survey.json", "Second")
    assert counts(Index.open("meadow/index/default")) == {POA: 3, POPPY: 3, GENTIAN: 3, CALTHA: 1, "Soil": 1, VIOLA: 1}
    assert (project.review("g").draft, project.review("g").items) == ([POPPY], [])
    assert not list(Path("meadow").glob(".survey.json.*"))
    assert project.undo().description == f"a mark of {VIOLA} on f"
    assert states(project, "f")[POA] == "accepted" and VIOLA not in of_photo("f")


def test_finished_photos_keep_their_figures_and_places():
    export(Survey.load("meadow/survey.json"), "long.csv", by="photo")
    before = {row["species"]: row["cover"] for row in rows_of(Path("long.csv")) if row["quadrat_id"] == "a"}
    project = Project.open("meadow/survey.json")
    assert [mark.box for mark in project.marks("a")] == [(138, 106, 246, 182)]
    project.mark("d", (60, 40, 60, 40), "Festuca rubra")
    turn(Path("meadow/photos/a.jpg"), 8)
    project.rescore()
    assert of_photo("a") == before and [mark.box for mark in project.marks("a")] == [(10, 10, 118, 86)]
    assert project.review("c").frame == ((2, 2), (126, 2), (126, 190), (2, 190))


@pytest.mark.parametrize("is_upgraded", [True, False])
def test_two_copies_that_share_a_past_combine_without_doubling_it(is_upgraded):
    shutil.copytree(RELEASED, "laptop")
    if is_upgraded:
        Project.open("laptop/survey.json", "B").reject("d", POA)
    combined = Project.open("meadow/survey.json").combine("laptop")
    assert (combined.steps, combined.conflicts) == ({"B": 1} if is_upgraded else {}, [])
