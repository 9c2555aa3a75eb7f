"""Naming places by one key: an answer belongs to the picture that was on screen, and a key keeps its name."""

import shutil

import pytest
from playwright.sync_api import expect

from retrieval import Index, Project, RetrievalError
from tests.support import GENTIAN, POA, POPPY
from tests.web.driving import hold, key_for, place_on_screen, said

GENERA = ("Carex", "Festuca", "Salix", "Luzula", "Nardus", "Achillea")
EPITHETS = ("alba", "nigra", "rubra", "minor", "major", "alpina", "glauca", "pumila", "repens", "stricta")
MANY = [f"{genus} {epithet}" for genus in GENERA for epithet in EPITHETS]


@pytest.fixture
def project(client):
    project = client.app.open.project.under_name("Tester")
    project.draw_points(100, seed=1)
    return project


@pytest.fixture
def naming(project, page):
    page.locator("#tab-points").click()
    place_on_screen(page)
    return page


def answers(project):
    return {point.hash: point.name for id in "abcd" for point in project.review(id).points}


def keys_of(project):
    return {offer.name: offer.key for offer in project.name_keys()}


def name_next(project, names):
    for point, name in zip(project.waiting_points(), names, strict=False):
        project.name_point(point.photo, point.id, name)


def test_the_key_after_an_undo_waits_for_the_point_to_come_back(naming, project):
    page, (first, *_) = naming, place_on_screen(naming)
    wrong, right = key_for(page, POA), key_for(page, POPPY)
    page.keyboard.press(wrong)
    expect(page.locator("#named")).to_have_text("1 point named")
    assert place_on_screen(page)[0] != first
    hold(page, "**/api/points")
    page.keyboard.type(f"u{right}")
    said(page, "Undone")
    page.keyboard.press(right)
    page.unroute("**/api/points")
    assert place_on_screen(page)[0] == first and answers(project) == {}
    page.keyboard.press(right)
    said(page, f"Saved: a point named {POPPY}")
    assert answers(project) == {first: POPPY}


def test_a_double_click_answers_one_point(naming, project):
    page, (first, *_) = naming, place_on_screen(naming)
    page.locator("#answers button", has_text=POA).hover()
    page.mouse.down()
    page.mouse.up()
    second, *_ = place_on_screen(page)  # even if the next picture is quicker than the second click
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.keyboard.press("-")
    expect(page.locator("#named")).to_have_text("2 points named")
    assert answers(project) == {first: POA, second: ""}


def test_no_key_is_taken_without_a_picture_or_a_server_or_from_a_list(project, page):
    hold(page, "**/spots/**")
    page.locator("#tab-points").click()
    expect(page.locator("#spots[data-point]")).to_be_visible()
    page.keyboard.press(key := key_for(page, POA))
    said(page, "so it was not taken")
    page.unroute("**/spots/**")
    first, *_ = place_on_screen(page)

    page.locator("select[name=species]").focus()
    page.keyboard.type(f"gentiana{key}")
    expect(page.locator("select[name=species]")).to_have_value(GENTIAN)
    expect(page.locator(".keys-paused")).to_be_visible()
    page.keyboard.press("Escape")

    page.route("**/api/status*", lambda route: route.abort())
    expect(page.locator("#spots")).to_contain_text("server is away")
    page.keyboard.press(key)
    page.unroute("**/api/status*")
    assert place_on_screen(page)[0] == first
    page.keyboard.press("-")
    said(page, "Can't tell")
    assert answers(project) == {first: ""}


def test_the_points_of_a_photo_that_is_gone_take_no_answer_and_can_be_skipped(project, page, folder):
    gone = project.waiting_points()[0].photo
    (folder / "photos" / f"{gone}.jpg").unlink()
    page.locator("#tab-points").click()
    expect(page.locator("#spots")).to_contain_text(f"{gone} is out of reach")
    page.keyboard.press(".")
    page.locator("#skip-photo").click()
    point, photo, _ = place_on_screen(page)
    page.keyboard.press("-")
    said(page, "Can't tell")
    assert photo != gone and answers(project) == {point: ""}


def test_of_two_answers_to_one_point_the_first_stands_and_the_second_is_told(naming, project):
    page, (point, photo, _) = naming, place_on_screen(naming)
    project.under_name("Colleague").name_point(photo, point, POA)
    expect(page.locator("#named")).to_have_text("1 point named")
    assert place_on_screen(page)[0] == point  # the picture does not change under a finger
    page.keyboard.press(key_for(page, POPPY))
    expect(page.locator("#refusal")).to_contain_text(f"answered meanwhile, with “{POA}”")
    assert place_on_screen(page)[0] != point and answers(project) == {point: POA}
    with pytest.raises(RetrievalError) as refusal:
        project.name_point(photo, point, POPPY, replace=False)
    assert refusal.value.code == "already_answered"


def test_the_view_widens_to_the_whole_photo_and_stays_wide(naming):
    page, wide = naming, naming.locator(".spot").last
    for _ in range(3):
        page.keyboard.press("ArrowUp")
    expect(wide).to_have_attribute("viewBox", "0 0 320 320")
    page.keyboard.press("-")
    said(page, "Can't tell")
    expect(wide).to_have_attribute("viewBox", "0 0 320 320")
    page.keyboard.press("ArrowDown")
    assert wide.get_attribute("viewBox").endswith(" 144 144")


def test_sixty_names_have_a_key_and_a_colour_each_which_a_reload_keeps(naming, project, client):
    def shown():
        expect(page.locator("#answers .swatch")).to_have_count(62)
        return page.locator("#answers button").evaluate_all("buttons => buttons.map((button) => button.innerHTML)")

    page = naming
    name_next(project, MANY[:58])
    client.post("heal")
    client.settle()
    offers = client.get("name-keys")
    assert len({offer["key"] for offer in offers} - {""}) == len({offer["colour"] for offer in offers}) == 62
    page.reload()
    before = shown()
    name_next(project, [MANY[57]] * 3)
    page.reload()
    assert shown() == before
    shifted = next(offer["name"] for offer in offers if offer["key"].isupper())
    place_on_screen(page)
    page.keyboard.press(key_for(page, shifted))
    said(page, f"a point named {shifted}")

    page.set_viewport_size({"width": 390, "height": 480})
    page.locator("#answers button").last.scroll_into_view_if_needed()
    expect(page.locator("#spots")).to_be_in_viewport(ratio=0.9)
    place_on_screen(page)
    page.locator("main").evaluate("main => main.scrollTo(0, main.scrollHeight)")
    expect(page.locator("#spots")).not_to_be_in_viewport()
    page.keyboard.press("-")
    said(page, "so it was not taken")


def test_a_key_keeps_its_name_whatever_is_answered_undone_renamed_or_merged(project, folder, tmp_path):
    name_next(project, MANY[:3])
    keys = keys_of(project)
    for _ in range(3):
        project.undo()
    name_next(project, [*MANY[3:6], *[MANY[2]] * 5])
    assert MANY[0] not in keys_of(project) and keys_of(project)[MANY[2]] == keys[MANY[2]]

    keys, index = keys_of(project), Index.open(folder / "index" / "default")
    index.rename(POA, "Ochlopoa annua")
    index.rename(GENTIAN, POPPY, merge=True)
    name_next(project, ["Ochlopoa annua", POPPY])
    keys["Ochlopoa annua"] = keys.pop(POA)
    del keys[GENTIAN]
    moved = shutil.copytree(folder, tmp_path / "moved")
    assert keys_of(Project.open(moved / "survey.json", heal=False)) == keys
