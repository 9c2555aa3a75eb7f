"""Marks, verdicts and checklists, from the query's side."""

import shutil

import numpy as np
import pytest
from PIL import Image

from retrieval import Project, evaluate
from retrieval.evaluation.methods import methods_paragraph
from retrieval.outputs.tables import survey_text
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, build, patch_of, plot_image, save

TOP_LEFT = (0, 0, 160, 160)


def season(index, folder, **images):
    for name, image in images.items():
        save(image, folder / "season" / f"{name}.png")
    return index.query(folder / "season", out=folder / "survey.json")


def found(survey):
    return {photo.quadrat_id: sorted(photo.species) for photo in survey.plots}


def mark(survey, photo, name):
    return Project.open(survey.saved_as).mark(photo, TOP_LEFT, name).mark


def tinted(name, other, share, seed):
    """A look-alike of `name` on the top left, in which a share of the pixels has the other's colour."""
    image, own, others = plot_image(seed=seed), *(np.array(patch_of(one, seed, (160, 160))) for one in (name, other))
    blocks = np.indices((160, 160)).sum(axis=0) % 40 < 40 * share
    image.paste(Image.fromarray(np.where(blocks[..., None], others, own)))
    return image


@pytest.mark.parametrize("kind", ["photos", "head", "nothing else"])
def test_a_mark_finds_its_species_and_not_the_ground_around_it(references, tmp_path, kind):
    taught = save(plot_image(CALTHA), tmp_path / "taught.png")
    (marks := tmp_path / "marks.csv").write_text(f"file,species,left,top,right,bottom\ntaught.png,{CALTHA},0,0,200,200")
    if kind == "nothing else":
        index = build(taught, tmp_path / "index", marks=marks)
    else:
        index = build(references if kind == "photos" else (), tmp_path / "index", from_head=kind == "head")
        index.add(taught, marks=marks)
    for quarters, is_there in [((), False), ((POA,), False), ((POA, CALTHA), True), ((CALTHA,) * 4, True)]:
        [photo] = index.query(save(plot_image(*quarters), tmp_path / "alone.png")).plots
        assert (CALTHA in photo.species) == is_there


def test_a_mark_leaves_what_photos_taught_as_it_was(index, plot, tmp_path):
    before = index.query(plot, recipe="thorough").plots[0].findings
    other = save(plot_image(CALTHA), tmp_path / "other.png")
    index.add_mark(other, TOP_LEFT, POA)
    after = index.query(plot, recipe="thorough").plots[0].findings
    scores = [[tile.score for finding in findings for tile in finding.tiles] for findings in (before, after)]
    assert scores[1] == pytest.approx(scores[0], abs=0.01)
    [finding] = (survey := index.query(other)).plots[0].findings
    assert (finding.species, survey.references[finding.tiles[0].neighbours[0].reference].box) == (POA, TOP_LEFT)


def test_an_empty_index_scores_a_survey_that_is_yet_to_be_taught(index, tmp_path):
    survey = season(index, tmp_path, a=plot_image(POA))
    index.remove([POA, POPPY, GENTIAN])
    assert [photo.status for photo in index.rescore(survey).plots] == ["empty"]
    mark(survey, "a", CALTHA)
    assert found(index.rescore(survey)) == {"a": [CALTHA]}


def test_the_marked_photo_comes_first(index, tmp_path):
    survey = season(index, tmp_path, a=plot_image(POA), b=plot_image(POA, VIOLA), c=plot_image(), d=plot_image(VIOLA))
    mark(survey, "d", VIOLA)
    seen = []

    def note(photo, so_far):
        neighbours = [near for finding in photo.findings for near in finding.tiles[0].neighbours]
        assert all(near.reference in so_far.references for near in neighbours)
        seen.append((photo.quadrat_id, VIOLA in photo.species))

    index.rescore(survey, first=[survey.plots[3]], on_photo=note)
    assert seen == [("d", True), ("a", False), ("b", True), ("c", False)]


@pytest.fixture
def lookalikes(index, tmp_path):
    """Three photos of a plant that passes for Poa, the most like it first, and one of Poa."""
    images = {f"like{at}": tinted(POA, CALTHA, 0.4, seed) for at, seed in enumerate((2, 1, 3), 1)}
    survey = season(index, tmp_path, **images, true=plot_image(POA, seed=0))
    assert all(photo.species == [POA] for photo in survey.plots)
    return survey


