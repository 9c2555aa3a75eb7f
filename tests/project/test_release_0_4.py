"""What commit d4f4959 stored opens whole."""

import json
import shutil
from pathlib import Path

import pytest

from retrieval import Index, Project, Survey, export
from tests.project.meadow import of_photo, states
from tests.support import CALTHA, GENTIAN, POA, rows_of

RELEASED = Path(__file__).parents[1] / "fixtures" / "0.4"
POPPY = "Papaver dubium"


@pytest.fixture(autouse=True)
def folder(tmp_path):
    shutil.copytree(RELEASED, tmp_path / "meadow")


def test_every_record_is_as_it_was():
    export(Survey.load("meadow/survey.json"), "long.csv", by="photo")
    released = rows_of(RELEASED / "exported/long.csv")
    assert [{column: row[column] for column in released[0]} for row in rows_of(Path("long.csv"))] == released


def test_marks_points_lists_and_the_conflict_outlive_a_new_scoring():
    project = Project.open("meadow/survey.json", "First")
    project.rescore()
    for photo, places in json.loads((RELEASED / "exported/places.json").read_text()).items():
        assert (
            sorted([point.hash, point.name, list(point.box)] for point in project.review(photo).points)
            == places["points"]
        )
        assert [[mark.name, list(mark.box)] for mark in project.marks(photo)] == places["marks"]
    assert project.review("d").field_list.names == [GENTIAN, POA]
    assert states(project, "f")[POPPY] == "disputed"
    assert {name: float(cover) for name, cover in of_photo("b").items()} == pytest.approx({CALTHA: 25, POA: 25}, abs=1)


def test_the_finished_photo_keeps_its_figures():
    Project.open("meadow/survey.json").rescore()
    released = {row["species"]: row["cover"] for row in rows_of(RELEASED / "exported/long.csv") if row["plot"] == "A"}
    assert of_photo("a") == released


def test_the_recipe_opens_and_the_marks_teach_without_their_photos():
    shutil.move("meadow/photos/b.jpg", "b.jpg")
    shutil.rmtree("meadow/photos")
    [photo] = Index.open("meadow/index").query("b.jpg", recipe="meadow/own.toml").plots
    assert sorted(photo.species) == [CALTHA, POA]


def test_imported_points_are_not_doubled_when_their_file_is_read_again():
    project = Project.open("meadow/survey.json", "First")
    before = project.review("f").points, project.review("f").draws
    reading = project.read_points("meadow/points.csv", is_random=True)
    assert before[0] and not reading.answers and (project.review("f").points, project.review("f").draws) == before
