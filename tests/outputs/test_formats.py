"""The table of export formats, and the export of marks and points."""

import inspect
import json
import shutil
from pathlib import Path

import pytest

from retrieval import Project, RetrievalError, Survey, export
from retrieval.exports.formats import FORMATS
from retrieval.references.mark_files import read_marks
from tests.project.meadow import QUARTERS, YELLOW, make_meadow
from tests.support import CALTHA, POA, rows_of


@pytest.fixture
def project(copy_of):
    copy_of(make_meadow)
    return Project.open("meadow/survey.json", reviewer="A")


def test_the_command_writes_every_format(project, run):
    project.mark("a", YELLOW, CALTHA)
    for format in FORMATS.values():
        assert set(format.options) <= inspect.signature(export).parameters.keys()
        assert f"`{format.name}`" in (Path(__file__).parents[2] / "docs" / "exports.md").read_text("utf-8")
        out = Path(format.name + format.suffix)
        if format.kind == "submission":
            assert (
                "species ids"
                in run("export", "meadow/survey.json", "--format", format.name, "--out", out, status=1).stderr
            )
        else:
            run("export", "meadow/survey.json", "--format", format.name, "--out", out)
            assert out.stat().st_size


@pytest.mark.parametrize(("format", "out"), [("marks", "marks.csv"), ("coco", "marks.json")])
def test_marks_and_points_are_read_back(project, format, out):
    project.mark("a", YELLOW, "=Caltha")
    project.mark("a", QUARTERS[0], "Tarpaulin", background=True)
    project.mark("b", (20, 30, 20, 30), "Another plant")
    named, new_species, unanswered = project.draw_points(3, seed=1)
    for point, name in ((named, POA), (new_species, "Carex nigra"), (unanswered, "")):
        project.name_point(point.photo, point.id, name)
    project.rescore()
    project.index().rename(POA, "Ochlopoa annua")
    export(Survey.load("meadow/survey.json"), out, format=format)

    shutil.copytree("meadow/photos", "elsewhere/photos")
    skipped = []
    marks = read_marks(Path(out), [Path("elsewhere")], skipped)
    read = [(path.stem, mark.species, mark.background, mark.box) for path in marks for mark in marks[path]]
    assert not skipped
    assert sorted(read) == sorted(
        [
            ("a", "=Caltha", False, YELLOW),
            ("a", "Tarpaulin", True, QUARTERS[0]),
            ("b", "Another plant", True, (20, 30, 20, 30)),
            (named.photo, "Ochlopoa annua", False, (named.x, named.y) * 2),
            (new_species.photo, "Carex nigra", False, (new_species.x, new_species.y) * 2),
        ]
    )


def test_a_box_is_written_as_each_format_has_it(project):
    with pytest.raises(RetrievalError, match="no marks"):
        export(project, "marks.json")
    project.mark("a", YELLOW, CALTHA)
    export(project, "marks.json")
    coco = json.loads(Path("marks.json").read_text())
    assert coco["images"] == [{"id": 1, "file_name": "photos/a.jpg", "width": 160, "height": 128}]
    assert [(note["bbox"], note["area"]) for note in coco["annotations"]] == [([88, 72, 64, 48], 64 * 48)]
    export(project, "marks.csv", format="marks")
    [row] = rows_of(Path("marks.csv"))
    assert list(row.values()) == ["photos/a.jpg", CALTHA, "no", "88", "72", "152", "120", "160", "128", "mark"]


def test_an_export_never_replaces_its_survey(project, run):
    project.mark("a", YELLOW, CALTHA)
    assert (
        "also an input"
        in run("export", "meadow/survey.json", "--out", "meadow/survey.json", "--force", status=2).stderr
    )
