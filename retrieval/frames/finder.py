"""Finding the frame in one photo: its bars by their patches, the outline that they make, and then its exact edges."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import RetrievalError
from retrieval.frames.bars import BarClassifier, PlacedPatches, is_just_outside
from retrieval.frames.edges import inner_edge
from retrieval.frames.geometry import box_corners, corners_between, side_lines
from retrieval.frames.outline import Outline, best_outline
from retrieval.tiling.frame import Corners, checked_corners
from retrieval.tiling.surface import Surface

_CELLS_A_PATCH = 2  # of the grid on which the outline is sought
_BACKGROUND_A_PHOTO = 200
# These two are shares of what the placed frames have.
_LEAST_AREA = 0.3
_LEAST_SUPPORT = 0.3


class FoundFrame(NamedTuple):
    corners: Corners | None  # None where no frame was found
    confidence: float  # from 0 to 1; it orders photos, and is no probability


class FrameFinder:
    def fit(self, placed: Sequence[tuple[Surface, Corners]], others: Iterable[Surface] = ()) -> Self:
        """Learn the bars, how large a frame is, and how clearly its sides show.

        Args:
            placed: Photos with the corners that a person gave them.
            others: Photos whose middles show what else there is, such as stones and straw.
        """
        patches = [PlacedPatches.of(surface, np.array(corners)) for surface, corners in placed]
        if not any(is_just_outside(photo).any() for photo in patches):
            raise RetrievalError("Frames are learned from yours. First place one on a photo that shows its bars.")
        background = [patches[0].vectors[:0], *map(_middle_patches, others)]
        self._bars = BarClassifier().fit(patches, np.concatenate(background))
        self._least_area = _LEAST_AREA * min(_area_share(surface, corners) for surface, corners in placed)
        outlines = [self._outline(surface, self._bars.predict_proba(surface.patches)) for surface, _ in placed]
        supports = [outline.supports.mean() for outline in outlines if outline]
        self._usual_support = max(float(np.median(supports or 1)), 1e-6)
        return self

    def predict(self, surface: Surface) -> FoundFrame:
        """The corners are in the photo's pixels."""
        probabilities = self._bars.predict_proba(surface.patches)
        outline = self._outline(surface, probabilities)
        if outline is None:
            return FoundFrame(None, 0.0)
        supports = outline.supports / self._usual_support
        if np.median(supports) < _LEAST_SUPPORT:
            return FoundFrame(None, 0.0)
        corners, _ = _sharpened(surface, probabilities, outline)
        try:
            checked = checked_corners(corners.round(1).tolist())
        except RetrievalError:
            return FoundFrame(None, 0.0)
        return FoundFrame(checked, float((supports.min() + supports.mean()).clip(0, 2) / 2))

    def _outline(self, surface: Surface, probabilities: Floats) -> Outline | None:
        """In the photo's pixels."""
        lattice = surface.lattice
        step = max(round(_patch_pixels(surface) / _CELLS_A_PATCH), 1)
        cells = lattice.to_pixels(probabilities)[step // 2 :: step, step // 2 :: step]
        outline = best_outline(cells, _CELLS_A_PATCH + 1, self._least_area)
        return outline and outline._replace(corners=outline.corners * step * _pixel_size(surface))


def _sharpened(surface: Surface, probabilities: Floats, outline: Outline) -> tuple[Floats, Floats]:
    """The corners, and the sharpness of each side."""
    corners = outline.corners / _pixel_size(surface)
    pixels = surface.lattice.to_pixels(probabilities)
    normals, offsets = side_lines(corners)
    sharpness = np.zeros(4)
    for side in np.flatnonzero(outline.supports > 0).tolist():
        edge = inner_edge(surface.colours, pixels, corners, side, _patch_pixels(surface))
        normals[side], offsets[side], sharpness[side] = edge
    return corners_between(normals, offsets) * _pixel_size(surface), sharpness


def _pixel_size(surface: Surface) -> Floats:
    """The width and height of one of the surface's pixels, in the photo's."""
    lattice = surface.lattice
    return np.array([lattice.width / len(lattice.pixel_x), lattice.height / len(lattice.pixel_y)])


def _patch_pixels(surface: Surface) -> float:
    return len(surface.lattice.pixel_x) / len(surface.lattice.x)


def _area_share(surface: Surface, corners: Corners) -> float:
    import shapely

    photo = shapely.Polygon(box_corners(surface.lattice.width, surface.lattice.height))
    return photo.intersection(shapely.Polygon(corners)).area / photo.area


def _middle_patches(surface: Surface) -> Floats:
    rows, columns, dimensions = surface.patches.shape
    middle = surface.patches[rows // 4 : rows - rows // 4, columns // 4 : columns - columns // 4]
    return np.random.default_rng(0).permutation(middle.reshape(-1, dimensions))[:_BACKGROUND_A_PHOTO]
