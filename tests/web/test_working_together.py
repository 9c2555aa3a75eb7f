"""Finished figures, other copies and several tabs, in the page."""

import shutil

from playwright.sync_api import expect

from retrieval import Project
from tests.support import CALTHA, GENTIAN, POA, POPPY
from tests.web.driving import YELLOW, row, said


def test_new_figures_are_shown_and_taken_for_one_photo_or_for_all(page, client):
    for id in "ab":
        client.decide("finish", id, names=list(client.states(id)))
    client.decide("mark", "a", name=CALTHA, box=YELLOW)
    expect(page.locator("#offer")).to_contain_text(f"{CALTHA} present → 2")
    expect(page.locator("#all-offers")).to_contain_text("2 photos")
    page.locator("#take-offer").click()
    expect(row(page, CALTHA).locator(".cover")).to_contain_text("2")
    expect(page.locator("#all-offers")).to_contain_text("1 photo")
    page.locator("#all-offers").click()
    expect(page.locator("#offers li")).to_contain_text(f"b {CALTHA} absent → 2")
    page.locator("#confirm").click()
    said(page, "the new figures taken for b")
    expect(page.locator("li.photo.again")).to_have_count(1)


def test_a_colleagues_copy_is_combined_and_a_disagreement_settled(page, client, folder, tmp_path):
    Project.open(shutil.copytree(folder, tmp_path / "laptop") / "survey.json", "Colleague").reject("a", POPPY)
    client.decide("accept", "a", name=POPPY)
    page.locator("#tab-project").click()
    page.locator("#combine").click()
    page.get_by_label("Folder", exact=True).fill(str(tmp_path / "laptop"))
    page.locator("#confirm").click()
    said(page, "1 decision by Colleague. People disagree on 1 photo")
    page.locator("#tab-photos").click()
    expect(page.locator(".notice")).to_contain_text(f"Tester accepted {POPPY}, and Colleague rejected {POPPY}")
    row(page, POPPY).click()
    page.keyboard.press("r")
    expect(page.locator(".notice")).to_have_count(0)


def test_a_merge_and_a_combining_that_take_a_colleagues_work_ask_first(page, client, folder, tmp_path):
    theirs = Project.open(shutil.copytree(folder, tmp_path / "laptop") / "survey.json", "Colleague")
    theirs.rename(GENTIAN, POPPY, merge=True)
    client.decide("accept", "a", name=GENTIAN)
    assert client.run("combine", path=str(tmp_path / "laptop"))["code"] == "others_work"
    assert client.run("combine", path=str(tmp_path / "laptop"), force=True)["state"] == "done"

    client.app.open.project.under_name("Colleague").accept("b", POA)
    page.locator("#tab-references").click()
    page.locator("#species").get_by_role("link", name=POA).click()
    page.locator("#rename").click()
    page.keyboard.type(f"{POPPY}\n")
    expect(page.locator("dialog")).to_contain_text("You can undo that.")
    page.locator("#confirm").click()
    expect(page.locator("dialog")).to_contain_text(f"1 decision by Colleague would go to {POPPY}")
    assert POA in client.states("b")
    page.locator("#confirm").click()
    said(page, "Saved")
    assert POA not in client.states("b")


def test_a_name_given_in_one_tab_leaves_the_others_alone(page, client):
    (other := page.context.new_page()).goto(page.url)
    other.locator("#reviewer").click()
    other.keyboard.type("Zoë\n")
    expect(other.locator("#reviewer")).to_contain_text("Zoë")
    row(page, POA).click()
    page.keyboard.press("a")
    said(page, "accepted")
    assert [item["reviewer"] for item in client.get("photo", id="a")["items"] if item["name"] == POA] == ["Tester"]
