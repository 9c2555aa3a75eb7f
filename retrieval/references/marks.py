"""Marks as people give them, and the squares of a photo that stand for each."""

from math import ceil, isfinite
from typing import Literal, NamedTuple

import numpy as np

from retrieval.base.errors import PhotoError
from retrieval.photos.decode import MIN_SIDE, Box, content_hash
from retrieval.photos.turning import UNTURNED, Upright
from retrieval.tiling.layouts import Square

POINT_SHARE = 1 / 8  # of the photo's longer side
MOST_SQUARES = 8
Unit = Literal["", "pixels", "percent", "shares"]  # pixels are assumed where a file does not say


class Mark(NamedTuple):
    box: Box  # in pixels of the upright photo; a point is a box of no size
    species: str
    background: bool = False
    author: str | None = None
    where: str = ""  # its line in a table
    hash: str = ""  # where a review has already given it one
    turn: int | None = None  # of the photo when the box was drawn, if that was not just now


class GivenMark(NamedTuple):
    """As a file has it, before its photo is found."""

    photo: str
    mark: Mark  # with its box in `unit`
    unit: Unit
    size: tuple[float, float] | None  # of the picture that it was drawn on
    fault: str = ""  # why it can't be used
    is_ground: bool | None = None  # where the file says
    is_machines: bool = False  # no person has confirmed its label
    ignores_orientation: bool = False  # its program shows a photo as it is stored, whatever its EXIF tag says


def box_within(box: Box, width: int, height: int) -> Square:
    """In whole pixels, less any part that lies outside the photo."""
    if not all(map(isfinite, box)):
        raise PhotoError("the mark's coordinates are not numbers")
    left, top, right, bottom = map(round, box)
    if (left, top) == (right, bottom):
        if not (0 <= left <= width and 0 <= top <= height):
            raise PhotoError(f"the point lies outside the photo, which is {width} x {height} pixels")
        return left, top, right, bottom
    left, top, right, bottom = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
    if min(right - left, bottom - top) < MIN_SIDE:
        raise PhotoError(
            f"the box (left, top, right, bottom) must cover at least {MIN_SIDE} x {MIN_SIDE} pixels of the photo, "
            f"which is {width} x {height}; mark anything smaller with a point"
        )
    return left, top, right, bottom


def mark_hash(identity: bytes, box: Square, upright: Upright) -> bytes:
    """A mark's key, from its photo's identity and its place there, however the photo is turned."""
    return content_hash(identity + repr(upright.at(UNTURNED).box(box, upright.turn)).encode())


def region_of(box: Square, width: int, height: int) -> Square:
    """The part of the photo that a mark shows: its box, or a square round its point."""
    if box[:2] != box[2:]:
        return box
    side = min(max(round(POINT_SHARE * max(width, height)), MIN_SIDE), width, height)
    left, top = min(max(box[0] - side // 2, 0), width - side), min(max(box[1] - side // 2, 0), height - side)
    return left, top, left + side, top + side


def squares_along(region: Square) -> list[Square]:
    """The model sees squares. These lie inside the region, evenly from one end to the other."""
    left, top, right, bottom = region
    shorter, longer = sorted((right - left, bottom - top))
    corners = np.linspace((left, top), (right - shorter, bottom - shorter), min(ceil(longer / shorter), MOST_SQUARES))
    return [(x, y, x + shorter, y + shorter) for x, y in corners.round().astype(int).tolist()]
