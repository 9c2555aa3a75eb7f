"""A photo's windows, patches and colours together, and the features of any place on it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import ImageFilter

from retrieval.base.arrays import Floats, Ints, Mask, Pixels, softmax, total_variance, unit
from retrieval.photos.decode import Box, opaque_pixels
from retrieval.tiling.cache import Arrays
from retrieval.tiling.frame import Corners, ground_area
from retrieval.tiling.lattice import Lattice
from retrieval.tiling.layouts import Square
from retrieval.tiling.patches import Patches, narrowed
from retrieval.tiling.sources import TileSource

MAP_PIXELS = 280_000
# Indexes hold the features of their marks, so the numbers that define those are part of their format.
GREEN = 0.18  # the greenness from which a pixel of a box is taken for the boxed plant
OTHER_KIND_WEIGHT = 0.05  # what the rest still counts for, since it may be a grey leaf
_CONTEXT_SPREAD = 0.4  # of the Gaussian that averages windows, in their sides
# This share of a photo's bright level is added to each value, so that noise in a shadow is no colour.
_BLACK_SHARE, _LEAST_BLACK = 0.075, 12


class Features(NamedTuple):
    """Of places, which are the rows."""

    contexts: Floats  # the mean of the windows around each
    patches: Floats  # the mean of the patches under it
    colours: Floats  # greenness, warmth and light

    @classmethod
    def joined(cls, parts: Sequence["Features"]) -> "Features":
        return cls(*(np.concatenate(arrays, dtype=np.float32) for arrays in zip(*parts, strict=True)))

    def take(self, rows: Ints | Mask | slice) -> "Features":
        return Features(self.contexts[rows], self.patches[rows], self.colours[rows])


class Windows:
    """A photo's windows, in the space in which patches are stored."""

    def __init__(self, boxes: Sequence[Square], vectors: Floats) -> None:
        self.boxes = np.array(boxes)
        self.side = int(self.boxes[0, 2] - self.boxes[0, 0])
        self.vectors, self._centres = unit(narrowed(vectors)), _centres(self.boxes)

    def contexts(self, boxes: ArrayLike) -> Floats:
        """For each box or point, the mean of the windows around its middle, which is less noisy than any one."""
        spread = _CONTEXT_SPREAD * self.side
        logits = -self._squared_distances(_centres(boxes)) / (2 * spread**2)
        # Cut off, since numbers too small for float32 make the product slow.
        return unit(softmax(logits).round(6).astype(np.float32) @ self.vectors)

    @cached_property
    def own_contexts(self) -> Floats:
        """The context of each window."""
        return self.contexts(self.boxes)

    def nearest(self, x: Floats, y: Floats) -> Ints:
        """The number of the window nearest to each place of a lattice, as rows by columns."""
        across, down = np.unique(self._centres[:, 0]), np.unique(self._centres[:, 1])
        crossings = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
        numbers = self._squared_distances(crossings).argmin(axis=1).reshape(len(down), len(across))
        return numbers[np.ix_(abs(y[:, None] - down).argmin(axis=1), abs(x[:, None] - across).argmin(axis=1))]

    def _squared_distances(self, points: Floats) -> Floats:
        return (points[:, :1] - self._centres[:, 0]) ** 2 + (points[:, 1:] - self._centres[:, 1]) ** 2


