"""What a round's points are worth to a photo whose frame has changed since they were drawn."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.decisions.points import Draw
from retrieval.decisions.review import Review
from retrieval.tiling.frame import Corners, contains, corners_of, ground_area

# A Fibonacci lattice over the unit square. Unlike a grid, it finds the thin strips between two frames.
_LATTICE = (np.outer([1, 1597], np.arange(2584)) + 0.5) / 2584 % 1
# A round that could not reach this share of the frame has half the weight, beside rounds that could.
_TOLERATED_GAP = 0.03


class Reframing(NamedTuple):
    # For each point, the importance weight: the share of the new frame's ground that its place shows, over that of the
    # old frame's. It is 0 outside the new frame.
    ratios: list[float]
    unsampled: float = 0  # the share of the new frame's ground on which no point could fall
    worth: float = 1  # of the round, beside what it had. It goes by the frames alone, and so can't bias.


def frame_of(review: Review, draw: Draw) -> Corners | None:
    """The one of the round's day, in the photo as it is turned now."""
    return draw.frame and corners_of(review.latest.upright.points(draw.frame, draw.turn))


def has_same_frame(review: Review, draw: Draw) -> bool:
    if draw.frame is None or review.frame is None:
        return draw.frame == review.frame
    if (draw.frame, draw.turn) == (review.frame, review.latest.turn):
        return True
    return np.allclose(np.array(frame_of(review, draw)), review.frame, atol=1)


def reframing(review: Review, draw: Draw) -> Reframing:
    if has_same_frame(review, draw):
        return Reframing([1.0] * len(draw.points))
    photo = review.latest
    whole = corners_of([(0, 0), (photo.width, 0), (photo.width, photo.height), (0, photo.height)])
    old, new = frame_of(review, draw) or whole, review.frame or whole
    old_ground, kept = _ground_and_overlap(old, new, photo.width, photo.height)
    new_ground, sampled = _ground_and_overlap(new, old, photo.width, photo.height)
    ratios: Floats
    places = [point.place for point in draw.points if point.place]
    if len(places) < len(draw.points):
        # Points with no place may lie in either frame, so all the ground that the two don't share is in doubt.
        ratios, sampled = np.ones(len(draw.points)), min(sampled, kept)
    else:
        centres = photo.upright.points([(x + 0.5, y + 0.5) for x, y in places], draw.turn)
        x, y = np.reshape(centres, (-1, 2)).T
        ratios = _density(new, new_ground, x, y)
        old_densities = _density(old, old_ground, x, y)
        # The map is coarser than the photo, so a point may lie just outside the frame that it was drawn in.
        ratios = np.divide(ratios, old_densities, out=np.zeros_like(ratios), where=old_densities > 0)
    unsampled = 1 - sampled
    return Reframing(ratios.tolist(), unsampled, kept / (1 + (unsampled / _TOLERATED_GAP) ** 2))


def _density(frame: Corners, ground: float, x: Floats, y: Floats) -> Floats:
    return ground_area(frame, x, y) / ground if ground else np.zeros_like(x)


@lru_cache(maxsize=4096)
def _ground_and_overlap(frame: Corners, other: Corners, width: int, height: int) -> tuple[float, float]:
    """The share of a frame's ground that the photo shows, and the share of that which is inside the other frame."""
    corners = np.clip(frame, 0, (width, height))
    start, size = corners.min(axis=0), np.ptp(corners, axis=0)
    x, y = start[:, None] + size[:, None] * _LATTICE
    ground = ground_area(frame, x, y)
    if not ground.any():
        return 0, 0
    return float(ground.mean() * size.prod()), float(ground[contains(other, x, y)].sum() / ground.sum())
