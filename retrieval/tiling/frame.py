"""The quadrat's frame in a photo: what lies inside its four corners, and how much ground a pixel shows."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from retrieval.base.arrays import Floats, Mask
from retrieval.base.errors import RetrievalError

PhotoXY = tuple[float, float]
Corners = tuple[PhotoXY, PhotoXY, PhotoXY, PhotoXY]  # in the upright photo's pixels
_UNIT_SQUARE = ((0, 0), (1, 0), (1, 1), (0, 1))
_STRIPS_A_BOX = 16
_LEAST_TURN = 0.05  # the sine of the flattest corner, about 3 degrees from a straight line
_LEAST_SIDE = 16


def checked_corners(points: Sequence[Sequence[float]]) -> Corners:
    """The corners clockwise from the top left, in whatever order they came. They may lie beyond the photo."""
    if len(points) != 4 or any(len(point) != 2 for point in points) or not np.isfinite(points).all():
        raise RetrievalError("A frame needs four corners, each an x and a y in pixels.")
    corners = _clockwise(points)
    sides = np.roll(corners, -1, axis=0) - corners
    lengths = np.hypot(*sides.T)
    if lengths.min() < _LEAST_SIDE:
        raise RetrievalError(f"A frame's corners are given in pixels, and must lie at least {_LEAST_SIDE} apart.")
    along = sides / lengths[:, None]
    onward = np.roll(along, -1, axis=0)
    if (along[:, 0] * onward[:, 1] - along[:, 1] * onward[:, 0]).min() < _LEAST_TURN:
        raise RetrievalError("These corners make no frame: one of them lies between the other three.")
    return corners_of(points)


def corners_of(points: Sequence[Sequence[float]]) -> Corners:
    return cast(Corners, tuple(map(tuple, _clockwise(points).tolist())))


def misses(corners: Sequence[PhotoXY], width: int, height: int) -> bool:
    """Whether the frame holds nothing of a photo of this size."""
    import shapely

    return not shapely.Polygon(_clockwise(corners)).intersection(shapely.box(0, 0, width, height)).area


def contains(corners: Sequence[PhotoXY], x: ArrayLike, y: ArrayLike) -> Mask:
    """Which points lie inside the frame. `x` and `y` broadcast."""
    left, right = _span(corners, np.asarray(y, float))
    return (left <= np.asarray(x)) & (np.asarray(x) <= right)


def share_inside(corners: Sequence[PhotoXY], boxes: ArrayLike) -> Floats:
    """The share of each box (left, top, right, bottom) that lies inside the frame, to about 0.03."""
    left, top, right, bottom = np.asarray(boxes, float).reshape(-1, 4).T[:, :, None]
    start, end = _span(corners, top + (bottom - top) * (np.arange(_STRIPS_A_BOX) + 0.5) / _STRIPS_A_BOX)
    return (np.minimum(end, right) - np.maximum(start, left)).clip(0).mean(axis=1) / (right - left)[:, 0]


def ground_area(corners: Sequence[PhotoXY], x: Floats, y: Floats) -> Floats:
    """The share of the quadrat that a pixel at each point shows: more where it is far away, and 0 outside."""
    to_square = _homography(_clockwise(corners))
    depth = to_square[2, 0] * x + to_square[2, 1] * y + to_square[2, 2]
    inside = contains(corners, x, y)
    return np.where(inside, abs(np.linalg.det(to_square)) / np.where(inside, abs(depth), 1) ** 3, 0)


def _clockwise(points: Sequence[Sequence[float]]) -> Floats:
    corners = np.array(points, float)
    x, y = (corners - corners.mean(axis=0)).T
    corners = corners[np.argsort(np.arctan2(y, x))]
    return np.roll(corners, -corners.sum(axis=1).argmin(), axis=0)


def _span(corners: Sequence[PhotoXY], y: Floats) -> tuple[Floats, Floats]:
    """Where a level line at each height enters the frame and leaves it. A line that misses it ends before it starts."""
    ring = _clockwise(corners)
    left, right = np.full(y.shape, np.inf), np.full(y.shape, -np.inf)
    for (x0, y0), (x1, y1) in zip(ring, np.roll(ring, -1, axis=0), strict=True):
        if y0 != y1:
            crosses, x = (min(y0, y1) <= y) & (y <= max(y0, y1)), x0 + (y - y0) * (x1 - x0) / (y1 - y0)
            left, right = np.where(crosses, np.minimum(left, x), left), np.where(crosses, np.maximum(right, x), right)
    return left, right


def _homography(corners: Floats) -> Floats:
    """The projection that takes the corners to the unit square."""
    equations = []
    for (x, y), (u, v) in zip(corners, _UNIT_SQUARE, strict=True):
        equations += [[u, v, 1, 0, 0, 0, -x * u, -x * v], [0, 0, 0, u, v, 1, -y * u, -y * v]]
    from_square = np.append(np.linalg.solve(equations, corners.ravel()), 1).reshape(3, 3)
    return np.linalg.inv(from_square)
