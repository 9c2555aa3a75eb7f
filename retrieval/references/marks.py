"""Marks as people give them, and the squares of a photo that stand for each."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import ceil, isfinite
from pathlib import Path
from typing import NamedTuple

import numpy as np

from retrieval.base.errors import PhotoError, RetrievalError, Skipped
from retrieval.inputs import tables
from retrieval.inputs.cells import is_blank
from retrieval.inputs.names import name_key
from retrieval.photos.archives import is_archive
from retrieval.photos.decode import MIN_SIDE, Box, content_hash
from retrieval.photos.matching import PhotoFinder, find_photos
from retrieval.photos.turning import UNTURNED, Upright
from retrieval.tiling.layouts import Square

POINT_SHARE = 1 / 8  # of the photo's longer side
MOST_SQUARES = 8
_BOX, _POINT = ("left", "top", "right", "bottom"), ("x", "y")
_COLUMNS = {
    "file": tables.PHOTO_HEADINGS,
    "species": (*tables.SPECIES_HEADINGS, "label", "name"),
    **{name: (name,) for name in (*_BOX, *_POINT, "background")},
}
_YES, _NO = ("yes", "y", "true", "t", "1", "1.0", "x", "background"), ("no", "n", "false", "f", "0", "0.0")


class Mark(NamedTuple):
    box: Box  # in pixels of the upright photo; a point is a box of no size
    species: str
    background: bool = False
    author: str | None = None
    where: str = ""  # its line in a table
    hash: str = ""  # where a review has already given it one
    turn: int | None = None  # of the photo when the box was drawn, if that was not just now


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


def read_marks(table: Path, sources: Sequence[Path], skipped: list[Skipped]) -> dict[Path, list[Mark]]:
    """A table's marks, by the photo among `sources` that each is on."""
    with tables.open_table(table, _COLUMNS, [("file", "species", *_BOX), ("file", "species", *_POINT)]) as opened:
        rows = {opened.where(line): cells for line, cells in opened.records()}
    if not rows:
        raise RetrievalError(f"{table} has no marks.")
    boxes = {where: _box(cells, where) for where, cells in rows.items()}
    numbers = [number for box in boxes.values() for number in box]
    if max(numbers) <= 1 and any(number % 1 for number in numbers):
        raise RetrievalError(f"{table} gives its marks as shares of the photo. Give them in pixels.")
    if archive := next((source for source in sources if source.is_file() and is_archive(source)), None):
        raise RetrievalError(f"Marks are read from photos and folders. Unpack {archive} first.")
    backgrounds = _backgrounds(rows)
    # Only the marked photos matter, so nothing is said of other files.
    finder = PhotoFinder(map(str, find_photos(sources, [])))
    marks = defaultdict(list)
    for where, cells in rows.items():
        if photo := finder.find(cells["file"], where):
            background = _says_background(cells, where) or name_key(cells["species"]) in backgrounds
            marks[Path(photo)].append(Mark(boxes[where], cells["species"], background, where=where))
        else:
            skipped.append(Skipped(where, f"no photo {cells['file']!r} was found"))
    return marks


def _box(cells: Mapping[str, str], where: str) -> Box:
    given = {name for name in (*_BOX, *_POINT) if not is_blank(cells.get(name, ""))}
    if given >= set(_BOX):
        left, top, right, bottom = (_pixels(cells[name], where) for name in _BOX)
        if right < left or bottom < top:
            raise RetrievalError(f"{where}: right and bottom are counted from the top left corner, like left and top.")
        return left, top, right, bottom
    if given == set(_POINT):
        x, y = (_pixels(cells[name], where) for name in _POINT)
        return x, y, x, y
    raise RetrievalError(f"{where}: a mark needs left, top, right and bottom, or else x and y.")


def _pixels(text: str, where: str) -> float:
    if re.fullmatch(r"[1-9]\d?,\d{3}|[1-9]\.\d{3}", text):
        raise RetrievalError(f"{where}: {text!r} may be thousands or a decimal. Write it as 1500 or as 1.5.")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise RetrievalError(f"{where}: {text!r} is not a number of pixels.") from None


def _says_background(cells: Mapping[str, str], where: str) -> bool | None:
    if is_blank(text := cells.get("background", "")):
        return None
    if text.casefold() not in (*_YES, *_NO):
        raise RetrievalError(f"{where}: write yes or no under background, not {text!r}.")
    return text.casefold() in _YES


def _backgrounds(rows: Mapping[str, Mapping[str, str]]) -> set[str]:
    """The keys of the names that are backgrounds. One row may say so for all of its name."""
    said: dict[str, bool] = {}
    for where, cells in rows.items():
        answer, key = _says_background(cells, where), name_key(cells["species"])
        if answer is not None and key and said.setdefault(key, answer) != answer:
            raise RetrievalError(f"{where}: {cells['species']} is given both as a background and as a species.")
    return {key for key, is_background in said.items() if is_background}
