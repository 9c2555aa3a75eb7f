"""What commit 6bc8e92 stored opens whole. Each test has its own copy, far from where it was written."""

import shutil
from pathlib import Path

import pytest

from retrieval import Index, Project, RetrievalError, Survey, export
from retrieval.outputs import pictures
from tests.support import CALTHA, GENTIAN, POA, POPPY, counts, geotag, plot_image, rows_of, save
from tests.survey.exported import ids, species, tabbed

RELEASED = Path(__file__).parents[1] / "fixtures" / "0.2"
SAME_COLUMNS = ("quadrat_id", "species", "rank", "identified_by", "reviewer", "reviewed_at", "plot", "date", "latitude")


@pytest.fixture(autouse=True)
def project(tmp_path):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)


def as_released(path):
    return sorted([row[column] for column in SAME_COLUMNS] for row in rows_of(Path(path)))


def released_ids(*photos):
    rows = tabbed(Path("exported/occurrence.txt").read_text("utf-8"))
    return {(row["eventID"], row["occurrenceID"]) for row in rows if row["eventID"] in photos}


def query_again(**options):
    tables = {"plots": "plots.csv", "checklist": "checklist.csv"}
    return Index.open("index").query("photos", recipe="tuned.toml", **tables, out="survey.json", **options)


def test_the_index_and_the_recipe():
    index = Index.open("index")
    assert (counts(index), index.verify()) == ({POA: 3, POPPY: 3, GENTIAN: 2, CALTHA: 1}, [])
    assert set(index.query("photos/d.jpg", recipe="tuned.toml").plots[0].species) == {POA, POPPY}


def test_every_decision_is_exported_as_before():
    for _ in range(2):
        export("survey.json", "long.csv", by="photo")
        assert as_released("long.csv") == as_released("exported/long.csv")


def test_it_can_be_read_and_left_as_it_is():
    export(Survey.load("survey.json"), "long.csv", by="photo")
    assert as_released("long.csv") == as_released("exported/long.csv")
    for name in ("survey.json", "review-decisions.sqlite", "index/manifest.json"):
        assert Path(name).read_bytes() == (RELEASED / name).read_bytes()


def test_its_photos_and_index_are_found(tmp_path):
    survey = Survey.load("survey.json")
    assert Path(survey.index) == tmp_path / "index" and all(pictures.plot_photo(one, 32) for one in survey.plots)


def test_review_goes_on_and_can_undo_what_was_decided_before():
    project = Project.open("survey.json", "Tester")
    project.undo()
    project.reject("f", POPPY)
    assert [project.review(photo.quadrat_id).finished for photo in project.survey.plots] == [True] * 6 + [False] * 2
    assert (species("F"), species("A")) == (set(), {"Ochlopoa annua", "Papaver dubium", CALTHA})


def test_ids_stay_wherever_a_visit_is_one_photo():
    assert released_ids(*"abcdef") < ids()
    assert released_ids(*"abcdef", "g1", "g2") == ids(by="photo")


def test_decisions_and_ids_outlive_a_geotag_a_rename_and_a_new_query():
    geotag(Path("photos/a.jpg"))
    Index.open("index").rename(POPPY, "Roemeria argemone")
    query_again()
    assert species("A") == {"Ochlopoa annua", "Papaver dubium", CALTHA}
    assert released_ids(*"abcdef") < ids()


def test_decisions_outlive_a_geotag_that_follows_a_scoring_in_review():
    (survey := Survey.load("survey.json")).save_again()
    Index.open("index").rescore(survey).save_again()
    geotag(Path("photos/a.jpg"))
    query_again()
    assert species("A") == {"Ochlopoa annua", "Papaver dubium", CALTHA}


def test_other_plants_under_an_old_name_take_no_decisions():
    save(plot_image(GENTIAN, size=(128, 128)), Path("photos/d.jpg"))
    with pytest.raises(RetrievalError, match="such as d"):
        query_again()
