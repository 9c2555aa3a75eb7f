"""Cover through the public API, with the placeholder model, which knows plants by colour."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from retrieval import Index, Project, RetrievalError, Survey
from retrieval.results.cover import OUTSIDE, UNNAMED_GROUND, UNNAMED_PLANT
from tests import support
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, patch_of, plot_image, save


@pytest.fixture(autouse=True)
def patches(monkeypatch):
    monkeypatch.setitem(support.COLOURS, "soil", (120, 85, 60))


def with_disc(image, name, x, y, radius):
    mask = Image.new("1", image.size)
    ImageDraw.Draw(mask).circle((x, y), radius, 1)
    return Image.composite(patch_of(name, 5, image.size), image, mask)


def click(name, x, y, background=False):
    return (x, y, x, y), name, background


def clicked(index, survey, *marks, frame=None):
    """The first photo as it is redrawn at once, before the index has the marks."""
    survey.with_photos(survey.plots).save("clicked/survey.json")
    project, id = Project.open("clicked/survey.json"), survey.plots[0].quadrat_id
    for box, name, background in marks:
        project.mark(id, box, name, background=background)
    if frame:
        project.set_frame(id, frame)
    project.score(heal=False)
    return project.survey.plots[0]


def name_at(cover, across, down):
    pixels, names = cover.pixels(), [OUTSIDE, *(share.name for share in cover.by_region())]
    return names[pixels[int(down * pixels.shape[0]), int(across * pixels.shape[1])]]


def shares(photo):
    return {share.name: share.percent for share in photo.cover.shares() if share.percent > 1}


def test_every_part_has_a_name_or_is_unnamed_and_they_add_up(index, tmp_path):
    [photo] = index.query(save(plot_image(POA, POPPY, VIOLA), tmp_path / "a.png")).plots
    assert shares(photo) == pytest.approx({POA: 25, POPPY: 25, UNNAMED_PLANT: 25, UNNAMED_GROUND: 25}, abs=1)
    assert sum(share.percent for share in photo.cover.shares()) == pytest.approx(100, abs=1e-9)
    assert photo.cover.basis == {POA: "tiles", POPPY: "tiles"}
    assert (photo.cover.total_cover, photo.cover.bare_ground) == pytest.approx((75, 25), abs=0.5)


def test_edges_follow_the_plant_and_not_the_patches(index, tmp_path):
    [photo] = index.query(save(with_disc(plot_image(), POA, 153, 167, 70), tmp_path / "a.png")).plots
    y, x = np.mgrid[:320, :320]
    distance, is_plant = np.hypot(x - 153, y - 167), [region.is_plant for region in photo.cover.regions]
    wrong = np.array([False, *is_plant])[photo.cover.pixels()] != (distance <= 70)
    assert abs(distance[wrong] - 70).max() < 3  # a patch is 10 pixels wide
    assert photo.cover.percentages()[POA] == pytest.approx(100 * np.pi * 70**2 / 320**2, abs=0.5)


def test_a_background_from_photos_names_the_ground(index, plot, tmp_path):
    index.add(support.make_references(tmp_path / "grounds", ["soil"]), background=True)
    [photo] = index.query(plot).plots
    assert photo.cover.shares()[0][:3] == ("soil", "background", pytest.approx(50, abs=1))
    assert "soil" not in photo.cover.percentages()


def test_one_point_finds_a_small_plant_in_another_photo_and_only_there(index, tmp_path):
    taught = save(with_disc(plot_image(seed=1), CALTHA, 60, 60, 30), tmp_path / "taught.png")
    save(with_disc(plot_image(POA), CALTHA, 240, 240, 18), tmp_path / "plots/has.png")
    save(plot_image(POA, POPPY), tmp_path / "plots/lacks.png")
    mark = index.add_mark(taught, (60, 60, 60, 60), CALTHA)
    has, lacks = index.query(tmp_path / "plots").plots
    assert has.cover.percentages()[CALTHA] == pytest.approx(100 * np.pi * 18**2 / 320**2, abs=0.25)
    assert has.cover.basis[CALTHA] == "marks"
    left, top, right, bottom = next(found for found in has.findings if found.name == CALTHA).tiles[0].box
    assert left < 240 < right and top < 240 < bottom
    assert CALTHA not in lacks.species

    index.withdraw_mark(mark)
    assert CALTHA not in index.query(tmp_path / "plots").plots[0].cover.percentages()


def test_a_look_needs_no_marked_photo_and_follows_a_new_name(index, tmp_path):
    index.add_mark(taught := save(plot_image(CALTHA), tmp_path / "taught.png"), (20, 20, 140, 140), CALTHA)
    taught.unlink()
    index.rename(CALTHA, "Caltha minor")
    [photo] = index.query(save(plot_image(POA, CALTHA), tmp_path / "a.png"), cache=False).plots
    assert (shares(photo)["Caltha minor"], photo.cover.basis["Caltha minor"]) == (pytest.approx(25, abs=1), "marks")


def test_soil_in_a_plants_box_does_not_become_the_plant(index, tmp_path):
    taught = save(with_disc(plot_image(seed=1), CALTHA, 80, 80, 42), tmp_path / "taught.png")
    index.add_mark(taught, (20, 20, 140, 140), CALTHA)
    assert index.query(save(plot_image(), tmp_path / "bare.png")).plots[0].cover.total_cover < 0.5


def test_marks_overrule_colour_both_ways(tmp_path):
    """A silvery plant, and a green tarpaulin."""
    index, taught = Index.create(tmp_path / "index", model="colours"), save(plot_image("snow", POA), tmp_path / "t.png")
    other = save(plot_image(POA, "soil", "snow", "snow"), tmp_path / "other.png")
    assert shares(index.query(other).plots[0]) == pytest.approx({UNNAMED_PLANT: 25, UNNAMED_GROUND: 75}, abs=1)
    for y in (50, 110):
        index.add_mark(taught, (80, y, 80, y), "Artemisia")
        index.add_mark(taught, (240, y, 240, y), "tarpaulin", background=True)
    expected = {"Artemisia": 50, "tarpaulin": 25, UNNAMED_GROUND: 25}
    assert shares(index.query(other).plots[0]) == pytest.approx(expected, abs=2)


def test_white_flowers_are_plant_once_one_is_clicked(index, tmp_path):
    flowering = save(with_disc(plot_image(POA, POA), "snow", 160, 80, 40), tmp_path / "a.png")
    assert name_at(index.query(flowering).plots[0].cover, 0.5, 0.25) == UNNAMED_GROUND
    index.add_mark(flowering, (150, 70, 150, 70), "Bellis perennis")
    cover = index.query(flowering).plots[0].cover
    assert cover.percentages()["Bellis perennis"] == pytest.approx(100 * np.pi * 40**2 / 320**2, abs=1)
    assert cover.total_cover == pytest.approx(50, abs=2)


def test_a_click_on_litter_leaves_a_swards_shadows_unnamed(index, tmp_path):
    sward = np.array(plot_image(POA, POA, POA, "soil"))
    sward[:160, np.arange(320) % 10 < 4] = 20
    photo = clicked(
        index, index.query(save(Image.fromarray(sward), tmp_path / "a.png")), click("Litter", 240, 240, True)
    )
    assert shares(photo)["Litter"] == pytest.approx(25, abs=1) and shares(photo)[UNNAMED_GROUND] > 2


def test_what_lies_outside_the_frame_changes_no_figure(index, tmp_path):
    covers = []
    for outside in ("snow", POPPY):
        image = plot_image(POA, outside, CALTHA, outside)
        image.paste(Image.new("RGB", (160, 60), (40, 48, 36)), (0, 130))  # on the verge of green
        survey = index.query(save(image, tmp_path / "a.png"))
        frame = (0, 0), (120, 0), (120, 320), (0, 320)
        covers.append(clicked(index, survey, click(CALTHA, 40, 280), frame=frame).cover.shares())
        shutil.rmtree("clicked")
    assert covers[0] == covers[1]


def test_a_click_renames_a_stand_at_once_and_embeds_nothing(index, plot, embedded):
    survey = index.query(plot)
    before, _ = survey.model_dump_json(), embedded()
    photo = clicked(index, survey, click("Festuca rubra", 80, 80))
    assert shares(photo) == pytest.approx({"Festuca rubra": 25, POPPY: 25, UNNAMED_GROUND: 50}, abs=1)
    assert embedded() == 0
    assert survey.model_dump_json() == before


def test_each_click_wins_where_it_was_made_and_the_later_on_one_spot(index, plot):
    marks = [click("A", 40, 40), click("B", 100, 100), click("C", 101, 100), click("D", 60, 250)]
    cover = clicked(index, index.query(plot), *marks, click("litter", 240, 80, background=True)).cover
    assert [name_at(cover, x / 320, y / 320) for x, y in [(40, 40), (100, 100), (60, 250), (240, 80)]] == [
        *"ACD",
        "litter",
    ]


def test_the_map_after_a_click_is_the_map_once_the_index_has_the_mark(index, tmp_path):
    survey = index.query(photo := save(plot_image(POA, CALTHA), tmp_path / "a.png"))
    at_once = clicked(index, survey, click(CALTHA, 240, 80))
    index.add_mark(photo, (240, 80, 240, 80), CALTHA)
    assert shares(index.rescore(survey).plots[0]) == pytest.approx(shares(at_once), abs=0.2)


def test_the_frame_limits_cover_and_undoes_the_perspective(index, tmp_path):
    """The far half of this frame ends where its diagonals cross, at y = 120."""
    image = plot_image()
    image.paste(patch_of(POA, 1, (320, 120)))
    survey = index.query(save(image, tmp_path / "a.png"))
    cover = clicked(index, survey, frame=((100, 30), (220, 30), (300, 330), (20, 330))).cover
    assert cover.percentages()[POA] == pytest.approx(50.6, abs=0.7)  # a little of the near edge is off the photo
    assert name_at(cover, 0.05, 0.2) == OUTSIDE


def test_a_frame_outside_its_photo_is_refused_from_review_and_from_a_sheet(index, plot, tmp_path):
    with pytest.raises(RetrievalError, match="outside the photo"):
        clicked(index, index.query(plot), frame=((400, 0), (500, 0), (500, 100), (400, 100)))
    save(plot_image(POA), plot.with_name("two.jpg"))
    (tmp_path / "sheet.csv").write_text("file,x1,y1,x2,y2,x3,y3,x4,y4\none.jpg,400,0,500,0,500,100,400,100\n")
    one, two = index.query(plot.parent, plots="sheet.csv").plots
    assert (one.status, "outside the photo" in one.error, two.species) == ("failed", True, [POA])


def test_a_transparent_margin_is_no_ground(index, tmp_path):
    image = Image.new("RGBA", (320, 320))
    image.paste(plot_image(POA, POA, size=(160, 320)))
    [photo] = index.query(save(image, tmp_path / "cut.png")).plots
    assert shares(photo) == pytest.approx({POA: 50, UNNAMED_GROUND: 50}, abs=2)
    assert name_at(photo.cover, 0.75, 0.5) == OUTSIDE


def test_only_selection_reports_what_the_map_shows(index, tmp_path):
    index.add_mark(save(with_disc(plot_image(seed=1), CALTHA, 60, 60, 30), tmp_path / "t.png"), (60,) * 4, CALTHA)
    photo = save(with_disc(plot_image(POA), CALTHA, 240, 240, 18), tmp_path / "has.png")
    assert sorted(index.query(photo).plots[0].species) == [CALTHA, POA]
    assert index.query(photo, threshold=2).plots[0].findings == []
    best = {"extends": "default", "select": [{"method": "top", "count": 1}]}
    assert len(index.query(photo, recipe=best).plots[0].findings) == 1


def test_a_photo_that_is_gone_from_disk_and_cache_keeps_its_cover_and_says_so(index, plot, tmp_path, caplog):
    survey = index.query(plot)
    plot.unlink()
    for path in tmp_path.glob(".cache/tiles/*-patches*"):
        path.unlink()
    assert index.rescore(survey).plots[0].cover == survey.plots[0].cover is not None
    assert "keeps its earlier findings and cover" in caplog.text


def test_a_species_off_the_checklist_counts_once_it_is_accepted(index, plot, tmp_path):
    (tmp_path / "list.txt").write_text(f"{POA}\n{GENTIAN}\n")
    cover = index.query(plot, checklist=tmp_path / "list.txt", out="survey.json").plots[0].cover
    assert list(cover.percentages()) == [POA]
    (project := Project.open("survey.json")).accept("one", POPPY)
    assert project.review("one").cover.percentages()[POPPY] == pytest.approx(25, abs=1)


def test_cover_is_the_same_from_the_cache_and_from_the_saved_survey(index, plot, tmp_path):
    cover = index.query(plot, out=tmp_path / "survey.json").plots[0].cover
    assert cover == index.query(plot).plots[0].cover == index.query(plot, cache=False).plots[0].cover
    assert cover == Survey.load(tmp_path / "survey.json").plots[0].cover


@pytest.mark.parametrize("size", [(64, 64), (3000, 100), (100, 900)])
def test_photos_of_odd_shapes_are_mapped_whole(index, tmp_path, size):
    [photo] = index.query(save(plot_image(POA, POA, size=size), tmp_path / "a.png")).plots
    assert photo.cover.total_cover == pytest.approx(50, abs=2)


def test_a_photo_too_small_for_patches_can_still_be_marked(index, tmp_path):
    index.add_mark(save(patch_of(CALTHA), tmp_path / "small.png"), (0, 0, 48, 48), CALTHA)
    assert support.counts(index)[CALTHA] == 1
