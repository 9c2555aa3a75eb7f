"""Searching through `Project` and the command."""

import json
import shutil
from itertools import combinations
from pathlib import Path

import pytest
import shapely

from retrieval import Project, RetrievalError
from tests.project.meadow import LEFT_HALF, PHOTOS, QUARTERS, YELLOW, make_meadow, states
from tests.support import CALTHA, GENTIAN, POA, POPPY, patch_of, plot_image, rows_of, save


@pytest.fixture
def project(copy_of):
    copy_of(make_meadow)
    return Project.open("meadow/survey.json", reviewer="A")


def plant_at(place):
    left, top, right, bottom = place.box
    quarter = (left + right > 160) + 2 * (top + bottom > 128)
    return [*PHOTOS[place.photo], None, None, None][quarter]


def plants(places):
    return set(map(plant_at, places))


def overlap(first, second):
    return shapely.box(*first).intersection(shapely.box(*second)).area > 0


def project_files():
    return {path: path.read_bytes() for path in Path("meadow").rglob("*") if path.is_file()}


def test_a_box_finds_its_plant_and_nothing_is_stored_or_embedded(project, embedded):
    before = project_files()
    embedded()
    places = project.similar("a", YELLOW, 5)
    assert plants(places) == {CALTHA} and "b" in {place.photo for place in places}
    assert embedded() == 0 and project_files() == before
    assert places.to_arrow().to_pylist()[0] == {"rank": 1, **vars(places[0]), "box": list(places[0].box)}
    assert repr(places).endswith("and 2 more>")
    assert plants(project.similar("a", (120, 30), 5)) == {POPPY}


def test_places_lie_apart_inside_frames_and_outside_the_blind_sample(project):
    sampled = project.draw_sample(1).photos
    first, *others = (photo for photo in PHOTOS if photo not in sampled)
    project.set_frame(others[0], LEFT_HALF)
    places = project.similar(first, QUARTERS[0], 999)
    assert {place.photo for place in places} == {first, *others}
    assert all(place.box[2] <= 78 for place in places if place.photo == others[0])
    assert not any(overlap(place.box, QUARTERS[0]) for place in places if place.photo == first)
    assert not any(overlap(a.box, b.box) for a, b in combinations(places, 2) if a.photo == b.photo)
    with pytest.raises(RetrievalError, match="blind sample"):
        project.similar(sampled[0], YELLOW)
    project.list_blind(sampled[0], [POA])
    assert {place.photo for place in project.similar(first, QUARTERS[0], 999)} == {first, *others}


@pytest.mark.parametrize(("right", "wrong", "plant"), [([0], [], POA), ([1], [], POPPY), ([], [0], POPPY)])
def test_ticks_settle_which_of_two_plants_is_meant(project, right, wrong, plant):
    ticks = {"right": [("a", QUARTERS[at]) for at in right], "wrong": [("a", QUARTERS[at]) for at in wrong]}
    places = project.similar("a", (40, 8, 120, 56), 8, **ticks)
    assert plants(places) == {plant}
    assert not any(overlap(place.box, QUARTERS[(right + wrong)[0]]) for place in places if place.photo == "a")


def test_it_searches_from_images_references_and_marks(project):
    assert plants(project.similar_to_image(patch_of(GENTIAN), 4)) == {GENTIAN}
    assert plants(project.similar_to_image(plot_image(POA, POPPY), 4, box=(200, 20, 300, 120))) == {POPPY}
    [reference] = project.files.contents.references(POPPY, 1, 1)
    shutil.rmtree("meadow/references")
    assert plants(project.similar_to_reference(reference.hash, 4)) == {POPPY}
    mark = project.mark("a", YELLOW, CALTHA).mark
    assert project.similar_to_reference(mark) == project.similar("a", YELLOW)


def test_a_new_photo_is_searched_at_once(project):
    project.similar("a", YELLOW)
    save(plot_image(CALTHA, CALTHA, seed=7, size=(160, 128)), Path("meadow/photos/e.jpg"))
    project.add_season("meadow/photos")
    assert {place.photo for place in project.similar("a", YELLOW, 2, one_per_photo=True)} == {"b", "e"}


def test_a_lost_cache_and_a_photo_that_comes_back(project):
    shutil.rmtree(".cache")
    Path("meadow/photos/b.jpg").rename("away.jpg")
    assert project.similar("a", YELLOW).unread == ["b"]
    with pytest.raises(RetrievalError, match="The photo b can't be read"):
        project.similar("b", YELLOW)
    Path("away.jpg").rename("meadow/photos/b.jpg")
    assert project.similar("a", YELLOW, 1, one_per_photo=True)[0].photo == "b"


def test_places_are_marked_and_undone_in_one_step(project):
    places = [("b", (8, 8, 32, 32)), ("b", (40, 8, 64, 32)), ("a", YELLOW)]
    assert project.mark_places(places, CALTHA).message == f"Saved: 3 marks of {CALTHA} on 2 photos."
    project.unmark("b", project.marks("b")[-1].hash)
    assert states(project, "b")[CALTHA] == "added"
    assert project.mark_places(places, CALTHA).message == f"Saved: a mark of {CALTHA} on b."
    for _ in range(3):
        project.undo()
    assert not any(map(project.marks, PHOTOS)) and CALTHA not in states(project, "b")


def test_a_place_is_marked_by_a_point_on_the_plant_that_all_the_places_show(project):
    project.mark_places([("a", (70, 70, 94, 94)), ("b", (8, 8, 32, 32)), ("b", (66, 20, 90, 44))], CALTHA)
    [on_a], on_b = project.marks("a"), project.marks("b")
    assert on_a.box[:2] == on_a.box[2:] and on_a.box[0] > 80 and all(mark.box[0] < 80 for mark in on_b)


def test_bad_input_is_refused_in_words(project):
    for search, words in [
        (lambda: project.similar("z", YELLOW), "no photo z"),
        (lambda: project.similar("a", (1, 2, 3)), "four numbers"),
        (lambda: project.similar("a", (500, 500)), "outside the photo"),
        (lambda: project.similar("a", YELLOW, 0), "at least 1"),
        (lambda: project.similar("a", YELLOW, right=("b", YELLOW)), "pairs"),
        (lambda: project.similar("a", YELLOW, right=[("b", YELLOW)], wrong=[("b", YELLOW)]), "both right and wrong"),
        (lambda: project.similar_to_image("missing.jpg"), "missing.jpg"),
        (lambda: project.similar_to_image([patch_of(POA)] * 2), "one image"),
        (lambda: project.similar_to_reference("00" * 16), "no reference"),
        (lambda: project.similar_to_reference("Poa"), "no reference"),
    ]:
        with pytest.raises(RetrievalError, match=words):
            search()


def test_the_command(project, run):
    search = "search", "meadow/photos/a.jpg", "--box", "88,72,152,120", "--in", "meadow/survey.json", "--count", 3
    expected = project.similar("a", YELLOW, 3)
    printed = run(*search, "--out", "places.csv", "--out", "places.json").stdout
    boxes = [",".join(map(str, place.box)) for place in expected]
    assert [line.split()[2] for line in printed.splitlines()[2:]] == boxes
    assert [row["box"] for row in rows_of(Path("places.csv"))] == boxes
    assert json.loads(Path("places.json").read_text())["places"] == expected.to_arrow().to_pylist()
    assert "also an input" in run(*search, "--out", "meadow/survey.json", "--force", status=2).output
