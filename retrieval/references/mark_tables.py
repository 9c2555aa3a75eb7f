"""A table of boxes and points, under the headings that people and labelling tools give it."""

import re
from collections.abc import Mapping, Sequence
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
_LABELS = ("label", "label name", "label code", "class name", "class", "category")
_COLUMNS = {
    "file": ("file", *tables.PHOTO_HEADINGS, "img", "name"),
    "species": ("species", "point human classification", *tables.SPECIES_HEADINGS, *_LABELS, "name"),
    **_COORDINATES,
    "photo width": (*(f"{word} width" for word in _PHOTO), "width"),
    "photo height": (*(f"{word} height" for word in _PHOTO), "height"),
    "background": ("background",),
    "rotation": ("rotation", "angle"),
    "annotator": ("annotator",),
    "verified": ("verified",),
}
_OF_BOXES = (_COORDINATES.keys() - {"x", "y"}) | {"rotation"}
POINT_COLUMNS = {column: headings for column, headings in _COLUMNS.items() if column not in _OF_BOXES}
_CORALNET = {"file": ("name",), "x": ("column",), "y": ("row",), "species": ("label", "labelcode")}
_MACHINES = ("robot", "alleviate")  # CoralNet's annotators for labels that no person looked at
_CORNERS, _SIDES = ("left", "top", "right", "bottom"), ("width", "height")
_POINTS = (("x", "y"), ("centre x", "centre y"))
_SHAPES = (_CORNERS, *_POINTS, ("left", "top", *_SIDES))
_OTHER_SHAPE = re.compile(r"radius|diameter|size|[xy][34]|points|polygon|segmentation")
_YES, _NO = ("yes", "y", "true", "t", "1", "1.0", "x", "background"), ("no", "n", "false", "f", "0", "0.0")


def read_mark_table(table: Path) -> list[GivenMark]:
    if not (rows := tables.read_rows(table, _COLUMNS, [("file", "species", *shape) for shape in _SHAPES])):
        return []
    headings = tables.known_headings(rows)
    _refuse_other_shapes(table, headings, tables.other_headings(rows))
    if headings.keys() >= {*_CORNERS, *_SIDES} and "photo width" not in headings:
        _take_sides_for_the_photos(rows)
    return marks_of_rows(table, rows)


def is_coralnet(headings: Mapping[str, str]) -> bool:
    """Whether a table has the four headings of CoralNet's annotations, which CoralNet-Toolbox writes too."""
    return all(heading_key(headings.get(column, "")) in keys for column, keys in _CORALNET.items())


def marks_of_rows(table: Path, rows: Sequence[Row]) -> list[GivenMark]:
    """A mark for each row of a table of marks or of points, in the unit that the table as a whole shows."""
    if not rows:
        return []
    headings, unread = tables.known_headings(rows), tables.other_headings(rows)
    coordinates = [column for column in _COORDINATES if column in headings]
    cells = [row.cells[column] for row in rows for column in coordinates]
    unit = _stated_unit([headings.get(column, "") for column in _COORDINATES], cells)
    is_label_studio = heading_key(headings.get("photo width", "")) == "originalwidth"
    may_be_percent = unit == "percent" or (is_label_studio and not unit)
    number = Numbers((cell.rstrip("% ") for cell in cells), "pixels", 100 if may_be_percent else _MOST_PIXELS)
    boxes = [_box(row, coordinates, number) for row in rows]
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
    backgrounds, ignores_orientation = _backgrounds(rows), is_coralnet(headings)
    marks = []
    for row, box in zip(rows, boxes, strict=True):
        label, sides = row.cells["species"], _given(row, ("photo width", "photo height"))
        given = GivenMark(
            row.cells["file"],
            Mark(box, label, where=row.where),
            unit,
            size=(number(sides[0], row.where), number(sides[1], row.where)) if sides else None,
            fault="a turned box is not read; draw it upright" if plain_number(row.cells["rotation"]) else "",
            is_ground=backgrounds.get(name_key(label), _says_background(row)),
            is_machines=row.cells["annotator"].casefold() in _MACHINES or row.cells["verified"].casefold() in _NO,
            ignores_orientation=ignores_orientation,
        )
        marks.append(given)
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


def _box(row: Row, coordinates: Sequence[str], number: Numbers) -> Box:
    def numbers(*columns: str) -> list[float]:
        return [number(cell, row.where) for cell in _given(row, columns)] if filled.issuperset(columns) else []

    filled = {column for column in coordinates if not is_blank(row.cells[column])}
    if corners := numbers(*_CORNERS):
        x, y, other_x, other_y = corners
    elif sides := numbers("left", "top", *_SIDES) or numbers("x", "y", *_SIDES):
        x, y, other_x, other_y = sides[0], sides[1], sides[0] + sides[2], sides[1] + sides[3]
    elif sides := numbers("centre x", "centre y", *_SIDES):
        x, y, other_x, other_y = (sides[at] + sign * sides[at + 2] / 2 for sign in (-1, 1) for at in (0, 1))
    elif point := next((numbers(*columns) for columns in _POINTS if filled == set(columns)), None):
        x, y, other_x, other_y = *point, *point
    else:
        needs = (
            "a mark needs both x and y"
            if len(coordinates) == 2
            else "a mark needs left, top, right and bottom, or else x and y"
        )
        raise RetrievalError(f"{row.where}: {needs}.")
    return min(x, other_x), min(y, other_y), max(x, other_x), max(y, other_y)


def _says_background(row: Row) -> bool | None:
    if is_blank(text := row.cells["background"]):
        return None
    if text.casefold() not in (*_YES, *_NO):
        raise RetrievalError(f"{row.where}: write yes or no under background, not {text!r}.")
    return text.casefold() in _YES


def _backgrounds(rows: Sequence[Row]) -> dict[str, bool]:
    """By key, whether each name is a background, where the table says. One row may say so for all of its name."""
    said: dict[str, bool] = {}
    for row in rows:
        answer, key = _says_background(row), name_key(row.cells["species"])
        if answer is not None and key and said.setdefault(key, answer) != answer:
            raise RetrievalError(f"{row.where}: {row.cells['species']} is given both as a background and as a species.")
    return said
