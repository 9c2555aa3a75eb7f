import shutil

import pytest
from PIL import Image

from retrieval import Project
from retrieval.base.errors import RetrievalError
from retrieval.project import framing
from tests.frames.drawn import FRAMES, SIZE, framed_image, framed_survey, overlap
from tests.support import COLOURS, GENTIAN, save


@pytest.fixture
def folder(tmp_path, copy_of):
    copy_of(framed_survey)
    return tmp_path / "framed"


@pytest.fixture
def project(folder):
    return Project.open(folder / "survey.json", "Tester")


def test_one_rough_frame_finds_the_rest_and_stores_nothing(folder, project, embedded):
    before = {path: path.read_bytes() for path in folder.glob("*.*")}
    frames = project.suggested_frames()
    assert frames.keys() == {"cut", "slanted", "turned"}
    assert min(overlap(corners, FRAMES[photo]) for photo, corners in frames.items()) > 0.95
    assert next(iter(frames)) == "cut"
    assert project.frame_suggestions()[0] == ("bare", None, 0)
    assert embedded() == 0
    assert {path: path.read_bytes() for path in folder.glob("*.*")} == before


def test_another_kind_of_bar_is_found_once_it_has_been_placed(folder, project, monkeypatch):
    for name in ("placed", "turned"):
        save(framed_image(FRAMES[name], 9, COLOURS[GENTIAN]), folder / "more" / f"blue-{name}.png")
    project.add_season(folder / "more")
    assert "blue-turned" not in project.suggested_frames()
    project.set_frame("blue-placed", FRAMES["placed"])
    frames = project.suggested_frames()
    assert overlap(frames["blue-turned"], FRAMES["turned"]) > 0.95
    assert overlap(frames["turned"], FRAMES["turned"]) > 0.95

    # Frames that are accepted in bulk later don't crowd out the one that was placed singly.
    monkeypatch.setattr(framing, "_MOST_EXAMPLES", 2)
    project.accept_frames({photo: frames[photo] for photo in ("slanted", "turned")})
    assert "blue-turned" in project.suggested_frames()


def test_blank_tiny_and_narrow_photos_get_no_frame(folder, project):
    for name, size in {"blank": SIZE, "tiny": (80, 64), "narrow": (400, 64)}.items():
        save(Image.new("RGB", size, COLOURS["snow"]), folder / "more" / f"{name}.png")
    project.add_season(folder / "more")
    none_found = {photo for photo, corners, _ in project.frame_suggestions() if corners is None}
    assert none_found == {"bare", "blank", "tiny", "narrow"}


def test_many_frames_are_one_step(project):
    step = project.accept_frames({"slanted": FRAMES["slanted"], "turned": FRAMES["turned"], "bare": None})
    assert step.message == "Saved: the frame set on 3 photos."
    assert project.review("slanted").frame == tuple(FRAMES["slanted"])
    assert project.review("bare").frame[2] == SIZE
    assert [suggestion.photo for suggestion in project.frame_suggestions()] == ["cut"]
    project.undo()
    assert project.unframed_photos() == ["bare", "cut", "slanted", "turned"]


@pytest.mark.parametrize(
    ("photo", "corners", "complaint"),
    [
        ("placed", FRAMES["placed"], "placed has a frame already"),
        ("turned", FRAMES["turned"][:3], "turned.*four corners"),
        ("turned", [(x + 1000, y) for x, y in FRAMES["turned"]], "turned.*outside the photo"),
        ("unknown", None, "no photo unknown"),
    ],
)
def test_one_bad_frame_saves_none(project, photo, corners, complaint):
    with pytest.raises(RetrievalError, match=complaint):
        project.accept_frames({"slanted": FRAMES["slanted"], photo: corners})
    assert project.review("slanted").frame is None


def test_a_frame_must_be_placed_first(folder, project):
    project.index().query(folder / "photos", out=folder / "plain.json")
    plain = Project.open(folder / "plain.json")
    plain.accept_frames({"bare": None})
    with pytest.raises(RetrievalError, match="First place one"):
        plain.suggested_frames()


def test_a_photo_that_is_gone_with_its_cache_is_left_out(folder, project, tmp_path, caplog):
    (folder / "photos" / "turned.png").unlink()
    assert "turned" in project.suggested_frames()
    shutil.rmtree(tmp_path / ".cache")
    assert project.suggested_frames().keys() == {"cut", "slanted"}
    assert "No frame is suggested for turned" in caplog.text


def test_the_command_saves_only_the_sure_frames(folder, project, run):
    listed = run("frames", folder / "survey.json").stdout.splitlines()
    assert listed[2].split() == ["bare", "0.00", "none", "found"]
    assert len(project.suggested_frames()) == 3
    above_cut = float(listed[3].split()[1]) + 0.01
    assert "Saved 2 frames" in run("frames", folder / "survey.json", "--accept", above_cut).stdout
    assert list(project.suggested_frames()) == ["cut"]
    assert not project.is_behind
