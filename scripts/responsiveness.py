"""How quickly the command starts, and how the app answers with 600 photos while a job runs. Needs Chromium."""

import os
import random
import re
import secrets
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from itertools import chain

from common import Herbs, machine, parser, show, timed
from PIL import Image
from playwright.sync_api import sync_playwright

from retrieval import Index, Project, RetrievalError
from retrieval.results.photo import Photo

PHOTOS, FINISHED, UNSEEN, ROUNDS, MARKS, POINTS = 600, 500, 50, 8, 3, 60
COMMAND = [sys.executable, "-m", "retrieval"]
# From the next key or click to the frame after the page first fits the condition.
WATCH = """() => ({seconds: new Promise((resolve, reject) => {
    let start;
    for (const kind of ["keydown", "click"]) {
        addEventListener(kind, (event) => (start ??= event.timeStamp), {capture: true, once: true});
    }
    new MutationObserver((_, observer) => {
        if (!start || !(UNTIL)) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - start) / 1000)));
    }).observe(document.body, {subtree: true, childList: true, characterData: true, attributes: true});
    setTimeout(() => reject(new Error("The page never showed it.")), 90000);
})})"""


def start_up(*arguments):
    return [timed(lambda: subprocess.run([*COMMAND, *arguments], check=True, capture_output=True))[0] for _ in range(5)]


def make_season(herbs, marks):
    """A season late in its review, of copies of a few photos, and some new photos that are not in the cache."""
    folder = herbs.fresh("season")
    index = Index.open(shutil.copytree(herbs.index.path, folder / "index"))
    survey = index.query(herbs.photos("tune"))
    originals, survey.plots = survey.plots, []
    for number in range(PHOTOS):
        original = originals[number % len(originals)]
        # Decisions go by the picture, so each copy needs an identity of its own. The last ones are marked.
        identity = original.identity if number >= PHOTOS - len(originals) else secrets.token_hex(16)
        survey.plots.append(original.model_copy(update={"quadrat_id": f"{number:03}", "identity": identity}))
    for number in range(UNSEEN):
        with Image.open(originals[number % len(originals)].path) as image:
            image.rotate(random.uniform(1, 359)).save(path := folder / f"new-{number}.jpg")
        survey.plots.append(Photo(quadrat_id=path.stem, path=str(path.resolve())))
    survey.save(folder / "survey.json")
    project = Project.open(folder / "survey.json")
    for number, photo in enumerate(survey.plots[:FINISHED]):
        if number % 5 == 0 and photo.species:
            project.reject(photo.quadrat_id, photo.species[-1])
        project.finish(photo.quadrat_id)
    marked = [photo for photo in survey.plots[PHOTOS - len(originals) : PHOTOS] if photo.findings]
    for number in range(marks):
        photo = marked[number % len(marked)]
        finding = random.choice(photo.findings)
        left, top, right, bottom = finding.tiles[0].box
        with suppress(RetrievalError):  # that place is marked already
            project.mark(
                photo.quadrat_id, (random.randrange(left, right), random.randrange(top, bottom)) * 2, finding.name
            )
    project.score(lambda: [photo.quadrat_id for photo in survey.plots[:PHOTOS]])
    return folder


