import numpy as np
import pytest

from retrieval.recognition.offsets import Offsets, Outcome, SpeciesList, outcomes_of, shifted


def lists_of(scores, present):
    judged = np.ones(scores.shape[1], bool)
    return [SpeciesList(str(visit), *own, judged) for visit, own in enumerate(zip(scores, present, strict=True))]


def offsets_from(lists, threshold):
    return Offsets(outcomes_of(lists, threshold), len(lists[0].scores), threshold)


def test_guesses_that_are_often_wrong_lower_a_species_only_if_they_are_wrong_more_often_than_misses_explain():
    right_of_twelve = [12, 8, 0]
    outcomes = [
        Outcome(f"{column}-{number}", column, 0.5, number < right, miss_rate=1 / 3)
        for column, right in enumerate(right_of_twelve)
        for number in range(12)
    ]
    always, mostly, never = Offsets(outcomes, 3, 0.5).of("new")
    assert always > mostly > 0 > never


def test_lists_move_species_only_as_far_as_they_show_that_species_differ():
    random = np.random.default_rng(0)
    scores = random.random((8, 30)).astype(np.float32)
    agreeing = offsets_from(lists_of(scores, random.random((8, 30)) < scores**2 / (scores**2 + (1 - scores) ** 2)), 0.5)
    assert abs(agreeing.of("new")).mean() < 0.2 and abs(agreeing.of("new")).max() < 0.5
    everywhere = np.tile(np.arange(30) < 10, (8, 1))
    taught = shifted(random.uniform(0.2, 0.8, 30), offsets_from(lists_of(scores, everywhere), 0.5).of("new"))
    assert ((taught > 0.5) == everywhere[0]).all()


def test_false_finds_of_some_species_leave_the_others_as_they_were():
    scores = np.tile(np.float32([0.6] * 20 + [0] * 10), (4, 1))
    offsets = offsets_from(lists_of(scores, np.zeros((4, 30), bool)), 0.5).of("new")
    assert (offsets[:20] < -1).all() and not offsets[20:].any()


def test_a_visit_is_taught_as_if_its_own_list_did_not_exist():
    random = np.random.default_rng(1)
    lists = lists_of(random.uniform(0.1, 1, (5, 6)), random.random((5, 6)) < 0.5)
    assert offsets_from(lists, 0.4).of("0") == pytest.approx(offsets_from(lists[1:], 0.4).of("new"), abs=1e-5)
    assert not offsets_from(lists[:1], 0.4).of("0").any()


def test_an_offset_is_added_to_the_log_odds():
    assert shifted(np.array([0, 0.2, 1]), np.log([9, 4, 0.01])) == pytest.approx([0, 0.5, 1])
