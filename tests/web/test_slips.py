"""The page keeps what a person meant, and saves nothing that they did not see."""

import pytest
from playwright.sync_api import expect

from retrieval import Index
from retrieval.web.scoring import BackgroundScoring
from tests.support import CALTHA, GENTIAN, POA, POPPY
from tests.web.driving import YELLOW, Gate, drag, hear_from_server, hold, look, row, said


def test_an_export_is_withdrawn_by_a_decision_or_a_scoring(page, client, folder, slow_scoring):
    def export():
        with page.expect_download():
            page.locator("#download").click()
        return page.url.partition("#")[0] + page.locator("#files a").get_attribute("href")

    page.locator("#tab-export").click()
    address = export()
    assert page.request.get(address).status == 200
    client.decide("cover", "a", name=POPPY, cover="")  # which, unlike a verdict, starts no scoring
    assert page.request.get(address).status == 410
    expect(page.locator("#outdated")).to_be_visible()
    expect(page.locator("#files a")).to_have_count(0)

    page.get_by_text("Darwin Core Archive").click()  # which writes to the decisions file itself
    for name, text in {"title": "Meadows of the valley", "contact": "Tester"}.items():
        page.locator(f"input[name={name}]").fill(text)
    page.locator("select[name=licence]").select_option("CC0")
    address = export()
    assert page.request.get(address).status == 200
    client.post("score")
    expect(page.locator("#download")).to_be_disabled()
    Index.open(folder / "index" / "default").remove(GENTIAN)
    slow_scoring.open()
    expect(page.locator("#outdated")).to_be_visible()
    expect(page.locator("#files a")).to_have_count(0)
    assert page.request.get(address).status == 410


def test_results_offer_no_download_during_a_scoring_that_the_page_has_not_heard_of(page, client, slow_scoring):
    hold(page, "**/api/status*")
    page.evaluate(
        """async () => (await import("./static/core/stream.js")).reconnect()"""
    )  # which drops the one under way
    client.decide("mark", "a", name=CALTHA, box=YELLOW)
    page.locator("#tab-results").click()
    expect(page.locator("#summary")).to_be_visible()
    assert page.locator("#downloads").count() == 0
    page.unroute("**/api/status*")
    slow_scoring.open()
    expect(page.locator("#downloads")).to_be_visible()


def test_results_are_read_again_when_a_scoring_ends_with_no_further_change(page, client, monkeypatch):
    page.locator("#tab-results").click()
    expect(page.locator("#downloads")).to_be_visible()
    with Gate(monkeypatch, BackgroundScoring, "_end_turn") as ending:
        client.decide("mark", "a", name=CALTHA, box=YELLOW)
        assert ending.reached.wait(60)
        hear_from_server(page)
        with page.expect_request("**/api/summary?*"):
            ending.open()


def test_a_scoring_does_not_end_behind_what_it_was_asked_to_catch_up_with(client, monkeypatch):
    with Gate(monkeypatch, BackgroundScoring, "_end_turn") as ending:
        client.post("score")
        assert ending.reached.wait(60)
        client.app.open.project.mark("a", YELLOW, CALTHA)  # which, like a named point, asks for no scoring
        client.post("heal")
    client.settle()
    assert not client.app.open.project.is_behind


def test_the_scale_of_cover_outlives_the_server(page, client, folder, open_project, show):
    client.decide("cover", "a", name=GENTIAN, cover="12")
    row(page, POA).click()
    page.keyboard.press("v")
    page.get_by_role("tab", name="Braun-Blanquet").click()
    page.keyboard.type("3\n")
    expect(row(page, POA).locator(".cover")).to_have_text("class 3")

    show(open_project(folder))
    row(page, POPPY).click()
    page.keyboard.type("v4\n")
    said(page, "set to Braun-Blanquet class 4")
    expect(page.locator("#cover-note")).to_contain_text("Class 4, typed by a person. It counts as 62.5%.")
    row(page, GENTIAN).click()
    page.keyboard.type("v4\n")
    said(page, "set to 4%")
    page.keyboard.press("v")
    page.get_by_role("tab", name="Domin").click()
    page.keyboard.type("8\n")
    expect(page.locator("#cover-note")).to_contain_text("Class 8, typed by a person. It counts as 62.5%.")


def test_finishing_waits_for_rows_that_are_out_of_sight(page, client):
    page.add_init_script("""const sheet = new CSSStyleSheet();
        sheet.replaceSync(".findings { flex: none !important; height: 130px } li.species { height: 60px }");
        document.adoptedStyleSheets = [sheet];""")
    page.reload()
    expect(page.locator("#photo-name")).to_have_text("a")
    look(page)
    page.keyboard.press("f")
    said(page, "1 finding was out of sight, so a was not finished")
    assert set(client.states("a").values()) == {"pending"}
    look(page)
    page.keyboard.press("f")
    expect(page.locator("#photo-name")).to_have_text("b")
    assert set(client.states("a").values()) == {"accepted"}


