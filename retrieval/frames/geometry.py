"""Lines and strips. Points are (x, y), and corners run clockwise on the screen."""

import numpy as np

from retrieval.base.arrays import Floats


def side_lines(corners: Floats) -> tuple[Floats, Floats]:
    """The outward normals (4, 2) and offsets (4,) of the sides. Side `i` runs from corner `i` to the next."""
    directions = np.roll(corners, -1, axis=0) - corners
    normals = directions[:, ::-1] * (1, -1) / np.hypot(*directions.T)[:, None]
    return normals, (normals * corners).sum(axis=1)


def crossings(normals: Floats, offsets: Floats) -> Floats:
    """Where each line meets each other, as (lines, lines, 2). Parallel lines meet very far away."""
    x, y = normals.T
    determinants = np.outer(x, y) - np.outer(y, x)
    determinants[abs(determinants) < 1e-9] = 1e-9
    across = np.outer(offsets, y) - np.outer(y, offsets)
    down = np.outer(x, offsets) - np.outer(offsets, x)
    return np.stack([across, down], axis=-1) / determinants[..., None]


def corners_between(normals: Floats, offsets: Floats) -> Floats:
    """The inverse of `side_lines`."""
    sides = np.arange(4)
    return crossings(normals, offsets)[sides - 1, sides]


def box_corners(width: float, height: float) -> Floats:
    return np.array([(0, 0), (width, 0), (width, height), (0, height)], float)


def values_at(image: Floats, points: Floats) -> Floats:
    """The pixels of `image` (..., rows, columns) under `points` (..., 2), with NaN beyond its edge."""
    height, width = image.shape[-2:]
    columns, rows = np.floor(points[..., 0]).astype(int), np.floor(points[..., 1]).astype(int)
    is_within = (columns >= 0) & (columns < width) & (rows >= 0) & (rows < height)
    return np.where(is_within, image[..., rows.clip(0, height - 1), columns.clip(0, width - 1)], np.nan)
