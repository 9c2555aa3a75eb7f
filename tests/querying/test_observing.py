import shutil

import numpy as np
import pytest

from retrieval import Index
from retrieval.embedding.embedder import Embedder
from retrieval.embedding.torch_runtime import TorchRuntime
from retrieval.querying import observing
from retrieval.querying.observing import Observer
from retrieval.tiling.settings import ONE_PASS
from tests import support
from tests.checkpoints import write_zenodo_layout
from tests.support import CALTHA, GENTIAN, POA, POPPY, add_photos, patch_of, plot_image, save


def found_in(survey):
    return [(photo.findings, photo.tile_count) for photo in survey.plots]


@pytest.fixture
def vit(tmp_path, references, monkeypatch):
    """An index of a tiny ViT, run by torch."""
    monkeypatch.setattr("retrieval.embedding.embedder._has_openvino", lambda: False)
    return Index.build(references, tmp_path / "vit", model=write_zenodo_layout(tmp_path), image_size=56, device="cpu")


def test_tiles_are_cached_by_content(index, plot, embedded, tmp_path):
    first = index.query(plot, grid=["5h", 8])
    assert embedded() == 145 + 16  # and a pass, for cover
    again = index.query(shutil.copy(plot, tmp_path / "renamed.jpg"), recipe="thorough")
    index.query(plot, recipe="prototypes", grid=[5])
    assert (found_in(again), embedded()) == (found_in(first), 0)
    assert (found_in(index.query(plot, recipe="thorough", cache=False)), embedded()) == (found_in(first), 145 + 16)


def test_a_model_that_is_no_vit_finds_a_small_plant_in_few_tiles(index, tmp_path, embedded):
    image = plot_image(POA, size=(640, 640))
    image.paste(patch_of(GENTIAN, size=(80, 80)), (420, 500))
    [photo] = index.query(save(image, tmp_path / "p.jpg")).plots
    assert sorted(photo.species) == [GENTIAN, POA]
    assert embedded() == photo.tile_count < 145 / 3
    best = next(found for found in photo.findings if found.species == GENTIAN).tiles[0]
    assert best.box == pytest.approx((420, 500, 500, 580), abs=20)


def test_every_reported_score_comes_from_a_real_tile(vit, plot):
    [photo] = vit.query(plot).plots
    [source] = Observer(vit.ensemble().embedders, [photo], use_cache=False).observe(photo).sources(ONE_PASS)
    assert source.patches() and photo.tile_count > 16 and {POA, POPPY} <= set(photo.species)
    names = [species.name for species in vit.search_index.species]
    for found in photo.findings:
        scores = vit.recipe().score(vit.search_index, source.vectors([tile.box for tile in found.tiles]))
        assert [tile.score for tile in found.tiles] == pytest.approx(scores[:, names.index(found.species)], abs=0.01)


def test_after_a_change_of_the_index_only_new_tiles_are_embedded(vit, tmp_path, monkeypatch):
    plot = save(plot_image(POA, POPPY, CALTHA), tmp_path / "p.jpg")
    vit.query(plot)
    vit.add(add_photos(tmp_path / CALTHA, CALTHA)[0].parent)
    uncached, run, batches = vit.query(plot, cache=False), TorchRuntime.__call__, []
    monkeypatch.setattr(Embedder, "pass_over", None)
    monkeypatch.setattr(TorchRuntime, "__call__", lambda self, pixels: batches.append(len(pixels)) or run(self, pixels))
    cached = vit.query(plot)
    assert CALTHA in cached.plots[0].species and sum(batches) <= 4
    for ours, theirs in zip(cached.plots[0].findings, uncached.plots[0].findings, strict=True):
        assert (ours.species, ours.score) == (theirs.species, pytest.approx(theirs.score, abs=1e-3))
    monkeypatch.setattr(Embedder, "__call__", None)
    assert found_in(vit.query(plot)) == found_in(cached)


def test_an_ensemble_may_mix_kinds_of_model(vit, index, plot):
    for first, second in ((vit, index), (index, vit), (vit, vit)):
        assert {POA, POPPY} <= set(first.query(plot, also=[second]).plots[0].species)


def test_a_photo_out_of_reach_is_scored_from_the_cache(index, plot):
    survey = index.query(plot)
    plot.unlink()
    index.remove(GENTIAN)
    [photo] = index.rescore(survey).plots
    assert sorted(photo.species) == [POPPY, POA] and photo.tile_count > 16 and photo != survey.plots[0]


def test_scoring_changes_nothing_that_it_is_given(index, plot):
    survey = index.query(plot, score=False)
    before = survey.model_dump_json()
    assert index.rescore(survey).plots[0].species and survey.model_dump_json() == before


def test_a_survey_larger_than_the_cache_resumes(index, tmp_path, monkeypatch, embedded):
    monkeypatch.setenv("RETRIEVAL_CACHE_MB", "3")
    photos = [save(plot_image(POA, seed=n), tmp_path / "plots" / f"{n}.jpg") for n in range(1, 9)]
    monkeypatch.setattr(support.ColourRuntime, "__call__", lambda self, pixels: counted(pixels))

    def counted(pixels):
        support.ColourRuntime.images += len(pixels)
        return np.ones((len(pixels), 64), np.float32)

    index.query(photos, grid=[20, 19, 18, 17])  # 0.6 MB a photo
    whole = embedded()
    index.query([save(plot_image(seed=0), tmp_path / "plots" / "0.jpg"), *photos], grid=[20, 19, 18, 17])
    assert whole / 8 <= embedded() <= whole * 5 / 8


def test_with_no_limit_a_survey_larger_than_the_usual_cache_is_embedded_once(index, tmp_path, monkeypatch, embedded):
    monkeypatch.setattr("retrieval.tiling.cache.USUAL_MEGABYTES", 0)
    monkeypatch.setattr("retrieval.tiling.cache._MOST_UNMEASURED_BYTES", 0)
    small, *archive = [save(plot_image(POA, seed=n), tmp_path / "plots" / f"{n}.jpg") for n in range(4)]
    survey = index.query(archive)
    index.query(small)
    assert embedded()
    index.rescore(survey)
    assert not embedded()


def test_a_long_run_says_how_long(index, plot, run, monkeypatch):
    monkeypatch.setattr(observing, "_LONG_RUN_SECONDS", 0)
    for number in range(3):
        save(plot_image(seed=number), plot.with_name(f"{number}.jpg"))
    assert "--recipe fast" in run("query", plot.parent).stderr
    assert "This will take" not in run("query", plot.parent).stderr
