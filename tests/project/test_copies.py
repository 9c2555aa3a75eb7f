"""Colleagues who work apart, sync tools, restored backups and crashes."""

import shutil
import time
from pathlib import Path

import pytest

from retrieval import Index, Project, RetrievalError
from tests.project.meadow import QUARTERS, YELLOW, exported, of_photo, states
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, counts, plot_image, save

DECISIONS = "review-decisions.sqlite"


@pytest.fixture
def colleague(project):
    project.accept("d", POA)
    return Project.open(shutil.copytree(Path("meadow"), Path("laptop")) / "survey.json", "B")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_combining_twice_or_in_either_order_gives_the_same(project, colleague, run):
    project.reject("a", POPPY)
    project.finish("c")
    colleague.mark("a", YELLOW, CALTHA)
    colleague.set_cover("d", POA, 40)
    Index.open("laptop/index").rename(GENTIAN, "Gentiana acaulis")
    shutil.copytree("meadow", "second")
    theirs = contents("laptop")
    assert "2 decisions by B" in run("combine", "meadow/survey.json", "laptop/survey.json").stdout
    combined = exported()
    assert contents("laptop") == theirs and combined["d", POA] == "40" and ("a", POPPY) not in combined
    assert {("b", CALTHA), ("d", "Gentiana acaulis")} < combined.keys()
    assert "nothing new" in run("combine", "meadow/survey.json", "laptop").stdout
    colleague.combine(Path("second", DECISIONS))
    assert exported() == combined == exported("laptop")


def test_a_disagreement_keeps_both_verdicts_until_someone_settles_it(project, colleague):
    project.finish("c")
    colleague.reject("c", POPPY)
    colleague.reject("d", POA)  # having seen that A accepted it
    assert project.combine("laptop").conflicts == colleague.combine("meadow").conflicts == ["c"]
    [conflict] = project.review("c").conflicts
    assert {(one.reviewer, one.kind) for one in conflict.sides} == {("A", "accepted"), ("B", "rejected")}
    assert of_photo("c", column="identified_by") == {POPPY: "disputed"} and POA not in of_photo("d")
    assert not project.review("c").is_complete
    colleague.accept("c", POPPY)
    assert project.combine("laptop").conflicts == [] and project.review("c").is_complete


@pytest.mark.parametrize(
    "decide",
    [
        lambda project, number: project.correct("c", POPPY, [VIOLA, CALTHA][number]),
        lambda project, number: project.set_cover("c", POPPY, 10 + number),
        lambda project, number: project.mark("c", QUARTERS[0], [VIOLA, CALTHA][number]),
        lambda project, number: project.set_frame("c", [(0, 0), (100 + number, 0), (100, 100), (0, 100)]),
    ],
)
def test_other_matters_can_be_disagreed_on_and_undone(project, colleague, decide):
    for number, one in enumerate([project, colleague]):
        decide(one, number)
    assert project.combine("laptop").conflicts == ["c"]
    colleague.undo()
    assert project.combine("laptop").conflicts == []


def test_another_project_is_not_combined(project, index, plot):
    index.query(plot, out="other/survey.json")
    for other, words in (("other", "no copy of it"), ("nowhere", "no such file"), (plot, "can't be read")):
        with pytest.raises(RetrievalError, match=words):
            project.combine(other)


def test_a_sync_tools_conflicted_copy_is_taken_in_and_compacting_loses_nothing(project, colleague, run, caplog):
    colleague.mark("a", YELLOW, CALTHA)
    colleague.rescore()
    Index.open("laptop/index").add(save(plot_image(*[VIOLA] * 4), Path("viola.jpg")), species=VIOLA)
    project.reject("c", POPPY)
    shutil.copy(Path("laptop", DECISIONS), "meadow/review-decisions (B's conflicted copy 2025-07-01).sqlite")
    shutil.copy("laptop/index/manifest.json", "meadow/index/manifest (B's conflicted copy 2025-07-01).json")
    shutil.copytree("laptop/index/segments", "meadow/index/segments", dirs_exist_ok=True)
    Index.open("meadow/index").compact()
    assert {path.name for path in Path("laptop/index/segments").iterdir()} - {
        path.name for path in Path("meadow/index/segments").iterdir()
    } == set()
    assert CALTHA in of_photo("b") and of_photo("c") == {} and "conflicted copy" in caplog.text
    assert counts(Index.open("meadow/index"))[CALTHA] == 1


