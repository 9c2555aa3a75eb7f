"""Seasons are added to a project, and taken out of it, in the app."""

import shutil
from pathlib import Path

from playwright.sync_api import expect

from retrieval import Survey
from tests.support import GENTIAN, plot_image, save
from tests.web.driving import said

RELEASED = Path(__file__).parents[1] / "fixtures" / "0.3"


def visits(folder):
    return {photo.quadrat_id: (photo.plot, photo.date) for photo in Survey.load(folder / "survey.json").plots}


def test_a_season_is_added_and_another_is_taken_out(page, client, folder):
    first = visits(folder)
    save(plot_image(GENTIAN, seed=9), folder / "next" / "a.jpg")
    (folder / "next.csv").write_text("file,plot,date\na,North,2026-07-01\n")
    page.locator("#tab-project").click()
    page.locator("#add-season").click()
    page.locator("input[name=photos]").fill("next")
    page.locator("input[name=sheet]").fill("next.csv")
    page.locator("#check").click()
    expect(page.locator("#understood")).to_contain_text("1of them new")
    page.locator("#start").click()
    said(page, "You can review each photo")
    client.settle()
    assert visits(folder) == first | {"next/a": ("North", "2026-07-01")}

    page.locator("#tab-project").click()
    expect(page.locator("#seasons")).to_contain_text("sheet.csv, next.csv")
    page.locator("#seasons .row", has_text="5 photos").get_by_role("button").click()
    expect(page.locator("dialog")).to_contain_text("5 photos of 4 visits (2025-06-30)")
    assert len(visits(folder)) == 6
    page.locator("#confirm").click()
    said(page, "Took 5 photos")
    assert list(visits(folder)) == ["next/a"]
    page.locator("#tab-photos").click()
    expect(page.locator("#photo-name")).to_have_text("next/a")


def test_only_the_photos_that_a_person_was_told_of_are_taken_out(client, folder):
    (folder / "photos" / "c.jpg").unlink()
    plan = client.run("take-out", missing=True)["result"]
    (folder / "photos" / "d.jpg").unlink()
    assert "nothing was taken out" in client.run("take-out", missing=True, photos=plan["photos"])["error"]
    assert len(visits(folder)) == 5


def test_a_project_of_an_earlier_release_takes_a_new_season(open_project, tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "released")
    client = open_project(folder)
    first, settings = visits(folder), client.get("project")["settings"]
    assert settings.items() >= {"photos": "photos", "sheet": "sheet.csv", "checklist": "list.txt"}.items()
    save(plot_image(GENTIAN, seed=9), folder / "next" / "a.jpg")
    assert client.run("setup", **settings | {"photos": "next", "sheet": ""})["state"] == "done"
    assert visits(folder) == first | {"next/a": (None, None)}
    assert [entry["path"] for entry in client.get("project")["survey"]["folders"]] == ["photos", "next"]
