from playwright.sync_api import expect

from tests.support import CALTHA
from tests.web.driving import name_it, on_photo


def test_a_search_is_ticked_ranked_again_saved_and_undone(page, client):
    project, places = client.app.open.project, page.locator(".place")

    def tick(key):
        expect(page.locator(".place[aria-current=true] img")).to_be_visible()
        page.keyboard.press(key)

    def marks():
        return [(photo, mark.box, mark.name) for photo in "abcd" for mark in project.marks(photo)]

    page.mouse.click(*on_photo(page, 0.75, 0.75))
    with page.expect_response("**/api/similar?*") as first:
        page.get_by_role("button", name="More like this").last.click()
    for key in "aar":
        tick(key)
    expect(page.locator(".place.right")).to_have_count(2)
    places.nth(4).locator(".tick-wrong").click()
    with page.expect_response("**/api/similar?*") as second:
        page.keyboard.press("g")
    before, after = (
        [(place["photo"]["id"], tuple(place["box"])) for place in reply.value.json()["places"]]
        for reply in (first, second)
    )
    assert after and not {*before[:3], before[4]} & set(after)
    assert not marks()

    expect(places).to_have_count(len(after))
    page.keyboard.press("o")
    expect(page.locator("#photo-name")).to_have_text(after[0][0])
    expect(page.locator("#photo .found .over")).to_have_attribute("x", str(after[0][1][0]))
    page.locator("#back-to-search").click()
    page.keyboard.press("s")
    name_it(page, CALTHA, is_new=True)
    expect(page.locator("#search-note")).to_contain_text(f"Saved: 2 marks of {CALTHA}")
    assert [name for _, _, name in marks()] == [CALTHA] * 2
    for photo, (left, top, right, bottom) in before[:2]:
        assert any(on == photo and left <= x <= right and top <= y <= bottom for on, (x, y, _, _), _ in marks())

    page.keyboard.press("Escape")
    page.keyboard.press("u")
    expect(page.locator("#message")).to_contain_text("Undone: 2 marks")
    assert not marks()
