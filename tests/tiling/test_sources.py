"""The contract of a tile source, run over every kind of source, model and runtime."""

import io
from functools import cache, partial

import numpy as np
import pytest
import torch
from PIL import Image

from retrieval.base.arrays import unit
from retrieval.embedding.embedder import Embedder
from retrieval.embedding.torch_runtime import TorchRuntime
from retrieval.embedding.windows import PassLayout, PassOutput
from retrieval.tiling import patches as patch_storage
from retrieval.tiling.cache import TileCache
from retrieval.tiling.settings import Confirm, Tiles
from retrieval.tiling.sources import open_source
from tests.checkpoints import SIZES, write_dinov3, write_tiny, write_zenodo_layout
from tests.support import GENTIAN, MODEL, POA, POPPY, ColourRuntime, plot_image

PASS = Tiles(grids=[4], confirm=Confirm(windows=["4h", 7]))
TILINGS = {
    "pass": PASS,
    "grids": Tiles(grids=["2h", 3]),
    "jpeg": Tiles(grids=[2], jpeg_quality=85),
    "ten-crop": Tiles(grids=[2], ten_crop=True),
}
VITS = ["vit in torch", "vit in OpenVINO"]
MODELS = [f"{kind} in {runtime}" for kind in ("vit", "cnn", "eva") for runtime in ("torch", "OpenVINO")]
MODELS += ["mean eva in torch", "swin in torch", "attention pool in torch"]
WRITERS = {
    "vit": write_zenodo_layout,
    "cnn": partial(write_tiny, architecture="test_resnet"),
    "eva": write_dinov3,
    "mean eva": partial(write_tiny, architecture="eva02_tiny_patch14_224", img_size=56, **SIZES),
    "swin": partial(
        write_tiny,
        architecture="swin_tiny_patch4_window7_224",
        img_size=56,
        embed_dim=24,
        depths=[1, 1],
        num_heads=[2, 2],
    ),
    "attention pool": partial(
        write_tiny, architecture="vit_base_patch16_siglip_224", patch_size=14, img_size=56, **SIZES
    ),
}
SOURCES = [(model, "pass") for model in ("colours", *MODELS)]
SOURCES += [("colours", "grids"), ("colours", "jpeg"), ("colours", "ten-crop"), ("vit in OpenVINO", "grids")]


def encoded(size):
    plot_image(POA, POPPY, GENTIAN, size=size).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


SQUARE, OBLONG = encoded((448, 448)), encoded((500, 330))


@pytest.fixture(scope="module")
def embedder_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")

    @cache
    def embedder_of(name):
        if name == "colours":
            embedder = Embedder(MODEL, "cpu")
            embedder.runtime = ColourRuntime()
            return embedder
        kind, runtime = name.split(" in ")
        embedder = Embedder.named(str(WRITERS[kind](folder / name)), 56, "cpu", "fp32")
        if runtime == "OpenVINO":
            pytest.importorskip("openvino")
            embedder(np.random.default_rng(0).integers(0, 255, (2, 56, 56, 3), np.uint8))
            assert embedder.runtime.name == "OpenVINO float32"
        else:
            embedder.runtime = TorchRuntime(embedder.network(), "cpu", half=False)
        return embedder

    return embedder_of


@pytest.fixture(params=SOURCES, ids=", ".join)
def opener(request, embedder_of):
    model, tiling = request.param
    return lambda content=OBLONG, cache=None: open_source(embedder_of(model), content, TILINGS[tiling], cache)


def images(source, network):
    pixels = np.stack([source.picture().cut(tile, 56, network.model.resample) for tile in source.boxes]) / 255
    return torch.tensor((pixels - network.model.mean) / network.model.std).float().permute(0, 3, 1, 2)


def cosines(first, second):
    return (unit(first) * unit(second)).sum(axis=-1)


def test_the_grid_is_real_tiles_that_cover_the_photo(opener):
    source = opener()
    boxes, vectors = source.grid()
    covered = np.zeros((source.height, source.width), bool)
    for left, top, right, bottom in boxes:
        covered[top:bottom, left:right] = True
    assert covered.all()
    np.testing.assert_allclose(vectors, opener().vectors(boxes), atol=2e-3 * abs(vectors).max())


