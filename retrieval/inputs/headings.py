"""Finding a table's header row, and the columns that its headings mean."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from retrieval.inputs.form_headings import is_form_export, question_names

# A column's name here, and the headings that people give it, the most telling first. A heading goes to the
# first column that asks for it.
Columns = Mapping[str, Sequence[str]]
# Groups of columns. A header has every column of at least one group.
Needs = Sequence[Sequence[str]]

_AXES = {"latitude": ("latitude", "lat"), "longitude": ("longitude", "lon", "long", "lng")}
_SIDES = {"latitude": "ns", "longitude": "ew"}
_SIDE_HEADINGS = {"latitude": ("ns", "sn", "north south", "hemisphere"), "longitude": ("ew", "we", "east west")}
_PARTS_OF_A_COORDINATE = (("min", "minutes", "m"), ("sec", "seconds"), ("hemisphere", "hem", "dir", "direction", "ref"))
_UNIT = re.compile(r"[(\[][^\d()\[\]]{1,12}2?[)\]]|-|%|[°º] ?[NSEW]?|[ckm]?m[2²]?|ft|feet|ha|k?g|px|deg(rees)?")


class Header(NamedTuple):
    row: int  # its last, if a row of units follows the headings
    headings: list[str]
    places: dict[str, list[int]]  # where each known column is; a coordinate may fill several cells
    repeated: list[str]  # known headings that stand more than once
    units: Sequence[str] = ()  # from a row beneath the headings

    def heading(self, place: int) -> str:
        unit = "".join(self.units[place : place + 1]).strip("()[]- ")
        return f"{self.headings[place]} ({unit})" if unit and self.headings[place] else self.headings[place]


@lru_cache(maxsize=4096)
def heading_key(heading: str) -> str:
    """Case, spacing, accents and a unit in brackets make no difference."""
    bare = re.sub(r"[(\[][^(\[]*?[)\]]", "", heading[:200].replace("º", "°"))
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", bare)).casefold()


def heading_words(heading: str) -> list[str]:
    """`GPS_eastingM (2)` gives gps, easting, m and 2."""
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", heading.replace("º", "°")))
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).casefold())


def column_of(heading: str, columns: Columns) -> str:
    """The column that a heading means, or ""."""
    key = heading_key(heading)
    return next((column for column, headings in columns.items() if key in _keys(tuple(headings))), "")


@lru_cache(maxsize=256)
def _keys(headings: tuple[str, ...]) -> dict[str, None]:
    return dict.fromkeys(map(heading_key, headings))


def coordinate_headings(axis: str) -> tuple[str, ...]:
    sides = ("n", "s", "north", "south") if axis == "latitude" else ("e", "w", "east", "west")
    endings = ("dd", "deg", "degrees", "dec", "decimal", "dms", "wgs84", *sides)
    names = _AXES[axis]
    return (
        axis,
        f"decimal {axis}",
        *names[1:],
        *(f"{name} {ending}" for name in names for ending in endings),
        *(f"{start} {name}" for name in names for start in ("gps", "wgs84")),
    )


def find_header(rows: Sequence[list[str]], columns: Columns, needs: Needs) -> Header | None:
    """The highest of the rows that have the most known columns."""
    headers = (_plain_or_of_a_form(row, cells, columns, needs) for row, cells in enumerate(rows))
    usable = [header for header in headers if met_needs(header, needs)]
    header = max(usable, key=lambda header: len(header.places), default=None)
    if header and header.row + 1 < len(rows) and _are_units(units := rows[header.row + 1]):
        return header._replace(row=header.row + 1, units=units)
    return header


def _plain_or_of_a_form(row: int, cells: list[str], columns: Columns, needs: Needs) -> Header:
    """Hyphens and numbers also stand in ordinary headings, so it takes some sign that these are a form's."""
    plain, is_form = _as_header(row, cells, columns), is_form_export(cells)
    if met_needs(plain, needs) and not is_form:
        return plain
    names = question_names(cells, lambda heading: bool(column_of(heading, columns)))
    unwrapped = plain if names == cells else _as_header(row, names, columns)
    return unwrapped if is_form or len(unwrapped.places) > len(plain.places) + 1 else plain


def _are_units(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    return len(cells) > 1 and bool(filled) and all(map(_UNIT.fullmatch, filled))


def met_needs(header: Header, needs: Needs) -> Needs:
    return [group for group in needs if set(group) <= header.places.keys()]


def _as_header(row: int, cells: list[str], columns: Columns) -> Header:
    keys = [heading_key(cell) for cell in cells]
    places, repeated, free = {}, [], set(keys)
    for column, headings in columns.items():
        if match := next((key for key in _keys(tuple(headings)) if key in free), None):
            free.remove(match)
            place = keys.index(match)
            places[column] = [place, *_rest_of_coordinate(column, place, keys)] if column in _AXES else [place]
            if keys.count(match) > 1:
                repeated.append(cells[place])
    return Header(row, cells, places, repeated)


def _rest_of_coordinate(axis: str, place: int, keys: list[str]) -> list[int]:
    """Where its minutes, seconds and hemisphere are, if they have columns of their own."""
    minutes, seconds, side = (
        {name + ending for name in _AXES[axis] for ending in endings} for endings in _PARTS_OF_A_COORDINATE
    )
    side |= {f"gps{axis}ref", *(name + _SIDES[axis] for name in _AXES[axis]), *map(heading_key, _SIDE_HEADINGS[axis])}
    # A heading merged across several cells leaves the others blank.
    beneath = {"", *(ending for endings in _PARTS_OF_A_COORDINATE for ending in endings)} - {"m"}
    following = list(takewhile(lambda at: keys[at] in beneath, range(place + 1, min(place + 4, len(keys)))))
    named = [at for part in (minutes, seconds, side) for at, key in enumerate(keys) if key in part]
    return following + [at for at in named if keys[at] not in {keys[near] for near in following}]