class Reviewer:
    """Times each action from the key or click until the page shows its result."""

    def __init__(self, page, species):
        self.page, self.species, self.seconds = page, species, defaultdict(list)

    def read(self, expression):
        return self.page.evaluate(f"() => {expression}")

    def wait(self, expression):
        self.page.wait_for_function(f"() => {expression}", polling=5, timeout=120_000)

    def watch(self, until):
        """The page keeps the time itself, since asking it would take longer than some actions do."""
        return self.page.evaluate_handle(WATCH.replace("UNTIL", until))

    def time(self, name, action, until):
        watch = self.watch(until)
        action()
        self.seconds[name].append(watch.evaluate("watch => watch.seconds"))

    def press(self, name, key, until):
        self.time(name, lambda: self.page.keyboard.press(key), until)

    def decide(self, name, key, start="Saved"):
        self.press(name, key, f"{text('#message')}?.startsWith('{start}')")

    def change(self, name, key, selector):
        self.press(name, key, f"{text(selector)} !== {self.read(text(selector))!r}")

    def go(self, name, tab, until):
        self.time(name, lambda: self.read(f"document.querySelector('#tab-{tab}').click()"), until)

    def review(self):
        for _ in range(ROUNDS):
            if not self.read(SCORING):
                self.read("fetch('api/score', {method: 'POST', headers: {'Content-Type': 'application/json'}})")
                self.wait(SCORING)
            self.change("Go to the next photo", "ArrowRight", "#photo-name")
            self.decide("Accept or reject", "a")
            self.decide("Accept or reject", "r")
            self.decide("Undo", "u", "Undone")
            self.page.keyboard.type(f"n{self.species}")
            self.decide("Add a species", "Enter")
            time.sleep(1)
            self.change("Finish, and open the next", "f", "#photo-name")
            self.go("Open the galleries", "species", "document.querySelector('#cards .card')")
            self.wait("location.hash.startsWith('#species/')")
            self.change("Open the next species", "ArrowDown", "#species-name")
            self.page.keyboard.press("s")
            self.decide("Accept a page of tiles", "a")
            self.decide("Undo", "u", "Undone")
            self.go("Go back to the photos", "photos", "document.querySelector('#items')")
            time.sleep(0.3)

    def mark(self, number):
        version = "document.querySelector('#map')?.getAttribute('href')"
        before, box = self.read(version), self.page.locator("#picture").bounding_box()
        self.page.mouse.click(box["x"] + box["width"] * (number + 1) / (MARKS + 1), box["y"] + box["height"] / 2)
        self.page.keyboard.type(self.species, delay=1000 / len(self.species))
        stages = {
            "Save a mark": f"{text('#message')}.startsWith('Saved')",
            "The map is redrawn": f"{version} !== {before!r}",
            "The open photo is scored again": "document.querySelector('#work').dataset.scored > 0",
            f"All {PHOTOS} are scored again": f"(window.began ||= {SCORING}) && !{SCORING}",
        }
        if number < MARKS - 1:
            stages.popitem()  # it takes long, so it is timed once
        watches = {name: self.watch(until) for name, until in stages.items()}
        self.page.keyboard.press("Enter")
        for name, watch in watches.items():
            self.seconds[name].append(watch.evaluate("watch => watch.seconds"))
        self.read("document.querySelector('#stop')?.click()")
        self.wait(f"!{SCORING}")

    def points(self):
        """One a second, and on into the second round, which is drawn meanwhile."""
        shown = "document.querySelector('#spots')?.dataset.point"
        self.go("Open the Points tab", "points", "document.querySelector('#draw-points')")
        self.press("Draw the first round", "+", shown)
        keys = [key.lower() for key in self.page.locator("#answers button:has(.swatch) kbd").all_inner_texts()[:5]]
        for _ in range(POINTS):
            time.sleep(1)
            self.press(
                "The next point shows",
                random.choice(keys),
                f"({shown} ?? {self.read(shown)!r}) !== {self.read(shown)!r}",
            )


def text(selector):
    return f"document.querySelector('{selector}')?.textContent"


SCORING = "document.querySelector('#work').hasAttribute('data-scoring')"


def page_timings(url, species):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        reviewer = Reviewer(page, species)
        seconds, _ = timed(lambda: (page.goto(f"{url}#photos/{PHOTOS - 1}"), reviewer.wait(text("#photo-name"))))
        reviewer.seconds["Open the page"].append(seconds)
        for number in range(MARKS):
            reviewer.mark(number)
        yield "Marks", reviewer.seconds
        for number, job in enumerate(["While new photos are embedded", "While all are scored again"]):
            reviewer = Reviewer(page, species)
            page.goto(f"{url}#photos/{(first := FINISHED + 3 * ROUNDS * number)}")
            reviewer.wait(f"{text('#photo-name')} === '{first}'")
            reviewer.review()
            yield job, reviewer.seconds
            if not number:
                reviewer.wait(f"{text('#work')}.includes('again')")
        reviewer = Reviewer(page, species)
        reviewer.wait(f"!{SCORING}")
        reviewer.points()
        yield "Points", reviewer.seconds


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--marks", type=int, default=0, help="how many the season has already")
    herbs = Herbs(options := arguments.parse_args())
    commands = {
        "`retrieval --help`": start_up("--help"),
        "`retrieval info`": start_up("info", "--index", herbs.index.path),
    }
    app = [*COMMAND, "app", make_season(herbs, options.marks), "--no-browser"]
    print(f"{machine()}, with a load of {os.getloadavg()[0]:.1f} at the start")
    with subprocess.Popen(app, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())[0]
            for title, times in chain([("Start-up", commands)], page_timings(url, herbs.index.species()[-1].name)):
                rows = [
                    (name, len(own), f"{statistics.median(own):.2f}", f"{max(own):.2f}") for name, own in times.items()
                ]
                show(rows, [title, "Times", "Median, s", "Worst, s"])
        finally:
            server.kill()


if __name__ == "__main__":
    main()