class Surface:
    """Colours are logarithms, relative to what lies inside the frame, so exposure and white balance matter little."""

    def __init__(
        self,
        windows: Windows,
        patches: Patches,
        bands: Pixels,
        is_shown: Mask | bool = True,
        frame: Corners | None = None,
    ) -> None:
        self.windows, self.patches, self.frame = windows, patches.vectors, frame
        self.lattice = Lattice(patches.x_edges, patches.y_edges, bands.shape[1:])
        # The ground that each pixel shows, which is none outside the frame.
        self.area = np.broadcast_to(is_shown, bands.shape[1:])
        if frame:
            self.area = self.area * ground_area(frame, self.lattice.pixel_x, self.lattice.pixel_y[:, None])
        self.is_inside = self.area > 0
        self._bands = bands

    @cached_property
    def colours(self) -> Floats:
        """Greenness, warmth and light, by rows by columns of the map's pixels."""
        rows, columns = self.sample_pixels(1024)
        black = max(_BLACK_SHARE * float(np.quantile(self._bands[:, rows, columns], 0.95)), _LEAST_BLACK)
        red, green, blue = np.log(self._bands + np.float32(black))
        magenta, warmth = red + blue, red - blue
        return np.stack([green - magenta / 2, warmth - warmth[rows, columns].mean(), (magenta + green) / 3])

    @classmethod
    def of(cls, source: TileSource, frame: Corners | None = None) -> "Surface":
        def small_picture() -> Arrays:
            picture = source.picture()
            scale = min((MAP_PIXELS / (picture.width * picture.height)) ** 0.5, 1)
            size = max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)
            small = picture.resized((0, 0, picture.width, picture.height), size, "box")
            # A photo that is hardly shrunk keeps its noise, which in a shadow would pass for colour.
            small = small.filter(ImageFilter.BoxBlur(max(scale - 0.5, 0)))
            bands = np.moveaxis(np.asarray(small), 2, 0)
            return {"bands": bands, "is_shown": np.packbits(opaque_pixels(source.file.read(), bands.shape[1:]))}

        stored = source.kept("colours", small_picture)
        shape = stored["bands"].shape[1:]
        is_shown = np.unpackbits(stored["is_shown"], count=shape[0] * shape[1]).reshape(shape).view(bool)
        return cls(Windows(*source.windows()), source.patches(), stored["bands"], is_shown, frame)

    @cached_property
    def inside_shares(self) -> Floats:
        """How much of each patch lies inside the frame."""
        return self.lattice.to_patches(self.is_inside)

    @cached_property
    def patch_variance(self) -> float:
        """The total variance of the patches inside the frame, which gives regressions one scale for any model."""
        return total_variance(self.patches_at(*self.sample_pixels(256)))

    def project(self, directions: Floats) -> Floats:
        """Each patch's dot product with each direction, as directions by rows by columns."""
        rows, columns, dimensions = self.patches.shape
        return (directions @ self.patches.reshape(-1, dimensions).T).reshape(-1, rows, columns)

    def mean_patch(self, weights: Floats) -> Floats:
        """`weights` are rows by columns."""
        return weights[weights > 0] @ self.patches[weights > 0] / max(weights.sum(), np.float32(1e-9))

    def features(self, box: Box, is_plant: bool) -> Features:
        """A plant's box is mostly taken at its green. A click on a thin blade is green, though its patch is soil."""
        patch_weights = self.lattice.under(box)
        colours = self.colours[:, *self.lattice.part(box)].reshape(3, -1)
        pixel_weights = None
        if is_plant and box[:2] != box[2:]:
            patch_weights = patch_weights * (self._green_shares + OTHER_KIND_WEIGHT)
            pixel_weights = (colours[0] > GREEN) + OTHER_KIND_WEIGHT
        colour = np.average(colours, axis=1, weights=pixel_weights)
        return Features(self.windows.contexts([box]), self.mean_patch(patch_weights)[None], colour[None])

    def sample_pixels(self, count: int) -> tuple[Ints, Ints]:
        """Rows and columns that are spread evenly inside the frame, and the same every time."""
        inside = self._inside_pixels
        chosen = inside[(np.random.RandomState(0).rand(count) * len(inside)).astype(int)]
        return np.divmod(chosen, self.is_inside.shape[1])

    def patches_at(self, rows: Ints, columns: Ints) -> Floats:
        """Those of these pixels."""
        return self.patches[self.lattice.patch_rows[rows], self.lattice.patch_columns[columns]]

    def sample(self, count: int) -> Features:
        rows, columns = self.sample_pixels(count)
        points = np.stack([self.lattice.pixel_x[columns], self.lattice.pixel_y[rows]] * 2, axis=1)
        return Features(self.windows.contexts(points), self.patches_at(rows, columns), self.colours[:, rows, columns].T)

    @cached_property
    def _inside_pixels(self) -> Ints:
        return np.flatnonzero(self.is_inside) if self.is_inside.any() else np.arange(self.is_inside.size)

    @cached_property
    def _green_shares(self) -> Floats:
        return self.lattice.to_patches(self.colours[0] > GREEN)


def _centres(boxes: ArrayLike) -> Floats:
    corners = np.asarray(boxes, float).reshape(-1, 4)
    return (corners[:, :2] + corners[:, 2:]) / 2
