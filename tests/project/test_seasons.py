"""A new season joins a project, and takes nothing from the earlier ones."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

from retrieval import Index, Project, RetrievalError, Survey
from retrieval.cli import main
from tests.support import CALTHA, POA, POPPY, geotag, plot_image, save
from tests.survey.exported import ids

PLOTS = ("P1", "P2")
FIRST = {"P1": ("P1", "2025-06-30", 45.5, "mown"), "P2": ("P2", "2025-06-30", None, "grazed")}


def shoot(folder, names=PLOTS, day=None):
    exif = Image.Exif()
    if day:
        exif.get_ifd(0x8769)[0x9003] = f"{day} 10:00:00"
    for name in names:
        seed = sum(f"{folder}{name}{day}".encode()) + 1000 * PLOTS.count(name)
        save(plot_image(POA, POPPY, seed=seed, size=(128, 128)), Path(folder, f"{name}.jpg"), exif=exif)
    return folder


def sheet(name, date, key="file", plots=PLOTS):
    """P2 is a protected site, and has no position."""
    rows = {"P1": "45.5,6.5,mown", "P2": ",,grazed"}
    lines = [f"{plot}.jpg,{plot},{date},{rows[plot]}" for plot in plots]
    lines = ["file,plot,date,lat,lon,treatment", *lines]
    Path(name).write_text("\n".join(line if key == "file" else line.partition(",")[2] for line in lines))
    return name


def described():
    return {
        photo.quadrat_id: (photo.plot, photo.date, photo.latitude, photo.sheet_columns.get("treatment"))
        for photo in Survey.load("survey.json").plots
    }


def later(folder, date):
    return {f"{folder}/{id}": (plot, date, *rest) for id, (plot, _, *rest) in FIRST.items()}


@pytest.fixture
def query(index):
    return lambda photos, **options: index.query(photos, grid=[2], out="survey.json", **options)


@pytest.fixture
def first(query):
    query(shoot("photos/first"), plots=sheet("first.csv", "2025-06-30"))
    return Project.open("survey.json")


@pytest.mark.parametrize("date", ["2026-06-28", "2025-08-15"])
@pytest.mark.parametrize("key", ["file", "plot"])
@pytest.mark.parametrize("way", ["project", "new folder", "whole folder", "same sheet file"])
def test_a_season_with_the_same_names_joins_the_last(first, query, way, key, date):
    shoot("photos/next")
    new_sheet = sheet("first.csv" if way == "same sheet file" else "next.csv", date, key)
    for _ in range(2):
        if way == "project":
            first.add_season("photos/next", plots=new_sheet)
        else:
            query("photos/next" if way == "new folder" else "photos", plots=new_sheet, force=True)
        assert described() == FIRST | later("next", date)
    assert all(photo.is_scored for photo in Survey.load("survey.json").plots)


def test_decisions_and_published_ids_stay_with_their_photos(first):
    first.accept("P1", CALTHA)
    published = ids()
    new = first.add_season(shoot("photos/next"), plots=sheet("next.csv", "2026-06-28"))
    assert new == ["next/P1", "next/P2"]
    assert [CALTHA in [item.name for item in first.review(id).items] for id in ("P1", "next/P1")] == [True, False]
    assert published < ids()
    assert [folder.name for folder in first.photo_folders()] == ["first", "next"]
    assert [path.name for path in first.survey.sheets] == ["first.csv", "next.csv"]


@pytest.mark.parametrize("key", ["file", "plot"])
def test_a_row_whose_photo_was_not_taken_leaves_last_years_alone(first, query, key):
    shoot("photos/next", ["P1"])
    for _ in range(2):
        assert query("photos", plots=sheet("next.csv", "2026-06-28", key)).without_photo[0].startswith("P2")
        assert described() == FIRST | {"next/P1": ("P1", "2026-06-28", 45.5, "mown")}


@pytest.mark.parametrize("key", ["file", "plot"])
@pytest.mark.parametrize("folders", [("2025", "2026"), ("a", "b")])
def test_several_sheets_find_their_years_by_folder_or_by_camera(index, run, key, folders):
    days = ("2025-06-30", "2026-06-28")
    plots = []
    for folder, day in zip(folders, days, strict=True):
        shoot(folder, day=None if folder.isdigit() else day.replace("-", ":"))
        plots += ["--plots", sheet(f"{folder}.csv", day, key)]
    run("query", *folders, *plots, "--grid", "2", "--out", "survey.json")
    assert described() == later(folders[0], days[0]) | later(folders[1], days[1])


@pytest.mark.parametrize("key", ["file", "plot"])
def test_last_years_sheet_does_not_date_this_years_photos(first, key):
    first.add_season(shoot("photos/next", day="2026:06:28"), plots=sheet("first.csv", "2025-06-30", key))
    assert described() == FIRST | {f"next/{plot}": (None, "2026-06-28", None, None) for plot in PLOTS}


@pytest.mark.parametrize("key", ["file", "plot"])
def test_a_sheet_corrects_what_it_has_a_column_for(first, key):
    first.add_season(plots=sheet("first.csv", "2025-07-01", key))
    assert {date for _, date, *_ in described().values()} == {"2025-07-01"}
    Path("more.csv").write_text(f"{key},lat,lon,observer\nP1,,,AB\n")
    first.add_season(plots="more.csv")
    photo = first.survey.plots[0]
    assert (photo.plot, photo.date, photo.latitude) == ("P1", "2025-07-01", None)
    assert photo.sheet_columns == {"treatment": "mown", "observer": "AB"}


def test_a_column_that_is_deleted_from_the_only_sheet_goes(first, query):
    Path("first.csv").write_text("file,observer\nP1,AB\nP2,CD\n")
    query("photos/first", plots="first.csv")
    assert described() == {id: (*known[:3], None) for id, known in FIRST.items()}


def test_a_new_photos_camera_does_not_give_a_protected_site_away(first):
    geotag(Path(shoot("photos/next"), "P2.jpg"))
    first.add_season("photos/next")
    assert described()["next/P2"][2] is None


def test_a_season_that_was_archived_or_tidied_away_stays(first, query):
    shutil.move("photos/first", "archive")
    survey = query(shoot("photos"), plots=sheet("next.csv", "2026-06-28"))
    assert described() == FIRST | later("photos", "2026-06-28")
    assert all(photo.species for photo in survey.plots)
    query("archive")
    assert described() == FIRST | later("photos", "2026-06-28")
    assert all(Path(photo.path).exists() for photo in first.survey.plots)


@pytest.mark.parametrize("dated_by", ["camera", "sheet"])
def test_a_season_that_overwrites_the_last_is_refused(first, query, dated_by):
    for name in PLOTS:
        Path(shoot("card", day="2026:06:28" if dated_by == "camera" else None), f"{name}.jpg").replace(
            f"photos/first/{name}.jpg"
        )
    with pytest.raises(RetrievalError, match="a folder of its own"):
        query("photos/first", plots=sheet("next.csv", "2026-06-28") if dated_by == "sheet" else None)
    assert described() == FIRST


def test_a_position_that_was_removed_from_a_file_leaves_the_survey(query):
    geotag(Path(shoot("photos"), "P1.jpg"))
    assert query("photos").plots[0].latitude == 43.5
    assert query(shoot("photos")).plots[0].latitude is None


def test_saving_a_new_season_over_the_last_is_refused(first, index):
    with pytest.raises(RetrievalError, match="another folder"):
        index.query(shoot("photos/next"), grid=[2]).save("survey.json")
    assert described() == FIRST


def test_references_are_not_added_as_a_season(first):
    with pytest.raises(RetrievalError, match="taken for quadrat photos"):
        first.add_season(".")


def test_taking_out_says_what_it_takes_and_keeps_the_decisions(first, run):
    first.accept("P1", CALTHA)
    run("add-season", "survey.json", shoot("photos/next"), "--plots", sheet("next.csv", "2026-06-28"))
    asked = CliRunner().invoke(main, ["take-out", "survey.json", "photos/first"], input="n\n")
    assert "2 photos of 2 visits (2025-06-30)" in asked.stderr and "lie on 1 photo" in asked.stderr
    assert len(described()) == 4
    for place, words in (("photos", "every photo"), ("references", "no photo in")):
        assert words in run("take-out", "survey.json", place, "--yes", status=1).stderr
    run("take-out", "survey.json", "photos/first", "--yes")
    assert described() == later("next", "2026-06-28")
    first.add_season("photos/first", plots="first.csv")
    assert described() == FIRST | later("next", "2026-06-28")
    assert CALTHA in [item.name for item in first.review("P1").items]


def test_a_deleted_photo_stays_until_it_is_taken_out(first, query, caplog):
    Path("photos/first/P2.jpg").unlink()
    query("photos/first")
    assert described() == FIRST and "take-out" in caplog.text
    assert first.take_out(missing=True).photos == ["P2"]
    assert list(described()) == ["P1"]


def test_a_query_that_is_saved_while_the_project_is_saving_is_not_overwritten(project, monkeypatch):
    def overtaken(survey, *arguments):
        monkeypatch.setattr(Survey, "save_again", save_again)
        later = save(plot_image(POA, size=(160, 128)), Path("meadow/later/e.jpg"))
        Index.open("meadow/index").query(later, out="meadow/survey.json")
        save_again(survey, *arguments)

    save_again = Survey.save_again
    monkeypatch.setattr(Survey, "save_again", overtaken)
    project.accept("c", POA)
    assert {photo.quadrat_id for photo in Survey.load("meadow/survey.json").plots} == set("abcde")