def test_a_rejection_teaches_other_visits_at_once_and_never_its_own(index, lookalikes, tmp_path):
    project = Project.open("survey.json")
    assert project.reject("like1", POA).teaches and project.is_behind
    assert found(again := index.rescore(lookalikes)) == {"like1": [POA], "like2": [], "like3": [], "true": [POA]}
    assert index.rescore(again).plots == again.plots
    assert index.query(tmp_path / "season", out=tmp_path / "another.json").plots == again.plots
    project.undo()
    assert index.rescore(again).plots == lookalikes.plots


def test_a_correction_teaches_the_right_name(index, lookalikes):
    Project.open("survey.json").correct("like1", POA, GENTIAN)
    taught = found(index.rescore(lookalikes))
    assert (taught["like1"], taught["like2"], taught["true"]) == ([POA], [GENTIAN], [POA]) and POA not in taught[
        "like3"
    ]


def test_a_rejected_species_holds_no_area_and_its_plants_can_be_named(index, lookalikes):
    project = Project.open("survey.json")
    project.reject("like1", POA)
    assert project.behind(but_for_lists=True) == ["like1"]
    project.mark("like1", (80, 80, 80, 80), "Salix herbacea")
    project.rescore()
    assert project.review("like1").cover.percentages() == pytest.approx({"Salix herbacea": 25}, abs=2)
    assert not project.is_behind


def test_an_accepted_species_keeps_its_tile_and_its_cover_when_it_is_no_longer_found(index, lookalikes):
    project = Project.open("survey.json")
    seen = project.review("like3").items[0].finding.tiles[0].box
    cover = project.review("like3").cover.percentages()
    project.accept("like3", POA)
    project.reject("like1", POA)
    project.rescore()
    review = project.review("like3")
    [item] = (item for item in review.items if item.is_present)
    assert (review.latest.species, item.state, item.finding.tiles[0].box) == ([], "accepted", seen)
    assert review.cover.percentages() == pytest.approx(cover, abs=1) and cover[POA] > 10
    assert f"a person saw: {POA}" in survey_text(project.survey)


def test_the_threshold_parts_records_from_suggestions_for_a_marked_species(index, tmp_path):
    index.add_mark(save(plot_image(CALTHA), tmp_path / "taught.png"), TOP_LEFT, CALTHA)
    image = tinted(CALTHA, VIOLA, 0.35, 100)
    image.paste(patch_of(POA, 1, (160, 160)), (160, 160))
    photo = save(image, tmp_path / "a.png")
    [score] = {found.score for found in index.query(photo, threshold=0.01).plots[0].findings if found.name == CALTHA}
    assert 0.05 < score < 0.95
    below, above = (index.query(photo, threshold=score + step).plots[0] for step in (-0.01, 0.01))
    assert (sorted(below.species), above.species) == ([CALTHA, POA], [POA])
    assert (above.unsure[0].name, above.unsure[0].score) == (CALTHA, score) and CALTHA not in above.cover.percentages()


def test_a_project_starts_from_nothing_in_the_terminal(run, tmp_path):
    save(plot_image(CALTHA), tmp_path / "photos" / "a.png")
    save(plot_image(POA, CALTHA), tmp_path / "photos" / "b.png")
    assert "has 0 species" in run("build-index", "--model", "colours").stderr
    assert "Unnamed plant" in run("query", "photos").stdout
    run("query", "photos", "--out", "survey.json")
    Project.open("survey.json").mark("a", TOP_LEFT, CALTHA)
    assert found(Project.open("survey.json").survey) == {"a": [CALTHA], "b": [CALTHA]}


def test_tuning_scores_what_a_query_finds(index, lookalikes, tmp_path):
    for seed in (5, 6):
        save(tinted(POA, CALTHA, 0.4, seed), tmp_path / "season" / f"like{seed}.png")
    index.query("season", out="survey.json")
    (project := Project.open("survey.json")).reject("like1", POA)
    project.finish("like1")
    project.rescore()
    truth = {f"like{seed}": [] for seed in (1, 2, 3, 5, 6)} | {"true": [POA]}
    assert index.tune("survey.json", truth).f1_before == evaluate("survey.json", truth)["f1_by_plot"] == 4 / 6


def test_an_accepted_finding_answers_a_rejection(index, lookalikes, tmp_path):
    save(Image.open(lookalikes.plots[1].path).rotate(90), tmp_path / "season" / "twin.png")
    survey, project = index.query("season", out="survey.json"), Project.open("survey.json")
    project.reject("like1", POA)
    project.finish("like1")
    assert found(index.rescore(survey))["twin"] == []
    project.finish("like2")
    assert found(index.rescore(survey))["twin"] == [POA]


