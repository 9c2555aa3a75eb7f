"""A gain or a loss is sure only when a person has confirmed both of its sides."""

import pytest

from retrieval import Index
from retrieval.decisions.kinds import ListedInField, Sampled
from retrieval.estimation.turnover import gains_and_losses
from tests.estimation.archives import TILE, finish
from tests.support import GENTIAN, POA, POPPY

POPPY_FOR_GENTIAN = (
    ("old1", "A", "2024-06-10", {POA: 30, POPPY: 10}),
    ("old2", "A", "2024-06-10", {POA: 30}),
    ("new1", "A", "2025-06-20", {POA: 30}),
    ("new2", "A", "2025-06-20", {GENTIAN: 10}),
)


def changes_of(project):
    project.files.catch_up()
    return gains_and_losses(project.files.snapshot(), project.files.reviews_now())


def to_check(project):
    return {change.name: (change.check_presence, change.check_absence) for change in changes_of(project)}


def decide(project, photos, decision):
    project.decide(photos, lambda review: [decision])


def test_the_machine_alone_gives_doubtful_changes_with_their_pictures(archive):
    gain, loss = changes_of(archive(*POPPY_FOR_GENTIAN))
    assert (gain.plot, gain.before.date, gain.after.date) == ("A", "2024-06-10", "2025-06-20")
    assert gain[3:] == (GENTIAN, True, ("new2", TILE), ["new2"], ["old1", "old2"])
    assert loss[3:] == (POPPY, False, ("old1", TILE), ["old1"], ["new1", "new2"])
    assert not (gain.is_sure or loss.is_sure)


def test_an_absence_is_confirmed_photo_by_photo(archive):
    project = archive(*POPPY_FOR_GENTIAN)
    project.accept("old1", POPPY)
    project.reject("new1", POPPY)
    assert to_check(project)[POPPY] == ([], ["new2"])
    finish(project, "new2")
    assert [(change.name, change.is_sure) for change in changes_of(project)] == [(GENTIAN, False), (POPPY, True)]
    project.accept("new1", POPPY)
    assert list(to_check(project)) == [GENTIAN]


def test_a_field_list_confirms_both_sides_and_overrules_unjudged_findings(archive):
    project = archive(*POPPY_FOR_GENTIAN)
    decide(project, ["old1", "old2"], ListedInField(names=(POA, POPPY)))
    decide(project, ["new1", "new2"], ListedInField(names=(POA, "Viola odorata")))
    gain, loss = changes_of(project)
    assert (gain.name, gain.picture, gain.is_sure) == ("Viola odorata", ("new1", None), True)
    assert (loss.name, loss.picture, loss.is_sure) == (POPPY, ("old1", TILE), True)


def test_a_blind_visit_gives_nothing_until_it_is_listed(archive):
    project = archive(*POPPY_FOR_GENTIAN)
    decide(project, ["new1", "new2"], Sampled(among=2))
    assert changes_of(project) == []
    project.list_blind("new1", [POA])
    assert to_check(project) == {POPPY: (["old1"], [])}


@pytest.mark.parametrize("status", ["failed", "waiting"])
def test_a_photo_with_no_results_loses_nothing(archive, status):
    project = archive(("old", "A", "2024-06-10", {POA: 30}), ("new", "A", "2025-06-10", {}, {"status": status}))
    assert changes_of(project) == []


def test_a_broader_name_is_no_change_but_a_lost_genus_is(archive):
    project = archive(
        ("old", "A", "2024-06-10", {POA: 30, "Carex sp.": None, "Viola sp.": None, "Festuca rubra": 5}),
        ("new", "A", "2025-06-10", {"Poa sp.": None, "Carex nigra": 5, "Festuca rubra subsp. juncea": 5}),
    )
    assert [(change.name, change.is_gain) for change in changes_of(project)] == [("Viola sp.", False)]


def test_a_rename_is_no_change(archive):
    project = archive(("old", "A", "2024-06-10", {POA: 30}), ("new", "A", "2025-06-10", {"Ochlopoa annua": 30}))
    assert len(changes_of(project)) == 2
    Index.open("index").rename(POA, "Ochlopoa annua")
    assert changes_of(project) == []


def test_a_visit_is_compared_with_the_latest_year_that_has_its_season(archive):
    dates = ["2025-09-01", "2023-04-20", "2023-09-10", "2024-04-25", "2025-04-15", "2025-07-01"]
    project = archive(*((date, "A", date, {f"Planta {'abcdef'[at]}lba": 9}) for at, date in enumerate(dates)))
    pairs = [(change.before.date, change.after.date) for change in changes_of(project) if change.is_gain]
    assert pairs == [("2023-04-20", "2024-04-25"), ("2024-04-25", "2025-04-15"), ("2023-09-10", "2025-09-01")]


def test_a_visit_that_took_two_days_is_compared_whole(archive):
    project = archive(
        ("old", "01", "2024-06-10", {POA: 30, POPPY: 5}),
        ("monday", "1", "2025-06-09", {POA: 30}),
        ("tuesday", "1", "2025-06-10", {POPPY: 5, GENTIAN: 5}),
    )
    assert to_check(project) == {GENTIAN: (["tuesday"], ["old"])}
