"""Points from files: where they land, which of them measure, and that none is counted twice."""

from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

from retrieval import RetrievalError
from retrieval.decisions.kinds import PointNamed
from retrieval.photos.decode import content_hash
from retrieval.references import point_files
from retrieval.sampling.points import file_names
from retrieval.sampling.spread import leaves_an_edge_bare
from tests.project import quadrats
from tests.project.quadrats import GRID, HEIGHT, WIDTH, answers, are_on_their_plants, cpce, plain, sampled, table
from tests.project.trial import row_of
from tests.support import POA, POPPY

CORALNET = "Name,Row,Column,Label"


@pytest.fixture
def project(index, monkeypatch):
    return quadrats.queried(index, monkeypatch)


def coralnet(annotator=lambda x, y: "ann", turn=1):
    def row(file, x, y, name):
        column, row = quadrats.stored_place(x, y, turn)
        return f"{file},{row},{column},{name},{annotator(x, y)}"

    return table(f"{CORALNET},Annotator", row)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("file,x (%),y (%),species", lambda x, y, name: f"{100 * x / WIDTH},{100 * y / HEIGHT},{name}"),
        ("photo,x,y,label", lambda x, y, name: f"{x / WIDTH},{y / HEIGHT},{name}"),
        ("file,x,y,image width,image height,species", lambda x, y, name: f"{x * 2},{y * 2},512,384,{name}"),
        (
            "image_name,point_x,point_y,point_machine_classification,point_human_classification",
            lambda x, y, name: f"{x},{y},{POA},{name}",
        ),
        ("image_path,point_human_classification,pointy,pointx", lambda x, y, name: f"{name},{y},{x}"),
    ],
)
def test_points_take_the_units_and_headings_that_marks_take(project, header, cells):
    project.read_points(table(header, lambda file, *point: f"{file},{cells(*point)}"), is_random=True)
    assert [point.box[:2] for point in answers(project)] == GRID * 2
    assert are_on_their_plants(answers(project))
    assert row_of(project.summary())["cover"] == pytest.approx(37.5, abs=1)


@pytest.mark.parametrize("turn", [3, 6])
def test_coralnet_and_cpce_count_in_the_photo_as_it_is_stored(index, monkeypatch, turn):
    project = quadrats.queried(index, monkeypatch, turn=turn)
    project.read_points(coralnet(turn=turn))
    assert are_on_their_plants(answers(project)) and len(sampled(project)) == 32
    size = (HEIGHT, WIDTH) if turn == 6 else (WIDTH, HEIGHT)
    assert not project.read_points(cpce("a.jpg", border=size, size=size, turn=turn)).answers
    assert not project.read_points(plain(), is_random=True).answers
    assert len(sampled(project)) == len(answers(project)) == 32


def test_points_that_fit_only_the_other_orientation_are_refused(index, monkeypatch):
    project = quadrats.queried(index, monkeypatch, turn=6)
    with pytest.raises(RetrievalError, match="which CoralNet does not do"):
        project.read_points(coralnet())
    with pytest.raises(RetrievalError, match="before its EXIF orientation"):
        project.read_points(table("file,y,x,species", lambda file, x, y, name: f"{file},{x},{y},{name}"))


@pytest.mark.parametrize(
    ("turn", "header", "written"),
    [
        (3, "Name,Column,Row,Label", lambda x, y: quadrats.stored_place(x, y, 3)),
        (1, "file,x (%),y (%),species", lambda x, y: (100 * x / WIDTH, 100 * y / HEIGHT)),
    ],
)
def test_points_that_version_0_4_misplaced_move_to_their_plants(index, monkeypatch, turn, header, written):
    project = quadrats.queried(index, monkeypatch, turn=turn)
    key = project.review("a").latest.key
    for x, y in GRID:
        place = tuple(map(round, written(x, y)))
        value = {"box": place * 2, "turn": turn, "background": y >= 144}
        id = content_hash(repr((key, place, 1)).encode()).hex()
        named = PointNamed(name=quadrats.name_at(x, y), reference=id, **value)
        project.decide("a", lambda _, named=named: [named])
    before = {point.hash: point.name for point in answers(project)}
    file = table(header, lambda file, x, y, name: ",".join(map(str, (file, *written(x, y), name))))
    assert project.read_points(file).answers and not project.read_points(file).answers
    assert {point.hash: point.name for point in answers(project, "a")} == before
    assert are_on_their_plants(answers(project))


