import numpy as np
import pytest

from retrieval import Index, RetrievalError
from retrieval.base.arrays import softmax
from retrieval.outputs.report import write_report
from retrieval.scoring.recipe import load_recipe, shipped_recipes
from retrieval.scoring.scorers import Blend, Head, Neighbours, Weighted
from tests import support
from tests.support import CALTHA, GENTIAN, POA, POPPY, VIOLA, add_photos, build, patch_of, plot_image, save


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        support.use_colour_model(patch.setattr)
        index = build(support.make_references(folder / "refs"), folder / "index", from_head=True, ten_crop=True)
        index.train("triplet", steps=20)
        index.train("mlp", steps=60, composites=4)
    return index


@pytest.mark.parametrize("name", [name for name in shipped_recipes() if name != "dsgt-2025-priors"])
def test_every_recipe_puts_the_right_species_first(trained, tmp_path, name):
    plot = trained.query(save(plot_image(*[POPPY] * 4), tmp_path / "p.jpg"), recipe=name).plots[0]
    assert (plot.findings or plot.unsure)[0].species == POPPY


@pytest.mark.parametrize("name", shipped_recipes())
def test_a_printed_recipe_reads_back(tmp_path, run, name):
    (tmp_path / "mine.toml").write_text(run("recipes", name).stdout)
    assert load_recipe(tmp_path / "mine.toml") == load_recipe(name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "default"\npool = { method = "most" }', "pool"),
        ('extends = "default"\nscore = { focus = 3 }', "score: it needs a `method`"),
        ('extends = "default"\ntiles = { grids = [99] }', "not a grid"),
        ('extends = "mine.toml"', "includes itself"),
        ("tiles = [", "not valid TOML"),
        ('extends = "dsgt-2025"', "--from-head"),
        ('extends = "neuon-2024-run10"', "train mlp"),
    ],
)
def test_a_bad_recipe_fails_before_embedding(index, plot, tmp_path, embedded, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(RetrievalError, match=message):
        index.query(plot, recipe=tmp_path / "mine.toml")
    assert embedded() == 0


def test_an_untouched_head_ranks_as_the_model_does(tmp_path):
    index, head = build((), tmp_path / "index", from_head=True), support.colour_head()
    vectors = np.random.default_rng(0).normal(size=(30, 64)).astype(np.float32)
    expected = softmax((vectors @ head.weights.T + head.bias) / 1.5)[:, ::-1]
    assert [species.name for species in index.species()] == [GENTIAN, POPPY, POA]
    assert index.recipe().score(index.search_index, vectors) == pytest.approx(expected, abs=1e-6)


def test_added_species_compete_with_the_head(tmp_path):
    index = build((), tmp_path / "index", from_head=True)
    add_photos(tmp_path / CALTHA, CALTHA, 5)
    assert index.add(tmp_path / CALTHA).checks[0].found == 5
    photos = [save(patch_of(name, 50), tmp_path / "new" / f"{name}.jpg") for name in (CALTHA, GENTIAN, POPPY, POA)]
    assert [result.guesses[0].species for result in index.identify(photos).results] == [photo.stem for photo in photos]


def test_blending(trained):
    vectors = np.random.default_rng(0).random((4, 64), np.float32)
    blend = Blend(parts=[Weighted(weight=4, score=Head()), Weighted(weight=1, score=Neighbours())])
    expected = 0.8 * Head()(trained.search_index, vectors) + 0.2 * Neighbours()(trained.search_index, vectors)
    assert blend(trained.search_index, vectors) == pytest.approx(expected)


def test_a_species_added_after_triplet_training_is_found(index, tmp_path):
    index.train("triplet", steps=20)
    add_photos(tmp_path / VIOLA, VIOLA)
    index.add(tmp_path / VIOLA)
    photo = save(patch_of(VIOLA, 50), tmp_path / "v.jpg")
    assert index.identify(photo, recipe="neuon-2022-triplet").results[0].guesses[0].species == VIOLA
    assert index.search_index.dictionary("triplet").shape == (4, 500)


def test_a_union_and_an_ensemble_join_species(index, tmp_path):
    plot = save(plot_image(POA, POA, POA, CALTHA), tmp_path / "p.jpg")
    other = build(support.make_references(tmp_path / "more", [POA, CALTHA]), tmp_path / "other")
    assert set(index.query(plot, recipe="fast", also=[other]).plots[0].species) == {POA, CALTHA}
    (tmp_path / "top.toml").write_text(
        'extends = "fast"\npool = { method = "mean" }\nselect = [{ method = "top", count = 1 }]'
    )
    (tmp_path / "union.toml").write_text('union = ["top.toml", "fast"]')
    assert other.query(plot, recipe=tmp_path / "top.toml").plots[0].species == [POA]
    assert other.query(plot, recipe=tmp_path / "union.toml").plots[0].species == [POA, CALTHA]


def test_place_and_range_change_the_answer(references, plot, tmp_path):
    places = {POA: "44,4", POPPY: "60,10", GENTIAN: ","}
    rows = [f"{photo.name},{photo.parent.name},{places[photo.parent.name]}" for photo in references.glob("*/*")]
    (tmp_path / "t.csv").write_text("\n".join(["file,species,latitude,longitude", *rows]))
    index = build(references, tmp_path / "index", metadata=tmp_path / "t.csv")
    assert index.query(plot, near=(44, 4, 100)).plots[0].species == [POA]
    (tmp_path / "plots.csv").write_text("file,latitude,longitude\none.jpg,60.1,10\n")
    assert index.query(plot, recipe="range-prior", plots=tmp_path / "plots.csv").plots[0].species == [POPPY]


def test_fused_visits_change_the_answer(index, tmp_path):
    for name, species in {"A-20240501": POA, "A-20240801": POPPY, "B-20240501": GENTIAN}.items():
        save(plot_image(species), tmp_path / "visits" / f"{name}.jpg")
    (tmp_path / "r.toml").write_text('extends = "fast"\nvisits = { method = "max" }')
    plots = index.query(tmp_path / "visits", recipe=tmp_path / "r.toml").plots
    assert [plot.species for plot in plots] == [[POA, POPPY], [POPPY, POA], [GENTIAN]]


def test_cluster_priors_change_the_answer(trained, tmp_path):
    pytest.importorskip("pacmap")
    for region, species in {"Green": POA, "Red": POPPY, "Blue": GENTIAN}.items():
        for number in range(10):
            last = POPPY if (region, number) == ("Green", 0) else species
            save(
                plot_image(*[species] * 3, last, seed=number, size=(96, 96)), tmp_path / "s" / f"{region}-{number}.jpg"
            )
    (tmp_path / "r.toml").write_text('extends = "fast"\ncluster_prior = {}')
    plain, weighed = (trained.query(tmp_path / "s", recipe=recipe) for recipe in ("fast", tmp_path / "r.toml"))
    assert (set(plain.plots[10].species), weighed.plots[10].species) == ({POA, POPPY}, [POA])
    assert len({plot.cluster for plot in weighed.plots}) == 3
    write_report(weighed, tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text().count("<circle") == 30


def test_the_report_has_the_heat_map(trained, plot, tmp_path):
    write_report(Index.open(trained.path).query(plot, recipe="neuon-2024-run9"), tmp_path / "r.html")
    assert (tmp_path / "r.html").read_text().count('class="shade"') == 64


def test_recipes_of_earlier_releases_still_open():
    score = {"method": "combined", "power": 9, "agreement": 10, "marks": {"least_bar": 0.4, "style": 0.75}}
    recipe = load_recipe({"extends": "default", "score": score, "learn": {"green": 0.1, "bar": 0.3, "photos": 9}})
    assert (recipe.score.power, recipe.cover.green, recipe.learn.photos) == (9, 0.1, 9)
    for slip in ({"score": score | {"mark": 1}}, {"learn": {"bars": 1}}):
        with pytest.raises(RetrievalError, match="no such setting"):
            load_recipe({"extends": "default", **slip})
