"""Pointing out the plants that have no name yet. Nothing here changes a figure."""

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.cover.distances import PatchDistances
from retrieval.cover.mapper import CoverMap
from retrieval.scoring.learning import CoverSettings
from retrieval.tiling.layouts import Square

_MOST_KINDS, _TRIES = 4, 5
_LEAST_SHARE = 0.003  # of the photo


def unnamed_kinds(cover_map: CoverMap, settings: CoverSettings) -> list[tuple[Square, float]]:
    """A square on each kind of unnamed plant, with that kind's share of the photo, the largest first."""
    surface, lattice = cover_map.surface, cover_map.surface.lattice
    distances = PatchDistances(surface, cover_map.plant_shares, settings)
    side = surface.windows.side
    whole = float(surface.inside_shares.sum())

    def blurred(values: Floats, reach: float) -> Floats:
        return lattice.smoothed(values, np.ones_like(values), reach)

    named = sum((layer.probabilities for layer in cover_map.plants), np.zeros_like(cover_map.plant_shares))
    left, kinds = cover_map.plant_shares * (named < 0.5), []
    for _ in range(_TRIES):
        if left.sum() < _LEAST_SHARE * whole:
            break
        density = blurred(left, 2) * (left > 0)
        row, column = np.unravel_index(density.argmax(), left.shape)
        square = lattice.square_around(lattice.x[column], lattice.y[row], side)
        under = lattice.under(square)
        centroid = surface.mean_patch(under * left * density**4)
        is_alike = (distances.nearness([centroid[None]])[0] > 0.5) | (under > 0)
        # A patch on a plant's edge is like nothing, and goes with its neighbours.
        is_alike = blurred(is_alike.astype(np.float32), 1) > 0.1
        if (share := float(left[is_alike].sum()) / whole) >= _LEAST_SHARE:
            kinds.append((square, share))
        left = left * ~is_alike
    return sorted(kinds, key=lambda kind: -kind[1])[:_MOST_KINDS]
