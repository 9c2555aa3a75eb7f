"""Questions, answered from the truth of drawn plots."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from retrieval import Index, Project, RetrievalError
from retrieval.project import urgency
from retrieval.questions import chooser
from retrieval.questions.candidates import uncertainty
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, build, make_references, patch_of, save

SIDE, CELL = 192, 48
# Each photo's plants, by their cells in a grid of four by four. The Viola grows in one cell of one photo.
PLOTS = {
    "a": {(0, 0): POA, (2, 1): POPPY, (3, 3): GENTIAN},
    "b": {(1, 1): POA, (3, 0): CALTHA},
    "c": {(0, 2): POPPY, (2, 2): POA},
    "d": {(1, 3): GENTIAN, (2, 0): VIOLA, (0, 0): POA},
    "e": {(3, 2): CALTHA, (1, 0): POPPY},
    "f": {(2, 3): POA, (0, 1): GENTIAN},
}
SPECIES = sorted({POA, POPPY, GENTIAN, CALTHA, VIOLA})


def draw(plants, path, seed):
    image = patch_of("soil", seed, (SIDE, SIDE))
    for (column, row), name in plants.items():
        image.paste(patch_of(name, seed, (CELL, CELL)), (column * CELL, row * CELL))
    return save(image, path)


def from_nothing(folder):
    for seed, (name, plants) in enumerate(PLOTS.items()):
        draw(plants, folder / "photos" / f"{name}.png", seed)
    (folder / "checklist.txt").write_text("\n".join([*SPECIES, "Bellis perennis"]))
    index = Index.create(folder / "index", model="colours")
    index.query(folder / "photos", checklist=folder / "checklist.txt", out=folder / "survey.json")


@pytest.fixture
def project(copy_of):
    copy_of(from_nothing)
    return Project.open("survey.json", "A")


def truth_at(question):
    return PLOTS[question.photo].get((question.x // CELL, question.y // CELL), "Soil")


def answer(project, count, **options):
    asked = []
    for _ in range(count):
        [question] = project.questions(1, **options)
        project.answer(question, truth_at(question))
        asked.append(question)
    return asked


def records(project):
    return {id: {item.name for item in project.review(id).items if item.is_present} for id in PLOTS}


def test_from_no_references_a_few_answers_complete_every_list(project):
    assert project.questions(1)[0].guess is None
    answer(project, 14)
    project.rescore()
    assert records(project) == {id: set(plants.values()) for id, plants in PLOTS.items()}
    state = project.completeness()
    assert state.met == SPECIES and state.never_seen == ["Bellis perennis"]
    assert len(state.curve) == 14 and state.curve == sorted(state.curve) and state.curve[-1] == 5


def test_asking_stores_nothing_and_gives_the_same_question_again(project):
    files = {path: path.read_bytes() for path in Path().glob("*.*") if path.is_file()}
    assert project.questions(3) == project.questions(3) == Project.open("survey.json").questions(3)
    assert {path: path.read_bytes() for path in Path().glob("*.*") if path.is_file()} == files


def test_several_questions_at_once_are_about_different_things(project):
    assert len({truth_at(question) for question in project.questions(4)}) == 4


def test_an_answer_is_a_record_and_a_mark_but_no_point_and_can_be_undone(project):
    [question] = project.questions(1)
    step = project.answer(question, name := truth_at(question))
    assert step.message == f"Saved: the answer {name} for {question.photo}."
    assert records(project)[question.photo] == {name} and len(project.marks(question.photo)) == 1
    assert project.tally().named == 0 and not project.review(question.photo).points
    with pytest.raises(RetrievalError, match="answered meanwhile"):
        project.under_name("B").answer(question, "Another plant")
    project.undo()
    assert not records(project)[question.photo] and project.questions(1) == [question]


def test_cant_tell_teaches_nothing_and_is_not_asked_again(project):
    [question] = project.questions(1)
    assert not project.answer(question, "").teaches and not project.marks(question.photo)
    later = [other for other in project.questions(20) if other.photo == question.photo]
    assert all(np.hypot(other.x - question.x, other.y - question.y) > 5 for other in later)
    assert project.completeness().curve == [0]


def test_the_blind_sample_finished_photos_and_what_lies_outside_a_frame_are_never_asked_about(project):
    [hidden] = project.draw_sample(1).photos
    finished, framed, *_ = (id for id in PLOTS if id != hidden)
    project.finish(finished)
    project.set_frame(framed, [(0, 0), (96, 0), (96, SIDE), (0, SIDE)])
    asked = answer(project, 12) + project.questions(40)
    assert {question.photo for question in asked} == PLOTS.keys() - {hidden, finished}
    assert all(question.x <= 96 for question in asked if question.photo == framed)


def test_questions_can_be_pointed_at_one_species(project):
    with pytest.raises(RetrievalError, match="no example of Gentiana verna"):
        project.questions(1, species=GENTIAN)
    project.mark("a", (168, 168, 168, 168), GENTIAN)
    asked = answer(project, 2, species=GENTIAN.lower())
    assert {question.guess for question in asked} == {GENTIAN}
    assert {(question.photo, truth_at(question)) for question in asked} == {("d", GENTIAN), ("f", GENTIAN)}


def test_a_working_name_is_new_each_time_and_is_never_a_colleagues(project):
    first, second = project.questions(2)
    project.answer(first, project.working_name())
    project.answer(second, project.working_name())
    assert project.completeness().met == ["Unknown plant 1 of A", "Unknown plant 2 of A"]
    assert project.under_name("B").working_name() == "Unknown plant 1 of B"


@pytest.mark.parametrize("pasted", [POPPY, VIOLA])
def test_a_plant_that_is_new_to_a_plot_comes_first_whether_or_not_the_index_knows_it(tmp_path, pasted):
    rows = ["file,plot,date"]
    for seed, (name, plants) in enumerate(PLOTS.items()):
        draw(plants, tmp_path / "photos" / f"{name}-2025.png", seed)
        draw(plants | ({(3, 1): pasted} if name == "f" else {}), tmp_path / "photos" / f"{name}-2026.png", seed + 9)
        rows += [f"{name}-{year}.png,{name},{year}-06-30" for year in (2025, 2026)]
    Path("plots.csv").write_text("\n".join(rows))
    build(make_references(tmp_path / "references"), "index").query("photos", plots="plots.csv", out="survey.json")
    first_two = Project.open("survey.json").questions(2)
    [question] = (it for it in first_two if (it.photo, it.x // CELL, it.y // CELL) == ("f-2026", 3, 1))
    assert (question.reason, question.guess) == (("change", POPPY) if pasted == POPPY else ("newcomer", None))


def test_photos_that_are_out_of_reach_and_not_cached_give_no_questions(project):
    shutil.rmtree("photos")
    shutil.rmtree(".cache")
    assert project.questions(1) == []


def test_the_species_of_field_lists_count_as_met(project):
    project.mark("a", (24, 24, 24, 24), POA)
    project.rescore()
    project.teach_lists({"b": [POA, CALTHA]})
    assert project.completeness().met == [CALTHA, POA]


def test_an_archive_is_looked_at_a_part_at_a_time_until_every_photo_has_had_its_turn(project, monkeypatch):
    monkeypatch.setattr(chooser, "_FIRST_LOOKED_AT", 2)
    monkeypatch.setattr(chooser, "_NEXT_LOOKED_AT", 1)
    assert {question.photo for question in project.questions(20)} == {"a", "b"}
    assert VIOLA in map(truth_at, answer(project, 8))


def test_uncertainty_goes_by_the_odds():
    assert [uncertainty(score, 0.5) for score in (0.2, 0.5, 2 / 3)] == pytest.approx([0.25, 1, 0.5])


def test_after_a_mark_the_photos_that_hold_its_plant_are_scored_first(project, monkeypatch):
    monkeypatch.setattr(urgency, "_FEW", 0)
    project.mark("b", (168, 24, 168, 24), CALTHA)
    assert urgency.likeliest_to_change(project, list(PLOTS))[:2] == ["b", "e"]
    assert sorted(urgency.likeliest_to_change(project, list("acd"))) == list("acd")
