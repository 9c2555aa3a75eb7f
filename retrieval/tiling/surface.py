"""A photo as cover sees it: the vectors of its patches and the colours of its pixels, and the look of a part of it."""

from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Mask, Pixels, unit
from retrieval.photos.decode import Box, opaque_pixels
from retrieval.tiling.cache import Arrays
from retrieval.tiling.colours import colour_codes, is_living
from retrieval.tiling.lattice import Lattice
from retrieval.tiling.patches import Patches, narrowed
from retrieval.tiling.seams import level
from retrieval.tiling.settings import ONE_PASS
from retrieval.tiling.sources import PassSource, TileSource

_GAP_WEIGHT = 0.25  # what the soil between a boxed plant's leaves still counts for; it may be a grey leaf


class Look(NamedTuple):
    """What a mark shows."""

    direction: Floats  # of the mean of its patches
    living: float  # the share of it that has a living plant's colour

    def stored(self) -> Floats:
        """One vector, as an index keeps it: the length tells the share."""
        return self.direction * np.float32(1 + self.living)

    @classmethod
    def from_stored(cls, vector: Floats) -> "Look":
        return cls(unit(narrowed(vector)), float(np.linalg.norm(vector)) - 1)


class Surface:
    def __init__(self, patches: Patches, codes: Pixels, is_shown: Mask | bool = True) -> None:
        self.vectors, self.codes, self.is_shown = patches.vectors, codes, is_shown
        self.lattice = Lattice(patches.x_edges, patches.y_edges, codes.shape)
        self.living = self.lattice.to_patches(is_living(codes))

    @classmethod
    def of(cls, source: TileSource) -> "Surface | None":
        """None for a model that gives no patches."""
        if (patches := source.patches()) is None:
            return None
        grid = source.boxes if isinstance(source, PassSource) else ONE_PASS.boxes(source.width, source.height)
        level(patches, grid)

        def colours() -> Arrays:
            codes = colour_codes(source.picture())
            return {"codes": codes, "is_shown": np.packbits(opaque_pixels(source.file.read(), codes.shape))}

        # The number changes whenever `colours` does.
        stored = source.kept("colour-codes-2", colours)
        is_shown = np.unpackbits(stored["is_shown"], count=stored["codes"].size).reshape(stored["codes"].shape)
        return cls(patches, stored["codes"], is_shown.astype(bool))

    def cosines(self, directions: Floats) -> Floats:
        """For each direction, a value for each patch."""
        rows, columns, dimensions = self.vectors.shape
        return (directions @ self.vectors.reshape(-1, dimensions).T).reshape(-1, rows, columns)

    def mean(self, weights: Floats) -> Floats:
        return unit(weights[weights > 0] @ self.vectors[weights > 0])

    def look(self, box: Box, background: bool) -> Look:
        weights = self.lattice.under(box)
        if box[:2] == box[2:]:  # a click on a thin green blade is green, though its patch is mostly soil
            living = float(is_living(self.codes[self.lattice.around(*box[:2])]).mean())
        else:
            living = float(np.average(self.living, weights=weights))
        return Look(self.mean(weights if background else weights * (self.living + _GAP_WEIGHT)), living)
