"""A blind sample is hidden from the terminal and from programs, as it is from the page."""

from pathlib import Path

import pytest

from retrieval import Project, RetrievalError, evaluate
from tests.project.meadow import exported, of_photo
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA


@pytest.fixture
def sampled(project):
    """The visit of photos a and b is drawn, and only it and d hold Poa and Gentiana."""
    project.reject("d", POA)
    project.reject("d", GENTIAN)
    project.note_seen("c")
    assert project.draw_sample(5).photos == ["a", "b"]
    return project


def test_nothing_shows_the_answers_of_a_visit_that_awaits_its_list(sampled, run):
    assert [photo.species for photo in sampled.survey.plots[:2]] == [[], []] and sampled.review("a").items == []
    assert {visit for visit, _ in exported(by="visit")} == {"South"}
    Path("meadow/photos/d.jpg").unlink()
    sampled.take_out(missing=True)
    outputs = "--out", "meadow/survey.json", "--out", "q.csv", "--report", "r.html", "--maps", "maps"
    result = run(
        "query", "meadow/photos", "--index", "meadow/index", "--plots", "meadow/sheet.csv", *outputs, "--force"
    )
    run("export", "meadow/survey.json", "--out", "e.html")
    for text in (result.output, *(Path(name).read_text() for name in ("q.csv", "r.html", "e.html", "maps/legend.csv"))):
        assert POPPY in text and f"{POA}" not in text.replace(f"{POA} 0.0", "") and "failed" not in text
    assert "to be listed blind" in Path("e.html").read_text() and not Path("maps/a.png").exists()
    with pytest.raises(RetrievalError, match="blind sample first"):
        evaluate("meadow/survey.json", {"North": [POA]})
    with pytest.raises(RetrievalError, match="can't be saved"):
        sampled.survey.save_again()
    sampled.list_blind("a", [POA])
    assert of_photo("b").keys() == {POA}


def test_undo_takes_back_a_noted_name_and_never_the_sample_or_a_list(sampled):
    sampled.note_blind("a", POA)
    sampled.undo()
    with pytest.raises(RetrievalError, match="can't be undone"):
        sampled.undo()
    assert sampled.review("a").is_hidden and sampled.review("a").draft == []
    sampled.list_blind("a", [POA])
    with pytest.raises(RetrievalError, match="can't be undone"):
        sampled.undo()


def test_two_people_add_to_one_draft_and_each_name_stays_on_its_photo(sampled):
    other = Project.open("meadow/survey.json", "B")
    sampled.note_blind("a", POPPY)
    other.note_blind("b", CALTHA)
    sampled.note_blind("a", VIOLA)
    other.note_blind("b", VIOLA, remove=True)
    sampled.list_blind("a")
    assert sampled.review("b").blind_list == [POPPY, CALTHA]
    assert (CALTHA in of_photo("a"), CALTHA in of_photo("b")) == (False, True)


def test_a_sample_that_is_given_up_never_counts_as_blind(sampled):
    assert sampled.survey.plots[0].species == []
    sampled.give_up_sample()
    assert POPPY in of_photo("a")
    for refused in (lambda: sampled.list_blind("a", [POA]), lambda: sampled.draw_sample(1), sampled.undo):
        with pytest.raises(RetrievalError):
            refused()


def test_blind_lists_give_accuracy_and_a_review_only_agreement(sampled, run):
    def methods():
        return run("evaluate", "meadow/survey.json", "--methods").stdout

    sampled.finish("c")
    assert "not accuracy" in run("evaluate", "meadow/survey.json", "meadow/survey.json").stdout
    assert "was not measured" in methods()
    sampled.list_blind("a", [POA, "papaver_rhoeas", CALTHA, VIOLA])
    found = evaluate("meadow/survey.json")
    assert (found["truth"], found["precision"], found["recall"]) == ("blind", 2 / 3, 2 / 4)
    assert "precision of 0.667 (0.21 to 0.94)" in methods() and "at random from the 1 whose" in methods()
    assert "in 2 of the visits, 1 by a list made blind, and 1 by judging every finding" in methods()
