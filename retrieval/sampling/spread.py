"""Whether points that are said to be random are spread over the ground that they would measure."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.photos.turning import Upright
from retrieval.tiling.frame import Corners

_LEAST_GAP = 1 / 8  # of a side: programs often keep a narrower rim free of points
_GAP_OVER_SPACING = 2  # a grid leaves up to one spacing free at an edge
_LEAST_CHANCE = 1e-7  # since it is asked of thousands of photos
_LEAST_SHARE_INSIDE = 0.97


def in_shares(places: Sequence[tuple[int, int]], photo: Upright, frame: Corners | None) -> Floats:
    """The places, as points by two, in shares of the upright rectangle inside the frame."""
    low, high = np.zeros(2), np.array(photo[:2], float)
    if frame:
        _, left_top, right_bottom, _ = np.sort(frame, axis=0)
        low, high = np.maximum(low, left_top), np.minimum(high, right_bottom)
    if (high <= low).any():
        return np.empty((0, 2))
    return ((np.array(places, float).reshape(-1, 2) - low) / (high - low)).clip(0, 1)


def leaves_an_edge_bare(shares: Floats) -> bool:
    """Whether a strip is empty that neither chance nor a grid's spacing would have left so."""
    count, chance = len(shares), 1.0
    for axis in shares.T:
        if len(distinct := np.unique(axis)) > 2:
            widest_fair = max(_LEAST_GAP, _GAP_OVER_SPACING * np.diff(distinct).max())
            reached = 1 - sum(gap for gap in (distinct[0], 1 - distinct[-1]) if gap > widest_fair)
            # A bound on the chance that uniform points span no more than this, wherever that span lies.
            chance *= min(1, count * reached ** (count - 1))
    return chance < _LEAST_CHANCE


def covers(border: Sequence[tuple[int, int]], photo: Upright, frame: Corners | None) -> bool:
    """Whether points inside this border can fall on all of the photo, or all of its frame."""
    import shapely

    ground = shapely.box(0, 0, photo.width, photo.height)
    if frame:
        ground = ground.intersection(shapely.Polygon(frame))
    return ground.intersection(shapely.MultiPoint(border).convex_hull).area >= _LEAST_SHARE_INSIDE * ground.area
