import numpy as np
import pytest
from PIL import Image
from retrieval.tiling.colours import colour_codes, is_living
from retrieval.tiling.seams import level

from retrieval.base.arrays import unit
from retrieval.photos.decode import Picture
from retrieval.tiling.lattice import Lattice
from retrieval.tiling.layouts import grid_boxes
from retrieval.tiling.patches import Patches
from retrieval.tiling.surface import Look

LIVING = {
    "leaf": (70, 130, 50),
    "grey-green leaf": (150, 175, 160),
    "red leaf": (150, 50, 55),
    "buttercup": (240, 210, 20),
    "marigold": (240, 140, 20),
    "pink clover": (220, 160, 200),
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


@pytest.mark.parametrize("name", LIVING | NOT_LIVING)
def test_colour_alone_tells_most_plants_from_ground(name):
    picture = Picture(Image.new("RGB", (20, 20), (LIVING | NOT_LIVING)[name]), 20, 20)
    assert (is_living(colour_codes(picture)) == (name in LIVING)).all()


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


def test_a_stored_look_keeps_how_green_it_was():
    direction, living = Look.from_stored(Look(np.array([0.6, 0.8], np.float32), 0.3).stored())
    assert (*direction, living) == pytest.approx((0.6, 0.8, 0.3), abs=1e-6)


def test_levelling_takes_out_a_tiles_cast_and_leaves_a_plant():
    edges, grid = np.arange(0, 321, 10.0), grid_boxes(320, 320, 4)
    plain = np.tile(np.float32([1, 0, 0]), (32, 32, 1))
    plain[10:14, 10:14] = 0, 1, 0
    level(Patches(cast := plain.copy(), edges, edges), grid)
    assert cast == pytest.approx(plain)
    cast[16:24, 8:16, 2] += 0.3
    level(Patches(after := unit(cast), edges, edges), grid)
    assert abs(after[20, 15, 2] - after[20, 16, 2]) < 0.06
    assert after[11, 11, 1] > 0.99
