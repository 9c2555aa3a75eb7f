"""Quick keys and double clicks, while replies are late and out of order and the server is killed.

A script beside the page, which knows nothing of how that works, notes which picture was painted at each key or click.
Every stored answer must be one that was given to the picture of its point, by someone who had had time to see it.
"""

import os
import random
from collections import defaultdict

import pytest
from playwright.sync_api import expect

from retrieval import Project
from tests.support import GENTIAN, POA, POPPY
from tests.web.driving import key_for, place_on_screen
from tests.web.test_season import app_that_is_killed

SEEDS = int(os.environ.get("RETRIEVAL_TEST_PAGES", "1"))
NAMES = (POA, POPPY, GENTIAN, "Soil", "Another plant", "Can't tell")
LIVES, BURSTS = 2, 9

# A reply, or a request on its way out, is often held until a few later ones have passed. Some replies are lost.
UNRULY_FETCH = """(seed) => {
    const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
    const plainFetch = fetch;
    let held = [];
    const delay = () => new Promise((release) => held.push({ turns: Math.floor(random() * 5), release }));
    setInterval(() => {
        for (const { release } of held.filter((request) => request.turns-- <= 0).reverse()) release();
        held = held.filter(({ turns }) => turns >= 0);
    }, 25);
    window.fetch = async (url, { signal, ...options }) => {  // and aborting is too late to stop a reply
        if (random() < 0.3) await delay();
        const response = await plainFetch(url, options);
        await delay();
        if (url.endsWith("decide") && random() < 0.1) throw new TypeError("The reply was lost.");
        if (url.endsWith("decide") && response.ok) acknowledged(JSON.parse(options.body));
        return response;
    };
}"""

# A key that comes sooner than anyone can react, or after an undo that has not shown yet, is for no picture.
WITNESS = """() => {
    let paintedAt = new WeakMap();
    const onLoad = ({ target }) => requestAnimationFrame(() => paintedAt.set(target, performance.now()));
    document.addEventListener("load", onLoad, true);
    const note = (button, { timeStamp }) => {
        const image = document.querySelector("#spots image");
        if (button && timeStamp - paintedAt.get(image) >= 200)
            witness(image.getAttribute("href"), button.querySelector(".name").textContent);
    };
    const buttonOf = (key) =>
        [...document.querySelectorAll("#answers button")].find((button) => button.firstChild.textContent === key);
    const onKey = (event) => {
        if (event.key === "u") paintedAt = new WeakMap();
        note(buttonOf(event.key.toUpperCase()), event);
    };
    const onClick = (event) => event.detail < 2 && note(event.target.closest("#answers button"), event);
    addEventListener("keydown", onKey, true);
    addEventListener("click", onClick, true);
}"""


def picture_of(project, point):
    photo = project.files.photo(point.photo)
    return f"spots/{photo.key}/{point.x},{point.y}?turn={photo.turn}"


def burst(page, chance):
    """Look at the picture, answer it, and go on without looking."""
    name, other = chance.sample(NAMES, 2)
    place_on_screen(page)
    match chance.choice(["key", "keys", "double click", "correction", "late correction"]):
        case "key":
            page.keyboard.press(key_for(page, name))
        case "keys":
            page.keyboard.type(key_for(page, name) + key_for(page, other) * 2)
        case "double click":
            page.locator("#answers button", has_text=name).dblclick(delay=chance.choice([0, 150]))
        case "correction":
            page.keyboard.type(f"{key_for(page, name)}u{key_for(page, other)}")
        case "late correction":
            page.keyboard.press(key_for(page, name))
            place_on_screen(page)
            page.keyboard.type(f"u{key_for(page, other)}")


@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_stored_answer_belongs_to_the_picture_that_was_on_screen(tab, folder, seed):
    page, chance = tab, random.Random(seed)
    project = Project.open(folder / "survey.json")
    pictures = {point.id: picture_of(project, point) for point in project.draw_points(100, seed=seed)}
    given, acknowledged = defaultdict(set), []
    page.expose_function("acknowledged", lambda action: acknowledged.append(action))
    page.expose_function("witness", lambda picture, name: given[picture].add(name))
    page.add_init_script(f"({UNRULY_FETCH})({chance.randrange(1, 2**31 - 1)}); ({WITNESS})()")
    for _ in range(LIVES):
        with app_that_is_killed(page, folder):
            page.locator("#tab-points").click()
            for _ in range(BURSTS):
                burst(page, chance)
            key = key_for(page, POA)
        page.keyboard.type(key * 3)
        expect(page.locator("#banner")).to_contain_text("does not answer")
        page.keyboard.type(key * 3)
        page.once("dialog", lambda leaving: leaving.accept())

    log = Project.open(folder / "survey.json", heal=False).files.decisions.log
    stored = [
        entry.decision for entries in log.by_photo.values() for entry in entries if entry.decision.kind == "named"
    ]
    assert len(stored) >= LIVES * BURSTS // 2
    for answer in stored:
        assert (answer.name or "Can't tell") in given[pictures[answer.reference]]
    saved = {(action["point"], action["name"]) for action in acknowledged if action["action"] == "point"}
    assert saved and saved <= {(answer.reference, answer.name) for answer in stored}
