"""The folders and tables that a person chooses are the ones that are used."""

import shutil

import pytest
from playwright.sync_api import expect

from retrieval import Index
from tests.support import POA, counts
from tests.web.driving import hold


def test_a_pasted_path_needs_no_enter_and_a_wrong_one_is_refused(fresh, folder, show):
    def paste(path):
        page.get_by_role("textbox", name="Folder", exact=True).fill(str(path))
        page.locator("#confirm").click()

    page = show(fresh)
    page.locator("#browse-photos").click()
    paste(folder / "references" / "nowhere")
    expect(page.locator("dialog .problem")).to_contain_text("no such file or folder")
    paste(folder / "sheet.csv")
    expect(page.locator("dialog .problem")).to_contain_text("That is a file")
    paste(folder / "references" / POA)
    expect(page.locator("input[name=photos]")).to_have_value(f"references/{POA}")
    page.locator("#browse-sheet").click()
    paste(folder / "sheet.csv")
    expect(page.locator("input[name=sheet]")).to_have_value("sheet.csv")


@pytest.mark.parametrize("before", ["", "photos"])
@pytest.mark.parametrize("is_listed_first", [True, False])
def test_a_pasted_path_is_taken_whole_whenever_the_folder_is_listed(fresh, folder, show, before, is_listed_first):
    def paste():
        page.keyboard.insert_text(str(folder / "references" / POA))

    page = show(fresh)
    page.locator("input[name=photos]").fill(before)
    hold(page, "**/api/folder")
    page.locator("#browse-photos").click()
    expect(page.locator("dialog input")).to_be_focused()
    if not is_listed_first:
        paste()
    page.unroute("**/api/folder")
    if is_listed_first:
        expect(page.locator("dialog input")).to_have_value(str(folder / before))
        paste()
    expect(page.locator("dialog input")).to_have_value(str(folder / "references" / POA))
    page.locator("#confirm").click()
    expect(page.locator("input[name=photos]")).to_have_value(f"references/{POA}")


@pytest.mark.parametrize("job", ["check", "setup"])
def test_the_indexes_references_are_never_taken_for_quadrats(client, job):
    assert "taken for quadrat photos" in client.run(job, references="index", photos=".")["error"]


def test_nor_are_references_that_no_index_holds_yet(fresh, folder):
    def error(**settings):
        return fresh.run("check", **settings)["error"]

    assert "taken for quadrat photos" in error(references="marks", folder="references", photos=".")
    assert "taken for references" in error(references="folder", folder=".", photos="photos")
    shutil.move(folder / "references", folder / "fetched-references")
    assert "taken for quadrat photos" in error(references="built-in", photos=".")


def test_a_quadrat_photo_may_also_be_a_reference(client, folder):
    Index.open(folder / "index" / "default").add(folder / "photos" / "c.jpg", species="Soil", background=True)
    assert client.run("check", references="index", photos="photos")["result"]["photos"] == 5


def test_the_check_leaves_out_what_the_build_and_the_scoring_will(fresh, folder):
    whole = (folder / "photos" / "a.jpg").read_bytes()
    (folder / "photos" / "cut.jpg").write_bytes(whole[: len(whole) // 2])
    (folder / "photos" / "b.jpg").write_bytes((folder / "photos" / "b.jpg").read_bytes() + b"a phone's own data" * 9)
    (folder / "references" / POA / "empty.jpg").touch()
    shutil.copy(folder / "photos" / "c.jpg", folder / "references" / "loose.jpg")
    settings = {"folder": "references", "model": "colours", "photos": "photos"}
    checked = fresh.run("check", **settings)["result"]
    left_out = {"photos/cut.jpg", "photos/e.jpg", "references/loose.jpg", f"references/{POA}/empty.jpg"}
    assert {file["path"] for file in checked["unread"]} == left_out
    fresh.run("setup", **settings)
    assert checked["references"] == counts(Index.open(folder / "index" / "default"))
    assert {file["path"] for file in fresh.get("project")["survey"]["unread"]} == {"cut", "e"}


def test_a_checklist_that_matches_nothing_is_refused_unless_marks_are_to_teach(fresh, folder):
    (folder / "list.txt").write_text("Abies alba\nAcer campestre")
    settings = {"folder": "references", "model": "colours", "photos": "photos", "checklist": "list.txt"}
    assert "No name in" in fresh.run("check", **settings)["error"]
    assert fresh.run("check", **settings, references="marks")["state"] == "done"
    fresh.run("setup", **settings | {"checklist": ""})
    assert "No name in" in fresh.run("check", **settings, references="index")["error"]