def test_no_number_of_enters_makes_a_new_species(page):
    page.keyboard.type("nQwerty uiop\n\n\n")
    expect(page.locator("#answer")).to_have_value("Qwerty uiop")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    said(page, "Saved: Qwerty uiop added in a.")


def test_keys_do_not_fall_on_the_species_before(page, client):
    page.locator("#tab-species").click()
    expect(page.locator("#species-name")).to_have_text(GENTIAN)
    hold(page, "**/api/gallery*")
    page.keyboard.press("s")
    page.keyboard.press("ArrowDown")
    page.keyboard.type("asa")
    expect(page.locator("#message")).to_be_empty()
    page.unroute("**/api/gallery*")
    expect(page.locator("#species-name")).to_have_text(POPPY)
    page.keyboard.type("sa")
    said(page, f"Saved: {POPPY} accepted")
    assert client.states("a")[GENTIAN] == "pending"


def test_a_request_that_is_no_longer_wanted_is_aborted(page):
    hold(page, "**/api/photo?id=b")
    with page.expect_request("**/api/photo?id=b"):
        page.keyboard.press("ArrowRight")
    with page.expect_event("requestfailed", lambda request: request.url.endswith("photo?id=b")):
        page.keyboard.press("ArrowRight")
    expect(page.locator("#photo-name")).to_have_text("c")


def test_a_complaint_and_its_remedy_outlast_a_change_elsewhere(page, client, folder):
    Index.open(folder / "index" / "default").remove(POPPY)  # which, unlike the page, sets nothing aside
    client.settle()
    (folder / "references" / POPPY).rename(folder / "elsewhere")
    page.locator("#tab-references").click()
    page.locator("#species").get_by_role("link", name=POPPY).click()
    page.locator("#restore").click()
    expect(page.locator("#restore-from")).to_be_visible()
    client.run("rename", name=POA, to="Meadow grass")
    expect(page.locator("#species")).to_contain_text("Meadow grass")
    assert page.locator("#restore-from").is_visible()


@pytest.mark.parametrize("target", ["#picture", "#add"])
def test_a_double_click_leaves_the_keyboard_in_the_dialog(page, target):
    box = page.locator(target).bounding_box()
    page.mouse.dblclick(box["x"] + box["width"] / 4, box["y"] + box["height"] / 4, delay=30)
    page.keyboard.type("poa")
    expect(page.locator("#answer")).to_have_value("poa")


def test_refused_corners_and_their_complaint_are_forgotten(page):
    page.keyboard.press("k")
    first = page.locator("#frame polygon").get_attribute("points")
    drag(page, (0.9, 0.9), (0.2, 0.2))
    page.locator("#save-frame").click()
    expect(page.locator("#message.error")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("#message")).to_be_empty()
    page.keyboard.press("k")
    expect(page.locator("#frame polygon")).to_have_attribute("points", first)


def test_marks_of_one_species_can_be_told_apart(page, client, slow_scoring):
    for box in (YELLOW, (192, 288, 192, 288)):
        client.decide("mark", "a", name=CALTHA, box=box)
    places = ["box 75% across, 75% down", "point 60% across, 90% down"]
    expect(page.locator("#mark-list .mark")).to_contain_text(places)
    page.get_by_role("button", name=f"Remove this mark of {CALTHA}, the box").click()
    expect(page.locator("#mark-list .mark")).to_contain_text(places[1:])


def test_tab_reaches_the_species_in_references(page):
    page.locator("#tab-references").click()
    expect(page.locator("#species a")).to_have_count(4)
    page.locator("#filter").focus()
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".gallery h2")).to_have_text(GENTIAN)
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".gallery h2")).to_have_text(POPPY)


def test_every_screen_fits_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 844})
    for control in ("#finish", "#accept", "#tab-export", "#undo", "#place-frame", "#picture"):
        expect(page.locator(control)).to_be_in_viewport(ratio=0.99)
    assert row(page, POA).locator(".name").bounding_box()["width"] > 180
    assert page.locator("#photo-name").bounding_box()["width"] > 150
    shown = {"species": "#accept", "references": "#audit", "accuracy": "#methods", "export": "#download"}
    for screen, last in (shown | {"project": "#score", "points": "#draw-points", "results": "#summary"}).items():
        page.locator(f"#tab-{screen}").click()
        expect(page.locator(last)).to_be_visible()
        beyond = page.locator(
            "main *:not(#summary, #summary *, #advice, #advice *, .means, .means *)"
        ).evaluate_all(  # these scroll
            "all => all.filter((one) => one.getBoundingClientRect().right > 391).map((one) => one.outerHTML)"
        )
        assert beyond == []