@pytest.mark.parametrize(("scale", "shift"), [(0.5, 0), (0.7, 0), (0.5, 0.25)])
def test_points_from_a_smaller_copy_or_a_part_of_the_photo_are_refused(project, scale, shift):
    shares = np.random.default_rng(0).random((40, 2)) * scale + shift
    places = (shares * (WIDTH, HEIGHT)).astype(int).tolist()
    file = table(CORALNET, lambda file, x, y, name: f"{file},{y},{x},{name}", places=places)
    with pytest.raises(RetrievalError, match=r"of the way across.*`image width`.*frame"):
        project.read_points(file)
    assert not answers(project)


def test_points_inside_a_frame_are_spread_enough(project):
    project.set_frame("a", [(0, 0), (128, 0), (128, 144), (0, 144)])
    places = [(x, y) for x in range(8, 128, 16) for y in range(8, 144, 16)]
    project.read_points(plain(photos="a", places=places), is_random=True)
    assert len(sampled(project)) == len(places)


def test_fair_samples_are_not_taken_for_a_smaller_copy():
    random = np.random.default_rng(0)
    assert not any(leaves_an_edge_bare(random.random((count, 2))) for count in (3, 5, 10, 30, 100) for _ in range(400))
    from_the_corner = np.array([(x, y) for x in range(3) for y in range(3)] * 200) / 3
    assert not leaves_an_edge_bare(from_the_corner)
    # Ten random points huddle like this on one photo in some thousands.
    assert not leaves_an_edge_bare(np.linspace((0.31, 0.38), (0.89, 0.66), 10))


@pytest.mark.parametrize("header", [CORALNET, "file,row,column,species", "file,y,x,species"])
def test_only_a_known_design_with_a_persons_labels_measures(project, header):
    file = table(header, lambda file, x, y, name: f"{file},{y},{x},{name}")
    summary = project.read_points(file).summary()
    assert "32 points will teach the map but not measure" in summary and ("robot" in summary) == (header == CORALNET)
    assert not sampled(project) and row_of(project.summary())["margin"] is None
    project.read_points(file, is_random=True)
    assert len(sampled(project)) == len(answers(project)) == 32


def test_points_that_were_uploaded_to_coralnet_have_no_known_design(project):
    project.read_points(coralnet(lambda x, y: "Imported" if y < 100 else "ann"))
    assert (len(answers(project)), sampled(project)) == (32, set())


@pytest.mark.parametrize(
    ("column", "guessed", "checked"), [("Annotator", "robot", "ann"), ("Verified", "False", "True")]
)
def test_unconfirmed_points_stay_in_the_sample_with_no_answer(project, column, guessed, checked):
    def row(file, x, y, name):
        return f"{file},{y},{x},{name},{guessed if y > 100 or file == 'b.jpg' else checked}"

    assert "24 points had no person's answer" in project.read_points(table(f"{CORALNET},{column}", row)).summary()
    assert (len(sampled(project)), len(answers(project))) == (32, 8)
    project.read_points(coralnet())
    assert (len(sampled(project)), len(answers(project))) == (32, 32)


def test_a_fuller_export_takes_back_the_robots_labels(project):
    project.read_points(table(CORALNET, lambda file, x, y, name: f"{file},{y},{x},{name}"))
    file = coralnet(lambda x, y: "Alleviate" if x > 128 else "ann")
    project.read_points(file)
    assert {point.name for point in answers(project) if point.box[0] > 128} == {""}
    assert not project.read_points(file).answers


