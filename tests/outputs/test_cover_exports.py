from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pytest
from dwca.read import DwCAReader

from retrieval import Project, RetrievalError, evaluate, export
from retrieval.decisions.cover_scale import TypedCover, braun_blanquet
from retrieval.outputs import report
from retrieval.outputs.tables import survey_csv, survey_text
from retrieval.results.cover import Cover, Region, encoded_map
from tests.support import CALTHA, GENTIAN, POA, POPPY, plot_image, rows_of, save
from tests.survey.exported import archive, species


def mapped(*plants):
    regions = [Region(names=names, is_plant=True, percent=percent) for *names, percent in plants]
    regions.append(Region(is_plant=False, percent=100 - sum(region.percent for region in regions)))
    basis = {name: "tiles" for region in regions for name in region.names}
    return Cover(regions=regions, basis=basis, map=encoded_map(np.ones((2, 2), np.uint8)))


@pytest.fixture
def project(index, tmp_path):
    """One visit in two photos. The first has 40% grass and 20% poppy, and the second 10% grass."""
    save(plot_image(POA, POPPY), tmp_path / "plots" / "1.jpg")
    save(plot_image(POA), tmp_path / "plots" / "2.jpg")
    Path("sheet.csv").write_text("file,plot,date\n1,A,2025-06-30\n2,A,2025-06-30\n")
    survey = index.query("plots", grid=[4], plots="sheet.csv")
    survey.plots[0].cover, survey.plots[1].cover = mapped((POA, 40), (POPPY, POA, 20)), mapped((POA, 10))
    for finding in (finding for photo in survey.plots for finding in photo.findings):
        finding.tiles = []  # a verdict on a tile would teach, and these maps would be drawn anew
    survey.save("survey.json")
    return Project.open("survey.json")


def matrix(values="cover", format="vegan"):
    export("survey.json", "m.csv", format=format, values=values, force=True)
    return [{name: cell for name, cell in row.items() if name != "quadrat_id"} for row in rows_of(Path("m.csv"))]


def test_a_visits_photos_are_averaged(project):
    assert matrix() == [{POA: "25.0", POPPY: "10.0"}]
    assert [(row["total_cover"], row["bare_ground"]) for row in rows_of(Path("m-plots.csv"))] == [("35.0", "65.0")]
    assert {(row["organismQuantity"], row["organismQuantityType"]) for row in archive()[1]} == {
        ("25.0", "percentageCoverage"),
        ("10.0", "percentageCoverage"),
    }
    assert {row["cover"] for row in rows_of(survey_csv(project.survey).decode("utf-8-sig"))} == {
        "40.0",
        "20.0",
        "10.0",
    }
    assert "40%" in survey_text(project.survey) and "seen from above" in survey_text(project.survey)


@pytest.mark.parametrize(
    ("values", "kind"), [("cover", "percentageCoverage"), ("braun-blanquet", "braunBlanquetScale")]
)
def test_an_archive_has_gbifs_terms_for_cover_and_the_visits_totals(project, values, kind):
    export("survey.json", "a.zip", values=values)
    with DwCAReader("a.zip") as read:
        rows = {row.rowtype: row.data for row in read.rows[0].extensions}
    darwin_core, gbif = "http://rs.tdwg.org/dwc/terms/", "http://rs.gbif.org/terms/1.0/"
    assert rows[f"{darwin_core}Occurrence"][f"{darwin_core}organismQuantityType"] == kind
    assert rows[f"{gbif}Releve"] == {f"{gbif}coverTotalInPercentage": "35.0"}
    measured = rows[f"{darwin_core}MeasurementOrFact"]
    assert [measured[f"{darwin_core}measurement{part}"] for part in ("Type", "Value")] == ["bare ground", "65.0"]
    export("survey.json", "a.zip", values="presence")
    assert set(ZipFile("a.zip").namelist()) == {"event.txt", "occurrence.txt", "meta.xml", "eml.xml"}


def test_cover_follows_decisions_and_renames(project, index):
    project.correct("1", POPPY, CALTHA)
    index.rename(POA, "Ochlopoa annua")
    assert matrix() == [{"Ochlopoa annua": "25.0", CALTHA: "10.0"}]
    project.reject("1", CALTHA)
    assert matrix() == [{"Ochlopoa annua": "35.0"}]


def test_a_persons_figure_wins_and_is_exported_as_theirs(project):
    for photo in "12":
        project.set_cover(photo, POA, TypedCover.of_class("2b"))
    project.set_cover("1", POPPY, TypedCover.of_percent(1))
    project.accept("1", CALTHA)
    assert matrix() == [{CALTHA: "0.1", POPPY: "0.5", POA: "20"}]
    assert matrix("braun-blanquet") == [{CALTHA: "0.5", POPPY: "0.5", POA: "2"}]
    assert [row["A"] for row in matrix("braun-blanquet", "turboveg")[-3:]] == ["+", "+", "2b"]
    export("survey.json", "long.csv")
    sources = {row["species"]: row["cover_source"] for row in rows_of(Path("long.csv"))}
    assert sources == {POA: "person", POPPY: "person", CALTHA: ""}


