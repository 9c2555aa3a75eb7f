"""Named points, as our own table and as CoralNet and CPCe keep them, with what each file shows of their design."""

import csv
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from typing import Literal, NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.base.terminal import printable
from retrieval.inputs import tables
from retrieval.photos.find import is_litter
from retrieval.references.mark_tables import POINT_COLUMNS, is_coralnet, marks_of_rows
from retrieval.references.marks import GivenMark, Mark

MOST_POINTS = 100_000  # in one file or folder
# "random" covers grids too. A "chosen" place was drawn by hand, whatever the user says of the rest of its file.
Design = Literal["random", "unknown", "chosen"]

_COLUMNS = {**POINT_COLUMNS, "shape": ("annotation type",)}
_POINT_SHAPES = ("patch", "point")
_UPLOADED = "imported"  # CoralNet's annotator for points that it did not place itself
_TWIPS_A_PIXEL = 15  # CPCe's unit
_NO_ANNOTATOR = (
    "This CoralNet file does not say which labels its robot gave. Export it again with the annotator's information."
)


class GivenPoint(NamedTuple):
    given: GivenMark
    design: Design


@dataclass
class PointFile:
    path: Path
    points: list[GivenPoint] = field(default_factory=list)
    program: str = ""  # the one that wrote it, if its layout shows that
    doubt: str = ""  # why that program's points are not known to be a fair sample of a person's answers
    borders: dict[str, list[GivenMark]] = field(default_factory=dict)  # by photo: four corners round its points


def read_points(path: Path) -> PointFile:
    """Read a table, a `.cpc` file or a folder of those. More than `MOST_POINTS` are refused."""
    file = _read_cpce(path) if path.is_dir() or path.suffix.lower() == ".cpc" else _read_table(path)
    if not file.points:
        raise RetrievalError(f"{path} holds no points.")
    return file


def _too_many(path: Path) -> RetrievalError:
    return RetrievalError(
        f"{path} holds more than {MOST_POINTS:,} points, which is the most that are read at once. Give the points of "
        "fewer photos."
    )


def _read_table(path: Path) -> PointFile:
    rows = tables.read_rows(path, _COLUMNS, [("file", "species", "x", "y")], first=MOST_POINTS + 1)
    if len(rows) > MOST_POINTS:
        raise _too_many(path)
    if nameless := next((row for row in rows if not row.cells["file"]), None):
        raise RetrievalError(f"{nameless.where}: a point needs its file.")
    file, headings = PointFile(path), tables.known_headings(rows)
    if is_coralnet(headings):
        file.program = "CoralNet"
        file.doubt = "" if headings.keys() & {"annotator", "verified"} else _NO_ANNOTATOR
    uploaded = {row.cells["file"] for row in rows if row.cells["annotator"].casefold() == _UPLOADED}
    for row, given in zip(rows, marks_of_rows(path, rows), strict=True):
        shape = row.cells["shape"].casefold()
        if shape and not shape.startswith(_POINT_SHAPES):
            file.points.append(GivenPoint(given, "chosen"))
        elif file.program and not file.doubt and given.photo not in uploaded:
            file.points.append(GivenPoint(given, "random"))
        else:
            file.points.append(GivenPoint(given, "unknown"))
    return file


def _read_cpce(path: Path) -> PointFile:
    file = PointFile(path, program="CPCe")
    for part in sorted(path.rglob("*.[cC][pP][cC]")) if path.is_dir() else [path]:
        if not is_litter(part.name):
            corners, points = _read_cpc(part)
            file.borders[corners[0].photo] = corners
            file.points += (GivenPoint(given, "random") for given in points)
        if len(file.points) > MOST_POINTS:
            raise _too_many(path)
    return file


def _read_cpc(path: Path) -> tuple[list[GivenMark], list[GivenMark]]:
    """Its lines are the photo and its size, the border's corners, the count, each point's place, and then each code."""
    if not path.is_file():
        raise RetrievalError(f"{path}: no such file.")
    with tables.open_text(path) as text:
        lines = [[printable(cell).strip() for cell in cells] for cells in csv.reader(text)]

    def in_pixels(cells: list[str]) -> tuple[float, float]:
        x, y = (float(cell) / _TWIPS_A_PIXEL for cell in cells)
        if not (isfinite(x) and isfinite(y)):
            raise ValueError("not a number")
        return x, y

    def mark_at(cells: list[str], code: str, part: str) -> GivenMark:
        x, y = in_pixels(cells)
        mark = Mark((x, y, x, y), code, where=f"{path}, {part}")
        return GivenMark(photo, mark, "pixels", size, ignores_orientation=True)

    try:
        photo, size, count = lines[0][1], in_pixels(lines[0][2:4]), int(lines[5][0])
        places, codes = lines[6 : 6 + count], lines[6 + count : 6 + 2 * count]
        if len(codes) < count:
            raise RetrievalError(f"{path} is cut short.")
        corners = [mark_at(cells, "", "the border") for cells in lines[1:5]]
        points = [mark_at(places[at], codes[at][1], f"point {at + 1}") for at in range(count)]
    except (ValueError, IndexError) as error:
        raise RetrievalError(f"{path} is not a file that CPCe saved, or it is damaged.") from error
    return corners, points
