"""A message on a page gives advice that can be followed there."""

import ast
import pickle
import re
from pathlib import Path

from playwright.sync_api import expect

import retrieval
from retrieval import Index, RetrievalError
from tests.gbif_stand_in import serving
from tests.support import GENTIAN, POA, POPPY, counts, geotag, plot_image, save
from tests.web.driving import hear_from_server, said

FOR_THE_TERMINAL = re.compile(r"(?<![\w-])--[a-z]|`retrieval[ .]|same command|command again")
# Folders, files and functions whose messages need an option or a command that the page never uses.
BEYOND_THE_PAGE = (
    "cli/",
    "demo/",
    "training/",
    "api.py",
    "building/distributed.py",
    "building/reindex.py",
    "building/vectors.py",
    "building/workers.py",
    "embedding/networks.py:_load",
    "outputs/positions.py",
    "outputs/submissions.py",
    "outputs/summaries.py:_first_rows",
    "references/fetching/fetch.py:fetch",
    "references/options.py",
    "scoring/geography.py",
    "scoring/recipe.py",
    "web/entrance.py",
    "web/server.py:serve",
)


def messages(node, place):
    """Each string but docstrings and `terminal_advice`, with its file and its outermost function or class."""
    match node:
        case ast.keyword(arg="terminal_advice") | ast.Assign(targets=[ast.Name(id="terminal_advice")]):
            return
        case ast.Expr(value=ast.Constant()):
            return
        case ast.Constant(value=str(text)):
            yield place, text
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name) if ":" not in place:
            place = f"{place}:{name}"
    for child in ast.iter_child_nodes(node):
        yield from messages(child, place)


def test_options_and_commands_are_named_only_in_terminal_advice():
    root = Path(retrieval.__file__).parent
    mixed = [
        (place, text)
        for file in root.rglob("*.py")
        for place, text in messages(ast.parse(file.read_bytes()), file.relative_to(root).as_posix())
        if FOR_THE_TERMINAL.search(text) and not place.startswith(BEYOND_THE_PAGE)
    ]
    assert mixed == []


def test_an_error_from_a_worker_keeps_its_cause_apart():
    error = pickle.loads(
        pickle.dumps(RetrievalError("It exists.", terminal_advice="Add --force.", code="would_replace"))
    )
    assert (str(error), error.cause, error.code) == ("It exists. Add --force.", "It exists.", "would_replace")


def test_errors_and_notes_reach_the_page_without_their_options(client, folder):
    job = client.run("rename", name=POA, to=POPPY)
    assert (job["error"], job["code"]) == (f"{POPPY} is already a species here.", "name_taken")
    client.run("remove", species=POA)
    geotag(folder / "photos" / "c.jpg")
    settings = client.get("project")["settings"] | {"references": "folder"}
    notes = client.run("setup", **settings)["notes"] + client.run("export", format="dwca", date="2025")["notes"]
    assert "3 kept out" in str(notes) and "camera recorded are left out" in str(notes) and "--" not in str(notes)
    client.run("setup", **settings | {"restore": True})
    assert counts(Index.open(folder / "index" / "default"))[POA] == 3
    assert not client.get("project")["settings"]["restore"]


def test_renaming_to_an_earlier_name_of_another_species_offers_to_merge(page, client, folder):
    client.run("rename", name=POPPY, to="Red poppy")
    page.locator("#tab-references").click()
    page.locator("#species").get_by_role("link", name=POA).click()
    page.locator("#rename").click()
    page.keyboard.type(f"{POPPY}\n")
    expect(page.locator("dialog")).to_contain_text("Red poppy is already a species here. The two become one")
    page.locator("#confirm").click()
    said(page, f"{POA} merged into Red poppy")
    client.settle()
    assert counts(Index.open(folder / "index" / "default")) == {"Red poppy": 6, GENTIAN: 3}


def test_a_removed_species_is_brought_back(page, client, folder):
    client.run("remove", species=POA)
    Index.open(folder / "index" / "default").remove(POPPY)  # which, unlike the page, sets nothing aside
    client.settle()
    (folder / "references" / POPPY).rename(folder / "elsewhere")
    page.locator("#tab-references").click()
    page.locator("#species").get_by_role("link", name=POA).click()
    page.locator("#restore").click()
    said(page, f"{POA} is back in the index, with 3 references.")
    page.locator("#species").get_by_role("link", name=POPPY).click()
    expect(page.locator(".gallery h2")).to_have_text(POPPY)
    page.locator("#restore").click()
    page.locator("#restore-from").click()
    page.get_by_role("button", name="elsewhere").click()
    expect(page.locator("dialog")).to_contain_text("3 photos")
    page.locator("#confirm").click()
    expect(page.locator("#cards .card")).to_have_count(3)
    assert counts(Index.open(folder / "index" / "default")) == {POA: 3, POPPY: 3, GENTIAN: 3}


def test_a_built_in_species_is_brought_back_with_no_photos(fresh, monkeypatch):
    monkeypatch.setattr("retrieval.project.set_up.DEFAULT_MODEL", "colours")
    fresh.run("setup", references="built-in", photos="photos")
    fresh.run("remove", species=POPPY)
    assert fresh.get("gaps")["removed"] == [POPPY]
    assert fresh.run("restore", species=POPPY)["result"] == f"{POPPY} is back in the index."
    assert POPPY in [one["name"] for one in fresh.get("index")] and fresh.get("gaps")["removed"] == []


def test_a_failed_download_offers_the_other_choices_and_goes_with_its_cause(fresh, show, monkeypatch):
    def fail(*_):
        raise OSError("No network")

    monkeypatch.setattr("retrieval.embedding.networks._create", fail)
    page = show(fresh)
    page.get_by_text("The built-in species").click()
    page.locator("#check").click()
    expect(page.locator("#start")).to_be_visible()
    page.locator("#start").click()
    expect(page.locator(".problem")).to_have_text("The model plantclef could not be downloaded or read. No network.")
    page.locator("#other-choices").get_by_role("button", name="My own photos").click()
    expect(page.locator("input[name=folder]")).to_be_visible()
    hear_from_server(page)
    assert page.locator(".problem").count() == 0


def test_the_built_in_species_are_not_offered_for_a_model_with_no_head(page, client):
    page.locator("#tab-project").click()
    page.locator("#change").click()
    expect(page.locator(".choice strong")).to_contain_text(["Keep", "My own", "Fetch"])
    expect(page.get_by_text("The built-in species")).to_have_count(0)
    assert "no built-in species" in client.run("check", references="built-in", photos="photos")["error"]


def test_replacing_a_reviewed_survey_is_offered_until_the_inputs_change(page, client, folder):
    client.decide("reject", "a", name=POPPY)
    save(plot_image(GENTIAN, seed=10), folder / "photos" / "a.jpg")
    page.locator("#tab-project").click()
    for button in ("#change", "#check", "#start"):
        page.locator(button).click()
    page.get_by_text("Replace the survey all the same").click()
    page.locator("input[name=sheet]").fill("")
    expect(page.locator(".problem, input[name=force]")).to_have_count(0)


def test_names_that_got_no_photo_are_shown_after_a_restart(fresh, folder, open_project, show):
    with serving():
        fresh.run("setup", references="fetch", model="colours", photos="photos", checklist="list.txt")
    page = show(open_project(folder))
    page.locator("#tab-project").click()
    expect(page.locator("#unserved")).to_contain_text("GBIF gave no photo for 2 names")
    expect(page.locator("#unserved li")).to_contain_text(["Trifolium repens: ", "Purple deadnettle: "])
