"""A whole season in Chromium, with no command but `retrieval app`."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.gbif_stand_in import serving
from tests.support import CALTHA, GENTIAN, POA, POPPY, plot_image, rows_of, save
from tests.web.driving import look, name_it, on_photo, row, said

LAUNCH = """
import os

from retrieval.cli import main
from tests.support import use_colour_model

os.fsync = os.nice = lambda _: 0
use_colour_model()
main()
"""


@contextmanager
def app_that_is_killed(page, folder):
    command = [sys.executable, "-c", LAUNCH, "app", folder, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]) as process:
        try:
            page.goto(re.search(r"http://\S+", process.stdout.readline())[0])
            yield
        finally:
            process.kill()


def test_from_a_checklist_to_a_reviewed_export_with_cover(tab, tmp_path):
    page, project = tab, tmp_path / "season"
    save(plot_image(POA, POPPY, GENTIAN, CALTHA, seed=1), tmp_path / "camera" / "a.jpg")
    save(plot_image(CALTHA, POA, seed=1), tmp_path / "camera" / "b.jpg")
    save(plot_image(POPPY, POPPY, seed=3), tmp_path / "camera" / "c.jpg")
    (tmp_path / "checklist.txt").write_text(f"{POA}\n{POPPY}\n{GENTIAN}\nNomen nudum\n")

    with serving(), app_that_is_killed(page, project):
        page.get_by_text("Fetch photos for my checklist").click()
        page.locator("select[name=model]").select_option("")
        page.locator("input[name=model]").fill("colours")
        page.locator("input[name=photos]").fill(str(tmp_path / "camera"))
        page.locator("#browse-checklist").click()
        page.get_by_role("button", name="Up").click()
        page.get_by_role("button", name="checklist.txt").click()
        page.locator("#check").click()
        expect(page.locator("#understood")).to_contain_text("The checklist has 4 names")
        assert list(project.iterdir()) == []
        page.locator("#start").click()
        expect(page.locator("#photo-name")).to_have_text("a")
        page.locator("#reviewer").click()
        page.keyboard.type("Tester\n")
        expect(page.locator("#reviewer")).to_contain_text("Tester")
        row(page, GENTIAN).click()
        page.keyboard.press("r")
        page.mouse.click(*on_photo(page, 0.75, 0.75))
        name_it(page, CALTHA, is_new=True)
        said(page, f"Saved: a mark of {CALTHA}")
    expect(page.locator("#banner")).to_contain_text("does not answer")

    with app_that_is_killed(page, project):
        page.locator("#tab-project").click()
        page.locator("#score").click()  # the first scoring may have been cut short
        expect(page.locator("#changes")).to_be_visible()
        page.locator("#tab-photos").click()
        expect(row(page, GENTIAN)).to_contain_text("rejected")
        look(page)
        page.keyboard.press("f")
        expect(page.locator("#photo-name")).to_have_text("b")

        page.locator("#tab-accuracy").click()
        page.locator("#draw").click()  # only c has not been seen
        page.locator("#list-next").click()
        expect(page.locator("#blind")).to_be_visible()
        assert POPPY not in page.locator("body").inner_text()
        page.keyboard.type("npapaver r\n")
        said(page, "put on the blind list")
        page.reload()
        expect(page.locator("#blind-list")).to_contain_text(POPPY)
        page.keyboard.type("f\n")
        row(page, POPPY).click()
        page.keyboard.type("v60\n")
        said(page, "set to 60%")
        look(page)
        page.keyboard.press("f")
        expect(page.locator("#photo-name")).to_have_text("b")
        look(page)
        page.keyboard.press("f")
        expect(page.locator("#finished")).to_have_text("3 of 3 visits finished")
        page.locator("#tab-accuracy").click()
        expect(page.locator("#methods")).to_contain_text("precision of 1.000")

        page.locator("#tab-export").click()
        page.get_by_text("Table of records").click()
        page.get_by_text("Only the finished visits").click()
        with page.expect_download() as download:
            page.locator("#download").click()
        rows = rows_of(download.value.path())

    confirmed = "machine, confirmed by a person"
    assert {
        (row["quadrat_id"], row["species"]): (row["identified_by"], round(float(row["cover"]) / 5) * 5) for row in rows
    } == {
        ("a", POA): (confirmed, 25),
        ("a", POPPY): (confirmed, 25),
        ("a", CALTHA): ("person", 25),
        ("b", POA): (confirmed, 25),
        ("b", CALTHA): (confirmed, 25),
        ("c", POPPY): (confirmed, 60),
    }
    assert {row["reviewer"] for row in rows} == {"Tester"}
