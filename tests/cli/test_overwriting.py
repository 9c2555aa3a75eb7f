import stat
import subprocess
import sys
from pathlib import Path

import pytest

from retrieval import Project, Survey
from tests.support import POA, plot_image, save

WRITERS = {
    "a.csv": ["query", "plots", "--grid", "2", "--out"],
    "a.html": ["query", "plots", "--grid", "2", "--report"],
    "a.json": ["query", "plots", "--grid", "2", "--out"],
    "b.csv": ["identify", "plots", "--out"],
    "b.json": ["identify", "plots", "--out"],
    "c.json": ["audit", "--out"],
    "c.html": ["audit", "--report"],
    "d.csv": ["export", "survey.json", "--out"],
    "d.xlsx": ["export", "survey.json", "--out"],
    "d.zip": ["export", "survey.json", "--date", "2025", "--out"],
    "e.parquet": ["export-vectors"],
    "f.toml": ["tune", "plots", "--recipe", "fast", "--truth", "truth.csv", "--out"],
}


@pytest.fixture(autouse=True)
def reviewed(index, tmp_path):
    for number in range(5):
        save(plot_image(POA, seed=number, size=(128, 128)), tmp_path / "plots" / f"{number}.jpg")
    Path("truth.csv").write_text("plot,species\n" + "".join(f"{number},{POA}\n" for number in range(5)))
    survey = index.query("plots", grid=[2], out="survey.json")
    Project.open(survey.saved_as).accept(survey.plots[3].quadrat_id, POA)


def refuses(run, path, *command):
    before = Path(path).read_bytes()
    return "--force" in run(*command, status=1).stderr and Path(path).read_bytes() == before


@pytest.mark.parametrize("name", WRITERS)
def test_only_an_earlier_output_is_replaced_and_it_keeps_its_permissions(run, name):
    Path(name).write_text('{"mine": 1}')
    assert refuses(run, name, *WRITERS[name], name)
    run(*WRITERS[name], name, "--force")
    Path(name).chmod(0o600)
    run(*WRITERS[name], name)
    assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600


def test_an_output_of_another_kind_or_one_that_was_edited_stays(run):
    vegan = ["export", "survey.json", "--format", "vegan", "--out", "m.csv"]
    run(*vegan)
    assert refuses(run, "m.csv", *WRITERS["a.csv"], "m.csv")
    with Path("m-plots.csv").open("a") as table:
        table.write("a note of mine\n")
    assert refuses(run, "m-plots.csv", *vegan)
    assert refuses(run, "index/default/manifest.json", *WRITERS["a.json"], "index/default/manifest.json")


def test_no_command_replaces_a_survey_by_less(run, embedded):
    embedded()
    for command in (WRITERS["b.json"], WRITERS["c.json"]):
        assert refuses(run, "survey.json", *command, "survey.json")
    assert embedded() == 0
    run("query", "plots/0.jpg", "--out", "survey.json", "--force")
    assert len(Survey.load("survey.json").plots) == 5


def test_tune_keeps_the_recipe_that_it_starts_from(run):
    run(*WRITERS["f.toml"], "tuned.toml")
    assert refuses(run, "tuned.toml", "tune", "plots", "--truth", "truth.csv", "--recipe", "tuned.toml")


def test_any_name_can_be_printed_and_none_drives_the_terminal(index, run, monkeypatch):
    Path("plots/\x1b]0;title\x07.jpg").write_text("hello")
    result = run("query", "plots", "--grid", "2", status=3)
    assert "\x1b" not in result.output and "not a photo" in result.stderr
    index.rename(POA, "Lipnice roční")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "roční" in subprocess.check_output([sys.executable, "-m", "retrieval", "info", "--species"]).decode()
