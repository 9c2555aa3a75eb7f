"""Moving a side from where the patches put it to where the colours change, which is several times finer."""

from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.frames.geometry import side_lines, values_at

_STEPS_ALONG = 128
_COLOUR_BINS = 8


class Edge(NamedTuple):
    normal: Floats
    offset: float
    # 1 where all that is just outside has the bar's colours, and nothing just inside has. It is that of the fainter
    # half of the side, since a line that is seen at one end only may be anywhere at the other.
    sharpness: float


def inner_edge(colours: Floats, probabilities: Floats, corners: Floats, side: int, patch_side: float) -> Edge:
    """The bar's edge near one side of `corners` (4, 2).

    The bar's colours are learned along this very side, as in GrabCut, so they may differ from the placed frames'.

    Args:
        colours: Bands by rows by columns.
        probabilities: That of a bar, as rows by columns.
        corners: In pixels of those arrays.
        side: Its number, as for `side_lines`.
        patch_side: In the same pixels.
    """
    start, stop = corners[side], corners[(side + 1) % 4]
    normal = side_lines(corners)[0][side]
    reach, depth = max(round(2 * patch_side), 2), max(round(patch_side / 2), 1)
    shares = (np.arange(_STEPS_ALONG) + 0.5) / _STEPS_ALONG
    distances = np.arange(-2 * reach, 2 * reach) + 0.5
    strip = start + shares[:, None, None] * (stop - start) + distances[:, None] * normal
    is_bar = _bar_by_colour(values_at(colours, strip), values_at(probabilities, strip))

    # Column `k` of `rises` is about the line at distance `k + depth - 2 * reach`.
    running = np.pad(is_bar.cumsum(axis=1), ((0, 0), (1, 0)))
    rises = (running[:, 2 * depth :] - 2 * running[:, depth:-depth] + running[:, : -2 * depth]) / depth
    moves = np.arange(-reach, reach + 1)
    at_start, at_stop = (grid.ravel() for grid in np.meshgrid(moves, moves))
    lines = np.rint(np.outer(at_start, 1 - shares) + np.outer(at_stop, shares)).astype(int)
    along_lines = rises[np.arange(_STEPS_ALONG), lines + 2 * reach - depth]
    best = along_lines.mean(axis=1).argmax()

    ends = np.array([start + at_start[best] * normal, stop + at_stop[best] * normal])
    normals, offsets = side_lines(ends)
    halves = along_lines[best].reshape(2, -1).mean(axis=1)
    return Edge(normals[0], offsets[0], float(halves.min()))


def _bar_by_colour(colours: Floats, probabilities: Floats) -> Floats:
    """Each pixel's probability of being a bar: the mean of `probabilities` over the pixels of like colour."""
    from scipy import ndimage

    is_seen = ~np.isnan(probabilities)
    by_colour = np.zeros(probabilities.shape)
    if not is_seen.any():
        return by_colour
    seen = colours[:, is_seen]
    lowest, highest = np.quantile(seen, (0.01, 0.99), axis=1, keepdims=True)
    levels = (_COLOUR_BINS * (seen - lowest) / (highest - lowest + 1e-6)).clip(0, _COLOUR_BINS - 1).astype(int)
    shape = (_COLOUR_BINS,) * len(seen)
    bins = np.ravel_multi_index(tuple(levels), shape)

    def histogram(weights: Floats | None) -> Floats:
        counts = np.bincount(bins, weights, np.prod(shape)).astype(float)
        return ndimage.gaussian_filter(counts.reshape(shape), 0.5).ravel()

    by_colour[is_seen] = histogram(probabilities[is_seen])[bins] / histogram(None)[bins]
    return by_colour
