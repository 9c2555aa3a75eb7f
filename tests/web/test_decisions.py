import shutil
from pathlib import Path
from urllib.parse import quote

import pytest

from retrieval import Index, RetrievalError, Survey
from retrieval.results.photo import Guess
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, rows_of
from tests.web.driving import YELLOW


def test_undo_and_redo_say_what_they_do_and_leave_other_reviewers_alone(client, folder, open_project):
    client.decide("reject", "a", name=POPPY)
    client.decide("correct", "a", name=GENTIAN, to=VIOLA)
    colleague = open_project(folder, "Colleague")
    colleague.decide("accept", "a", "b", name=POA)
    assert client.decide("undo") == f"Undone: {GENTIAN} corrected to {VIOLA} in a."
    assert client.decide("undo") == f"Undone: {POPPY} rejected in a."
    assert client.decide("undo") == "You have nothing to undo."
    assert client.decide("redo") == f"Redone: {POPPY} rejected in a."
    assert colleague.get("status")["survey"]["undo"] == f"{POA} accepted in 2 photos"
    assert client.states("a") == colleague.states("a") == {POA: "accepted", POPPY: "rejected", GENTIAN: "pending"}
    client.decide("finish", "c", names=[POPPY])
    assert client.decide("redo") == "You have nothing to redo."


def test_a_repeated_request_is_carried_out_once(client):
    client.decide("reject", "a", name=POPPY)
    client.decide("reject", "a", name=POA)
    assert client.decide("undo", request="1") == client.decide("undo", request="1") == f"Undone: {POA} rejected in a."
    assert client.states("a")[POPPY] == "rejected"


def test_each_tab_decides_under_its_own_name(client, slow_scoring):
    def decide(reviewer, **body):
        return client.http.post("/api/decide", json=body, headers={"Reviewer": quote(reviewer)}).json

    photos = {"a": client.get("photo", id="a")["key"]}
    decide("Zoë", action="reject", photos=photos, name=POPPY)
    client.post("reviewer", name="Other")
    decide("Other", action="accept", photos=photos, name=POA)
    reviewers = {item["name"]: item["reviewer"] for item in client.get("photo", id="a")["items"]}
    assert reviewers == {POPPY: "Zoë", POA: "Other", GENTIAN: ""}
    assert decide("Zoë", action="undo")["message"] == f"Undone: {POPPY} rejected in a."


def test_a_bulk_accept_leaves_a_tile_that_was_decided_since_it_was_chosen(client, slow_scoring):
    states = {card["id"]: card["state"] for card in client.get("gallery", name=POA)}
    client.decide("correct", "b", name=POA, to=VIOLA)
    assert "1 that changed" in client.decide("tiles", *states, verdict="accept", name=POA, states=states)
    assert (client.states("a")[POA], client.states("b")) == ("accepted", {POA: "rejected", VIOLA: "added"})


def test_accepting_a_doubtful_tile_replaces_its_rival(client):
    photo = client.app.files.photo("c").model_copy(deep=True)
    for tile in photo.findings[0].tiles:
        tile.runners_up = [Guess(species=GENTIAN, score=0.3)]
    client.app.files.put(photo, client.app.files.survey)
    [card] = [card for card in client.get("gallery", name=GENTIAN) if card["group"] == "doubtful"]
    client.decide("tiles", "c", verdict="accept", name=GENTIAN, states={"c": card["state"]})
    assert client.states("c") == {POPPY: "rejected", GENTIAN: "added"}


def test_finishing_keeps_the_figures_that_were_on_screen(client):
    seen = client.get("photo", id="b")
    client.decide("mark", "a", name=CALTHA, box=YELLOW)
    client.settle()
    client.decide("finish", "b", names=[POA], revision=seen["revision"])
    now = client.get("photo", id="b")
    assert (now["state"], now["map"]["others"], client.states("b")) == (
        "done",
        seen["map"]["others"],
        {POA: "accepted"},
    )
    assert [(one["name"], one["before"]) for one in now["offer"]] == [(CALTHA, None)]


def test_a_visit_that_was_on_screen_is_not_drawn(client):
    client.get("photo", id="b")
    client.http.get(f"/photos/{client.app.files.photo('c').key}/0,0,50,50")
    assert client.post("decide", action="sample", count=5)["photos"] == ["d"]


def test_decisions_survive_a_new_query_a_new_file_name_and_a_rename(client, folder):
    client.decide("reject", "a", name=POPPY)
    client.decide("accept", "a", name="poa_annua")
    index = Index.open(folder / "index" / "default")
    index.rename(POA, "Ochlopoa annua")
    index.query(shutil.move(folder / "photos" / "a.jpg", folder / "z.jpg"), recipe="fast", out=folder / "survey.json")
    client.get("status")
    assert client.states("z") == {POPPY: "rejected", "Ochlopoa annua": "accepted", GENTIAN: "pending"}


