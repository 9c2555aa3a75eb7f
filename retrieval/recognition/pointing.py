"""The very spot in a window to ask about or to mark."""

import numpy as np

from retrieval.base.arrays import Floats, Ints
from retrieval.tiling.layouts import Square
from retrieval.tiling.surface import Surface

_REACH = 0.7  # of the smoothing, in patches


def point_in(surface: Surface, box: Square, taken: Ints, context: Floats | None = None) -> tuple[int, int]:
    """The patch around the middle of `box` that shows most of what sets that place apart from the rest of its photo.

    A window may stand out for one small flower, and its very middle is often a gap between leaves. `taken` are the
    boxes of places that are marked. A `context` takes the place of its own, where it is known what is sought.
    """
    lattice, windows = surface.lattice, surface.windows
    left, top, right, bottom = box
    if left == right:
        return left, top
    distinctive = (windows.contexts([box]) if context is None else context[None]) - windows.vectors.mean(axis=0)
    likeness = lattice.smoothed(surface.project(distinctive), np.ones_like(surface.inside_shares), _REACH)[0]

    is_near = lattice.under(lattice.square_around((left + right) / 2, (top + bottom) / 2, windows.side)) > 0.5
    is_allowed = surface.inside_shares > 0.5
    for place in taken:
        is_allowed &= lattice.under(tuple(place)) < 0.1
    # Likeness lies within 2 of 0, so it decides only among the patches that are equal in these.
    row, column = np.unravel_index((8 * is_allowed + 4 * is_near + likeness).argmax(), likeness.shape)
    return round(float(lattice.x[column])), round(float(lattice.y[row]))
