"""What a person finished stays as they saw it, and every figure is of the plot that it is given for."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from retrieval import Index, Project, export
from retrieval.decisions.cover_scale import TypedCover
from retrieval.outputs import pictures
from retrieval.photos.turning import Upright
from tests.project.meadow import LEFT_HALF, QUARTERS, SHEET, YELLOW, exported, of_photo, states, turn
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, rows_of


def test_later_teaching_only_offers_new_figures(project):
    project.finish("b")
    finished = of_photo("b")
    mark = project.mark("a", YELLOW, CALTHA).mark
    project.rescore()
    assert of_photo("b") == finished and project.review("b").is_complete
    assert project.offers() == {"b": [(CALTHA, None, pytest.approx(25, abs=2))]}

    project.take_new_figures()
    assert states(project, "b") == {POA: "accepted", CALTHA: "pending"} and not project.offers()
    project.finish("b")
    taken = of_photo("b")
    project.unmark("a", mark)
    project.set_frame("a", LEFT_HALF, also="bcd")
    project.rescore()
    assert of_photo("b") == taken != finished and CALTHA not in project.survey.plots[1].species


def test_finished_figures_outlive_the_survey_and_its_index(project):
    project.mark("a", YELLOW, CALTHA)
    project.finish("b")
    finished = of_photo("b")
    assert CALTHA in finished
    Index.open("meadow/index").remove([CALTHA, POA])
    Path("meadow/survey.json").unlink()
    Index.open("meadow/index").query("meadow/photos", out="meadow/survey.json")
    assert of_photo("b") == finished


def test_a_typed_class_is_not_halved_by_a_photo_that_has_no_figure(project):
    project.accept(["a", "b"], VIOLA)
    project.set_cover("a", VIOLA, TypedCover.of_class("3"))
    assert [exported(column=column, by="visit")["North", VIOLA] for column in ("cover", "cover_class")] == ["37.5", "3"]


def test_a_visits_photos_weigh_as_their_areas(project):
    areas = iter(["area", "1", "0.04", "1", "1"])
    Path("meadow/sheet.csv").write_text("".join(f"{line},{next(areas)}\n" for line in SHEET.splitlines()))
    project.index().query("meadow/photos", plots="meadow/sheet.csv", out="meadow/survey.json")
    project.set_cover("a", POA, 10)
    project.set_cover("b", POA, 62)
    assert exported(by="visit")["North", POA] == "12.0"


@pytest.mark.parametrize("then", range(1, 9))
@pytest.mark.parametrize("now", range(1, 9))
def test_places_follow_their_pixels_as_pillow_turns_them(then, now):
    def shown(code):
        stored = Image.fromarray(np.arange(6, dtype=np.uint8).reshape(2, 3))
        stored.getexif()[274] = code
        return np.asarray(ImageOps.exif_transpose(stored))

    upright = Upright(*shown(now).shape[::-1], now)
    assert (upright.pixels(shown(then), then) == shown(now)).all()
    left, top, right, bottom = upright.box((1, 0, 2, 1), then)
    assert shown(now)[top:bottom, left:right].tolist() == [[shown(then)[0, 1]]]


@pytest.mark.parametrize("code", [3, 6])
def test_frames_and_marks_stay_on_their_plants_when_a_photo_is_turned(project, code):
    project.set_frame("d", LEFT_HALF)
    project.mark("a", YELLOW, CALTHA)
    project.index().add_mark("meadow/photos/b.jpg", (120, 30, 120, 30), "Festuca rubra")
    project.rescore()
    project.finish("d")
    before, picture = exported(), pictures.plot_photo(project.survey.plots[0], 128)
    for name in "abd":
        turn(Path(f"meadow/photos/{name}.jpg"), code)
    assert pictures.plot_photo(project.survey.plots[0], 128).image.tobytes() == picture.image.tobytes()

    project.rescore()
    assert {key: float(one) for key, one in exported().items() if one} == pytest.approx(
        {key: float(one) for key, one in before.items() if one}, abs=3
    )
    assert project.marks("a")[0].box == {3: (8, 8, 72, 56), 6: (8, 88, 56, 152)}[code]
    finished, latest = (one.cover.pixels() == 0 for one in (project.review("d"), project.review("d").offered))
    assert (finished == latest).mean() > 0.98


def test_a_sheets_frame_stays_on_its_plants_when_a_photo_is_turned(project):
    Path("sheet.csv").write_text("file,x1,y1,x2,y2,x3,y3,x4,y4\nd,0,0,78,0,78,128,0,128\n")
    for code in (1, 3, 3):
        turn(Path("meadow/photos/d.jpg"), code)
        survey = project.index().query("meadow/photos", plots="sheet.csv", out="meadow/survey.json")
        assert survey.plots[3].species == [POA]


def test_what_lies_outside_the_frame_is_no_record(project):
    project.accept("a", POPPY)
    project.mark("a", YELLOW, CALTHA)
    project.accept("a", VIOLA)
    project.set_frame("a", LEFT_HALF)
    assert of_photo("a").keys() == {POA, GENTIAN, VIOLA}
    assert states(project, "a").items() >= {POPPY: "outside", CALTHA: "outside"}.items()
    project.undo()
    assert of_photo("a").keys() == {POA, GENTIAN, VIOLA, POPPY, CALTHA}


def test_removing_a_mark_takes_back_the_verdict_that_it_made_and_no_other(project):
    project.reject("a", POPPY)
    project.accept("a", POA)
    before = states(project, "a")
    names = POA, POPPY, GENTIAN, CALTHA
    marks = [project.mark("a", box, name).mark for box, name in zip(QUARTERS, names, strict=True)]
    assert of_photo("a").keys() == set(names)
    for mark in marks:
        project.unmark("a", mark)
    assert states(Project.open("meadow/survey.json"), "a") == before


def test_the_report_says_who_did_what(project):
    project.correct("c", POPPY, VIOLA)
    project.finish("c")
    project.under_name("B").accept("d", POA)
    report = export("meadow/survey.json", "report.html")[0].read_text()
    for words in ("Reviewed by A, B", f"corrected from {POPPY} by A", "Finished by A", "name confirmed by B"):
        assert words in report
    assert (report.count(", not finished<"), "Rejected" in report) == (2, False)
    export("meadow/survey.json", "m.csv", format="vegan")
    assert [row["review_finished"] for row in rows_of(Path("m-plots.csv"))] == ["False", "True", "False"]
