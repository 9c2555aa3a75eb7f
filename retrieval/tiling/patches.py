"""The vectors of a model's patches as one lattice over the photo, and their compact stored form."""

from dataclasses import dataclass

import numpy as np

from retrieval.base.arrays import Floats, Ints
from retrieval.embedding.random_axes import random_axes
from retrieval.embedding.windows import PassLayout, PassOutput
from retrieval.tiling.cache import Arrays

USUAL_PATCHES, MOST_DIMENSIONS = 64 * 64, 384  # those of dinov2-small, which fill 1.6 MB
_CHUNK = 256  # stored patches whose parts stay in the processor's cache


@dataclass(frozen=True)
class Patches:
    vectors: Floats  # row, column, dimension; of unit length
    x_edges: Floats  # in the upright photo's pixels, one more than there are columns
    y_edges: Floats


def narrowed(vectors: Floats) -> Floats:
    """In the space in which patches are stored. A fixed random projection keeps their angles nearly as they were."""
    dimensions = vectors.shape[-1]
    return vectors if dimensions <= MOST_DIMENSIONS else vectors @ random_axes(dimensions, MOST_DIMENSIONS)


def widened(vectors: Floats, dimensions: int) -> Floats:
    """With the model's number of dimensions, such that `narrowed` gives them back."""
    return vectors if dimensions <= MOST_DIMENSIONS else vectors @ random_axes(dimensions, MOST_DIMENSIONS).T


def packed(passed: PassOutput, layout: PassLayout) -> Arrays:
    """A byte a number, and few enough dimensions. Patches are averaged only where there are several times the usual.

    NumPy and torch read these operations alike, so only the bytes come back from a card.
    """
    library, (_, side, _, dimensions) = passed.library, passed.patches.shape
    patches = passed.patches.reshape(-1, dimensions)
    parts, is_part, x_edges, y_edges = _blocks(layout, side)
    numbers, counts = (library.asarray(array, device=patches.device) for array in (parts, is_part))
    is_wide = dimensions > MOST_DIMENSIONS
    axes = library.asarray(random_axes(dimensions, MOST_DIMENSIONS), device=patches.device) if is_wide else None
    codes = library.empty((len(parts), min(dimensions, MOST_DIMENSIONS)), dtype=library.int8, device=patches.device)
    for start in range(0, len(parts), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        blocks = patches[numbers[chunk]]
        lengths = library.sqrt(library.linalg.vecdot(blocks, blocks)).clip(1e-12)
        vectors = ((counts[chunk] / lengths)[:, None] @ blocks)[:, 0] if parts.shape[1] > 1 else blocks[:, 0]
        vectors = vectors if axes is None else vectors @ axes
        # Only directions matter, so each patch may have a scale of its own that is not kept.
        vectors *= 127 / library.amax(abs(vectors), axis=1, keepdims=True).clip(1e-12)
        codes[chunk] = vectors.round()
    on_host = np.asarray(library.asarray(codes, device="cpu"))
    return {"codes": on_host.reshape(len(y_edges) - 1, len(x_edges) - 1, -1), "x_edges": x_edges, "y_edges": y_edges}


def unpacked(stored: Arrays) -> Patches:
    vectors = stored["codes"].astype(np.float32)
    vectors /= np.maximum(np.sqrt(np.einsum("rcd,rcd->rc", vectors, vectors)), 1)[..., None]
    return Patches(vectors, stored["x_edges"], stored["y_edges"])


def _blocks(layout: PassLayout, side: int) -> tuple[Ints, Floats, Floats, Floats]:
    """For each stored patch, the numbers of the model's patches in it and whether each counts. Then the edges."""
    (columns, x_edges), (rows, y_edges) = (_owned_patches(layout, axis, side) for axis in (0, 1))
    tiles = (rows // side * len(np.unique(layout.tiles[:, 0])))[:, None] + columns // side
    numbers = (tiles * side + (rows % side)[:, None]) * side + columns % side
    block = max(1, int((numbers.size / USUAL_PATCHES) ** 0.5))
    numbers = np.pad(numbers, [(0, -length % block) for length in numbers.shape], constant_values=-1)
    parts = numbers.reshape(len(numbers) // block, block, -1, block).swapaxes(1, 2).reshape(-1, block**2)
    x_edges, y_edges = (np.append(edges[:-1:block], edges[-1]) for edges in (x_edges, y_edges))
    return parts.clip(0), (parts >= 0).astype(np.float32), x_edges, y_edges


def _owned_patches(layout: PassLayout, axis: int, side: int) -> tuple[Ints, Floats]:
    """Along one axis, numbered through the tiles: the patches whose middles their tiles own, and the edges between."""
    _, firsts = np.unique(layout.tiles[:, axis], return_index=True)
    (starts, stops), owned = layout.tiles[firsts, axis::2].T, layout.owned[firsts, axis::2]
    middles = starts[:, None] + (stops - starts)[:, None] * (np.arange(side) + 0.5) / side
    kept = np.flatnonzero((owned[:, :1] <= middles) & (middles < owned[:, 1:]))
    middles = middles.ravel()[kept]
    return kept, np.concatenate([starts[:1], (middles[1:] + middles[:-1]) / 2, stops[-1:]])