@pytest.mark.parametrize("typed", ["2a", "2m"])
def test_turboveg_gets_the_classes_of_one_scale(project, typed):
    for photo in "12":
        project.set_cover(photo, POA, TypedCover.of_class(typed))
        project.set_cover(photo, POPPY, TypedCover.of_percent(20))
    assert [row["A"] for row in matrix("braun-blanquet", "turboveg")[-2:]] == ["2", "2"]


def test_a_typed_cover_follows_a_correction(project):
    project.set_cover("1", POPPY, TypedCover.of_percent(60))
    project.correct("1", POPPY, CALTHA)
    assert matrix() == [{POA: "25.0", CALTHA: "30.0"}]


def test_classes():
    assert "".join(map(braun_blanquet, [0.2, 1, 5, 5.1, 25, 26, 50, 75, 76])) == "+11223345"


def test_a_survey_with_no_cover_says_so(index, plot):
    (survey := index.query(plot, grid=[4])).plots[0].cover = None
    survey.save("survey.json")
    with pytest.raises(RetrievalError, match="no cover"):
        matrix()


@pytest.mark.parametrize(
    ("heading", "cells", "error"),
    [("cover", ["30", "12,5%", "0"], (5 + 12.5 + 10) / 3), ("Braun-Blanquet", ["2", "+", "0"], (10 + 0.5 + 10) / 3)],
)
def test_cover_is_scored_and_none_is_absence(project, heading, cells, error):
    rows = [f"A;{name};{cell}" for name, cell in zip((POA, GENTIAN, POPPY), cells, strict=True)]
    Path("truth.csv").write_text("\n".join([f"plot;species;{heading}", *rows, "A;none;"]))
    found = evaluate("survey.json", "truth.csv")
    assert (found["most_wrong"], found["most_missed"]) == ({POPPY: 1}, {GENTIAN: 1})
    assert found["cover"]["mean_error"] == pytest.approx(error)


def test_cover_that_may_be_classes_is_not_guessed_at(project):
    Path("truth.csv").write_text(f"plot,species,cover\nA,{POA},3\nA,{POPPY},1\n")
    assert evaluate("survey.json", "truth.csv")["cover"] is None
    assert evaluate("survey.json", {"A": {POA: 20, POPPY: 10}})["cover"]["bias"] == 2.5


def test_a_find_off_the_checklist_is_shown_and_exported_once_accepted(index, plot, run):
    Path("list.txt").write_text(POA)
    result = run("query", plot, "--checklist", "list.txt", "--out", "survey.json", "--report", "r.html")
    assert POPPY in result.stdout.partition("not on the checklist")[2]
    assert f"Not on the checklist: {POPPY}" in Path("r.html").read_text()
    index.query(plot, checklist="list.txt", out="survey.json")
    project = Project.open("survey.json")
    project.finish("one")
    assert species("one") == {POA}
    project.accept("one", POPPY)
    assert species("one") == {POA, POPPY}


def test_a_report_after_review_and_in_pages(project, monkeypatch):
    monkeypatch.setattr(report, "PHOTOS_A_PAGE", 1)
    project.reject("1", POPPY)
    first, second = (path.read_text() for path in export("survey.json", "r.html"))
    assert f"Rejected: {POPPY}" in first and "cover 60%" in first and 'href="r-2.html"' in first
    assert first.count("<section") == second.count("<section") == 1


def test_the_archive_describes_itself_as_gbif_asks(project):
    export("survey.json", "a.zip", contact="The Meadow Project <meadow@example.org>", licence="CC-BY")
    root = ElementTree.fromstring(ZipFile("a.zip").read("eml.xml"))
    assert root.get("scope") == "system" and "eml-gbif-profile" in " ".join(root.attrib.values())
    order = ["title", "creator", "metadataProvider", "pubDate", "language", "abstract", "intellectualRights", "contact"]
    assert [part.tag for part in root[0]] == order and len(root.findtext("dataset/title")) >= 10
    assert [part.strip() for part in root.find("dataset/contact").itertext() if part.strip()] == [
        "The Meadow Project",
        "meadow@example.org",
    ]
    assert "licenses/by/4.0" in root.find(".//ulink").get("url")


def test_no_event_goes_without_a_date(index, plot):
    index.query(plot, grid=[4], out="survey.json")
    with pytest.raises(RetrievalError, match=r"such as one.*--date"):
        archive(date=None)
    assert archive(date="2025-06/2025-08")[0][0]["eventDate"] == "2025-06/2025-08"
