import io
import zipfile
from pathlib import Path

from retrieval import Survey, export
from retrieval.web import scoring
from retrieval.web.scoring import BackgroundScoring
from tests.gbif_stand_in import IMAGES, SEARCH, serving
from tests.support import CALTHA, GENTIAN, POA, POPPY, add_photos, make_references, plot_image, rows_of, save
from tests.web.driving import YELLOW

INPUTS = {"folder": "references", "model": "colours", "photos": "photos", "sheet": "sheet.csv", "checklist": "list.txt"}


def test_the_inputs_are_shown_before_anything_runs(fresh, folder, embedded):
    before = sorted(folder.rglob("*"))
    seen = fresh.run("check", **INPUTS | {"photos": f'"{folder / "photos"}" '})["result"]
    assert (seen["photos"], seen["visits"], seen["withoutRow"]) == (5, 4, ["e"])
    assert seen["references"] == {GENTIAN: 3, POPPY: 3, POA: 3}
    assert len(seen["checklist"]["matched"]) == len(seen["checklist"]["missing"]) == 3
    assert sorted(folder.rglob("*")) == before and embedded() == 0
    for wrong, words in [
        ({"photos": "nowhere"}, "no such file"),
        ({"photos": "."}, "taken for quadrat photos"),
        ({"references": "fetch", "checklist": ""}, "Choose a checklist"),
        ({"references": "fetch", "months": "summer"}, "field season"),
    ]:
        assert words in fresh.run("check", **INPUTS | wrong)["error"]


def test_scoring_can_be_stopped_reviewed_and_resumed(fresh, folder, open_project, monkeypatch):
    show = BackgroundScoring._note

    def stop_after_one(*given):
        show(*given)
        fresh.app.jobs.stop("scoring")

    with monkeypatch.context() as patch:
        patch.setattr(BackgroundScoring, "_note", stop_after_one)
        fresh.run("setup", **INPUTS)
    again = open_project(folder)
    assert again.get("status")["survey"]["waiting"] == 4
    again.decide("mark", "a", name=CALTHA, box=YELLOW)
    assert again.settle()["survey"]["waiting"] == 4
    again.post("score")
    status = again.settle()["survey"]
    assert (status["waiting"], status["isStale"], again.states("b")[CALTHA]) == (0, False, "pending")


def test_a_long_run_saves_as_it_goes(fresh, folder, monkeypatch):
    saved, show = [], BackgroundScoring._note

    def count_saved(*given):
        show(*given)
        saved.append(sum(photo.status != "waiting" for photo in Survey.load(folder / "survey.json").plots))

    monkeypatch.setattr(scoring, "SAVE_SECONDS", 0)
    monkeypatch.setattr(BackgroundScoring, "_note", count_saved)
    fresh.run("setup", **INPUTS)
    assert saved == [0, 1, 2, 3, 4]


def test_a_project_with_no_references_is_taught_by_marks(fresh):
    assert fresh.run("setup", **INPUTS, references="marks")["state"] == "done"
    assert fresh.states("b") == {}
    fresh.decide("mark", "a", name=POA, box=(10, 10, 150, 150))
    assert fresh.settle()["jobs"]["scoring"]["state"] == "done"
    assert fresh.states("b") == {POA: "pending"}


def test_the_built_in_species_need_no_photos(fresh, monkeypatch):
    monkeypatch.setattr("retrieval.project.set_up.DEFAULT_MODEL", "colours")
    fresh.run("setup", **INPUTS, references="built-in")
    assert fresh.states("c")[POPPY] == "pending" and fresh.get("project")["index"]["photos"] == 0


def test_new_photos_join_a_reviewed_survey(client, folder):
    client.decide("reject", "a", name=POPPY)
    settings = client.get("project")["settings"]
    assert settings.items() >= {"references": "index", "photos": "photos", "checklist": "list.txt"}.items()
    save(plot_image(GENTIAN, seed=9), folder / "photos" / "f.jpg")
    client.run("setup", **settings)
    assert client.states("f") == {GENTIAN: "pending"} and client.states("a")[POPPY] == "rejected"
    (folder / "photos" / "a.jpg").unlink()
    assert client.run("setup", **settings)["state"] == "done" and client.states("a")[POPPY] == "rejected"
    save(plot_image(GENTIAN, seed=10), folder / "photos" / "a.jpg")
    assert "reviewed photos that are now missing" in client.run("setup", **settings)["error"]


