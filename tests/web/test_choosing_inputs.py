"""The folders and tables that a person chooses are the ones that are used."""

import shutil

import pytest
from playwright.sync_api import expect

from retrieval import Index
from tests.support import POA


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

    page, held = show(fresh), []
    page.locator("input[name=photos]").fill(before)
    page.route("**/api/folder", lambda route: held.append(route))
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
