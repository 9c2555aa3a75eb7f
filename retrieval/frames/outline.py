"""The quadrilateral that is best lined with bars: a Hough transform proposes lines, and every four are tried."""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask
from retrieval.frames.geometry import box_corners, crossings, side_lines, values_at

_ANGLES = np.radians(np.arange(0, 360, 1.5))
_LINES = 20
_MOST_SKEW = np.radians(35)  # by which a slanted camera takes a corner away from a right angle
_LEAST_VOTE = 0.1


class Outline(NamedTuple):
    corners: Floats  # (4, 2)
    has_bar: Mask  # for each side; one that has none is the image's edge


def best_outline(probabilities: Floats, depth: int, least_area: float) -> Outline | None:
    """The inner edge of the bars, or None if no four lines enclose enough.

    Args:
        probabilities: That of a bar, as rows by columns.
        depth: How many pixels on either hand of a line are compared.
        least_area: As a share of the image.
    """
    height, width = probabilities.shape
    normals, offsets = _hough_lines(probabilities, depth)
    # The image's own edges stand in for bars that lie beyond it.
    edge_normals, edge_offsets = side_lines(box_corners(width, height))
    is_edge = np.arange(len(normals) + 4) >= len(normals)
    normals, offsets = np.concatenate([normals, edge_normals]), np.concatenate([offsets, edge_offsets])

    sides = _clockwise_fours(normals)
    corners = crossings(normals, offsets)[np.roll(sides, 1, axis=1), sides]
    following = np.roll(corners, -1, axis=1)
    directions = normals[:, ::-1] * (-1, 1)
    starts = (corners * directions[sides]).sum(axis=-1)
    stops = (following * directions[sides]).sum(axis=-1)
    areas = (corners[..., 0] * following[..., 1] - corners[..., 1] * following[..., 0]).sum(axis=1) / 2
    is_possible = (stops - starts > 2 * depth).all(axis=1) & (areas >= least_area * width * height)
    if not is_possible.any():
        return None

    reach = int(np.hypot(width, height))
    steps = np.arange(-reach, reach + 1)
    points = (normals * offsets[:, None])[:, None] + steps[:, None] * directions[:, None]
    contrasts = _contrasts(probabilities, points, normals, depth)
    contrasts[is_edge] = 0
    running = contrasts.cumsum(axis=1)
    first, last = (ends.clip(-reach, reach).astype(int) + reach for ends in (starts, stops))
    totals = running[sides, last] - running[sides, first]
    best = np.where(is_possible, totals.sum(axis=1), -np.inf).argmax()
    return Outline(corners[best], ~is_edge[sides[best]])


def _contrasts(probabilities: Floats, points: Floats, normals: Floats, depth: int) -> Floats:
    """For `points` (lines, steps, 2) along lines, the probability just outside less that just inside."""
    shifts = (np.arange(depth) + 0.5)[:, None, None, None] * normals[:, None]
    outside = np.nan_to_num(values_at(probabilities, points + shifts))
    inside = np.nan_to_num(values_at(probabilities, points - shifts))
    return (outside - inside).mean(axis=0)


def _hough_lines(probabilities: Floats, depth: int) -> tuple[Floats, Floats]:
    """The normals and offsets of the lines across which the probability rises most."""
    from scipy import ndimage

    height, width = probabilities.shape
    rows, columns = np.nonzero(probabilities > _LEAST_VOTE)
    centre = np.array([width, height]) / 2
    points = np.stack([columns, rows]) + 0.5 - centre[:, None]
    normals = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
    half = len(normals) // 2
    reach = int(np.hypot(*centre)) + depth + 1
    bins = (normals[:half] @ points + reach).astype(int) + 2 * reach * np.arange(half)[:, None]
    weights = np.tile(probabilities[rows, columns], half)
    votes = np.bincount(bins.ravel(), weights, half * 2 * reach).reshape(half, -1).astype(float)
    votes = np.concatenate([votes, votes[:, ::-1]])  # the same lines, facing the other way
    rises = ndimage.correlate1d(votes, np.repeat([-1, 1], depth), axis=1, mode="constant")
    is_peak = rises == ndimage.maximum_filter(rises, (7, 2 * depth + 1), mode=("wrap", "constant"))
    angles, places = np.nonzero(is_peak & (rises > 0))
    best = np.argsort(-rises[angles, places])[:_LINES]
    chosen = normals[angles[best]]
    return chosen, places[best] - reach + chosen @ centre


def _clockwise_fours(normals: Floats) -> Ints:
    """Every four lines, as (count, 4), of which each is at about a right angle to the one before."""
    angles = np.arctan2(normals[:, 1], normals[:, 0])
    fours = np.argsort(angles)[_fours(len(normals))]
    turns = (np.roll(angles[fours], -1, axis=1) - angles[fours]) % (2 * np.pi)
    return fours[(abs(turns - np.pi / 2) < _MOST_SKEW).all(axis=1)]


@cache
def _fours(count: int) -> Ints:
    return np.array(list(combinations(range(count), 4)))
