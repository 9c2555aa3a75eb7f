"""Named points, as our own table and as CoralNet, SamplePoint and CPCe keep them."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.inputs import tables
from retrieval.inputs.cells import Numbers, plain_number
from retrieval.inputs.headings import heading_key
from retrieval.inputs.names import ANOTHER_PLANT

_COLUMNS = {
    "file": ("file", *tables.PHOTO_HEADINGS, "name"),
    "species": (*tables.SPECIES_HEADINGS, "label", "label code", "class"),
    "x": ("x", "column"),
    "y": ("y", "row"),
    "background": ("background",),
    "annotator": ("annotator",),
    "verified": ("verified",),
    "first point": ("point1", "point 1"),
}
_NEEDS = [("file", "species", "x", "y"), ("file", "first point")]
_MACHINES = ("robot", "alleviate")  # CoralNet's names for labels that no person looked at
_MOST_PIXELS = 100_000
_NO_ANSWER = re.compile(r"[?\-\u2013]+|can.?t tell|cannot tell|unknown|unclear|unsure|shad(ow|e)?|tape|wand")
_GROUND = re.compile(
    r"((bare|open|leaf|plant|dead) )?"
    r"(ground|soil|earth|bare|rock|stone|gravel|sand|mud|litter|thatch|water|dung|wood)s?"
)


class GivenPoint(NamedTuple):
    where: str  # in its file, for messages
    photo: str
    place: tuple[float, float] | None  # older SamplePoint tables keep only the pixel's colour
    name: str | None  # None where it has no answer yet, and empty for "can't tell"
    background: bool | None  # where the file says, or the name shows it
    size: tuple[float, float] | None = None  # of the picture, in the units of `place`


class PointFile(NamedTuple):
    points: list[GivenPoint]
    program: str  # the one that placed them at random or on a grid, if it is known


def read_points(path: Path) -> PointFile:
    """`path` is a table, a `.cpc` file or a folder of those."""
    if path.is_dir() or path.suffix.lower() == ".cpc":
        files = sorted(path.rglob("*.[cC][pP][cC]")) if path.is_dir() else [path]
        found = PointFile([point for file in files if not file.name.startswith(".") for point in _cpce(file)], "CPCe")
    else:
        rows = tables.read_rows(path, _COLUMNS, _NEEDS)
        if "x" in (headings := tables.known_headings(rows)) and "y" in headings:
            found = PointFile(list(_listed(rows)), "CoralNet" if heading_key(headings["y"]) == "row" else "")
        else:
            found = PointFile(_sample_point(rows), "SamplePoint")
    if not found.points:
        raise RetrievalError(f"{path} holds no points.")
    return found


def _point(where: str, photo: str, place: tuple[float, float] | None, name: str, background: str = "") -> GivenPoint:
    name = ANOTHER_PLANT if name == "." else name  # as in the app
    words, said = " ".join(name.casefold().split()), background.casefold()
    if said not in ("", "yes", "y", "true", "1", "x", "no", "n", "false", "0"):
        raise RetrievalError(f"{where}: write yes or no under background, not {background!r}.")
    is_ground = said not in ("no", "n", "false", "0") if said else True if _GROUND.fullmatch(words) else None
    return GivenPoint(
        where, photo, place, None if not words else "" if _NO_ANSWER.fullmatch(words) else name, is_ground
    )


def _listed(rows: list[tables.Row]) -> Iterator[GivenPoint]:
    number = Numbers((row.cells[axis] for row in rows for axis in "xy"), "pixels", _MOST_PIXELS)
    for row in rows:
        cells = row.cells
        if not (cells["file"] and cells["x"] and cells["y"]):
            raise RetrievalError(f"{row.where}: a point needs its file, x and y.")
        is_guess = cells["annotator"].casefold() in _MACHINES or cells["verified"].casefold() == "false"
        place = number(cells["x"], row.where), number(cells["y"], row.where)
        yield _point(row.where, cells["file"], place, "" if is_guess else cells["species"], cells["background"])


def _sample_point(rows: list[tables.Row]) -> list[GivenPoint]:
    """A row is a photo. Each point's cell has its class and then the pixel's colour, with or without its place."""
    cells = [
        (row, cell.split(","))
        for row in rows
        for heading, cell in {"point1": row.cells["first point"], **row.others}.items()
        if re.fullmatch(r"point\d+", heading_key(heading)) and cell
    ]
    numbers = [[value for part in parts[1:] if (value := plain_number(part.strip())) is not None] for _, parts in cells]
    # The place is the pair that goes beyond a colour's 255. If neither does, there is no telling.
    highest = [max(column) for column in zip(*numbers, strict=True)] if {*map(len, numbers)} == {5} else []
    beyond = {at for at, value in enumerate(highest) if value > 255}
    at = next((at for at in (0, 3) if beyond and beyond <= {at, at + 1}), None)
    return [
        _point(row.where, row.cells["file"], None if at is None else (own[at], own[at + 1]), name.strip())
        for (row, (name, *_)), own in zip(cells, numbers, strict=True)
    ]


def _cpce(path: Path) -> list[GivenPoint]:
    """The photo and its size, four corners, the count, each point's place, and then each point's code."""
    with tables.open_text(path) as text:
        lines = [[cell.strip() for cell in cells] for cells in csv.reader(text)]
    try:
        (_, photo, width, height, *_), count = lines[0], int(lines[5][0])
        pairs = zip(range(count), lines[6:], lines[6 + count : 6 + 2 * count], strict=False)
        points = [
            _point(f"{path}, point {at + 1}", photo, (float(x), float(y)), code)._replace(
                size=(float(width), float(height))
            )
            for at, (x, y), (_, code, *_) in pairs
        ]
    except (ValueError, IndexError) as error:
        raise RetrievalError(f"{path} is not a file that CPCe saved, or it is damaged.") from error
    if len(points) < count:
        raise RetrievalError(f"{path} is cut short.")
    return points
