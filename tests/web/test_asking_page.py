"""The Ask tab: an answer belongs to the question on screen, and a keyboard is all that it takes."""

import re

import pytest
from playwright.sync_api import expect

from retrieval import Project
from retrieval.base.progress import progress_bar
from retrieval.project.examples import examples_of
from retrieval.questions.question import Question
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, patch_of, rows_of, save
from tests.web.driving import Gate, hear_from_server, hold, key_for, place_on_screen, said
from tests.web.test_season import app_that_is_killed

SIDE, CELL = 192, 48
# Each photo's plants, by their cells in a grid of four by four.
PLOTS = {
    "a": {(0, 0): POA, (2, 2): POPPY},
    "b": {(1, 1): POA, (3, 3): CALTHA},
    "c": {(0, 2): POPPY, (2, 0): CALTHA},
}


@pytest.fixture
def project(client):
    return client.app.open.project.under_name("Tester")


@pytest.fixture
def asking(client, slow_scoring, show):
    """No scoring ever gets under way."""
    return show(client, "#ask")


def question_on_screen(page):
    """Waits until it can be answered, and gives its photo, x and y."""
    x, y, photo = re.fullmatch(r"(\d+),(\d+) (.+)", place_on_screen(page)[0]).groups()
    return photo, int(x), int(y)


def answers(project):
    """The name given at each photo, x and y."""
    return {
        (photo.quadrat_id, *answer.place): answer.mark.name if answer.mark else ""
        for photo in project.survey.plots
        for answer in project.review(photo.quadrat_id).answers
    }


def expect_answers(page, count):
    expect(page.locator("#met")).to_contain_text(re.compile(rf", {count} answers?$"))


def expect_no_scoring(page):
    hear_from_server(page)
    expect(page.locator("#work")).not_to_have_attribute("data-scoring", "")


def tab_to(page, selector):
    expect(page.locator(selector)).to_be_enabled()
    for _ in range(60):
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab never reaches {selector}")


def type_new_name(page, name):
    expect(page.locator("#answer")).to_be_focused()
    page.keyboard.type(name)
    page.keyboard.press("ArrowDown")
    expect(page.locator("#suggestions [aria-selected=true]")).to_contain_text("add as a new species")
    page.keyboard.press("Enter")