def test_a_correction_of_spelling_changes_the_name_or_says_why_not(client):
    client.decide("accept", "a", name="Hairy Bitter-cress")
    client.decide("correct", "a", name="Hairy Bitter-cress", to="Hairy bittercress")
    assert [name for name, state in client.states("a").items() if state == "added"] == ["Hairy bittercress"]
    assert "nothing was changed" in client.decide("correct", "a", name=POA, to="Poa annua L.")


def test_typed_cover_wins_until_it_is_taken_back(client):
    def cover():
        [figure] = [item["cover"] for item in client.get("photo", id="c")["items"]]
        return round(figure["percent"]), figure["source"]

    machine = cover()
    assert 20 <= machine[0] <= 30 and machine[1] == "machine, from tiles"
    client.decide("cover", "c", name=POPPY, cover="12,2 %")
    assert cover() == (12, "person")
    client.decide("cover", "c", name=POPPY, cover="2b", scale="braun-blanquet")
    assert cover() == (20, "person")
    client.decide("cover", "c", name=POPPY, cover="")
    assert cover() == machine
    client.decide("cover", "c", name=POPPY, cover="7")
    assert "corrected to" in client.decide("correct", "c", name=POPPY, to=VIOLA)
    assert client.get("photo", id="c")["items"][-1]["cover"]["percent"] == 7


def test_typed_names_are_there_at_the_next_start(client, folder, open_project):
    client.decide("accept", "a", name="Bellis perenis")
    client.decide("correct", "a", name="Bellis perenis", to="Bellis perennis")
    again = open_project(folder)
    assert [one["name"] for one in again.get("names") if one["source"] == "used"] == ["Bellis perennis"]


def test_a_sampled_visit_shows_nothing_until_it_is_listed(client):
    client.decide("finish", "c", names=[POPPY])
    client.decide("sample", count=5)
    told = [client.get("photo", id=id) for id in "abd"], client.get("overview"), client.get("species")
    assert POA not in str(told) and GENTIAN not in str(told) and client.get("gallery", name=POA) == []
    assert client.http.get("/map?id=a").status_code == 404
    [file] = client.run("export", format="long")["result"]
    assert {row["quadrat_id"] for row in rows_of(client.http.get(f"/{file['url']}").text.lstrip("\ufeff"))} <= {
        "c",
        "South",
    }
    assert "List its species first" in client.decide("accept", "a", name=POA)

    client.decide("list", "b", names=[POA, POPPY, VIOLA])
    assert [card["id"] for card in client.get("gallery", name=GENTIAN) if card["group"] == "pending"] == ["a"]
    assert "can't be listed blind now" in client.decide("list", "a", names=[POA])
    assert "must not teach" in client.decide("mark", "a", name=POA, box=[9, 9, 9, 9])
    assert client.get("status")["survey"]["undo"] == ""
    result = client.run("accuracy", truth="blind")["result"]
    assert (result["metrics"]["precision"], result["metrics"]["recall"]) == (2 / 3, 2 / 3)
    assert "precision of 0.667" in result["methods"] and not result["warning"]
    assert "agreement" in client.run("accuracy", truth="review")["result"]["warning"]


def test_a_released_survey_opens_whole_and_takes_decisions(tmp_path, open_project):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "0.2", tmp_path / "old")
    survey, client = Survey.load(folder / "survey.json"), open_project(folder)
    stored = {
        photo.quadrat_id: {item.name: item.state for item in survey.reviews()[photo].items} for photo in survey.plots
    }
    assert {id: client.states(id) for id in stored} == stored
    assert sum(len(client.get("photo", id=id)["marks"]) for id in stored) > 0
    first = next(iter(stored))
    assert client.decide("mark", first, name="Bellis perennis", box=[40, 40, 40, 40]).startswith("Saved")
    assert client.settle()["jobs"]["scoring"]["state"] == "done"
    assert (
        client.states(first).items()
        >= {name: state for name, state in stored[first].items() if state == "rejected"}.items()
    )
    assert "Bellis perennis" in [mark["name"] for mark in client.get("photo", id=first)["marks"]]


def test_a_survey_whose_decisions_have_gone_is_not_opened_as_new(client, folder, open_project):
    client.decide("accept", "a", name=POA)
    client.app.close()
    (folder / "review-decisions.sqlite").unlink()
    with pytest.raises(RetrievalError, match="decisions are not beside it"):
        open_project(folder)
