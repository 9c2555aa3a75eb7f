import numpy as np
import pytest

from retrieval.cover.vegetation import colour_logits
from retrieval.scoring.learning import CoverSettings
from retrieval.tiling.lattice import Lattice
from retrieval.tiling.patches import Patches
from retrieval.tiling.surface import Surface, Windows

LIVING = {
    "leaf": (70, 130, 50),
    "grey-green leaf": (120, 160, 130),
    "red leaf": (150, 50, 55),
    "buttercup": (240, 210, 20),
    "marigold": (240, 140, 20),
    "pink clover": (210, 130, 190),
    "gentian": (60, 80, 220),
}
NOT_LIVING = {
    "loam": (110, 85, 60),
    "red earth": (150, 95, 65),
    "sand": (170, 150, 115),
    "straw": (190, 165, 105),
    "granite": (150, 150, 150),
    "rock in shade": (100, 110, 130),
    "noise in a shadow": (6, 7, 6),
    "purple shadow": (32, 24, 34),
}
X_EDGES, Y_EDGES = np.array([0, 10, 22, 30, 40.0]), np.array([0, 10, 20, 30.0])


def surface_of(pixels, vectors=None):
    patches = Patches(np.ones((3, 4, 1), np.float32) if vectors is None else vectors, X_EDGES, Y_EDGES)
    return Surface(
        Windows([(0, 0, 30, 30)], patches.vectors[0, :1]), patches, np.moveaxis(pixels.astype(np.uint8), 2, 0)
    )


@pytest.mark.parametrize("name", LIVING | NOT_LIVING)
def test_colour_alone_tells_most_plants_from_ground(name):
    greenness = surface_of(np.full((30, 40, 3), (LIVING | NOT_LIVING)[name])).colours[0]
    assert ((colour_logits(greenness, CoverSettings()) > 0) == (name in LIVING)).all()


def test_values_move_between_patches_and_pixels():
    lattice, random = Lattice(X_EDGES, Y_EDGES, (15, 20)), np.random.default_rng(0)
    pixels, values = random.random((15, 20)), random.normal(size=(3, 4)).astype(np.float32)
    assert lattice.to_patches(pixels)[2, 1] == pytest.approx(pixels[10:15, 5:11].mean(), rel=1e-5)
    across = np.array([np.interp(np.arange(1, 40, 2), [5, 16, 26, 35], row) for row in values])
    expected = np.array([np.interp(np.arange(1, 30, 2), [5, 15, 25], column) for column in across.T]).T
    assert lattice.to_pixels(values) == pytest.approx(expected, abs=1e-5)


def test_the_positive_part_leaves_out_nothing_positive():
    lattice, values = Lattice(X_EDGES, Y_EDGES, (15, 20)), np.full((3, 4), -0.01, np.float32)
    values[0, 3] = 1
    part, inside = lattice.positive_part(values)
    whole = lattice.to_pixels(values)
    assert inside == pytest.approx(whole[part], abs=1e-6)
    assert inside.size < whole.size / 3
    assert (inside > 0).sum() == (whole > 0).sum()


@pytest.mark.parametrize("box", [(0, 0, 0, 0), (40, 30, 40, 30), (0, 9, 40, 11), (11, 11, 13, 13)])
def test_any_mark_has_a_patch(box):
    assert Lattice(X_EDGES, Y_EDGES, (15, 20)).under(box).max() == pytest.approx(1)


def test_white_balance_changes_neither_greenness_nor_warmth():
    pixels = np.random.default_rng(0).integers(60, 200, (30, 40, 3))
    warm, cool = (surface_of(pixels * [gain, 1, 1 / gain]).colours for gain in (1.15, 1 / 1.15))
    assert abs(np.subtract(warm[:2], cool[:2])).mean() < 0.01


def test_a_darker_exposure_leaves_greenness_as_it_was():
    pixels = np.random.default_rng(0).integers(0, 256, (30, 40, 3))
    light, dark = (surface_of((pixels * gain).round()).colours[0] for gain in (1, 0.85))
    assert abs(light - dark).mean() < 0.005


def test_a_context_is_the_gaussian_mean_of_the_windows():
    boxes = [(left, top, left + 10, top + 10) for top in (0, 5) for left in (0, 5, 10)]
    windows, distances = Windows(boxes, np.eye(6)), np.hypot(*(np.array(boxes)[:, :2] + 5 - (7, 5)).T)
    expected = np.exp(-0.5 * (distances / 4) ** 2)
    assert windows.contexts([(7, 5, 7, 5)])[0] == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)
    assert windows.nearest(np.array([0, 11, 19]), np.array([1, 14])).tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_plants_box_is_taken_at_its_green():
    pixels, vectors = np.full((30, 40, 3), NOT_LIVING["loam"]), np.tile(np.float32([1, 0]), (3, 4, 1))
    pixels[:, :10], vectors[:, 0] = LIVING["leaf"], (0, 1)
    plant, ground = (surface_of(pixels, vectors).features((0, 0, 40, 30), is_plant) for is_plant in (True, False))
    assert ground.patches[0] == pytest.approx([0.75, 0.25])
    assert plant.patches[0] == pytest.approx([0.125, 0.875])  # 3 x 0.05 against 1.05
    assert plant.colours[0, 0] > 0.5 > 0.25 > ground.colours[0, 0]


def test_spreading_pixels_over_patches_is_the_reverse_of_interpolating():
    lattice, random = Lattice(X_EDGES, Y_EDGES, (15, 20)), np.random.default_rng(0)
    pixels, values = random.random((15, 20)), random.random((3, 4))
    assert (lattice.spread(pixels) * values).sum() == pytest.approx((pixels * lattice.to_pixels(values)).sum())
    assert (lattice.at(7, 9) * values).sum() == pytest.approx(lattice.to_pixels(values)[7, 9])
