"""Moving values between a photo's patches and the pixels of its cover map."""

from functools import lru_cache

import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask
from retrieval.photos.decode import Box
from retrieval.tiling.layouts import Square

_POINT_REACH = 0.5  # in patches: the spread of the weights around a point


class Lattice:
    """Values of patches come as rows and columns, after any leading axes."""

    def __init__(self, x_edges: Floats, y_edges: Floats, map_shape: tuple[int, ...]) -> None:
        self.width, self.height = float(x_edges[-1]), float(y_edges[-1])
        self.x, self.y = (x_edges[1:] + x_edges[:-1]) / 2, (y_edges[1:] + y_edges[:-1]) / 2
        self.patch_side = self.width / len(self.x)
        # The middles of the map's pixels, in the photo's.
        self.pixel_x = (np.arange(map_shape[1]) + 0.5) * self.width / map_shape[1]
        self.pixel_y = (np.arange(map_shape[0]) + 0.5) * self.height / map_shape[0]
        self._across, self._mean_across, self.patch_columns = _axis(tuple(x_edges.tolist()), map_shape[1])
        self._down, self._mean_down, self.patch_rows = _axis(tuple(y_edges.tolist()), map_shape[0])

    def to_pixels(self, values: Floats) -> Floats:
        return self._down @ values.astype(np.float32, copy=False) @ self._across.T

    def at(self, row: int, column: int) -> Floats:
        """The weights that `to_pixels` gives the patches at one pixel."""
        return np.outer(self._down[row], self._across[column])

    def spread(self, pixels: Floats) -> Floats:
        """The sum of those weights over all pixels, each times its value."""
        return self._down.T @ pixels @ self._across

    def positive_part(self, values: Floats) -> tuple[tuple[slice, slice], Floats]:
        """The part of the map outside which `to_pixels` gives nothing above 0, and what it gives there."""
        rows = np.flatnonzero(self._down[:, (values > 0).any(axis=1)].any(axis=1))
        columns = np.flatnonzero(self._across[:, (values > 0).any(axis=0)].any(axis=1))
        down, across = (slice(found[0], found[-1] + 1) if len(found) else slice(0) for found in (rows, columns))
        return (down, across), self._down[down] @ values @ self._across[across].T

    def to_patches(self, pixels: Floats | Mask) -> Floats:
        """The mean of each patch's pixels."""
        return self._mean_down @ pixels.astype(np.float32, copy=False) @ self._mean_across.T

    def smoothed(self, values: Floats, weights: Floats, reach: float) -> Floats:
        """Weighted means of each patch's neighbours. `reach` is the Gaussian's spread, in patches."""
        down, across = (_neighbour_weights(count, reach) for count in weights.shape)
        return down @ (values * weights) @ across / (down @ weights @ across)

    def under(self, box: Box) -> Floats:
        """A weight of up to 1 for each patch: those in a box, or those near a point or a box thinner than a patch."""
        left, top, right, bottom = box
        return np.outer(self._along(self.y, top, bottom), self._along(self.x, left, right))

    def nearest(self, values: Ints) -> Ints:
        """Each pixel with its own patch's value."""
        return values.take(self.patch_columns, axis=1).take(self.patch_rows, axis=0)

    def part(self, box: Box) -> tuple[slice, slice]:
        """The pixels of the map in a box, or the few that a click means."""
        reach = self.patch_side / 4 if box[:2] == box[2:] else 0

        def span(middles: Floats, start: float, stop: float) -> slice:
            first, last = np.searchsorted(middles, (start - reach, stop + reach)).tolist()
            nearest = int(abs(middles - start).argmin())
            return slice(first, last) if last > first else slice(nearest, nearest + 1)

        return span(self.pixel_y, *box[1::2]), span(self.pixel_x, *box[::2])

    def square_around(self, x: float, y: float, side: float) -> Square:
        """Moved inside the photo, if need be."""
        side = int(min(side, self.width, self.height))
        left = int(np.clip(x - side / 2, 0, self.width - side))
        top = int(np.clip(y - side / 2, 0, self.height - side))
        return left, top, left + side, top + side

    def _along(self, middles: Floats, start: float, stop: float) -> Floats:
        if stop - start > 2 * self.patch_side:
            return ((start <= middles) & (middles <= stop)).astype(np.float32)
        weights = _bell((middles - (start + stop) / 2) / self.patch_side, _POINT_REACH)
        return weights / max(weights.max(), 1e-6)


@lru_cache
def _neighbour_weights(count: int, reach: float) -> Floats:
    places = np.arange(count, dtype=float)
    return _bell(places[:, None] - places, reach)


def _bell(distances: Floats, spread: float) -> Floats:
    # Cut off, since numbers too small for float32 make every later product slow.
    return np.where(abs(distances) < 4 * spread, np.exp(-0.5 * (distances / spread) ** 2), 0).astype(np.float32)


@lru_cache(32)
def _axis(patch_edges: tuple[float, ...], pixels: int) -> tuple[Floats, Floats, Ints]:
    """The weights that interpolate patches at pixels, those that average pixels in patches, and each pixel's patch."""
    edges, starts = np.array(patch_edges) * pixels / patch_edges[-1], np.arange(pixels)
    places = np.interp(starts + 0.5, (edges[1:] + edges[:-1]) / 2, patches := np.arange(len(edges) - 1))
    overlaps = (np.minimum(edges[1:, None], starts + 1) - np.maximum(edges[:-1, None], starts)).clip(0)
    means = overlaps / overlaps.sum(axis=1, keepdims=True)
    return (1 - abs(places[:, None] - patches)).clip(0).astype(np.float32), means.astype(np.float32), overlaps.argmax(0)