def test_a_tiles_vector_does_not_depend_on_its_company(opener):
    green, red = (10, 10, 110, 110), (300, 20, 400, 120)
    together = opener().vectors([red, green, red])
    np.testing.assert_allclose(together[[1, 0]], [opener().vectors([box])[0] for box in (green, red)], atol=5e-3)
    assert (together[0] == together[2]).all() and not np.allclose(together[0], together[1], atol=5e-3)
    assert opener().vectors([]).shape == (0, together.shape[1])


def test_a_window_resembles_its_own_part_of_the_photo(opener):
    source = opener()
    boxes, estimates = source.windows()
    corners = [(0, 0, 100, 100), (400, 0, 500, 100), (0, 230, 100, 330), (400, 230, 500, 330)]
    in_corners = [abs(np.array(boxes) - corner).sum(axis=1).argmin() for corner in corners]
    real = source.vectors([boxes[at] for at in in_corners])
    assert np.linalg.norm(estimates[in_corners, None] - real, axis=2).argmin(axis=1).tolist() == [0, 1, 2, 3]


def test_the_cache_spares_the_model_and_changes_nothing(opener, monkeypatch):
    def everything(source):
        patches = source.patches()
        tile, kept = (
            source.vectors([(5, 5, 99, 99)]),
            source.kept("mine", lambda: {"a": np.array(source.picture().width)}),
        )
        return source.grid(), source.windows(), tile, kept, patches and vars(patches)

    uncached = everything(opener())
    np.testing.assert_equal(everything(opener(cache=TileCache())), uncached)
    for entry in TileCache().folder.iterdir():
        entry.unlink()
        np.testing.assert_equal(everything(opener(cache=TileCache())), uncached)
    for name in ("__call__", "pass_over"):
        monkeypatch.setattr(Embedder, name, None)
    monkeypatch.setattr("retrieval.tiling.photo_file.decode", None)
    assert opener(cache=TileCache()).is_cached and not opener(SQUARE, TileCache()).is_cached
    np.testing.assert_equal(everything(opener(cache=TileCache())), uncached)


@pytest.mark.parametrize("model", MODELS)
def test_a_window_that_is_a_tile_has_that_tiles_vector(embedder_of, model):
    source = open_source(embedder_of(model), SQUARE, PASS)
    (tiles, real), (windows, estimates) = source.grid(), source.windows()
    np.testing.assert_allclose(estimates[[windows.index(tile) for tile in tiles]], real, atol=2e-3 * abs(real).max())


@pytest.mark.parametrize("model", MODELS)
def test_a_tiles_vector_is_timms_own(embedder_of, model):
    source, network = open_source(embedder_of(model), SQUARE, PASS), embedder_of(model).network()
    expected = network.module.forward_head(network.module.forward_features(images(source, network)), pre_logits=True)
    np.testing.assert_allclose(source.grid()[1], expected, atol=2e-3 * float(expected.abs().max()))


@pytest.mark.parametrize("model", ["cnn in torch", "cnn in OpenVINO"])
def test_a_cnns_window_is_the_mean_under_it(embedder_of, model):
    source, network = open_source(embedder_of(model), SQUARE, PASS), embedder_of(model).network()
    maps = network.module.forward_features(images(source, network)).numpy()
    whole = maps.reshape(4, 4, -1, 2, 2).transpose(0, 3, 1, 4, 2).reshape(8, 8, -1).repeat(56, 0).repeat(56, 1)
    for (left, top, right, bottom), estimate in list(zip(*source.windows(), strict=True))[::7]:
        np.testing.assert_allclose(
            estimate, whole[top:bottom, left:right].mean(axis=(0, 1), dtype=float), atol=2e-3 * maps.max()
        )
    assert source.patches().vectors.shape[:2] == (16, 16)  # as fine as the stage before