def test_a_blind_list_neither_teaches_nor_protects_its_species(index, lookalikes):
    project = Project.open("survey.json")
    project.note_seen(["like1", "like3", "true"])
    project.draw_sample(1)
    project.reject("like1", POA)
    project.finish("like1")
    before = index.rescore(lookalikes).plots
    project.list_blind("like2", [POA])
    project.finish("like2")
    project.rescore()
    assert project.survey.plots == before and evaluate("survey.json")["recall"] == 0


def test_a_sure_find_off_the_checklist_is_shown_apart_until_it_is_marked(index, tmp_path):
    (checklist := tmp_path / "list.txt").write_text(POA)
    photos = [save(plot_image(POPPY, POA, seed=seed), tmp_path / f"{seed}.png") for seed in (1, 2)]
    survey = index.query(photos, checklist=checklist, out=tmp_path / "survey.json")
    assert [(photo.species, [one.name for one in photo.off_list]) for photo in survey.plots] == [([POA], [POPPY])] * 2
    mark(survey, "1", POPPY)
    assert [(sorted(photo.species), photo.off_list) for photo in index.rescore(survey).plots] == [
        ([POPPY, POA], [])
    ] * 2


def test_a_doubtful_find_off_the_checklist_is_not_shown(index, tmp_path):
    (checklist := tmp_path / "list.txt").write_text(GENTIAN)
    photo = save(tinted(POA, CALTHA, 0.4, 1), tmp_path / "p.png")
    [finding] = index.query(photo, grid=[2]).plots[0].findings
    assert finding.species == POA and finding.score < 0.7
    assert index.query(photo, grid=[2], checklist=checklist).plots[0].off_list == []


@pytest.mark.parametrize("is_cached", [True, False])
def test_a_photo_out_of_reach_keeps_only_what_the_index_still_supports(index, tmp_path, is_cached):
    survey = season(index, tmp_path, a=plot_image(CALTHA), gone=plot_image(CALTHA, POA, POPPY, seed=5))
    reference = mark(survey, "a", GENTIAN)
    survey = index.rescore(survey)
    assert found(survey)["gone"] == [GENTIAN, POPPY, POA]
    (tmp_path / "season" / "gone.png").unlink()
    if not is_cached:
        shutil.rmtree(tmp_path / ".cache")
    index.withdraw_mark(reference)
    index.remove(POPPY)
    [finding] = (after := index.rescore(survey)).plots[1].findings
    assert (finding.species, after.references[finding.tiles[0].neighbours[0].reference].species) == (POA, POA)
    assert list(after.plots[1].cover.percentages()) == [POA]


def test_the_frame_of_a_review_limits_the_findings(index, tmp_path):
    survey = season(index, tmp_path, a=plot_image(POA, POPPY))
    Project.open("survey.json").set_frame("a", ((0, 0), (158, 0), (158, 320), (0, 320)))
    assert found(index.rescore(survey)) == {"a": [POA]}


def test_each_kind_of_unnamed_plant_is_pointed_out_once_and_the_largest_first(index, tmp_path):
    image = plot_image(POA, VIOLA, VIOLA)
    image.paste(patch_of(CALTHA, 1, (60, 60)), (220, 220))
    viola, caltha, *edges = index.query(save(image, tmp_path / "a.png")).plots[0].unknown
    assert (viola.score, caltha.score) == pytest.approx((0.5, 0.035), abs=0.02)
    assert sum(edge.score for edge in edges) < 0.005
    assert all(220 <= edge <= 280 for edge in np.mean([caltha.box[:2], caltha.box[2:]], axis=0))


def test_field_lists_teach_other_visits_and_never_their_own(index, lookalikes):
    project = Project.open("survey.json")
    project.teach_lists({"like2": []})
    project.rescore()
    assert found(project.survey)["like2"] == [POA]
    project.teach_lists({"like1": [], "like3": [], "true": [POA]})
    assert project.is_behind and "species lists of 4 visits" in methods_paragraph(project.survey)
    assert found(Project.open("survey.json").survey) == {"like1": [POA], "like2": [], "like3": [], "true": [POA]}


def test_the_redraw_after_a_mark_waits_for_no_new_photo(index, tmp_path, embedded):
    season(index, tmp_path, a=plot_image(CALTHA))
    save(plot_image(POA), tmp_path / "season" / "new.png")
    index.query("season", out="survey.json", score=False)
    (project := Project.open("survey.json")).mark("a", TOP_LEFT, CALTHA)
    embedded()
    project.score(lambda: ["a"], heal=False)
    assert (embedded(), list(project.survey.plots[0].cover.percentages())) == (0, [CALTHA])
