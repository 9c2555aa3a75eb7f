"""Half-copied files, damaged rows, and reading that must not write."""

import errno
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from retrieval import Project, RetrievalError, evaluate
from retrieval.base import files
from retrieval.querying import healing
from tests.project.meadow import YELLOW, exported, states
from tests.support import CALTHA, POA, POPPY

FIXTURES = Path(__file__).parents[1] / "fixtures"
DECISIONS = "review-decisions.sqlite"


@pytest.fixture
def laptop(project):
    project.accept("d", POA)
    shutil.copytree("meadow", "laptop")
    theirs = Project.open("laptop/survey.json", "B")
    theirs.reject("a", POPPY)
    for photo in "abc":
        theirs.finish(photo)
    return Path("laptop", DECISIONS)


def test_nothing_is_taken_from_a_copy_that_is_cut_short_anywhere(project, laptop, caplog):
    whole, before = laptop.read_bytes(), Path("meadow", DECISIONS).read_bytes()
    conflicted = Path("meadow/review-decisions (conflicted copy).sqlite")
    for length in range(len(whole) - 1, 100, -2999):
        for copy in (laptop, conflicted):
            copy.write_bytes(whole[:length])
        with pytest.raises(RetrievalError, match=r"cut short|can't be read"):
            Project.open("meadow/survey.json", heal=False).combine(laptop)
        assert Path("meadow", DECISIONS).read_bytes() == before
    conflicted.write_bytes(whole)
    assert states(Project.open("meadow/survey.json"), "a")[POPPY] == "rejected"


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE figures SET content = substr(content, 1, 50) || zeroblob(20)",
        "DELETE FROM figures",
        "UPDATE decisions SET value = substr(value, 1, 9) || char(0, 0) WHERE kind = 'rejected'",
    ],
)
def test_a_project_with_a_damaged_row_opens_and_says_so_and_a_whole_copy_mends_it(laptop, caplog, damage):
    whole = exported("laptop")
    shutil.copy(laptop, "whole.sqlite")
    with closing(sqlite3.connect(laptop)) as database, database:
        database.execute(damage)
    assert exported("laptop") and "is damaged in" in caplog.text
    Project.open("laptop/survey.json").combine("whole.sqlite")
    caplog.clear()
    assert exported("laptop") == whole and "damaged" not in caplog.text


def test_a_copys_damaged_row_is_left_out_and_the_rest_is_taken(project, laptop):
    with closing(sqlite3.connect(laptop)) as database, database:
        database.execute("UPDATE decisions SET value = '{' WHERE kind = 'rejected'")
    project.combine(laptop)
    assert project.review("c").finished
    with closing(sqlite3.connect(Path("meadow", DECISIONS))) as database:
        assert not database.execute("SELECT * FROM decisions WHERE kind = 'rejected'").fetchall()


def stored(folder):
    return {
        path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and "derived" not in path.parts
    }


@pytest.mark.parametrize("release", ["0.2", "0.3", "0.4"])
def test_evaluating_an_earlier_releases_project_changes_nothing(release, run):
    before = stored(shutil.copytree(FIXTURES / release, "old"))
    Path("truth.csv").write_text(f"quadrat_id,species\nd,{POA}\n")
    if release == "0.3":  # which has a blind sample
        assert evaluate("old/survey.json")["plots"] > 0
    else:  # in 0.4, every photo has points that taught, so none can test
        run("evaluate", "old/survey.json", "truth.csv", status=int(release == "0.4"))
    assert stored("old") == before


def test_a_project_that_is_behind_and_cannot_be_written_to_is_summarised_as_it_stands(project, monkeypatch, caplog):
    before = project.summary().rows
    project.mark("a", YELLOW, CALTHA)

    def refuse(*given, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(healing, "changing", refuse)
    assert project.summary().rows == before and "from before the latest marks" in caplog.text


@pytest.mark.parametrize("release", ["0.2", "0.3", "0.4"])
def test_a_read_only_copy_of_each_release_is_summarised(release, monkeypatch):
    def refuse(*given, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    before = stored(shutil.copytree(FIXTURES / release, "old"))
    monkeypatch.setattr(os, "access", lambda path, mode: "old" not in Path(path).parts)
    monkeypatch.setattr(files, "_replace", refuse)
    monkeypatch.setattr(healing, "changing", refuse)
    assert any(
        row["species"] == "All plants" and row["cover"] > 0 for row in Project.open("old/survey.json").summary().rows
    )
    assert stored("old") == before
