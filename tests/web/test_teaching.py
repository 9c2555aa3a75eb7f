import shutil
import time

from retrieval import Index, Project, Survey
from retrieval.web.scoring import BackgroundScoring
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, counts
from tests.web.driving import YELLOW, Gate


def index_of(folder):
    return Index.open(folder / "index" / "default")


def covers(client, id):
    return {item["name"]: item["cover"]["percent"] for item in client.get("photo", id=id)["items"] if item["cover"]}


def test_a_mark_teaches_the_other_photos_and_undoing_it_leaves_no_trace(client, folder):
    before = Survey.load(folder / "survey.json").plots, index_of(folder).species()
    client.decide("mark", "a", name=CALTHA, box=YELLOW)
    assert client.settle()["survey"]["changes"]["species"] == [{"name": CALTHA, "gained": 2, "lost": 0}]
    assert client.states("b")[CALTHA] == "pending"
    assert CALTHA in Survey.load(folder / "survey.json").plots[1].species

    client.decide("undo")
    client.settle()
    assert (Survey.load(folder / "survey.json").plots, index_of(folder).species()) == before
    client.decide("redo")
    client.settle()
    assert client.states("b")[CALTHA] == "pending" and counts(index_of(folder))[CALTHA] == 1


def test_undoing_a_mark_reaches_a_photo_that_is_gone_from_disk_and_cache(client, folder, tmp_path):
    client.decide("mark", "a", name=CALTHA, box=YELLOW)
    client.settle()
    (folder / "photos" / "b.jpg").unlink()
    shutil.rmtree(tmp_path / ".cache")
    client.decide("undo")
    assert client.settle()["survey"]["missing"] == 1
    assert client.states("b") == {POA: "pending"} and client.get("gallery", name=CALTHA) == []


def test_one_mark_can_be_removed_alone_even_one_that_review_did_not_make(client, folder):
    imported = index_of(folder).add_mark(folder / "photos" / "a.jpg", (20, 20, 20, 20), POA)
    client.get("status")
    client.decide("mark", "a", name=CALTHA, box=YELLOW)
    assert client.decide("unmark", "a", mark=imported) == f"Saved: a mark of {POA} removed from a."
    assert [mark["name"] for mark in client.get("photo", id="a")["marks"]] == [CALTHA]
    client.settle()
    assert len(index_of(folder).marks_on(folder / "photos" / "a.jpg")) == 1
    client.decide("undo")
    client.settle()
    assert [mark["name"] for mark in client.get("photo", id="a")["marks"]] == [POA, CALTHA]


def test_a_photos_marks_follow_a_correction_and_a_rejection(client, folder):
    client.decide("mark", "a", name="Calta palustris", box=YELLOW)
    client.settle()
    client.decide("correct", "a", name="Calta palustris", to=CALTHA)
    client.settle()
    assert counts(index_of(folder)).keys() == {POA, POPPY, GENTIAN, CALTHA}
    assert "1 mark removed" in client.decide("reject", "a", name=CALTHA)
    client.settle()
    assert CALTHA not in counts(index_of(folder))


def test_a_background_mark_is_no_species(client, folder):
    client.decide("mark", "c", name="Bare soil", box=YELLOW, background=True)
    client.settle()
    assert index_of(folder).info()["background_photos"] == 1 and client.states("c") == {POPPY: "pending"}
    assert client.get("photo", id="c")["map"]["others"][0]["name"] == "Bare soil"


def test_a_click_redraws_the_map_before_the_index_has_it(client, monkeypatch):
    with Gate(monkeypatch, Index, "healed"):
        client.decide("mark", "a", name=CALTHA, box=(240, 240, 240, 240))
        deadline = time.monotonic() + 60
        while CALTHA not in covers(client, "a") and time.monotonic() < deadline:
            time.sleep(0.02)
        assert 20 <= covers(client, "a")[CALTHA] <= 30


