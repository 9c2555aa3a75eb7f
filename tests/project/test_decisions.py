import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from retrieval import Project, RetrievalError
from retrieval.decisions import replay
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, geotag, plot_image, save
from tests.survey.exported import records, species


def opened(season, reviewer=""):
    return Project.open(season().saved_as, reviewer)


def test_decisions_outlive_a_geotag(season):
    project = opened(season)
    project.reject("b", POPPY)
    project.accept("b", CALTHA)
    geotag(Path("photos/b.jpg"))
    season()
    season(out="another.json")
    assert species("B") == species("B", "another.json") == {CALTHA}


def test_another_picture_under_the_same_name_takes_no_decisions(season):
    project = opened(season)
    project.accept("b", CALTHA)
    save(plot_image(POPPY, seed=77, size=(128, 128)), Path("photos/b.jpg"))
    with pytest.raises(RetrievalError, match=r"such as b\..*--force"):
        season()
    season(force=True)
    assert species("B") == {POPPY}


@pytest.mark.parametrize("merged", [(POPPY, POA), (POA, POPPY)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_merge_keeps_the_confirmed_record(season, index, merged, order):
    project = opened(season)
    photo = "a1"
    for decide, name in [(project.accept, POA), (project.reject, POPPY)][::order]:
        decide(photo, name)
    index.rename(*merged, merge=True)
    expected = {("a1", merged[1]): "machine, confirmed by a person"}
    for _ in range(2):
        assert {key: by for key, by in records(by="photo").items() if key[0] == "a1"} == expected
        season()
    project.reject("a1", merged[1])
    assert not [key for key in records(by="photo") if key[0] == "a1"]


def test_exports_follow_a_rename_with_no_new_query(season, index):
    season()
    index.rename(POPPY, "Roemeria argemone")
    assert species("B") == {"Roemeria argemone"}


@pytest.mark.parametrize(
    ("steps", "left"),
    [
        ([(POPPY, CALTHA), (POPPY, VIOLA)], {VIOLA}),
        ([(POPPY, CALTHA), (CALTHA, VIOLA)], {VIOLA}),
        ([(POPPY, CALTHA), POPPY], {POPPY}),
        ([(POPPY, CALTHA), CALTHA, POPPY], {POPPY}),
        ([(POPPY, CALTHA), (CALTHA, VIOLA), POPPY], {POPPY}),
        ([(POPPY, CALTHA), (CALTHA, POPPY)], {POPPY}),
        ([CALTHA, (POPPY, CALTHA), (POPPY, VIOLA)], {CALTHA, VIOLA}),
        (["Carex", "carex sp", "Carex spp."], {POPPY, "Carex sp."}),
        (["caltha PALUSTRIS", ("caltha PALUSTRIS", CALTHA)], {POPPY, CALTHA}),
    ],
)
def test_a_finding_is_one_species_however_often_it_is_corrected(season, steps, left):
    project = opened(season)
    photo = "b"
    for step in steps:
        project.correct(photo, *step) if isinstance(step, tuple) else project.accept(photo, step)
    assert species("B") == left


@pytest.mark.parametrize("merged", [(POPPY, POA), (POA, POPPY)])
def test_rejecting_a_double_does_not_reject_the_species_that_it_is_merged_with(season, index, merged):
    project = opened(season)
    project.reject(["a1", "b"], POPPY)
    index.rename(*merged, merge=True)
    for _ in range(2):
        assert [key for key in records(by="photo") if key[0] != "a2"] == [("a1", merged[1])]
        project.rescore()


def test_a_visit_with_a_finding_to_check_is_not_finished(season):
    project = opened(season)
    project.finish("a1")
    project.finish("b")
    assert list(records(reviewed_only=True)) == [("B", POPPY)]
    project.finish("a2", names=[POA])
    assert list(records(reviewed_only=True)) == [("B", POPPY)]
    project.accept("a2", GENTIAN)
    assert len(records(reviewed_only=True)) == 4


def test_undo_and_redo_are_each_reviewers_own(season):
    first, second = opened(season, "first"), Project.open("survey.json", "second")
    mine = [first.reject("a1", name) for name in (POA, POPPY)]
    second.reject("b", POPPY)
    assert [first.undo(), first.undo()] == mine[::-1]
    for refused in (first.undo, second.redo):
        with pytest.raises(RetrievalError, match="nothing to"):
            refused()
    assert Project.open("survey.json", "first").redo() == mine[0]
    second.undo()  # or it would teach that poppies are none
    assert set(records(by="photo")) == {("a1", POPPY), ("a2", POA), ("a2", GENTIAN), ("b", POPPY)}


def test_scoring_again_never_swaps_a_reviewed_picture(season, index):
    project = opened(season)
    project.reject("b", POPPY)
    save(plot_image(POPPY, seed=77, size=(128, 128)), Path("photos/b.jpg"))
    project.rescore()
    assert species("B") == set()


def test_a_survey_that_has_lost_its_decisions_says_so(season, run):
    project = opened(season)
    project.reject("b", POPPY)
    Path("elsewhere").mkdir()
    shutil.move("review-decisions.sqlite", "elsewhere")
    for command in (["export", "survey.json", "--out", "x.csv"], ["query", "photos", "--out", "survey.json"]):
        assert "review-decisions.sqlite" in run(*command, status=1).stderr
    season(force=True)
    assert species("B") == {POPPY}


def test_a_survey_that_is_cut_short_says_so_and_is_made_anew(season, run):
    (project := opened(season)).reject("b", POPPY)
    project.accept("a1", POPPY)
    Path("survey.json").write_bytes(Path("survey.json").read_bytes()[:900])
    assert "cut short" in run("export", "survey.json", "--out", "x.csv", status=1).stderr
    season()
    assert species("B") == set() and species("A") == {POA, POPPY, GENTIAN}


def test_a_new_mark_replays_only_its_own_photo_and_searches_no_earlier_marks(season):
    project = opened(season)
    project.accept("a1", CALTHA)
    for x in range(20, 30):
        project.mark("b", (x, 20, x, 20), POPPY)
    project.rescore()
    with (
        patch.object(replay, "undone_steps", wraps=replay.undone_steps) as replays,
        patch.object(replay, "_gives_way", wraps=replay._gives_way) as comparisons,
    ):
        project.mark("b", (40, 40, 40, 40), POPPY)
        project.score(lambda: ["b"], heal=False)
    assert (replays.call_count, comparisons.call_count) == (1, 0)
    assert len(project.marks("b")) == 11


def test_after_a_correction_each_mark_is_compared_with_that_alone(season):
    project = opened(season)
    project.correct("b", POPPY, CALTHA)
    for x in range(20, 30):
        project.mark("b", (x, 20, x, 20), POA)
    with patch.object(replay, "_gives_way", wraps=replay._gives_way) as comparisons:
        project.mark("b", (40, 40, 40, 40), POA)
    assert {call.args[0].decision.name for call in comparisons.call_args_list} == {CALTHA}
    assert species("B") == {CALTHA, POA}
