"""Renames, merges and removals are decisions: they can be undone, are passed on, and ask before taking work."""

import shutil
from pathlib import Path

import pytest

from retrieval import Index, Project, RetrievalError, Survey
from tests.project.meadow import YELLOW, exported, states
from tests.support import CALTHA, GENTIAN, POA, POPPY, build, counts, make_references


def contents(folder="meadow"):
    """Each species of the index, with its id and the hashes of its references."""
    index = Index.open(Path(folder, "index")).search_index
    rows = index.records(index.row_columns.argsort())
    return {
        (species.name, species.id): sorted(row["hash"] for row in rows if row["species"] == species.code)
        for species in index.species
    }


@pytest.fixture
def colleague(project):
    return Project.open(shutil.copytree("meadow", Path("laptop")) / "survey.json", "B")


@pytest.mark.parametrize(
    ("change", "message", "names"),
    [
        (lambda project: project.rename(POA, "Ochlopoa annua"), f"{POA} renamed to Ochlopoa annua", 4),
        (lambda project: project.rename(POA, POPPY, merge=True), f"{POA} merged into {POPPY}", 3),
        (lambda project: project.rename(CALTHA, POA, merge=True), f"{CALTHA} merged into {POA}", 3),
        (lambda project: project.remove_species(POA), f"{POA} removed", 3),
        (lambda project: project.remove_species(CALTHA), f"{CALTHA} removed", 3),
    ],
)
def test_each_change_is_undone_and_redone_whole_without_the_photos(project, change, message, names):
    project.mark("a", YELLOW, CALTHA)
    project.set_cover("d", POA, 12)
    project.rescore()
    shutil.rmtree("meadow/references")
    before = contents(), exported()
    assert change(project).message == f"Saved: {message}."
    changed = contents(), exported()
    assert len(changed[0]) == names and changed[1] != before[1]
    Index.open("meadow/index").compact()
    assert project.undo().message == f"Undone: {message}."
    assert (contents(), exported()) == before
    project.redo()
    assert (contents(), exported()) == changed and not Index.open("meadow/index").verify()


def test_a_merge_of_two_rows_of_a_head_is_undone(tmp_path, plot):
    index = build(make_references(tmp_path / "references"), "index", from_head=True)
    index.query(plot, out="survey.json")
    before, project = index.search_index.learned("head")["species"].tolist(), Project.open("survey.json")
    project.rename(POA, POPPY, merge=True)
    assert len(set(index.search_index.learned("head")["species"].tolist())) == 2
    project.undo()
    assert index.search_index.learned("head")["species"].tolist() == before


def test_a_working_name_is_renamed_before_the_index_has_heard_of_it(project):
    project.mark("a", YELLOW, "Unknown plant 1")
    project.rename("unknown plant 1", CALTHA)
    project.rescore()
    assert states(project, "b")[CALTHA] == "pending" and counts(project.index())[CALTHA] == 1


def test_once_a_rename_is_undone_its_new_name_is_free_again(project):
    project.rename(POA, "Carex alba")
    project.under_name("B").accept("c", "Carex alba")
    project.rescore()
    project.undo()
    project.rescore()
    project.accept("d", "Carex alba")
    assert states(project, "c")[POA] == "added"
    assert states(project, "d") == {POA: "pending", GENTIAN: "pending", "Carex alba": "added"}


def test_a_taken_or_unknown_name_is_refused(project):
    with pytest.raises(RetrievalError, match="already a species") as refusal:
        project.rename(POA, POPPY)
    assert refusal.value.code == "name_taken"
    with pytest.raises(RetrievalError, match=f"Did you mean {POA}"):
        project.rename("Poa anua", "Nova prima")


def test_combine_names_each_change_and_passes_on_its_undoing(project, colleague):
    before = contents()
    colleague.remove_species(GENTIAN)
    colleague.rename(POA, POPPY, merge=True)
    assert f"{GENTIAN} removed; {POA} merged into {POPPY}." in project.combine("laptop").summary()
    assert contents() == contents("laptop") != before
    colleague.undo()
    colleague.restore_species(GENTIAN)
    assert f"{GENTIAN} brought back; no longer {POA} merged into {POPPY}." in project.combine("laptop").summary()
    assert contents() == before and set(states(project, "d")) == {POA, GENTIAN}


@pytest.mark.parametrize("method", ["remove_species", "rename"])
def test_a_change_that_takes_a_colleagues_work_asks_first(project, colleague, method):
    def change(who, **options):
        arguments, merging = ((POPPY,), {"merge": True}) if method == "rename" else ((), {})
        return getattr(who, method)(POA, *arguments, **merging, **options)

    project.mark("a", (8, 8, 72, 56), POA)
    change(colleague)
    for attempt in (lambda: change(project.under_name("C")), lambda: project.combine("laptop")):
        with pytest.raises(RetrievalError, match="1 decision by A would") as refusal:
            attempt()
        assert refusal.value.code == "others_work" and POA in counts(project.index())
    assert project.combine("laptop", force=True).steps == {"B": 1}
    assert len(project.marks("a")) == 1


def test_combine_says_which_of_two_new_names_for_one_species_stands(project, colleague):
    project.rename(POA, "Nova prima")
    colleague.rename(POA, "Nova secunda")
    for ours, theirs in ((colleague, "meadow"), (project, "laptop")):
        assert f"{POA} was given several names, and the latest stands: Nova secunda" in ours.combine(theirs).summary()
        assert "Nova secunda" in states(ours, "d")


def test_the_commands_decide_in_a_project(project, run):
    assert "renamed to" in run("rename", POA, "Nova prima", "--survey", "meadow/survey.json", "--reviewer", "A").output
    assert "removed" in run("remove", POPPY, "--survey", "meadow/survey.json", "--reviewer", "A").output
    project.undo()
    project.undo()
    assert set(counts(project.index())) == {POA, POPPY, GENTIAN}


def test_reading_a_survey_counts_a_conflicted_copy_and_writes_nothing(project, colleague):
    project.accept("c", POPPY)
    colleague.reject("d", POA)
    shutil.copy("laptop/review-decisions.sqlite", "meadow/review-decisions (conflicted copy).sqlite")
    files = {path: path.read_bytes() for path in Path("meadow").rglob("*.*")}
    survey = Survey.load("meadow/survey.json")
    assert [verdict.kind for verdict in survey.reviews()[survey.plots[3]].verdicts.values()] == ["rejected"]
    assert {path: path.read_bytes() for path in Path("meadow").rglob("*.*")} == files
