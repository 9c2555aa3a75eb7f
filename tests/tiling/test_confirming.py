import numpy as np
import pytest

from retrieval.tiling.confirming import Confirmer, inside
from retrieval.tiling.layouts import grid_boxes
from retrieval.tiling.settings import Confirm

WINDOWS = grid_boxes(800, 800, 8, overlap=True)  # 100 wide, 50 apart
LEFT_HALF = [(0, 0), (400, 0), (400, 800), (0, 800)]


def scores_of(*species, boxes=WINDOWS):
    """Each species is its scores by the boxes' top left corners."""
    return np.array([[one.get(box[:2], 0) for one in species] for box in boxes])


def confirmer(frame=None, **settings):
    return Confirmer(Confirm(**settings), 800, 800, frame)


def test_a_tile_is_centred_on_the_windows_around_the_best():
    between, far_apart = {(100, 200): 0.5, (150, 200): 0.4}, {(500, 500): 0.9, (0, 0): 0.8}
    tiles = confirmer().tiles(WINDOWS, scores_of(between, far_apart))
    assert tiles == [(500, 500, 600, 600), (125, 200, 225, 300)]


@pytest.mark.parametrize("species", [0, 1, 30])
def test_the_number_confirmed_follows_the_photo(species):
    present, faint = [{box[:2]: 0.5} for box in WINDOWS[: 7 * species : 7]], [{(700, 700): 0.001}] * bool(species)
    scores = scores_of(*present, *faint, {})
    assert confirmer(spare=1.9).tiles(WINDOWS, scores) == WINDOWS[: 7 * species : 7][: int(np.ceil(0.95 * species))]
    assert len(confirmer(most=12).tiles(WINDOWS, scores)) == min(species + bool(species), 12)


def test_species_share_a_tile_and_the_best_is_confirmed_however_low_it_scores():
    assert confirmer().tiles(WINDOWS, scores_of({(0, 0): 0.5}, {(0, 0): 0.3}, {})) == [(0, 0, 100, 100)]
    assert confirmer().tiles(WINDOWS, faint := scores_of({(700, 700): 0.02})) == [(700, 700, 800, 800)]
    assert confirmer(floor=0.1).tiles(WINDOWS, faint) == []


def test_tiles_keep_inside_the_frame():
    outside, both, on_the_edge = {(600, 0): 0.9}, {(600, 300): 0.9, (0, 300): 0.5}, {(350, 600): 0.4}
    tiles = confirmer(LEFT_HALF).tiles(WINDOWS, scores_of(outside, both, on_the_edge))
    assert tiles == [(0, 300, 100, 400), (300, 600, 400, 700)]


def test_a_frame_smaller_than_any_tile_keeps_the_nearest():
    assert inside(grid_boxes(800, 800, 2), [(500, 10), (600, 10), (600, 90), (500, 90)]).tolist() == [1]
