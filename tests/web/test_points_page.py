"""From photos of two years and two treatments to a table and a chart of change, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from retrieval import Project
from tests.project import trial
from tests.support import POA, rows_of
from tests.web.driving import key_for, place_on_screen, said
from tests.web.test_season import app_that_is_killed


def name_points(page, count):
    """By the keys that the page shows, and by name where it has none."""
    for _ in range(count):
        id, photo, y = place_on_screen(page)
        page.keyboard.press(key_for(page, trial.name_at(photo, y)))
        expect(page.locator(f'#spots[data-point="{id}"]')).to_have_count(0)
    return id


def enter(page, selector):
    page.locator(selector).focus()
    page.keyboard.press("Enter")


def test_points_and_results_by_keyboard_across_a_killed_server(tab, references, tmp_path, monkeypatch):
    page = tab
    trial.lay_out(tmp_path, monkeypatch)
    with app_that_is_killed(page, tmp_path):
        page.locator("select[name=model]").select_option("")
        page.locator("input[name=model]").fill("colours")
        page.locator("input[name=sheet]").fill("plots.csv")
        enter(page, "#check")
        expect(page.locator("#understood")).to_be_visible()
        enter(page, "#start")
        expect(page.locator("#photo-name")).to_be_visible()
        expect(page.locator("#work")).not_to_have_attribute("data-scoring", re.compile(".*"))
        enter(page, "#tab-points")
        expect(page.locator("#draw-points")).to_be_visible()
        page.keyboard.press("+")
        last = name_points(page, 12)
        page.keyboard.press("u")
        assert place_on_screen(page)[0] == last
        page.keyboard.press("-")
        expect(page.locator("#message")).to_contain_text("Can't tell")

    with app_that_is_killed(page, tmp_path):
        enter(page, "#tab-points")
        expect(page.locator("#named")).to_have_text("12 points named")
        name_points(page, 38)  # and so into the next round, which was drawn meanwhile
        expect(page.locator("#margins")).to_contain_text("±")
        enter(page, "#tab-results")
        page.locator("input[name=treatment]").focus()
        page.keyboard.press("Space")
        page.locator("select[name=change]").focus()
        page.keyboard.type("year")
        expect(page.locator("#summary")).to_contain_text("2024 to 2025")
        expect(page.locator("#results-methods")).to_contain_text("named 49 points")
        expect(page.locator("#work")).not_to_have_attribute("data-scoring", re.compile(".*"))
        page.reload()
        expect(page.locator("#contrasts")).to_contain_text("mown minus grazed")
        assert page.locator("#summary").evaluate("table => table.parentNode.clientHeight >= table.offsetHeight")
        files = {}
        for name in ("summary.csv", "chart.svg"):
            with page.expect_download() as download:
                enter(page, f'#downloads a[download="{name}"]')
            files[name] = download.value.path().read_text()
        page.locator("select[name=plot]").select_option("A")
        expect(page.locator("#visits figure")).to_have_count(2)

    changes = {row["treatment"]: row for row in rows_of(files["summary.csv"]) if row["species"] == POA}
    project = Project.open("survey.json", heal=False)
    named = {(id, point.box[1], point.name) for id in trial.PHOTOS for point in project.review(id).points if point.name}
    assert named and all(name == trial.name_at(id, y) for id, y, name in named)
    summary = project.summary(["treatment"], change="year")
    for treatment, true in (("mown", 100 * 27 / trial.SIDE), ("grazed", 100 * 2 / trial.SIDE)):
        row, written = trial.row_of(summary, treatment=treatment), changes[treatment]
        assert (float(written["change"]), float(written["margin"])) == pytest.approx((row["cover"], row["margin"]))
        assert trial.fits(row, true)
    assert "mown, 2024 to 2025" in files["chart.svg"]


def test_a_files_labels_are_settled_before_its_points_are_read(page, client, folder):
    def label(name):
        return page.locator("#codes tr", has=page.get_by_role("cell", name=name, exact=True))

    def names():
        return {point.label: (point.name, point.background) for point in client.app.open.project.review("a").points}

    (folder / "points.csv").write_text("file,x,y,species\na.jpg,20,20,POAN\na.jpg,200,200,S\na.jpg,9,300,OFF\n")
    page.locator("#tab-points").click()
    page.get_by_text("Points that you already have").click()
    page.locator("input[name=table]").fill("points.csv")
    page.locator("#read-points").click()
    label("S").locator("select").select_option("ground")
    label("S").locator("input").fill("Sand")
    label("POAN").locator("select").select_option("ground")
    label("POAN").locator("input").fill(POA)
    page.locator("#confirm").click()
    expect(page.locator("dialog .problem")).to_contain_text(f"the index has {POA} as a plant")
    assert names() == {}
    label("POAN").locator("select").select_option("plant")
    page.locator("#confirm").click()
    expect(page.locator("#reading")).to_contain_text("no answer until you say what they mean: OFF")
    assert (names()["POAN"], names()["S"]) == ((POA, False), ("Sand", True))

    page.locator("#change-codes").click()
    label("S").locator("input").fill("Gravel")
    page.locator("#confirm").click()
    said(page, "Saved: the meaning of 1 code.")
    assert names()["S"] == ("Gravel", True)
    expect(page.locator("#answers")).to_contain_text("Gravel")
