from playwright.sync_api import expect

from tests.frames.drawn import FRAMES, SIZE, framed_survey, overlap
from tests.web.driving import hold, said


def test_a_page_of_frames_is_corrected_accepted_and_undone(tmp_path, copy_of, open_project, show):
    copy_of(framed_survey)
    client = open_project(tmp_path / "framed")
    project, page = client.app.open.project, show(client)
    cards = page.locator(".frame-card")
    hold(page, "**/previews/*")
    page.locator("#all-frames").click()
    expect(cards).to_have_count(4)
    expect(cards.first).to_contain_text("barenone found")
    page.keyboard.press("a")
    said(page, "nothing was accepted")
    page.unroute("**/previews/*")

    page.locator("[data-photo=cut] .toggle").click()
    turned = page.locator("[data-photo=turned]")
    photo = turned.locator("image").bounding_box()
    corner = turned.locator(".corner .centre").first.bounding_box()
    page.mouse.move(corner["x"] + corner["width"] / 2, corner["y"] + corner["height"] / 2)
    page.mouse.down()
    page.mouse.move(photo["x"], photo["y"])
    page.mouse.up()
    expect(page.locator("#frame-sheet")).to_have_attribute("aria-busy", "false")
    page.keyboard.press("a")
    said(page, "the frame set on 4 photos")
    expect(page.locator("#frames-done")).to_be_visible()
    assert overlap(project.review("slanted").frame, FRAMES["slanted"]) > 0.95
    assert max(map(abs, project.review("turned").frame[0])) <= 2
    assert project.review("cut").frame[2] == project.review("bare").frame[2] == SIZE

    page.keyboard.press("u")
    expect(cards).to_have_count(4)