@pytest.mark.parametrize("model", VITS)
def test_windows_equal_a_plain_attention_over_the_whole_photo(embedder_of, model):
    source, network = open_source(embedder_of(model), SQUARE, PASS), embedder_of(model).network()
    body = network.module
    for box, estimate in list(zip(*source.windows(), strict=True))[::7]:
        in_window = np.zeros((448, 448))
        in_window[box[1] : box[3], box[0] : box[2]] = 1 / (box[2] - box[0]) ** 2
        shares = in_window.reshape(4, 4, 28, 4, 4, 28).sum(axis=(2, 5)).transpose(0, 2, 1, 3).reshape(16, 16)
        weights = np.hstack([np.zeros((16, 1)), np.tile(shares.sum(axis=1, keepdims=True), 4), 16 * shares])
        mask = torch.tensor([1, *weights.ravel()]).float().log()[None]
        tokens = body._pos_embed(body.patch_embed(images(source, network)))
        token = tokens[:1, :1]
        for block in body.blocks:
            token = block(torch.cat([token, tokens.flatten(0, 1)[None]], dim=1), attn_mask=mask)[:, :1]
            tokens = block(tokens)
        np.testing.assert_allclose(estimate, body.norm(token)[0, 0], atol=5e-3)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("usual", [4096, 50])
def test_patches_lie_where_their_edges_say(embedder_of, model, usual, monkeypatch):
    monkeypatch.setattr(patch_storage, "USUAL_PATCHES", usual)
    image = Image.new("RGB", (500, 330), "green")
    image.paste("red", (320, 0, 500, 130))
    image.save(content := io.BytesIO(), "PNG")
    patches = open_source(embedder_of(model), content.getvalue()).patches()
    x, y, vectors = patches.x_edges, patches.y_edges, patches.vectors
    assert (x[0], y[0], x[-1], y[-1], vectors.shape[:2]) == (0, 0, 500, 330, (len(y) - 1, len(x) - 1))
    assert min(np.diff(x).min(), np.diff(y).min()) > 0 and 50 <= vectors[..., 0].size < 4 * usual
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=2), 1, atol=1e-5)
    is_red = cosines(vectors, vectors[0, -1]) > cosines(vectors, vectors[-1, 0])
    blur = 0 if model in VITS else 100  # other models spread a colour over its tile
    assert is_red[np.ix_(y[1:] < 130 - blur, x[:-1] > 320 + blur)].all()
    assert not is_red[y[:-1] > 130 + blur].any() and not is_red[:, x[1:] < 320 - blur].any()


@pytest.mark.parametrize("library", [np, torch])
def test_packing_averages_directions_and_narrows_them(library, monkeypatch):
    monkeypatch.setattr(patch_storage, "USUAL_PATCHES", 300)
    random = np.random.default_rng(0)
    by_tile = (random.normal(size=(1, 37, 37, 400)) * random.uniform(1, 9, (1, 37, 37, 1))).astype(np.float32)
    box = np.array([[0, 0, 370, 370]])
    stored = patch_storage.packed(PassOutput(None, library.asarray(by_tile), None, library), PassLayout(box, box, box))
    sums = np.pad(unit(by_tile[0]), [(0, 1), (0, 1), (0, 0)]).reshape(19, 2, 19, 2, -1).sum(axis=(1, 3))
    assert cosines(stored["codes"], patch_storage.narrowed(sums)).min() > 0.9995
    assert stored["codes"].dtype == np.int8 and stored["x_edges"].tolist() == [*range(0, 370, 20), 370]


def test_a_wide_models_patches_keep_their_angles_in_fewer_dimensions():
    random = np.random.default_rng(0)
    vectors = (random.normal(size=768) + random.normal(size=(40, 768))).astype(np.float32)
    narrow = patch_storage.narrowed(vectors)
    assert narrow.shape == (40, 384) and abs(cosines(narrow, narrow[0]) - cosines(vectors, vectors[0])).max() < 0.12
    np.testing.assert_allclose(patch_storage.narrowed(patch_storage.widened(narrow, 768)), narrow, atol=1e-4)


@pytest.mark.parametrize("model", ["vit in torch", "eva in torch", "eva in OpenVINO"])
def test_stored_patches_are_the_models_own(embedder_of, model):
    embedder = embedder_of(model)
    source, network = open_source(embedder, SQUARE), embedder.network()
    expected = network.module.forward_features(images(source, network))[6, 5:].reshape(4, 4, -1).numpy()
    assert cosines(source.patches().vectors[4:8, 8:12], expected).min() > 0.9995