def test_a_copy_that_may_be_a_backup_is_pointed_out_and_taken_in_when_asked(project, colleague, run):
    colleague.reject("c", POPPY)
    shutil.copy(Path("laptop", DECISIONS), "meadow/review-decisions-LAPTOP.sqlite")
    assert "retrieval combine" in run("export", "meadow/survey.json", "--out", "x.csv").stderr
    assert POPPY in of_photo("c")
    run("combine", "meadow/survey.json")
    assert of_photo("c") == {} and "combine" not in run("export", "meadow/survey.json", "--out", "x.csv").stderr


@pytest.mark.parametrize("front_end", ["open", "export", "query"])
def test_every_front_end_takes_in_a_mark_that_the_index_lacks(project, run, front_end):
    shutil.copytree("meadow/index", "older")
    project.mark("a", YELLOW, CALTHA)
    for _ in ("after a crash", "after a backup is restored"):
        {
            "open": lambda: Project.open("meadow/survey.json"),
            "export": lambda: run("export", "meadow/survey.json", "--out", "x.csv"),
            "query": lambda: run("query", "meadow/photos", "--index", "meadow/index", "--out", "meadow/survey.json"),
        }[front_end]()
        assert counts(Index.open("meadow/index"))[CALTHA] == 1 and states(project, "b")[CALTHA] == "pending"
        shutil.rmtree("meadow/index")
        shutil.copytree("older", "meadow/index")


@pytest.mark.parametrize("way", ["species", "photo", "withdraw"])
def test_a_mark_that_is_removed_from_the_index_stays_out_and_its_record_stays(project, way):
    mark, index = project.mark("a", YELLOW, CALTHA).mark, Index.open("meadow/index")
    project.rescore()
    {
        "species": lambda: index.remove(CALTHA),
        "photo": lambda: index.remove(photos=[mark]),
        "withdraw": lambda: index.withdraw_mark(mark),
    }[way]()
    project.rescore()
    assert (CALTHA in counts(index), CALTHA in of_photo("a")) == (False, True)
    assert len(project.marks("a")) == (way == "species")  # which can be brought back
    project.mark(*(("b", QUARTERS[0]) if way == "species" else ("a", YELLOW)), CALTHA)
    project.rescore()
    assert counts(index)[CALTHA] == 1


def test_a_removed_species_comes_back_with_its_marks(project):
    project.mark("a", YELLOW, CALTHA)
    project.rescore()
    found = project.survey.plots
    project.index().remove(CALTHA)
    project.rescore()
    assert not any(CALTHA in photo.species for photo in project.survey.plots) and not project.is_behind
    assert project.restore_species(CALTHA) == f"{CALTHA} is back in the index, with 1 mark."
    assert [photo.species for photo in project.survey.plots] == [photo.species for photo in found]


def test_the_terminal_brings_back_a_species_that_has_only_marks(project, run):
    project.mark("a", YELLOW, CALTHA)
    project.rescore()
    found, index = [photo.species for photo in project.survey.plots], ("--index", "meadow/index")
    assert f'add --restore --species "{CALTHA}"' in run("remove", CALTHA, *index).output
    project.rescore()
    run("add", "--restore", "--species", CALTHA, *index)
    project.rescore()
    assert [photo.species for photo in project.survey.plots] == found


def test_a_colleagues_removal_takes_none_of_your_marks(project):
    project.mark("a", YELLOW, CALTHA)
    project.rescore()
    shutil.copytree("meadow", "laptop")
    (theirs := Project.open("laptop/survey.json", "B")).index().remove(CALTHA)
    theirs.rescore()
    project.combine("laptop")
    assert [mark.name for mark in project.marks("a")] == [CALTHA] and CALTHA in project.survey.plots[0].species


def test_a_mark_from_a_fast_clock_does_not_bring_a_removed_species_back(project, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda now=time.time_ns: now() + 10**15)
        project.mark("a", YELLOW, CALTHA)
    project.rescore()
    project.index().remove(CALTHA)
    project.rescore()
    assert CALTHA not in [species.name for species in project.index().species()]


def test_a_rename_to_a_removed_species_asks_first(project):
    project.index().remove(GENTIAN)
    with pytest.raises(RetrievalError, match="was removed"):
        project.index().rename(POA, GENTIAN)


def test_combining_names_a_colleagues_merge(project):
    project.accept("a", POA)
    shutil.copytree("meadow", "laptop")
    Project.open("laptop/survey.json", "B").index().rename(GENTIAN, POA, merge=True)
    assert project.combine("laptop").summary().endswith(f"here too: {GENTIAN} is now {POA}.")
