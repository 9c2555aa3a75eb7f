"""The screen, the files, the chart, the methods and the report all show one result."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from retrieval import Project, export
from retrieval.inputs.tables import read_grids
from tests.estimation.sheets import of_poa, table
from tests.support import POA, POPPY, rows_of

GAINS = {"control": (0, 2, 1), "=mown<b>": (10, 14, 12)}
TRIAL = table(
    "plot,treatment,date,poa",
    [
        (f"{treatment[1]}{plot}", treatment, f"{2024 + year}-06-10", 30 + 5 * plot + year * gain)
        for treatment, gains in GAINS.items()
        for plot, gain in enumerate(gains)
        for year in (0, 1)
    ]
    + [("lost", "control", "2024-06-10", 50)],
)


def test_every_output_has_the_same_figures_notes_and_methods(sheet, run):
    summary = sheet(TRIAL).summary(["treatment"], change="year")
    asked = ("summary", "survey.json", "--by", "treatment", "--change", "year")
    screen = run(*asked, "--out", "c.csv", "--chart", "c.svg").output
    run(*asked, "--out", "c.xlsx")
    export("survey.json", "report.html")
    report, sheets, chart = Path("report.html").read_text(), read_grids(Path("c.xlsx")), ElementTree.parse("c.svg")

    assert [row["change"] for row in rows_of(Path("c.csv")) if row["species"] == POA] == ["1.0", "12.0"]
    assert "cover" not in rows_of(Path("c.csv"))[0] and "cover" not in sheets["Summary"][0]
    [contrast] = (row for row in rows_of(Path("c-contrasts.csv")) if row["species"] == POA)
    assert (contrast["treatment"], contrast["difference"]) == ("'=mown<b> minus control", "11.0")
    assert re.search(r"minus control +2024 to 2025 +Poa annua +6 +6 +11.0", screen)
    assert (
        "=mown&lt;b&gt; minus control</td><td>2024 to 2025</td><td>Poa annua</td><td>6</td><td>6</td><td>11.0" in report
    )

    notes = [
        " ".join(row["notes"] for row in rows_of(Path("c-notes.csv"))),
        " ".join(row[0] for row in sheets["Notes"]),
    ]
    for text in (screen, *notes, report.replace("&#39;", "'").replace("&lt;b&gt;", "<b>")):
        assert all(words in text for words in (*summary.notes, summary.methods))
    caption = " ".join("".join(chart.getroot().itertext()).split())
    assert len(summary.notes) == 2 and all(note in caption for note in summary.notes)


def test_the_methods_name_the_design_and_the_test_that_was_used(sheet):
    project = sheet(TRIAL)
    over_time, between = (
        project.summary(["treatment"], change="year").methods,
        project.summary(change="treatment").methods,
    )
    for words in ("12 photographs of 6 plots, from 2024, 2025", "treatment (control, =mown<b>)", "paired by plot"):
        assert words in over_time
    assert "Welch" in between and "paired" not in between


def test_the_chart_can_be_read_on_a_phone(sheet, run):
    sheet(TRIAL)
    run("summary", "survey.json", "--by", "treatment", "--chart", "c.svg")
    chart = ElementTree.parse("c.svg").getroot()
    assert float(chart.get("font-size")) * 330 / float(chart.get("viewBox").split()[2]) >= 11


def test_a_summary_needs_no_index(sheet, run):
    sheet(TRIAL)
    shutil.rmtree("index")
    assert "Methods: Plants in 13 photographs" in run("summary", "survey.json", "--by", "treatment").output


def test_a_species_that_few_plots_hold_has_no_interval(sheet):
    summary = sheet(table("plot,poa", zip("ABCDEF", (0, 0, 0, 0, 3, 27), strict=True))).summary()
    [(cover, low, high, note)] = of_poa(summary.rows, "cover", "low", "high", "note")
    assert (cover, low, high) == (5, None, None) and "too few plots" in note


@pytest.mark.parametrize(
    "checklist",
    [
        "genus,species,habit\nPoa,annua var. annua,Grass\nPapaver,rhoeas s.l.,Forb",
        "name,habit\nPoa annua agg.,Grass\nPapaver rhoeas subsp. rhoeas L.,Forb\nPoa trivialis,Sedge",
        "name,synonyms,habit\nOchlopoa annua,Poa annua,Grass\nPapaver rhoeas,,Forb",
    ],
)
def test_every_name_that_the_query_matched_has_its_rows_group(index, plot, checklist):
    Path("list.csv").write_text(checklist)
    index.query(plot, checklist="list.csv", out="survey.json")
    project = Project.open("survey.json")
    species = {row["species"].replace("Ochlopoa", "Poa"): row["cover"] for row in project.summary().rows}
    groups = {row["species"]: row["cover"] for row in project.summary(groups="habit").rows}
    assert (groups["Grass"], groups["Forb"]) == (species[POA], species[POPPY]) and "Plants of no group" not in groups
