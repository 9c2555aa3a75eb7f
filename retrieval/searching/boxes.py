"""The geometry of places. Boxes are left, top, right and bottom, and a point is a box of no size."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Ints, Mask
from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.photos.decode import MIN_SIDE
from retrieval.references.marks import box_within
from retrieval.results.photo import Photo
from retrieval.tiling.frame import Corners, contains
from retrieval.tiling.layouts import Square

_LEAST_GAP = 1 / 4
_INSETS = np.array([0, 1 / 8, 1 / 4])  # by which each side of a window may move in, as shares of its width


def as_box(box: Sequence[float]) -> tuple[float, float, float, float]:
    """From four numbers, or from a point's two."""
    try:
        numbers = [] if isinstance(box, str | bytes) else [float(number) for number in box]
        left, top, right, bottom = numbers * 2 if len(numbers) == 2 else numbers
    except (TypeError, ValueError):
        raise RetrievalError(
            "A box is four numbers: left, top, right and bottom, in pixels. A point is two: x and y."
        ) from None
    return left, top, right, bottom


def box_on(photo: Photo, box: Sequence[float]) -> Square:
    """In whole pixels, less any part that lies outside the photo."""
    try:
        return box_within(as_box(box), photo.width, photo.height)
    except PhotoError as error:
        raise RetrievalError(f"That is no place on {photo.quadrat_id}: {error}.") from error


def crowding(boxes: Ints, box: Sequence[int]) -> Mask:
    """Which of `boxes` overlap `box`, or come within a quarter of their own width of it.

    A context reaches beyond its window, so one that only touches a plant's place would be found for that same plant.
    """
    left, top, right, bottom = box
    gaps_across = np.maximum(boxes[:, 0] - right, left - boxes[:, 2])
    gaps_down = np.maximum(boxes[:, 1] - bottom, top - boxes[:, 3])
    return np.maximum(gaps_across, gaps_down) < _LEAST_GAP * (boxes[:, 2] - boxes[:, 0])


def lying_within(boxes: Ints, box: Sequence[int]) -> Mask:
    left, top, right, bottom = box
    return (left <= boxes[:, 0]) & (top <= boxes[:, 1]) & (boxes[:, 2] <= right) & (boxes[:, 3] <= bottom)


def fitted_into(frame: Corners | None, windows: Ints) -> tuple[Ints, Mask]:
    """Shrink windows about their middles, to half at most, so that a plant beside the frame's bar can be found.

    Returns:
        The boxes, with the shape (windows, 4), and which of them lie wholly inside the frame.
    """
    if frame is None:
        return windows, np.ones(len(windows), bool)
    sides = windows[:, 2] - windows[:, 0]
    insets = (_INSETS[:, None] * sides).astype(int)  # sizes by windows
    boxes = windows + insets[..., None] * np.array([1, 1, -1, -1])
    # A frame is convex, so it holds a box if it holds the corners.
    fits = contains(frame, boxes[..., [0, 2, 2, 0]], boxes[..., [1, 1, 3, 3]]).all(axis=-1)
    fits &= sides - 2 * insets >= MIN_SIDE
    return boxes[fits.argmax(axis=0), np.arange(len(windows))], fits.any(axis=0)
