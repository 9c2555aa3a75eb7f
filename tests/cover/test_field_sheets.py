"""Cover figures teach the map, on drawn plots whose true cover is known."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.optimize import approx_fprime

from retrieval import Index, Project, export
from retrieval.cover.blending import sheet_weight
from retrieval.cover.proportions import Bags
from retrieval.cover.sheet_model import Sheet
from retrieval.evaluation.methods import methods_paragraph
from tests.support import CALTHA, GENTIAN, POA, patch_of, rows_of, save

SIDE = 128
CLOVER = "Trifolium repens"  # it is drawn yellow, and the grass green
# The rows of each plot that the grass and the clover fill. The last four plots have no sheet.
ROWS = [
    (16, 64),
    (80, 16),
    (40, 40),
    (96, 0),
    (8, 96),
    (56, 24),
    (24, 8),
    (64, 0),
    (32, 72),
    (72, 32),
    (48, 0),
    (20, 20),
]
TRUTH = {
    f"p{number:02}": {POA: 100 * grass / SIDE, CLOVER: 100 * clover / SIDE}
    for number, (grass, clover) in enumerate(ROWS)
}
SHEETS = dict(list(TRUTH.items())[:8])
OTHERS = list(TRUTH)[8:]


def plots(folder):
    for seed, (id, (grass, clover)) in enumerate(zip(TRUTH, ROWS, strict=True)):
        image = patch_of("soil", seed, (SIDE, SIDE))
        image.paste(patch_of(POA, seed, (SIDE, grass)), (0, 0))
        if clover:
            image.paste(patch_of(CALTHA, seed, (SIDE, clover)), (0, SIDE - clover))
        save(image, folder / ("taught" if id in SHEETS else "later") / f"{id}.png")
    index = Index.create(folder / "index", model="colours")
    index.query([folder / "taught", folder / "later"], out=folder / "survey.json")


@pytest.fixture
def project(copy_of):
    copy_of(plots)
    return Project.open("survey.json", "A")


def taught(project, sheets):
    project.teach_lists(sheets)
    project.rescore()
    return {photo.quadrat_id: photo for photo in project.survey.plots}


def worst_error(photos):
    return max(
        abs(photos[id].cover.percentages().get(name, 0) - true) for id in OTHERS for name, true in TRUTH[id].items()
    )


def test_figures_alone_teach_which_species_are_there_and_their_cover(project, run):
    rows = [f"{id},{name},{5 * round(percent / 5)}" for id, sheet in SHEETS.items() for name, percent in sheet.items()]
    Path("sheets.csv").write_text("\n".join(["photo,species,cover (%)", *rows, "p00,Bare ground,35"]))
    output = run("teach", "survey.json", "--lists", "sheets.csv").output
    assert "On plots that did not teach" in output and "So the sheets teach the map" in output
    photos = {photo.quadrat_id: photo for photo in project.survey.plots}
    assert worst_error(photos) < 6
    assert [sorted(photos[id].species) for id in OTHERS] == [[POA, CLOVER], [POA, CLOVER], [POA], [POA, CLOVER]]
    export("survey.json", "records.csv")
    assert {row["cover_source"] for row in rows_of(Path("records.csv"))} == {"machine, from sheets"}
    methods = methods_paragraph(project.survey, summary=project.summary())
    assert "No reference photographs or marks were used" in methods and "0 species" not in methods
    assert "cover of 2 species were learned from the cover figures on field sheets" in methods
    assert "in 8 of the visits, by a list made in the field" in methods and "in 8 of 12 visits" in methods


def test_estimates_that_count_hidden_leaves_are_kept_apart_from_the_map(project):
    layered = {id: {name: min(1.5 * percent, 100) for name, percent in sheet.items()} for id, sheet in SHEETS.items()}
    by_colour = project.review("p09").cover.total_cover
    photo = taught(project, layered)["p09"]
    assert sum(photo.cover.field_estimates.values()) == pytest.approx(1.5 * 81.25, abs=12)
    assert photo.cover.total_cover == pytest.approx(by_colour, abs=0.05)
    export("survey.json", "records.csv")
    [row] = (row for row in rows_of(Path("records.csv")) if (row["quadrat_id"], row["species"]) == ("p09", POA))
    assert float(row["field_estimate"]) == photo.cover.field_estimates[POA] > float(row["cover"]) + 10


def test_sheets_that_lose_to_a_constant_guess_are_not_used(project):
    photos = taught(project, {id: {GENTIAN: 60 if id == "p02" else 10} for id in SHEETS})
    assert not project.sheet_errors().is_used and "not used" in project.sheet_errors().summary()
    assert not any(photo.species for photo in photos.values())
    assert "field sheets" not in methods_paragraph(project.survey)


def test_no_visit_is_mapped_by_its_own_sheet(project):
    wrong = SHEETS | {"p02": {POA: 55, CLOVER: 5}}
    assert taught(project, wrong)["p02"].cover.percentages() == pytest.approx(TRUTH["p02"], abs=6)


def test_rough_sheets_do_not_spoil_what_marks_map_well(project):
    for id, (grass, clover) in list(zip(TRUTH, ROWS, strict=True))[:3]:
        for y, name in ((grass // 2, POA), (SIDE - clover // 2, CLOVER)):
            project.mark(id, (64, y, 64, y), name)
    project.rescore()
    by_marks = worst_error({photo.quadrat_id: photo for photo in project.survey.plots})
    noise = np.random.default_rng(0)
    rough = {
        id: {name: percent * noise.uniform(0.8, 1.2) for name, percent in sheet.items()} for id, sheet in SHEETS.items()
    }
    assert worst_error(taught(project, rough)) <= by_marks + 0.5 < 5


def test_what_sheets_and_points_taught_is_carried_to_a_new_project_by_the_index(project):
    taught(project, SHEETS)
    Path("points.csv").write_text("file,x,y,species\np06.png,64,70,Peat\n")
    project.read_points("points.csv")
    assert "1 point" in project.keep_lessons() and "8 field sheets" in project.keep_lessons()
    assert len(project.index().info()["learned"]) == 1
    shutil.rmtree("taught")
    new = [shutil.copytree("later", "new")]
    for path in Path("new").iterdir():  # the same plots, as other pictures
        save(Image.open(path).transpose(Image.Transpose.FLIP_LEFT_RIGHT), path)
    photos = {photo.quadrat_id: photo for photo in Index.open("index").query(new).plots}
    assert worst_error(photos) < 6 and "Peat" in photos["p11"].cover.basis


def test_a_photo_unlike_all_that_taught_gets_no_name_from_the_sheets(project):
    taught(project, TRUTH)
    project.add_season(save(patch_of("snow", 0, (SIDE, SIDE)), Path("winter/w.png")))
    assert not project.review("w").items and not project.review("w").cover.field_estimates


def test_where_colour_misses_the_plants_even_layered_sheets_overrule_it(project):
    recipe = {"extends": "default", "cover": {"green": 9, "purple": -9}}
    Index.open("index").query(["taught", "later"], recipe=recipe, out="survey.json")
    assert project.review("p09").cover.total_cover == 0
    layered = {id: {name: 1.3 * percent for name, percent in sheet.items()} for id, sheet in SHEETS.items()}
    assert taught(project, layered)["p09"].cover.total_cover == pytest.approx(81.25, abs=10)


def test_further_sheets_join_the_first_and_a_slip_in_a_name_is_pointed_out_and_can_be_merged(project, caplog):
    taught(project, SHEETS)
    taught(project, {"p08": {POA: 25, "Trifolium repns": 55}})
    assert f"Trifolium repns may be a slip for {CLOVER}" in caplog.text
    project.rename("Trifolium repns", CLOVER, merge=True)
    project.rename(POA, "Grasses")
    project.rescore()
    assert (
        project.review("p09").cover.percentages().keys() == {"Grasses", CLOVER} == project.sheet_errors().learned.keys()
    )


def test_a_tape_that_is_no_part_of_the_plot_counts_as_neither_plant_nor_ground(project):
    project.mark("p02", (8, 8, 120, 32), POA)
    project.mark("p02", (8, 48, 120, 80), "Soil", background=True)
    project.mark("p02", (8, 96, 120, 120), "not part of the plot")
    project.rescore()
    cover = project.review("p09").cover
    assert (
        cover.percentages() == pytest.approx({POA: 75}, abs=3)
        and round(sum(share.percent for share in cover.shares())) == 100
    )
    assert cover.pixels()[:96].all() and not cover.pixels()[100:].any()
    assert all(point.y < 100 for point in project.draw_points(60, seed=0) if point.photo == "p09")


def test_leaves_that_hide_each_other_show_between_a_chance_overlap_and_their_sum():
    def visible(by_colour):
        return 1 - Sheet("", "", "", {"a": 50, "b": 40}, None, by_colour).shares(["a", "b"], True)[-1]

    assert [visible(percent) for percent in (10, 80, 100)] == pytest.approx([0.7, 0.8, 0.9])


def test_the_fit_minimises_the_cross_entropy_of_the_bags_mean_probabilities():
    random = np.random.default_rng(0)
    bags, shares = random.normal(size=(6, 20, 4)).astype(np.float32), random.dirichlet(np.ones(3), 6)
    fitted = Bags(list(bags), shares)

    def loss(flat):
        weights = flat.reshape(3, 5)
        odds = np.exp(fitted.model(weights).logits(bags).astype(float))
        means = (odds / odds.sum(axis=2, keepdims=True)).mean(axis=1)
        return -(shares * np.log(means)).sum() / 6 + 0.01 * (weights[:, :-1] ** 2).sum() / 2

    best = fitted.fit(np.arange(6), 0.01).ravel()
    assert abs(approx_fprime(best, loss, 1e-3)).max() < 0.005 and loss(best) < loss(0 * best) - 0.02


def test_a_species_follows_the_sheets_only_as_far_as_that_is_clearly_better():
    true = np.linspace(0.1, 0.6, 12)
    noise = np.tile([0.02, -0.02], 6)
    assert sheet_weight(true + noise, true + 3 * noise, true) == 0
    assert sheet_weight(true / 2, true + noise, true) == 1
