"""A table of boxes and points, under the headings that people and labelling tools give it."""

import re
from collections.abc import Sequence
from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.inputs import tables
from retrieval.inputs.cells import Numbers, is_blank, plain_number
from retrieval.inputs.headings import heading_key, heading_words
from retrieval.inputs.names import name_key
from retrieval.inputs.tables import Row
from retrieval.photos.decode import Box
from retrieval.references.marks import GivenMark, Mark, Unit

_MOST_PIXELS = 20_000
_PHOTO = ("image", "img", "photo", "original")


def _with_units(*headings: str) -> tuple[str, ...]:
    return tuple(f"{heading} {unit}" for unit in ("", "px", "pixels", "percent", "pct") for heading in headings)


def _centre(axis: str) -> tuple[str, ...]:
    return _with_units(*(f"{a} {b}" for word in ("centre", "center", "c") for a, b in ((axis, word), (word, axis))))


_COORDINATES = {
    "left": _with_units("left", "xmin", "min x", "x1", "x0", "xtl", "bbox x", "box x"),
    "top": _with_units("top", "ymin", "min y", "y1", "y0", "ytl", "bbox y", "box y"),
    "right": _with_units("right", "xmax", "max x", "x2", "xbr"),
    "bottom": _with_units("bottom", "ymax", "max y", "y2", "ybr"),
    "x": _with_units("x", "column", "col", "point x", "pixel x"),
    "y": _with_units("y", "row", "point y", "pixel y"),
    "centre x": _centre("x"),
    "centre y": _centre("y"),
    "width": _with_units("bbox width", "box width", "bbox w", "width", "w"),
    "height": _with_units("bbox height", "box height", "bbox h", "height", "h"),
}
_COLUMNS = {
    "file": ("file", *tables.PHOTO_HEADINGS, "img", "name"),
    "species": (
        *tables.SPECIES_HEADINGS,
        "label",
        "label name",
        "label code",
        "class name",
        "class",
        "category",
        "name",
    ),
    **_COORDINATES,
    "photo width": (*(f"{word} width" for word in _PHOTO), "width"),
    "photo height": (*(f"{word} height" for word in _PHOTO), "height"),
    "background": ("background",),
    "rotation": ("rotation", "angle"),
}
_CORNERS, _SIDES = ("left", "top", "right", "bottom"), ("width", "height")
_POINTS = (("x", "y"), ("centre x", "centre y"))
_SHAPES = (_CORNERS, *_POINTS, ("left", "top", *_SIDES))
_OTHER_SHAPE = re.compile(r"radius|diameter|size|[xy][34]|points|polygon|segmentation")
_YES, _NO = ("yes", "y", "true", "t", "1", "1.0", "x", "background"), ("no", "n", "false", "f", "0", "0.0")


def read_mark_table(table: Path) -> list[GivenMark]:
    if not (rows := tables.read_rows(table, _COLUMNS, [("file", "species", *shape) for shape in _SHAPES])):
        return []
    headings, unread = tables.known_headings(rows), tables.other_headings(rows)
    _refuse_other_shapes(table, headings, unread)
    if headings.keys() >= {*_CORNERS, *_SIDES} and "photo width" not in headings:
        _take_sides_for_the_photos(rows)
        headings = tables.known_headings(rows)
    cells = [row.cells[column] for row in rows for column in _COORDINATES]
    unit = _stated_unit([headings.get(column, "") for column in _COORDINATES], cells)
    is_label_studio = heading_key(headings.get("photo width", "")) == "originalwidth"
    may_be_percent = unit == "percent" or (is_label_studio and not unit)
    number = Numbers((cell.rstrip("% ") for cell in cells), "pixels", 100 if may_be_percent else _MOST_PIXELS)
    boxes = [_box(row, number) for row in rows]
    numbers = [value for box in boxes for value in box]
    if not unit and max(numbers) <= 1.05 and any(value % 1 for value in numbers):
        unit = "shares"
    elif not unit and is_label_studio and max(numbers) <= 101:
        unit = "percent"
    if unit == "shares" and headings.keys() >= {"x", "y", *_SIDES}:
        raise RetrievalError(
            f"{table}: in shares of a photo, x and y may be a box's centre or its corner. Head them `centre x` and "
            "`centre y`, or `left` and `top`."
        )
    tables.report_columns(table, headings, unread, dict.fromkeys(_COORDINATES, unit))
    backgrounds = _backgrounds(rows)
    marks = []
    for row, box in zip(rows, boxes, strict=True):
        is_background = bool(_says_background(row)) or name_key(row.cells["species"]) in backgrounds
        mark = Mark(box, row.cells["species"], is_background, where=row.where)
        given = _given(row, ("photo width", "photo height"))
        size = (number(given[0], row.where), number(given[1], row.where)) if given else None
        fault = "a turned box is not read; draw it upright" if plain_number(row.cells["rotation"]) else ""
        marks.append(GivenMark(row.cells["file"], mark, unit, size, fault))
    return marks


