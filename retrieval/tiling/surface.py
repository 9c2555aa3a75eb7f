"""A photo as cover sees it: the vectors of its patches and the colours of its pixels, and the look of a part of it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import ImageFilter

from retrieval.base.arrays import Floats, Mask, Pixels
from retrieval.photos.decode import Box, opaque_pixels
from retrieval.tiling.cache import Arrays
from retrieval.tiling.lattice import Lattice
from retrieval.tiling.patches import Patches
from retrieval.tiling.sources import TileSource

MAP_PIXELS = 280_000
# Indexes hold looks, so the numbers that define one are part of their format.
GREEN = 0.18  # the greenness from which a pixel of a box is taken for the boxed plant
GAP = 0.05  # what the rest still counts for, since it may be a grey leaf
_DARK = 16  # added to each value, so that noise in a shadow is no colour


class Look(NamedTuple):
    """What a place shows. With a leading axis, what several do."""

    vector: Floats  # the mean of its patches
    colour: Floats  # greenness, warmth and light


class Surface:
    """Colours are logarithms, so a change of white balance only adds to the warmth, which is the photo's own."""

    def __init__(self, patches: Patches, bands: Pixels, is_shown: Mask | bool = True) -> None:
        self.vectors, self.is_shown = patches.vectors, is_shown
        self.lattice = Lattice(patches.x_edges, patches.y_edges, bands.shape[1:])
        red, green, blue = np.log(bands + np.float32(_DARK))
        both, warmth = red + blue, red - blue
        self.colours: tuple[Floats, ...] = green - both / 2, warmth - warmth.mean(), (both + green) / 3

    @classmethod
    def of(cls, source: TileSource) -> "Surface":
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
        return cls(source.patches(), stored["bands"], is_shown)

    def along(self, directions: Floats) -> Floats:
        """For each direction, a value for each patch."""
        rows, columns, dimensions = self.vectors.shape
        return (directions @ self.vectors.reshape(-1, dimensions).T).reshape(-1, rows, columns)

    def mean(self, weights: Floats) -> Floats:
        return weights[weights > 0] @ self.vectors[weights > 0] / max(weights.sum(), np.float32(1e-9))

    def look(self, box: Box, is_plant: bool) -> Look:
        """A plant's box is mostly taken at its green. A click on a thin blade is green, though its patch is soil."""
        patches, part = self.lattice.under(box), self.lattice.part(box)
        colours = np.stack([band[part].ravel() for band in self.colours])
        if box[:2] == box[2:] or not is_plant:
            return Look(self.mean(patches), colours.mean(axis=1))
        weights = (colours[0] > GREEN) + GAP
        return Look(self.mean(patches * (self._green_shares + GAP)), np.average(colours, 1, weights))

    def sample(self, count: int) -> Look:
        """Of places that are spread over the photo, and the same every time."""
        rows, columns = (np.random.RandomState(0).rand(2, count).T * self.colours[0].shape).astype(int).T
        vectors = self.vectors[self.lattice.patch_rows[rows], self.lattice.patch_columns[columns]]
        return Look(vectors, np.stack([band[rows, columns] for band in self.colours], axis=1))

    @cached_property
    def _green_shares(self) -> Floats:
        return self.lattice.to_patches(self.colours[0] > GREEN)