def test_a_mark_that_the_index_missed_is_taken_in_at_the_next_start(client, folder, open_project, monkeypatch):
    def full_disk(*arguments, **options):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("retrieval.index.storage.write_whole", full_disk)
        client.decide("mark", "a", name=CALTHA, box=YELLOW)
        assert "No space left" in client.settle()["jobs"]["scoring"]["error"]
    again = open_project(folder)
    again.settle()
    assert again.states("b")[CALTHA] == "pending"


def test_the_photo_on_screen_is_scored_first(client, monkeypatch):
    order, note = [], BackgroundScoring._note
    monkeypatch.setattr(BackgroundScoring, "_note", lambda *given: (order.append(given[1].quadrat_id), note(*given)))
    client.decide("mark", "d", name=GENTIAN, box=(170, 10, 310, 150))
    client.settle()
    assert list(dict.fromkeys(order)) == [*"dabc"]


def test_two_apps_on_one_folder_lose_no_mark(client, folder, open_project):
    apps = client, open_project(folder, "Colleague")
    for number in range(8):
        apps[number % 2].decide_at_once("mark", "ab"[number % 2], name=POA, box=(20 + number, 20) * 2)
    for app in apps * 2:
        app.get("status")
        assert not app.settle()["jobs"]["scoring"]["error"]
    assert counts(index_of(folder))[POA] == 3 + 8 and not Project.open(folder / "survey.json", heal=False).is_behind


def test_a_survey_that_another_request_read_first_is_caught_up_with(client, folder):
    colleague = Project.open(folder / "survey.json", "Colleague")
    colleague.mark("a", YELLOW, CALTHA)  # the first decision, which writes the survey too
    client.get("points")
    client.settle()
    assert client.states("b")[CALTHA] == "pending"


def test_changes_are_credited_to_all_the_marks_that_made_them(client, slow_scoring):
    client.decide("mark", "a", name=CALTHA, box=YELLOW)
    client.decide("mark", "c", name=POPPY, box=(20, 20, 20, 20))
    slow_scoring.open()
    assert client.settle()["survey"]["changes"]["causes"] == 2
    client.decide("mark", "c", name=POPPY, box=(30, 20, 30, 20))
    assert client.settle()["survey"]["changes"] == {"photos": 4, "causes": 1, "species": []}


def test_a_frame_limits_findings_and_can_be_reused(client):
    top_left = [(0, 0), (155, 0), (155, 155), (0, 155)]
    assert client.decide("frame", "a", corners=top_left, reach="visit") == "Saved: the frame set on 2 photos."
    client.settle()
    assert client.states("a") == {POA: "pending"} and covers(client, "a")[POA] > 95
    assert POA not in [name for name, state in client.states("b").items() if state == "pending"]
    assert client.get("photo", id="c")["frame"] is None
    client.decide("undo")
    client.settle()
    assert client.states("a").keys() == {POA, POPPY, GENTIAN}


def test_a_copied_project_teaches_its_own_index(folder, tmp_path, open_project):
    copy = open_project(shutil.copytree(folder, tmp_path / "copy"))
    copy.decide("mark", "a", name=VIOLA, box=YELLOW)
    copy.settle()
    assert VIOLA in counts(index_of(tmp_path / "copy")) and VIOLA not in counts(index_of(folder))


def test_photos_and_an_index_that_moved_apart_are_found_again(folder, tmp_path, open_project):
    for name in ("photos", "index"):
        shutil.move(folder / name, tmp_path / f"moved-{name}")
    client = open_project(folder)
    assert client.get("status")["survey"]["missing"] == 4
    assert client.decide("accept", "a", name=POA).startswith("Saved")
    assert "out of reach" in client.decide("mark", "a", name=CALTHA, box=YELLOW)
    assert client.run("relink", path=str(tmp_path / "moved-photos"))["result"]["missing"] == 0
    client.run("relink", path=str(tmp_path / "moved-index" / "default"))
    assert client.http.get(f"/photos/{client.get('photo', id='a')['key']}").status_code == 200
    assert open_project(folder).decide("mark", "a", name=CALTHA, box=YELLOW).startswith("Saved")
