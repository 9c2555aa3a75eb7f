"""Finding the frame in one photo: its bars by their patches, the outline that they make, and then its exact edges."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import RetrievalError
from retrieval.frames.bars import BarClassifier, PlacedPatches, is_just_outside
from retrieval.frames.edges import inner_edge
from retrieval.frames.geometry import box_corners, corners_between, side_lines
from retrieval.frames.outline import best_outline
from retrieval.tiling.frame import Corners, checked_corners
from retrieval.tiling.surface import Surface

_CELLS_A_PATCH = 2  # of the grid on which the outline is sought
_BACKGROUND_A_PHOTO = 200
# These two are shares of what the placed frames have.
_LEAST_AREA = 0.3
_LEAST_SHARPNESS = 0.25
_FAINTEST = 0.1  # placed frames that are less sharp have no bars to speak of, and must not make noise look like one


class FoundFrame(NamedTuple):
    corners: Corners | None  # None where no frame was found
    confidence: float  # from 0 to 1; it orders photos, and is no probability


_NO_FRAME = FoundFrame(None, 0.0)


class _Sides(NamedTuple):
    corners: Floats  # (4, 2), in the photo's pixels
    sharpness: Floats  # of each side's edge, which is 0 where the photo's own edge stands in for it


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
        refound = [self._fitted_sides(surface) for surface, _ in placed]
        sharpness = [float(np.median(sides.sharpness)) for sides in refound if sides]
        self._usual_sharpness = max(float(np.median(sharpness or [1])), _FAINTEST)
        return self

    def predict(self, surface: Surface) -> FoundFrame:
        """The corners are in the photo's pixels."""
        if (sides := self._fitted_sides(surface)) is None:
            return _NO_FRAME
        sharpness = (sides.sharpness / self._usual_sharpness).clip(0, 1)
        if np.median(sharpness) < _LEAST_SHARPNESS:
            return _NO_FRAME
        try:
            corners = checked_corners(sides.corners.round(1).tolist())
        except RetrievalError:
            return _NO_FRAME
        # One wrong side makes a wrong frame. The others only order the frames that have one beyond the photo.
        return FoundFrame(corners, float(0.9 * sharpness.min() + 0.1 * sharpness.mean()))

    def _fitted_sides(self, surface: Surface) -> _Sides | None:
        lattice = surface.lattice
        probabilities = lattice.to_pixels(self._bars.predict_proba(surface.patches))
        patch_side = len(lattice.pixel_x) / len(lattice.x)
        cell_side = max(round(patch_side / _CELLS_A_PATCH), 1)
        cells = probabilities[cell_side // 2 :: cell_side, cell_side // 2 :: cell_side]
        if (outline := best_outline(cells, _CELLS_A_PATCH + 1, self._least_area)) is None:
            return None
        corners = outline.corners * cell_side
        normals, offsets = side_lines(corners)
        sharpness = np.zeros(4)
        for side in np.flatnonzero(outline.has_bar).tolist():
            edge = inner_edge(surface.colours, probabilities, corners, side, patch_side)
            normals[side], offsets[side], sharpness[side] = edge
        return _Sides(corners_between(normals, offsets) * _pixel_size(surface), sharpness)


def _pixel_size(surface: Surface) -> Floats:
    """The width and height of one of the surface's pixels, in the photo's."""
    lattice = surface.lattice
    return np.array([lattice.width / len(lattice.pixel_x), lattice.height / len(lattice.pixel_y)])


def _area_share(surface: Surface, corners: Corners) -> float:
    import shapely

    photo = shapely.Polygon(box_corners(surface.lattice.width, surface.lattice.height))
    return photo.intersection(shapely.Polygon(corners)).area / photo.area


def _middle_patches(surface: Surface) -> Floats:
    rows, columns, dimensions = surface.patches.shape
    middle = surface.patches[rows // 4 : rows - rows // 4, columns // 4 : columns - columns // 4]
    return np.random.default_rng(0).permutation(middle.reshape(-1, dimensions))[:_BACKGROUND_A_PHOTO]
