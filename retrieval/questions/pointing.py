"""The very spot in a window that a question points at."""

import numpy as np

from retrieval.base.arrays import Ints
from retrieval.cover.vegetation import colour_logits
from retrieval.scoring.learning import CoverSettings
from retrieval.tiling.layouts import Square
from retrieval.tiling.surface import OTHER_KIND_WEIGHT, Surface


def point_in(surface: Surface, box: Square, taken: Ints, settings: CoverSettings) -> tuple[int, int]:
    """Near the middle of `box`, on a plant if there is one, and on the patch that is most typical of the window.

    The very middle is often a gap between leaves. `taken` are the boxes of places that have an answer.
    """
    lattice = surface.lattice
    left, top, right, bottom = box
    if left == right:
        return left, top
    inset_x, inset_y = (right - left) / 4, (bottom - top) / 4
    is_central = lattice.under((left + inset_x, top + inset_y, right - inset_x, bottom - inset_y)) > 0.5
    is_plant = colour_logits(surface.colours[0], settings) > 0
    plant_shares = lattice.to_patches(is_plant)

    likeness = surface.project(surface.windows.contexts([box]))
    likeness = lattice.smoothed(likeness, np.ones_like(plant_shares), settings.reach)[0]
    worths = (likeness - likeness.min() + 1e-6) * (plant_shares + OTHER_KIND_WEIGHT)
    worths *= (is_central + 1e-6) * (surface.inside_shares > 0.5)
    for place in taken:
        worths[lattice.under((*place[:2], *place[:2])) >= 1] = -1
    row, column = np.unravel_index(worths.argmax(), worths.shape)
    return round(float(lattice.x[column])), round(float(lattice.y[row]))
