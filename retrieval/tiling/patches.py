"""The vectors of a ViT's patches as one lattice over the photo, and their compact stored form."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from retrieval.base.arrays import Floats, Ints, unit
from retrieval.embedding.windows import PassLayout
from retrieval.tiling.cache import Arrays

USUAL_PATCHES, MOST_DIMENSIONS = 64 * 64, 384  # those of dinov2-small, which fill 1.6 MB


@dataclass(frozen=True)
class Patches:
    vectors: Floats  # row, column, dimension; of unit length
    x_edges: Floats  # in the upright photo's pixels, one more than there are columns
    y_edges: Floats


def narrowed(vectors: Floats) -> Floats:
    """In the space in which patches are stored. A fixed random projection keeps their angles nearly as they were."""
    dimensions = vectors.shape[-1]
    return vectors if dimensions <= MOST_DIMENSIONS else vectors @ _projection(dimensions)


def widened(vectors: Floats, dimensions: int) -> Floats:
    """With the model's number of dimensions, such that `narrowed` gives them back."""
    return vectors if dimensions <= MOST_DIMENSIONS else vectors @ _projection(dimensions).T


@cache
def _projection(dimensions: int) -> Floats:
    """Indexes hold vectors in this space, so it rests on the one generator that NumPy promises never to change."""
    axes, triangle = np.linalg.qr(np.random.RandomState(0).standard_normal((dimensions, MOST_DIMENSIONS)))
    return (axes * np.sign(np.diag(triangle))).astype(np.float32)


def packed(by_tile: Floats, layout: PassLayout) -> Arrays:
    """A byte a number, and few enough dimensions. Patches are averaged only where there are several times the usual."""
    side = by_tile.shape[1]
    (columns, x_edges), (rows, y_edges) = (_owned_patches(layout, axis, side) for axis in (0, 1))
    across = len(np.unique(layout.tiles[:, 0]))
    vectors = by_tile[(rows // side * across)[:, None] + columns // side, (rows % side)[:, None], columns % side]
    block = max(1, int((len(rows) * len(columns) / USUAL_PATCHES) ** 0.5))
    if block > 1:
        row_starts, column_starts = np.arange(0, len(rows), block), np.arange(0, len(columns), block)
        vectors = np.add.reduceat(np.add.reduceat(unit(vectors), row_starts), column_starts, axis=1)
        x_edges, y_edges = x_edges[[*column_starts, -1]], y_edges[[*row_starts, -1]]
    vectors = narrowed(vectors)
    # Only directions matter, so each patch may have a scale of its own that is not kept.
    vectors *= 127 / np.maximum(abs(vectors).max(axis=2, keepdims=True), 1e-12)
    return {"codes": np.rint(vectors, out=vectors).astype(np.int8), "x_edges": x_edges, "y_edges": y_edges}


def unpacked(stored: Arrays) -> Patches:
    vectors = stored["codes"].astype(np.float32)
    vectors /= np.maximum(np.sqrt(np.einsum("rcd,rcd->rc", vectors, vectors)), 1)[..., None]
    return Patches(vectors, stored["x_edges"], stored["y_edges"])


def _owned_patches(layout: PassLayout, axis: int, side: int) -> tuple[Ints, Floats]:
    """Along one axis, numbered through the tiles: the patches whose middles their tiles own, and the edges between."""
    _, firsts = np.unique(layout.tiles[:, axis], return_index=True)
    (starts, stops), owned = layout.tiles[firsts, axis::2].T, layout.owned[firsts, axis::2]
    middles = starts[:, None] + (stops - starts)[:, None] * (np.arange(side) + 0.5) / side
    kept = np.flatnonzero((owned[:, :1] <= middles) & (middles < owned[:, 1:]))
    middles = middles.ravel()[kept]
    return kept, np.concatenate([starts[:1], (middles[1:] + middles[:-1]) / 2, stops[-1:]])