def _refuse_other_shapes(table: Path, headings: dict[str, str], unread: list[str]) -> None:
    lone = [headings[side] for side in _SIDES if side in headings and not headings.keys() >= set(_SIDES)]
    others = [heading for heading in unread if _OTHER_SHAPE.fullmatch(heading_key(heading))]
    if odd := [heading for heading in lone + others if "right" not in headings or heading_key(heading)[-1] in "34"]:
        raise RetrievalError(
            f"{table}: the column {odd[0]!r} may give the marks a shape that is not read. Give a box as left, top, "
            "right and bottom, or delete that column."
        )


def _take_sides_for_the_photos(rows: list[Row]) -> None:
    """Beside four corners, a width and a height are the photo's, unless they only repeat the box's."""
    for row in rows:
        left, right, width = (plain_number(row.cells[column]) for column in ("left", "right", "width"))
        if left is not None and right is not None and width is not None and abs(abs(right - left) - width) > 1.5:
            break
    else:
        return
    for row in rows:
        for side in _SIDES:
            row.cells[f"photo {side}"] = row.cells.pop(side, "")
            if side in row.headings:
                row.headings[f"photo {side}"] = row.headings.pop(side)


def _stated_unit(headings: Sequence[str], cells: Sequence[str]) -> Unit:
    words = {word for heading in headings for word in heading_words(heading)}
    if words & {"percent", "pct"} or any("%" in text for text in (*headings, *cells)):
        return "percent"
    return "pixels" if words & {"px", "pixel", "pixels"} else ""


def _given(row: Row, columns: Sequence[str]) -> list[str]:
    """The cells of these columns, if all are filled."""
    cells = [row.cells[column].rstrip("% ") for column in columns]
    return [] if any(map(is_blank, cells)) else cells


def _box(row: Row, number: Numbers) -> Box:
    def numbers(*columns: str) -> list[float]:
        return [number(cell, row.where) for cell in _given(row, columns)]

    filled = {column for column in _COORDINATES if not is_blank(row.cells[column])}
    if corners := numbers(*_CORNERS):
        x, y, other_x, other_y = corners
    elif sides := numbers("left", "top", *_SIDES) or numbers("x", "y", *_SIDES):
        x, y, other_x, other_y = sides[0], sides[1], sides[0] + sides[2], sides[1] + sides[3]
    elif sides := numbers("centre x", "centre y", *_SIDES):
        x, y, other_x, other_y = (sides[at] + sign * sides[at + 2] / 2 for sign in (-1, 1) for at in (0, 1))
    elif point := next((numbers(*columns) for columns in _POINTS if filled == set(columns)), None):
        x, y, other_x, other_y = *point, *point
    else:
        raise RetrievalError(f"{row.where}: a mark needs left, top, right and bottom, or else x and y.")
    return min(x, other_x), min(y, other_y), max(x, other_x), max(y, other_y)


def _says_background(row: Row) -> bool | None:
    if is_blank(text := row.cells["background"]):
        return None
    if text.casefold() not in (*_YES, *_NO):
        raise RetrievalError(f"{row.where}: write yes or no under background, not {text!r}.")
    return text.casefold() in _YES


def _backgrounds(rows: Sequence[Row]) -> set[str]:
    """The keys of the names that are backgrounds. One row may say so for all of its name."""
    said: dict[str, bool] = {}
    for row in rows:
        answer, key = _says_background(row), name_key(row.cells["species"])
        if answer is not None and key and said.setdefault(key, answer) != answer:
            raise RetrievalError(f"{row.where}: {row.cells['species']} is given both as a background and as a species.")
    return {key for key, is_background in said.items() if is_background}
