import logging
import os
import re
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from retrieval import Project
from retrieval.web.app import App
from retrieval.web.server import create_app
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, build, make_references, plot_image, save
from tests.web.driving import Client, Gate

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
# Each new window would load the address bar's own pages, which takes as long as loading ours.
UNUSED_FEATURES = "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "SpareRendererForSitePerProcess"
PHOTOS = {"a": [POA, POPPY, GENTIAN, CALTHA], "b": [CALTHA, POA], "c": [POPPY], "d": [POA, GENTIAN]}
SHEET = "file,plot,date\na,North,2025-06-30\nb,North,2025-06-30\nc,South,2025-06-30\nd,East,2025-06-30\n"
PATIENCE = 120_000  # in milliseconds. Only a test that fails waits for so long.
expect.set_options(timeout=PATIENCE)


def scored_meadow(parent):
    folder = parent / "meadow"
    index = build(make_references(folder / "references"), folder / "index" / "default")
    for seed, (name, plants) in enumerate(PHOTOS.items()):
        save(plot_image(*plants, seed=101 + seed), folder / "photos" / f"{name}.jpg")
    (folder / "photos" / "e.jpg").write_text("hello")
    (folder / "sheet.csv").write_text(SHEET)
    (folder / "list.txt").write_text("\n".join([POA, POPPY, GENTIAN, VIOLA, "Trifolium repens", "Purple deadnettle"]))
    tables = {"plots": folder / "sheet.csv", "checklist": folder / "list.txt"}
    index.query(folder / "photos", recipe="fast", out=folder / "survey.json", **tables)


@pytest.fixture
def folder(tmp_path, copy_of, caplog):
    """A project. Photos a and b are one visit, and hold a yellow plant that the index lacks. Photo e is broken."""
    caplog.set_level(logging.INFO, "retrieval")
    copy_of(scored_meadow)
    return tmp_path / "meadow"


@pytest.fixture
def open_project():
    opened = []

    def open_project(folder, reviewer="Tester"):
        opened.append(App(folder / "survey.json", reviewer))
        return Client(opened[-1])

    yield open_project
    for project in opened:
        project.close()


@pytest.fixture
def client(folder, open_project):
    return open_project(folder)


@pytest.fixture
def fresh(folder, open_project):
    """The same inputs, with no index or survey yet."""
    shutil.rmtree(folder / "index")
    (folder / "survey.json").unlink()
    return open_project(folder)


@pytest.fixture
def slow_saves(client, monkeypatch):
    with Gate(monkeypatch, Project, "_record") as gate:
        yield gate


@pytest.fixture
def slow_scoring(client, monkeypatch):
    with Gate(monkeypatch, Project, "score") as gate:
        yield gate


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        # Only the last such option counts, so Playwright's own list is looked up and repeated.
        plain = playwright.chromium.launch(executable_path=CHROMIUM)
        command = plain.new_browser_cdp_session().send("SystemInfo.getInfo")["commandLine"]
        plain.close()
        features = ",".join([*re.findall(r"--disable-features=(\S+)", command), *UNUSED_FEATURES])
        options = ["--disable-gpu", f"--disable-features={features}"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=options)


@pytest.fixture
def tab(browser):
    """It fails on any error in a script, and on any request that would leave this computer."""
    faults = []
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        context.set_default_timeout(PATIENCE)
        context.on("weberror", lambda fault: faults.append(fault.error))
        context.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield context.new_page()
    assert faults == []


@pytest.fixture
def show(tab):
    """Opens a client's project in the tab, on a new port."""
    servers = []

    def show(client, address=""):
        servers.append(server := make_server("127.0.0.1", 0, None, threaded=True))
        server.app = create_app(client.app, server.port)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        tab.goto(f"http://127.0.0.1:{server.port}/{address}")
        return tab

    yield show
    for server in servers:
        server.shutdown()


@pytest.fixture
def page(client, show):
    """The project's page, on photo a."""
    page = show(client)
    expect(page.locator("#photo-name")).to_have_text("a")
    return page
