"""Pointing out the vegetation that resembles nothing in the index, so that a reviewer can name it."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Floats, Ints, unit
from retrieval.querying.explaining import rounded
from retrieval.survey.cover import Cover
from retrieval.survey.results import Tile
from retrieval.tiling.layouts import Square

_MOST_TILES = 4
_LEAST_VEGETATION = 0.3  # of a tile
_LEAST_OF_FULLEST = 0.7  # or a tile would count as another kind of plant for the frame or the stones in it
_ALIKE = 0.6  # a cosine from which two tiles probably show the same plants


def unknown_tiles(
    boxes: Sequence[Square], vectors: Floats, best_scores: Floats, threshold: float, cover: Cover, size: tuple[int, int]
) -> list[Tile]:
    """A tile of each kind of unnamed vegetation, the fullest first. Its score is the best that any species gave it."""
    is_named = best_scores >= threshold
    vegetation = _vegetation(cover, size, np.array(boxes), np.array(boxes)[is_named])
    vectors, shown = unit(vectors), list[int]()
    is_full = vegetation >= max(_LEAST_VEGETATION, _LEAST_OF_FULLEST * vegetation.max())
    for at in np.argsort(-vegetation, kind="stable")[: is_full.sum()].tolist():
        if (vectors[shown] @ vectors[at] < _ALIKE).all() and not any(_overlap(boxes[at], boxes[one]) for one in shown):
            shown.append(at)
    return [Tile(box=boxes[at], score=rounded(best_scores[at])) for at in shown[:_MOST_TILES]]


def _overlap(box: Square, other: Square) -> bool:
    return all(max(box[axis], other[axis]) < min(box[axis + 2], other[axis + 2]) for axis in (0, 1))


def _vegetation(cover: Cover, size: tuple[int, int], boxes: Ints, named: Ints) -> Floats:
    """The share of each box that is plant on the map, bears no name there, and lies in no `named` box."""
    is_unnamed_plant = np.array([False, *(region.is_plant and not region.names for region in cover.regions)])
    pixels = is_unnamed_plant[cover.pixels()]
    scale = np.tile(np.array(pixels.shape[::-1]) / size, 2)

    def parts(some: Ints) -> list[tuple[slice, slice]]:
        corners = np.rint(some * scale).astype(int).tolist()
        return [np.s_[top : max(bottom, top + 1), left : max(right, left + 1)] for left, top, right, bottom in corners]

    for part in parts(named):
        pixels[part] = False
    return np.array([pixels[part].mean() for part in parts(boxes)])
