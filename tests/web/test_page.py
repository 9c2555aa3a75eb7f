"""The page in Chromium, with saves and scoring that take as long as the test likes."""

import pytest
from playwright.sync_api import expect

from retrieval import Index
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, add_photos, counts, make_references, plot_image, save
from tests.web.driving import drag, intercept, look, name_it, on_photo, row, said


def selected(page):
    return page.locator("#items [aria-current=true]")


def test_no_action_waits_for_scoring(page, client, slow_scoring):
    page.keyboard.press("b")
    drag(page, (0.55, 0.55), (0.95, 0.95))
    expect(page.locator("#photo .marking")).to_be_visible()
    name_it(page, CALTHA, is_new=True)
    assert slow_scoring.reached.wait(60)

    page.keyboard.press("b")
    drag(page, (0.05, 0.05), (0.4, 0.4))
    name_it(page, "poa a")
    page.mouse.click(*on_photo(page, 0.75, 0.25))
    name_it(page, "pap rh")
    said(page, f"Saved: a mark of {POPPY} on a.")
    expect(page.locator("#marks .mark")).to_have_count(3)
    page.get_by_role("button", name=f"Remove this mark of {POA}").click()
    expect(page.locator("#mark-list .name")).to_contain_text([POPPY, CALTHA])
    page.keyboard.press("ArrowRight")
    expect(page.locator("#photo-name")).to_have_text("b")
    row(page, POA).click()
    page.keyboard.press("a")
    said(page, f"Saved: {POA} accepted in b.")

    slow_scoring.open()
    expect(page.locator("#changes")).to_contain_text(f"{CALTHA} new in 2")
    expect(row(page, CALTHA)).to_contain_text("to check")
    expect(selected(page)).to_contain_text(POA)
    marks = client.get("photo", id="a")["marks"]
    assert {mark["name"]: round(mark["box"][0], -1) for mark in marks} == {CALTHA: 180, POPPY: 240}


@pytest.mark.parametrize("are_saves_slow", [True, False])
def test_a_double_click_is_one_decision(page, client, slow_saves, slow_scoring, are_saves_slow):
    def twice(selector):
        page.locator(selector).first.dblclick(delay=0 if are_saves_slow else 60)

    if not are_saves_slow:
        slow_saves.open()
    look(page)
    twice("#reject")
    twice("#finish")
    if are_saves_slow:
        page.keyboard.press("f")
    slow_saves.open()
    expect(page.locator("#photo-name")).to_have_text("b")
    assert sorted(client.states("a").values()) == ["accepted", "accepted", "rejected"]
    assert client.get("photo", id="b")["state"] == "open"


def test_letters_typed_during_a_slow_save_are_a_name(page, client, slow_saves, slow_scoring):
    row(page, POA).click()
    page.keyboard.type("anFraxinus arc")
    expect(row(page, POA)).to_contain_text("saving…")
    expect(page.locator("#answer")).to_have_value("Fraxinus arc")
    slow_saves.open()
    said(page, f"Saved: {POA} accepted in a.")
    page.keyboard.type("ana <b>")
    name_it(page, "", is_new=True)
    expect(row(page, "Fraxinus arcana <b>")).to_contain_text("added")
    assert sorted(client.states("a").values()) == ["accepted", "added", "pending", "pending"]


def test_enter_takes_a_known_name_and_never_a_slip(page, client, folder):
    page.keyboard.type("npurple d")
    expect(page.locator("#suggestions [aria-selected=true]")).to_have_text("Purple deadnettleon the checklist")
    page.keyboard.press("Enter")
    said(page, "Saved: Purple deadnettle added in a.")

    page.keyboard.type("nTrifolum")
    expect(page.locator("#answer-note")).to_contain_text("No known name")
    page.keyboard.press("Enter")
    expect(page.locator("#suggestions [aria-selected=true]")).to_contain_text("Trifolium repens")
    page.locator("#answer").fill("trifolium")
    page.keyboard.press("Enter")
    said(page, "Saved: Trifolium sp. added in a.")
    client.settle()
    assert client.states("a").keys() == {POA, POPPY, GENTIAN, "Purple deadnettle", "Trifolium sp."}

    row(page, POA).click()
    page.keyboard.type("cPoa Annua\n")
    expect(page.locator("#items .name", has_text="Poa")).to_contain_text("Poa Annua")
    client.settle()
    assert "Poa Annua" in counts(Index.open(folder / "index" / "default"))


def test_undo_goes_to_what_it_undid_and_a_second_tab_follows(page):
    other = page.context.new_page()
    other.goto(page.url)
    row(page, POPPY).click()
    page.keyboard.press("r")
    expect(row(other, POPPY)).to_contain_text("rejected")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#photo-name")).to_have_text("b")
    page.keyboard.press("Control+z")
    said(page, f"Undone: {POPPY} rejected in a.")
    expect(selected(page)).to_contain_text(POPPY)
    expect(row(other, POPPY)).to_contain_text("to check")
    page.keyboard.press("y")
    said(page, f"Redone: {POPPY} rejected in a.")


def test_the_zoom_follows_the_selection_and_a_new_query_moves_nothing(page, client, folder):
    def names():
        return page.locator("#items .name").evaluate_all("names => names.map((name) => name.firstChild.data)")

    def looks_at():
        left, top, width, height = map(float, page.locator("#photo").get_attribute("viewBox").split())
        return left + width / 2 > 160, top + height / 2 > 160

    row(page, POPPY).click()
    page.keyboard.press("z")
    assert looks_at() == (True, False)
    row(page, GENTIAN).click()
    assert looks_at() == (False, True)

    order = names()
    save(plot_image(POA, seed=7), folder / "photos" / "0-first.jpg")
    Index.open(folder / "index" / "default").query(folder / "photos", grid=[4], out=folder / "survey.json")
    expect(page.locator("#photos")).to_contain_text("0-first")
    expect(page.locator("#photo-name")).to_have_text("a")
    expect(selected(page)).to_contain_text(GENTIAN)
    assert names()[:3] == order[:3]


