import shutil
from pathlib import Path

import pytest
from retrieval.survey.reviewer import Reviewer
from retrieval.web.ledger import Ledger

from retrieval import RetrievalError, Survey, evaluate
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, geotag, plot_image, save
from tests.survey.exported import records, species


def test_decisions_outlive_a_geotag(season):
    reviewer = Reviewer(season())
    reviewer.reject(reviewer.survey.plots[2], POPPY)
    reviewer.accept(reviewer.survey.plots[2], CALTHA)
    geotag(Path("photos/b.jpg"))
    season()
    season(out="another.json")
    assert species("B") == species("B", "another.json") == {CALTHA}


def test_another_picture_under_the_same_name_takes_no_decisions(season):
    reviewer = Reviewer(season())
    reviewer.accept(reviewer.survey.plots[2], CALTHA)
    save(plot_image(POPPY, seed=77, size=(128, 128)), Path("photos/b.jpg"))
    with pytest.raises(RetrievalError, match=r"such as b\..*--force"):
        season()
    season(force=True)
    assert species("B") == {POPPY}


@pytest.mark.parametrize("merged", [(POPPY, POA), (POA, POPPY)])
@pytest.mark.parametrize("order", [1, -1])
def test_a_merge_keeps_the_confirmed_record(season, index, merged, order):
    reviewer = Reviewer(season())
    photo = reviewer.survey.plots[0]
    for decide, name in [(reviewer.accept, POA), (reviewer.reject, POPPY)][::order]:
        decide(photo, name)
    index.rename(*merged, merge=True)
    expected = {("a1", merged[1]): "machine, confirmed by a person"}
    for _ in range(2):
        assert {key: by for key, by in records(by="photo").items() if key[0] == "a1"} == expected
        survey = season()
    Reviewer(survey).reject(survey.plots[0], merged[1])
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
    reviewer = Reviewer(season())
    photo = reviewer.survey.plots[2]
    for step in steps:
        reviewer.correct(photo, *step) if isinstance(step, tuple) else reviewer.accept(photo, step)
    assert species("B") == left


def test_a_visit_with_a_finding_to_check_is_not_finished(season):
    reviewer = Reviewer(season())
    first, second, third = reviewer.survey.plots
    reviewer.finish(first, [POA, POPPY])
    reviewer.finish(third, [POPPY])
    assert list(records(reviewed_only=True)) == [("B", POPPY)]
    reviewer.finish(second, [POA])
    assert list(records(reviewed_only=True)) == [("B", POPPY)]
    reviewer.accept(second, GENTIAN)
    assert len(records(reviewed_only=True)) == 4


def test_undo_and_redo_are_each_reviewers_own(season):
    survey = season()
    first = Ledger(survey, "first")
    mine = [first.reject(survey.plots[0], name) for name in (POA, POPPY)]
    Reviewer(survey, "second").reject(survey.plots[2], POPPY)
    first.catch_up()
    for step in reversed(mine):
        assert [entry.step for entry in first.last_step()] == [step]
        first.set_undone(step, True)
    assert (first.last_step(), first.next_step()[0].step, Ledger(survey, "second").next_step()) == ([], mine[0], [])


def test_scoring_again_never_swaps_a_reviewed_picture(season, index):
    reviewer = Reviewer(season())
    reviewer.reject(reviewer.survey.plots[2], POPPY)
    save(plot_image(POPPY, seed=77, size=(128, 128)), Path("photos/b.jpg"))
    index.rescore(reviewer.survey).save_again()
    assert species("B") == set()


def test_a_survey_that_has_lost_its_decisions_says_so(season, run):
    reviewer = Reviewer(season())
    reviewer.reject(reviewer.survey.plots[2], POPPY)
    Path("elsewhere").mkdir()
    shutil.move("review-decisions.sqlite", "elsewhere")
    for command in (["export", "survey.json", "--out", "x.csv"], ["query", "photos", "--out", "survey.json"]):
        assert "review-decisions.sqlite" in run(*command, status=1).stderr
    season(force=True)
    assert species("B") == {POPPY}


def test_blind_lists_give_accuracy_and_a_review_only_agreement(season, run):
    reviewer = Reviewer(season())
    reviewer.finish(reviewer.survey.plots[2], [POPPY])
    assert "not accuracy" in run("evaluate", "survey.json", "survey.json").stdout
    assert "was not measured" in run("evaluate", "survey.json", "--methods").stdout
    [visit] = reviewer.draw_sample(5)
    reviewer.list_blind(visit, [POA, "papaver_rhoeas", CALTHA, VIOLA])
    found = evaluate(Survey.load("survey.json"))
    assert (visit.id, found["truth"], found["precision"], found["recall"]) == ("A", "blind", 2 / 3, 2 / 4)
    assert "precision of 0.667 (0.21 to 0.94)" in run("evaluate", "survey.json", "--methods").stdout
    assert "1 visit drawn at random from the 1 not yet" in run("evaluate", "survey.json", "--methods").stdout
    assert species("A") == {POA, POPPY, GENTIAN, CALTHA, VIOLA}
    assert "not accuracy" not in run("evaluate", "survey.json", "--species").stdout