def test_from_a_folder_of_photos_to_a_table_by_keyboard_across_a_killed_server(tab, tmp_path):
    page, folder = tab, tmp_path / "season"
    for seed, (name, plants) in enumerate(PLOTS.items()):
        image = patch_of("soil", seed, (SIDE, SIDE))
        for (column, row), plant in plants.items():
            image.paste(patch_of(plant, seed, (CELL, CELL)), (column * CELL, row * CELL))
        save(image, tmp_path / "camera" / f"{name}.png")
    page.emulate_media(reduced_motion="reduce")  # drawing the progress bar would be most of the work
    given = {}

    def answer_one():
        """The poppy is a plant that this person can't name yet."""
        photo, x, y = question = question_on_screen(page)
        assert question not in given
        plant = PLOTS[photo].get((x // CELL, y // CELL), "Soil")
        if plant == "Soil" or plant in given.values():
            page.keyboard.press(key_for(page, "Unknown plant 1" if plant == POPPY else plant))
        elif plant == POPPY:
            page.keyboard.press("+")
        else:
            page.keyboard.press("n")
            type_new_name(page, plant)
        given[question] = plant
        # The message says "Saving…" from the key on, so this is never that of the answer before.
        said(page, "Saved: the answer")

    with app_that_is_killed(page, folder):
        tab_to(page, "input[name=references]:checked")
        page.keyboard.press("ArrowDown")
        page.keyboard.press("ArrowDown")
        tab_to(page, "select[name=model]")
        page.keyboard.press("End")
        tab_to(page, "input[name=model]")
        page.keyboard.press("Control+a")
        page.keyboard.type("colours")
        tab_to(page, "input[name=photos]")
        page.keyboard.type(str(tmp_path / "camera"))
        tab_to(page, "#check")
        page.keyboard.press("Enter")
        expect(page.locator("#start")).to_be_focused()
        page.keyboard.press("Enter")
        place_on_screen(page)
        expect_no_scoring(page)
        answer_one()
        answer_one()
    expect(page.locator("#spots")).to_contain_text("server is away")

    with app_that_is_killed(page, folder):
        tab_to(page, "#tab-ask")
        page.keyboard.press("Enter")
        expect_answers(page, 2)
        while not {POA, POPPY, CALTHA} <= set(given.values()):
            assert len(given) < 20
            answer_one()
        expect_answers(page, len(given))
        page.keyboard.press("Shift+N")
        type_new_name(page, POPPY)
        said(page, POPPY)
        expect(page.locator("#working-names")).to_have_count(0)
        expect_no_scoring(page)

        tab_to(page, "#to-export")
        page.keyboard.press("Enter")
        tab_to(page, "input[name=format]:checked")
        page.keyboard.press("ArrowDown")
        page.keyboard.press("ArrowDown")
        tab_to(page, "select[name=values]")
        page.keyboard.press("Home")
        tab_to(page, "#download")
        page.keyboard.press("Enter")
        expect(page.locator("#files a").first).to_be_focused()
        with page.expect_download() as download:
            page.keyboard.press("Enter")
        rows = rows_of(download.value.path())

    project = Project.open(folder / "survey.json", heal=False)
    assert answers(project) == given
    # Which photos were asked about depends on how far each scoring had come, so only these are certain.
    table = {row.pop(next(iter(row))): row for row in rows}
    assert table.keys() == PLOTS.keys() and table["a"].keys() == {POA, POPPY, CALTHA}
    assert all(table[photo][plant] == "1" for (photo, _, _), plant in given.items() if plant != "Soil")


def test_an_answer_waits_for_neither_the_scoring_nor_the_next_questions_and_undo_brings_it_back(
    slow_scoring, asking, project
):
    page, first = asking, question_on_screen(asking)
    hold(page, "**/api/questions?*")
    page.keyboard.press(".")
    said(page, "Saved: the answer Another plant")
    assert slow_scoring.reached.wait(60)
    second = question_on_screen(page)
    page.keyboard.press("-")
    said(page, "Can't tell")
    assert answers(project) == {first: "Another plant", second: ""}

    page.keyboard.type("uu-")  # the last of these has no question on screen to answer
    page.unroute("**/api/questions?*")
    assert question_on_screen(page) == first and answers(project) == {}
    page.keyboard.press("y")
    said(page, "Redone")
    assert question_on_screen(page) == second


def test_the_first_of_two_answers_stands_and_a_click_moves_the_cross(asking, project):
    page, place = asking, question_on_screen(asking)
    project.under_name("Colleague").answer(Question(*place, (0, 0, 0, 0), None, "novelty"), "")
    expect_answers(page, 1)
    assert question_on_screen(page) == place  # the picture does not change under a finger
    page.keyboard.press("+")
    expect(page.locator("#refusal")).to_contain_text("answered meanwhile")
    photo, x, y = question_on_screen(page)
    assert (photo, x, y) != place and answers(project) == {place: ""}

    view = page.locator(".spot").first
    area, side = view.bounding_box(), float(view.get_attribute("viewBox").split()[-1])
    shift = -0.2 if x > 160 else 0.2  # towards the middle of the photo
    view.click(position={"x": (0.5 + shift) * area["width"], "y": area["height"] / 2})
    page.keyboard.press("+")
    said(page, "Saved: the answer Unknown plant 1")
    [moved] = answers(project).keys() - {place}
    assert moved == (photo, pytest.approx(x + shift * side, abs=2), pytest.approx(y, abs=2))


def test_pointed_at_a_species_it_shows_progress_and_references_and_only_a_guess_on_screen_counts_as_seen(
    client, slow_scoring, show, project, monkeypatch
):
    def with_progress(*arguments, **options):
        with progress_bar(600, "Looking for questions") as bar:
            bar.update(7)
            return held(*arguments, **options)

    with Gate(monkeypatch, Project, "questions"):
        held = Project.questions
        monkeypatch.setattr(Project, "questions", with_progress)
        page = show(client, "#ask/Trifolium repens")
        expect(page.locator("#looking")).to_contain_text("7 of 600 photos")
    expect(page.locator("#no-question")).to_contain_text("There is no example of Trifolium repens")
    expect(page.locator("#never-seen li", has_text=VIOLA)).to_contain_text("no reference")
    page.locator("#unconfirmed summary").click()
    with page.expect_response("**/api/questions/seen"):
        page.locator("#unconfirmed a", has_text=GENTIAN).click()
    place = question_on_screen(page)
    expect(page.locator("#guess .examples img")).to_have_count(3)
    assert {other.photo for other in project.questions(3, species=GENTIAN)} > {place[0]}
    assert project.files.decisions.log.seen == {project.files.photo(place[0]).key}
    page.keyboard.press("Space")
    said(page, f"Saved: the answer {GENTIAN}")
    assert answers(project) == {place: GENTIAN}


def test_examples_are_reference_photos_and_then_marks_that_the_index_has_yet_to_hear_of(project):
    project.mark("a", (200, 200, 300, 300), CALTHA)
    project.mark("a", (20, 20, 20, 20), POA)
    examples = examples_of(project.files, [POA, CALTHA], 4)
    assert [example.box for example in examples[POA]] == [None, None, None, (20, 20, 20, 20)]
    assert [example.box for example in examples[CALTHA]] == [(200, 200, 300, 300)]


def test_a_working_name_has_its_digit_and_soil_outlasts_another_ground(project):
    first, second = project.questions(2)
    project.answer(first, project.working_name())
    project.answer(second, "Another plant")
    project.score(lambda: [])  # the index takes in the marks
    assert [(offer.name, offer.key) for offer in project.name_keys()] == [
        ("Unknown plant 1 of Tester", "1"),
        ("Soil", "s"),
    ]