def test_a_lost_reply_is_asked_for_again(page, client):
    arrives = iter([False, True, False, False, False])

    def carry(route):
        reply = route.fetch()
        route.fulfill(response=reply) if next(arrives) else route.abort()

    intercept(page, "**/api/decide", carry)
    row(page, POA).click()
    page.keyboard.press("r")
    said(page, f"Saved: {POA} rejected in a.")
    assert [len(own) for own in client.app.files.decisions.log.by_photo.values()] == [1]
    page.keyboard.press("a")
    said(page, "may or may not be saved")


def test_runners_up_can_be_compared_enlarged_and_taken_once(page, client, folder):
    index = Index.open(folder / "index" / "default")
    add_photos(folder / "twin" / "Poa trivialis", POA, first=20)
    index.add(folder / "twin")
    page.locator("#resume").click()
    expect(page.locator("#changes")).to_be_visible()
    row(page, POA).click()
    page.locator("#runners-up .compare", has_text="Poa trivialis").click()
    page.get_by_role("button", name="Enlarge this reference of Poa trivialis").first.click()
    expect(page.locator("dialog img")).to_have_js_property("naturalWidth", 1000)
    page.keyboard.press("Escape")
    look(page)
    page.locator("#runners-up .use").first.dblclick()
    said(page, f"{POA} corrected to Poa trivialis")
    assert list(client.states("a").values()).count("rejected") == 1


def test_the_filter_and_a_narrow_window(page, client, folder):
    long_name = "CBN-PdlC-F5-the-upper-meadow-by-the-stream-20130723"
    save(plot_image(GENTIAN, seed=7), folder / "photos" / f"{long_name}.jpg")
    client.run("setup", **client.get("project")["settings"])
    name = page.locator("#photos .name", has_text=long_name)
    assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
    expect(page.locator("#photos .visit")).to_have_text("North")

    page.set_viewport_size({"width": 683, "height": 768})
    assert page.locator("#picture").bounding_box()["width"] > 340
    page.keyboard.type("/stream\n")
    expect(page.locator("#photo-name")).to_have_text(long_name)
    for button in ("#finish", "#tab-export", "#undo", "#place-frame"):
        expect(page.locator(button)).to_be_in_viewport(ratio=1)


def test_the_map_a_frame_a_typed_cover_and_an_unknown_plant(page, client):
    expect(page.locator("#map")).to_be_visible()
    expect(page.locator("#shares")).to_contain_text("as seen from above")
    row(page, POA).click()
    expect(page.locator("#cover-note")).to_contain_text("learned from the tiles")
    page.keyboard.press("v")
    page.keyboard.type("150\n")
    expect(page.locator("dialog .problem")).to_contain_text("at most 100")
    page.locator("#answer").fill("2a")
    page.keyboard.press("Enter")
    said(page, f"cover of {POA} in a set to Braun-Blanquet class 2a")

    row(page, "Unknown plants").click()
    page.locator("#name-it").click()
    name_it(page, CALTHA, is_new=True)
    expect(selected(page)).to_contain_text(CALTHA)
    expect(page.locator("#cover-note")).to_contain_text("learned from marks")
    said(page, f"Cover: {CALTHA} 0% → 2")

    page.keyboard.press("k")
    drag(page, (0.9, 0.9), (0.95, 0.45))
    drag(page, (0.1, 0.9), (0.05, 0.45))
    page.locator("select[name=reach]").select_option("unframed")
    page.locator("#save-frame").click()
    said(page, "the frame set on 4 photos")
    expect(row(page, GENTIAN)).to_have_count(0)
    assert client.get("photo", id="d")["frame"][2] == pytest.approx([304, 144], abs=1)


def test_an_invader_is_shown_apart_and_reviewed_in_bulk(page, client, folder, request):
    (folder / "list.txt").write_text(f"{POA}\n{POPPY}\n{VIOLA}")
    client.run("setup", **client.get("project")["settings"])
    request.getfixturevalue("slow_scoring")  # or the rejection in d would teach against the finding in a
    page.reload()
    expect(page.locator("#items .heading").first).to_contain_text("Not on the checklist")
    assert [one["name"] for one in client.get("names") if one.get("unlisted")] == [GENTIAN]
    page.locator("#tab-species").click()
    expect(page.locator("#species-name")).to_have_text(GENTIAN)
    page.locator("#cards").get_by_role("button", name="d", exact=True).first.click()
    page.keyboard.press("r")
    expect(page.locator("#cards .rejected")).to_have_count(1)
    page.keyboard.type("sa")
    said(page, f"Saved: {GENTIAN} accepted in a.")
    page.locator("#species li", has_text=POA).click()
    expect(page.locator("#cards img")).to_have_count(3)
    page.keyboard.type("sa")
    said(page, f"Saved: {POA} accepted in 3 photos.")
    assert (client.states("a")[GENTIAN], client.states("d")[GENTIAN]) == ("accepted", "rejected")


def test_the_audit_removes_what_it_lists(page, folder):
    index = Index.open(folder / "index" / "default")
    index.add(make_references(folder / "references", count=6))
    index.add(add_photos(folder / "more", POPPY, count=1, first=70), species=POA)
    page.locator("#tab-references").click()
    page.locator("#audit").click()
    page.locator("#doubtful").get_by_role("checkbox").first.check()
    page.locator("#remove").click()
    page.locator("#confirm").click()
    said(page, "Removed 1 reference")
    assert counts(index) == {POA: 6, POPPY: 6, GENTIAN: 6}