@pytest.mark.parametrize(("shape", "is_random"), [("Polygon", False), ("RectangleAnnotation", True)])
def test_shapes_that_were_drawn_by_hand_only_teach(project, shape, is_random):
    def row(file, x, y, name):
        return f"{file},{y},{x},{name},{'Patch' if (x, y) in GRID else shape},True"

    places = [*GRID, *((140 + at, 30 + at) for at in range(6))]
    project.read_points(table(f"{CORALNET},Annotation Type,Verified", row, places=places), is_random=is_random)
    assert (len(sampled(project)), len(answers(project))) == (32, 44)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("2025", "D:\\Meadow\\2024"), ("Site B", "D:\\Site A"), ("2025/north", "E:\\2024\\north")]
)
def test_another_folders_points_are_skipped_and_listed(index, monkeypatch, ours, theirs):
    project = quadrats.queried(index, monkeypatch, folder=f"photos/{ours}")
    cpce(f"{theirs}\\a.jpg", [(x + 5, y) for x, y in GRID], {POA: "Gentiana verna"}, name="old.cpc")
    with pytest.raises(RetrievalError, match="No point is on a photo"):
        project.read_points("cpc")
    [skipped] = project.read_points(cpce(f"D:\\Meadow\\{ours}\\a.jpg")).skipped
    assert "old.cpc" in skipped.path and len(answers(project)) == 16 and are_on_their_plants(answers(project))


@pytest.mark.parametrize(("border", "cover"), [((120, 136), 100), ((256, 136), 50)])
def test_cpces_border_becomes_the_frame(project, border, cover):
    places = [(border[0] * x // WIDTH, border[1] * y // HEIGHT) for x, y in GRID]
    cpce("E:\\a.jpg", places, border=border)
    assert "which is now the frame" in project.read_points(cpce("E:\\b.jpg", places, border=border)).summary()
    assert project.review("b").frame[2] == border
    row = row_of(project.summary())
    assert (row["cover"], row["points"]) == (pytest.approx(cover, abs=2), 32)


def test_a_border_that_misses_part_of_a_frame_does_not_measure_it(project):
    project.set_frame("a", frame := ((0, 0), (200, 0), (200, 150), (0, 150)))
    reading = project.read_points(cpce("a.jpg", GRID[:2], border=(120, 136)))
    assert "leaves out part of the frame" in reading.summary()
    assert (project.review("a").frame, sampled(project), len(answers(project))) == (frame, set(), 2)


@pytest.mark.parametrize("theirs", [plain, coralnet])
def test_copies_give_the_same_points_the_same_ids(project, theirs):
    colleague = quadrats.copied()
    project.read_points(plain(), is_random=True)
    ids = sampled(project)
    colleague.read_points(theirs(), is_random=True)
    project.combine("copy")
    assert sampled(project) == {point.hash for point in answers(project)} == ids and len(ids) == 32


def test_rows_for_one_place_are_one_point(project):
    file = plain(photos="aba")
    Path(file).write_text(f"{Path(file).read_text()}\nb.jpg,32,24,{POPPY}")
    [skipped] = project.read_points(file, is_random=True).skipped
    assert skipped.reason == f"this point is given as both {POA} and {POPPY}"
    assert (len(sampled(project)), len(answers(project))) == (32, 31)


def test_blanks_that_r_wrote_leave_a_rounds_points_waiting(project):
    first, *rest = project.draw_points(5, seed=0)
    rows = [f"{point.photo},{point.x},{point.y},{POA if point == first else 'NA'}" for point in (first, *rest)]
    Path("round.csv").write_text("\n".join(["file,x,y,species", *rows]))
    project.read_points("round.csv")
    assert project.waiting_points() == rest


@pytest.mark.parametrize("written", [plain, lambda: [cpce("a.jpg"), cpce("b.jpg")][0]])
def test_too_many_points_are_refused_before_the_rest_is_read(project, monkeypatch, written):
    monkeypatch.setattr(point_files, "MOST_POINTS", 20)
    file = Path(written())
    with (file / "c.cpc" if file.is_dir() else file).open("a") as text:
        text.write('\n"a damaged end')
    with pytest.raises(RetrievalError, match="more than 20 points"):
        project.read_points(file)


def test_photos_on_two_drives_get_names_that_tell_them_apart():
    paths = map(PureWindowsPath, ["C:\\p\\2024\\a.jpg", "D:\\2025\\a.jpg"])
    assert file_names(list(paths)) == ["2024/a.jpg", "2025/a.jpg"]
    paths = map(PureWindowsPath, ["C:\\p\\a.jpg", "D:\\p\\a.jpg", "D:\\b.jpg"])
    assert file_names(list(paths)) == ["C:/p/a.jpg", "D:/p/a.jpg", "D:/b.jpg"]
