import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from dwca.read import DwCAReader
from python_calamine import CalamineWorkbook

from retrieval import Project, export
from tests.support import GENTIAN, POA, POPPY, plot_image, rows_of, save

TERM = "http://rs.tdwg.org/dwc/terms/"


@pytest.fixture
def reviewed(index, tmp_path):
    save(plot_image(POA, POPPY), tmp_path / "plots" / "1.1.jpg")
    save(plot_image(POA, POA, GENTIAN), tmp_path / "plots" / "1.10.jpg")
    (tmp_path / "plots" / "broken.jpg").write_text("hello")
    Path("plots.csv").write_text("file,plot,date,lat,lon,area\n1.1.jpg,007,2024-06-30,43.5,-3.25,0.25\n")
    index.query("plots", recipe="fast", plots="plots.csv").save(path := tmp_path / "survey.json")
    project = Project.open(path, "Tester")
    project.correct("1.1", POPPY, "=1+1")
    project.finish("1.1")
    return path


def test_a_failed_photo_is_no_row_of_zeros(reviewed, run):
    assert "broken.jpg" in run("export", reviewed, "--format", "vegan", "--out", "m.csv", status=3).stderr
    assert Path("m.csv").read_text("utf-8-sig") == f"quadrat_id,'=1+1,{GENTIAN},{POA}\n007,1,0,1\n1.10,0,1,1\n"
    assert [(row["plot"], row["longitude"], row["review_finished"]) for row in rows_of(Path("m-plots.csv"))] == [
        ("007", "-3.25", "True"),
        ("", "", "False"),
    ]


@pytest.mark.skipif(not shutil.which("Rscript") and not os.environ.get("CI"), reason="needs R and vegan")
def test_vegan_reads_the_matrix(reviewed):
    export(reviewed, "m.csv", format="vegan")
    script = """m <- read.csv("m.csv", row.names = 1, check.names = FALSE, colClasses = c(quadrat_id = "character"))
                cat(rownames(m), vegan::vegdist(m))"""
    assert subprocess.check_output(["Rscript", "-e", script], text=True) == "007 1.10 0.5"


@pytest.mark.parametrize(("positions", "longitude"), [(None, "-3.25"), ("none", "")])
def test_turboveg_has_the_plot_data_above_the_species(reviewed, positions, longitude):
    export(reviewed, "t.csv", format="turboveg", positions=positions)
    plot_data, heading, species = Path("t.csv").read_text("utf-8-sig").partition("species,007,1.10\n")
    assert heading and species == f"'=1+1,1,\n{GENTIAN},,1\n{POA},1,1\n"
    assert plot_data.startswith("quadrat_id,007,1.10\n")
    assert {"date,2024-06-30,", "area,0.25,", f"longitude,{longitude},"} < set(plot_data.splitlines())
    assert [row["plot"] for row in rows_of(Path("t-plots.csv"))] == ["007", ""]


def test_xlsx_keeps_text_as_text(reviewed):
    export(reviewed, "s.xlsx", reviewed_only=True)
    rows = CalamineWorkbook.from_path("s.xlsx").get_sheet_by_name("Presence", load_merged_cells=False).to_python()
    assert rows == [["quadrat_id", "=1+1", POA], ["007", 1, 1]]
    with zipfile.ZipFile("s.xlsx") as book:
        assert not any(b"<f>" in book.read(name) for name in book.namelist())


def test_a_darwin_core_reader_reads_the_archive(reviewed):
    export(reviewed, "season.zip", date="2024", title="A season's plots")
    with DwCAReader("season.zip") as archive:
        first, _ = archive.rows
        assert archive.metadata.find("dataset/title").text == "A season's plots"
        assert [first.data[TERM + term] for term in ("eventDate", "decimalLongitude", "sampleSizeValue")] == [
            "2024-06-30",
            "-3.25",
            "0.25",
        ]
        first, second = ([row for row in one.extensions if row.rowtype == f"{TERM}Occurrence"] for one in archive.rows)
        terms = ("verbatimIdentification", "basisOfRecord", "identifiedBy", "identificationVerificationStatus")
        assert [[row.data[TERM + term] for term in terms] for row in first] == [
            [POA, "HumanObservation", "Tester", "verified"],
            ["=1+1", "HumanObservation", "Tester", "verified"],
        ]
        assert {row.data[TERM + "basisOfRecord"] for row in second} == {"MachineObservation"}
        assert len({row.data[TERM + "occurrenceID"] for row in first + second}) == 4


def test_the_plot_table_never_replaces_the_users_own_sheet(reviewed, run):
    for _ in range(2):
        run("export", reviewed, "--format", "vegan", "--out", "m.csv", status=3)
    sheet = shutil.copy("plots.csv", Path("season-plots.csv"))
    assert "--force" in run("export", reviewed, "--format", "vegan", "--out", "season.csv", status=1).stderr
    assert sheet.read_text() == Path("plots.csv").read_text()
    assert "--force" in run("export", reviewed, "--out", "plots.csv", status=1).stderr


def test_a_checklists_name_is_the_same_species_in_review_and_in_exports(index, plot, tmp_path):
    Path("list.csv").write_text(f"species,accepted name\n{POA},Ochlopoa annua\n")
    index.query(plot, recipe="fast", checklist="list.csv").save(path := tmp_path / "survey.json")
    project = Project.open(path, "")
    project.accept("one", "ochlopoa annua")
    export(path, "long.csv")
    assert [(row["species"], row["genus"], row["identified_by"]) for row in rows_of(Path("long.csv"))] == [
        ("Ochlopoa annua", "Ochlopoa", "machine, confirmed by a person")
    ]