def test_changing_the_inputs_keeps_the_results_until_there_are_newer(client, folder, monkeypatch):
    def exported():
        export(folder / "survey.json", "out.csv", force=True)
        return {(row["quadrat_id"], row["species"], row["cover"]) for row in rows_of(Path("out.csv"))}

    before = exported()
    save(plot_image(GENTIAN, seed=9), folder / "photos" / "f.jpg")
    with (folder / "sheet.csv").open("a") as sheet:
        sheet.write("f,East,2025-06-30\n")
    monkeypatch.setattr(BackgroundScoring, "request", lambda *given, **options: None)  # as if stopped at once
    client.run("setup", **client.get("project")["settings"])
    assert [photo.is_scored for photo in Survey.load(folder / "survey.json").plots] == [True] * 4 + [False] * 2
    assert exported() == {row for row in before if row[0] != "East"}


def test_a_survey_that_is_cut_short_is_made_anew(client, folder, open_project):
    client.decide("reject", "a", name=POPPY)
    (folder / "survey.json").write_bytes((folder / "survey.json").read_bytes()[:500])
    again = open_project(folder)
    assert "cut short" in again.get("status")["problem"]
    again.run("setup", **again.get("project")["settings"])
    assert again.states("a")[POPPY] == "rejected"


def test_the_audit_finds_a_wrong_label_and_it_can_be_removed(fresh, folder):
    make_references(folder / "references", count=6)
    [wrong] = add_photos(folder / "references" / POA, POPPY, count=1, first=70)
    fresh.run("setup", **INPUTS)
    [(doubted, _)] = fresh.run("audit")["result"]["doubtful"]
    assert doubted["name"] == wrong.name
    assert "Removed 0 references" in fresh.run("remove", references=[str(wrong)])["result"]
    assert "Removed 1 reference " in fresh.run("remove", references=[doubted["hash"]])["result"]
    pages = [fresh.get("references", species=POA, start=start, count=4) for start in (0, 4)]
    assert len({one["name"] for page in pages for one in page} - {wrong.name}) == sum(map(len, pages)) == 6
    assert fresh.get("status")["survey"]["isStale"] and wrong.exists()


def test_every_export_is_a_download(client, folder):
    def download(**options):
        job = client.run("export", **options)
        assert job["state"] == "done", job["error"]
        return {file["name"]: client.http.get(f"/{file['url']}").data for file in job["result"]}

    client.decide("accept", "a", name=POPPY)  # or the rejection would teach against it
    client.decide("reject", "c", name=POPPY)
    client.settle()
    before = set(folder.iterdir())
    assert {row["species"] for row in rows_of(download(format="long")["meadow-records.csv"].decode())} == {
        POA,
        POPPY,
        GENTIAN,
        "",  # a visit with no species keeps its row
    }
    assert list(download(format="vegan", values="cover")) == ["meadow-vegan.csv", "meadow-vegan-plots.csv"]
    assert POA.encode() in download(format="turboveg", values="braun-blanquet")["meadow-turboveg.csv"]
    assert zipfile.is_zipfile(io.BytesIO(download(format="xlsx")["meadow.xlsx"]))
    assert b"Rejected" in download(format="report")["meadow-report.html"]
    maps = zipfile.ZipFile(io.BytesIO(download(format="maps")["meadow-maps.zip"]))
    assert sorted(maps.namelist()) == ["a.png", "b.png", "c.png", "d.png", "legend.csv"]
    details = {"title": "Meadows of the valley", "contact": "Tester <t@example.org>", "licence": "CC-BY"}
    archive = zipfile.ZipFile(io.BytesIO(download(format="dwca", positions="none", **details)["meadow-dwca.zip"]))
    assert b"Meadows of the valley" in archive.read("eml.xml") and b"t@example.org" in archive.read("eml.xml")
    assert set(folder.iterdir()) == before


def test_a_fetch_can_be_stopped_and_goes_on_at_the_next_start(fresh, folder, open_project):
    def photos_asked_for():
        return [request.path for request in gbif.requests if request.path.startswith(IMAGES)]

    with serving() as gbif:
        gbif.on_request = lambda _: len(photos_asked_for()) > 8 and fresh.app.jobs.stop("setup")
        assert fresh.run("setup", **INPUTS, references="fetch", months="Jun-Jul")["state"] == "stopped"
        kept, again = len(list((folder / "fetched-references").rglob("*.jpg"))), open_project(folder)
        gbif.requests.clear()
        job = again.run("setup", **again.get("project")["settings"])
    assert job["state"] == "done" and "Trifolium repens" in "".join(job["notes"])
    assert gbif.asked(SEARCH)[0].query["month"] == ["6", "7"]
    assert kept > 0 and len(photos_asked_for()) == 4 * 6 - kept
    assert again.states("c")[POPPY] == "pending"
