"""How quickly the command starts, and how the review page fares with 600 plots. Needs Chromium."""

import re
import shutil
import statistics
import subprocess
import sys

from common import Herbs, machine, parser, show, timed
from playwright.sync_api import expect, sync_playwright

from retrieval import Index

PLOTS = 600
COMMAND = [sys.executable, "-m", "retrieval"]


def start_up(*arguments):
    runs = (timed(lambda: subprocess.run([*COMMAND, *arguments], check=True, capture_output=True)) for _ in range(7))
    return statistics.median(seconds for seconds, _ in runs)


def page_timings(url):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()

        def wait(selector, text):
            page.wait_for_function(
                "([at, text]) => document.querySelector(at).textContent.includes(text)", arg=[selector, text]
            )

        def press(key, selector, text):
            page.evaluate("document.querySelector('#message').textContent = ''")
            return timed(lambda: (page.keyboard.press(key), wait(selector, text)))[0]

        yield "Open the page", timed(lambda: (page.goto(url), wait("#plot-name", "000")))[0]
        expect(page.locator("#plots li")).to_have_count(PLOTS)
        steps = [(press("a", "#message", "Saved"), press("ArrowRight", "#plot-name", f"{n:03}")) for n in range(1, 11)]
        yield "Save a decision (median of 10)", statistics.median(step[0] for step in steps)
        yield "Go to the next plot (median of 10)", statistics.median(step[1] for step in steps)


def main():
    herbs = Herbs(parser(__doc__).parse_args())
    rows = [
        ("`retrieval --help`", start_up("--help")),
        ("`retrieval info`", start_up("info", "--index", herbs.index.path)),
    ]
    folder, photos = herbs.fresh("season"), herbs.photos("test")
    index = Index.open(shutil.copytree(herbs.index.path, folder / "index"))
    for number in range(PLOTS):
        (folder / f"{number:03}.jpg").symlink_to(photos[number % len(photos)].resolve())
    survey = index.query(folder)
    survey.save(folder / "survey.json")
    with subprocess.Popen(
        [*COMMAND, "review", folder / "survey.json", "--no-browser"], stdout=subprocess.PIPE
    ) as server:
        try:
            rows += page_timings(re.search(r"http://\S+", server.stdout.readline().decode())[0])
        finally:
            server.terminate()
    index.add_crop(photos[0], (0, 0, 300, 300), "ground", background=True)
    rows.append(
        (f"Score {PLOTS} plots again after a box", timed(lambda: index.rescore(survey).save(folder / "again.json"))[0])
    )
    print(machine())
    show([(name, f"{seconds:.2f}") for name, seconds in rows], ["", "Seconds"])


if __name__ == "__main__":
    main()
