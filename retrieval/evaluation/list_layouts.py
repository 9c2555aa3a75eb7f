"""A field list in any layout, as a row for each species in each plot: long, a matrix either way, or an archive."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from itertools import takewhile, zip_longest
from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.decisions.cover_scale import SCALES
from retrieval.evaluation.list_cover import could_be_cover, is_absence, names_a_scale
from retrieval.inputs import tables
from retrieval.inputs.cells import is_blank, plain_number
from retrieval.inputs.headings import Needs, column_of, heading_words
from retrieval.inputs.names import genus_of, name_key
from retrieval.inputs.plots import PLACE_COLUMNS, PLOT_LEVELS
from retrieval.inputs.tables import Row
from retrieval.inputs.workbooks import Grid

_UNITS = ("percent", "percentage", "pct", "perc", "value", "mean")
_COVER_WORDS = ("cover", "coverage", "cover abundance", "abundance", "deckung", "bedekking", "recouvrement")
_SCALE_NAMES = (*SCALES, "bb", "br bl")
COLUMNS = {
    "id": ("quadrat_id",),
    **PLACE_COLUMNS,
    "photo": ("photo", *tables.PHOTO_HEADINGS),
    "observation": ("obs_id", "observation_id", "observation"),
    "species": (*tables.SPECIES_HEADINGS, "label", "name"),
    "species id": ("species_id", "class_id"),
    "species ids": ("species_ids",),
    "genus": ("genus",),
    "rank": ("rank",),
    "layer": ("layer", "stratum", "strata", "vegetation layer", "layer code", "schicht", "life stage"),
    "cover": (
        *_COVER_WORDS,
        *(heading for unit in _UNITS for heading in (f"cover {unit}", f"{unit} cover")),
        *("percent", "organism quantity"),
    ),
    "cover class": (
        *(f"{name} {end}" for name in _SCALE_NAMES for end in ("", "cover", "class", "score", "value", "scale")),
        *(f"cover {end}" for end in (*_SCALE_NAMES, "class", "code")),
    ),
    "scale": ("scale", "cover scale", "cover abundance scale", "organism quantity type"),
    "presence": ("present", "presence", "presence absence", "occurrence status", "count", "hits", "frequency"),
}
_OF_A_CELL = {column: COLUMNS[column] for column in ("id", *PLACE_COLUMNS, "photo", "layer", "scale")}
# What a matrix says of a plot or of a species, beside the cover.
_ABOUT = re.compile(
    r"(no|nr|id|n|x|y|ph|number|code|total|sum|mean|count|richness|frequency|freq|constancy|range|author\w*|family"
    r"|genus|area|size|altitude|elevation|slope|aspect|exposition|inclination|height|depth|lat|latitude|lon|long"
    r"|longitude|easting|northing|treatment|observer|recorder|notes?|comments?|remarks?|cover|visit|season|round)"
)
CELLS = "its cells"  # what stands for the heading of a matrix's cover
_CORNER = 50  # rows and columns in which headings are looked for
_ARCHIVE = {"event.txt", "occurrence.txt"}


def read_list_rows(path: Path, needs: Needs, known: Container[str]) -> list[Row]:
    """`known` has the keys of names that are surely plants, whatever they look like."""
    if is_event_archive(path):
        return _archive_rows(path)
    try:
        rows = tables.read_rows(path, COLUMNS, needs)
    except tables.NoHeaderError as error:
        if rows := _matrix_rows(path, known):
            return rows
        raise RetrievalError(
            f"{error} A matrix of species by plot is read too, if its top left cell says `species` or `plot`."
        ) from None
    # In a matrix, `name` may be the plot's, and `species` a count.
    is_matrix = rows and sum(map(_is_scientific, rows[0].others)) > 1
    return (_matrix_rows(path, known) if is_matrix else []) or rows


def is_event_archive(path: Path) -> bool:
    with suppress(zipfile.BadZipFile, OSError), zipfile.ZipFile(path) as archive:
        return path.suffix.lower() == ".zip" and _ARCHIVE.issubset(archive.namelist())
    return False


def _is_scientific(text: str) -> bool:
    """The parser would take `Total species` for a genus."""
    return bool(genus_of(text)) and not column_of(text, COLUMNS) and not text.casefold().endswith("species")


def _archive_rows(path: Path) -> list[Row]:
    """A Darwin Core Archive of events and their occurrences."""
    event = {"event": ("event id",)}
    of_event = {"id": ("field number",), "plot": ("location id",), "date": COLUMNS["date"]}
    of_record = {column: COLUMNS[column] for column in ("cover", "scale", "presence")}
    of_record |= {"species": ("verbatim identification",), "published": ("scientific name",)}
    occurrences = defaultdict(list)
    for row in tables.read_rows(path, event | of_record, [("event",)], member="occurrence.txt"):
        row.cells["species"] = row.cells["species"] or row.cells["published"]
        occurrences[row.cells["event"]].append(row)
    rows = []
    for visit in tables.read_rows(path, event | of_event, [("event",)], member="event.txt"):
        visit.cells["id"] = visit.cells["id"] or ("" if visit.cells["plot"] else visit.cells["event"])
        visit.cells["date"] = visit.cells["date"].partition("/")[0]
        for row in occurrences[visit.cells["event"]] or [visit]:
            headings = {"species": "scientificName"} | visit.headings | row.headings
            shown = {column: heading for column, heading in headings.items() if column in COLUMNS}
            rows.append(Row(row.where, row.cells | visit.cells, shown, {}))
    return rows


def _matrix_rows(path: Path, known: Container[str]) -> list[Row]:
    by_sheet = {name: _Matrix.rows_of(path, name, grid, known) for name, grid in tables.read_grids(path).items()}
    if any(by_sheet.values()) and (unread := [name for name, rows in by_sheet.items() if not rows]):
        log.warning("%s: did not read %s, for want of species and plots.", path.name, ", ".join(map(repr, unread)))
    return [row for rows in by_sheet.values() for row in rows]


def _turned(grid: Grid) -> Grid:
    return [list(cells) for cells in zip_longest(*grid, fillvalue="")]


def _line_of_names(grid: Grid) -> tuple[int, int]:
    """The number of scientific names in the line that has the most, and which line that is."""
    counts = [sum(_is_scientific(cell) for cell in cells if len(cell) > 5 and " " in cell) for cells in grid]
    return max(counts), counts.index(max(counts))


def _line_headed(grid: Grid, columns: Sequence[str]) -> int | None:
    corner = (cells[:_CORNER] for cells in grid[:_CORNER])
    return next((at for at, cells in enumerate(corner) if any(column_of(c, COLUMNS) in columns for c in cells)), None)


class _Matrix:
    """Turned so that each species has a line, and each plot a place along the lines."""

    def __init__(self, lines: Grid, labels_at: int, where: Callable[[int, int], str], are_rows: bool) -> None:
        self._lines, self._labels_at, self._where, self._are_rows = lines, labels_at, where, are_rows
        self._labels = [cells[labels_at] for cells in lines]
        # Lines that say something of each plot, such as its name or its date.
        self._about = {
            column: at
            for at, label in reversed(list(enumerate(self._labels)))
            if (column := column_of(label, _OF_A_CELL)) and self._filled(at)
        }
        self._name_plots()

    @classmethod
    def rows_of(cls, path: Path, sheet: str, grid: Grid, known: Container[str]) -> list[Row]:
        """No rows where the sheet is no matrix."""
        columns = _turned(grid)
        grid = _turned(columns)
        if not grid:
            return []

        def where(row: int, column: int) -> str:
            return f"{tables.where(path, sheet, row + 1)}, column {column + 1}"

        (down, column), (across, row) = _line_of_names(columns), _line_of_names(grid)
        headed = _line_headed(columns, ["species"])
        if down > across or (down == across and headed is not None):
            matrix = cls(grid, column if headed is None else headed, where, are_rows=True)
        elif (top := row if across else _line_headed(grid, ["id", *PLOT_LEVELS])) is not None:
            matrix = cls(_turned(grid[top:]), 0, lambda line, at: where(top + at, line), are_rows=False)
        else:
            return []
        titles = ["".join(cells) for cells in takewhile(lambda cells: sum(map(bool, cells)) < 2, grid)]
        return matrix.rows(path, sheet, titles, known)

    def _filled(self, line: int) -> list[str]:
        return [cell for at, cell in enumerate(self._lines[line]) if at != self._labels_at and not is_blank(cell)]

    def _name_plots(self) -> None:
        """Where no line is headed `plot`, the one that holds the corner names the plots."""
        lines = [at for at in range(len(self._lines)) if at not in self._about.values() and self._filled(at)]
        first_species = next((at for at in lines if _is_scientific(self._labels[at])), len(self._lines))
        above = [at for at in lines if at < first_species]
        corners = [at for at in above if column_of(self._labels[at], COLUMNS) == "species"]
        if self._about.keys() & {"id", "photo", *PLOT_LEVELS}:
            if corners and self._are_rows and "id" not in self._about:
                self._about.setdefault("subplot", corners[0])
        elif corners := corners or [at for at in above if not self._labels[at]]:
            self._about["plot"] = corners[-1]
        elif "site" in self._about:
            self._about["plot"] = self._about.pop("site")
        elif above and first_species < len(self._lines):
            self._about["plot"] = max(above, key=lambda at: len(self._filled(at)))

    def _species_lines(self, plots: list[int], known: Container[str]) -> tuple[list[int], list[int]]:
        """Those that are species, and those that hold something else."""
        headed = [at for at, label in enumerate(self._labels) if column_of(label, COLUMNS) == "species"]
        corner = max([*headed[:1], self._about.get("plot", 0)])
        # Beneath `species`, and in our own matrix, every name is a plant's.
        are_all_plants = "id" in self._about or bool(headed)
        lines = [at for at, label in enumerate(self._labels) if label and at not in self._about.values()]
        lines = [at for at in lines if any(self._lines[at][plot] for plot in plots)]
        sure = {at for at in lines if _is_scientific(self._labels[at]) or name_key(self._labels[at]) in known}
        likely = [
            at
            for at in lines
            if at not in sure
            and (at > corner or not self._are_rows)
            and not _is_about(self._labels[at])
            and _hold_cover([self._lines[at][plot] for plot in plots])
        ]
        is_in_latin = sum(_is_scientific(self._labels[at]) for at in sure) >= len(likely)
        species = sure.union(likely if are_all_plants or not is_in_latin else ())
        return sorted(species), [at for at in lines if at not in species and at not in headed]

    def rows(self, path: Path, sheet: str, titles: list[str], known: Container[str]) -> list[Row]:
        naming = [self._about[column] for column in ("id", "photo", *PLOT_LEVELS) if column in self._about]
        places = [at for at in range(len(self._lines[0])) if at != self._labels_at]
        headings = {at: next(filter(None, (self._lines[line][at] for line in naming)), "") for at in places}
        # Places that say something of each species, such as its layer.
        beside = {column: at for at in places if (column := column_of(headings[at], _OF_A_CELL))}
        plots = [at for at in places if headings[at] and not self._is_beside(headings[at])]
        species, others = self._species_lines(plots, known)
        plots = [at for at in plots if not self._are_rows or _hold_cover([self._lines[line][at] for line in species])]
        if not (species and plots):
            return []
        unread = [self._labels[line] for line in others] + [
            headings[at] for at in places if headings[at] and at not in plots and at not in beside.values()
        ]
        if unread:
            log.warning("%s: took these for neither a species nor a plot: %s.", path.name, ", ".join(unread))
        # Never from a species' name: Domin and Braun-Blanquet are authors too.
        corners = [label for at, label in enumerate(self._labels) if at in naming or column_of(label, COLUMNS)]
        scale = next(filter(names_a_scale, [*corners, *titles, sheet]), "")
        first = f"its first {'row' if self._are_rows else 'column'}"
        labels = {column: self._labels[line] for column, line in self._about.items()}
        shown = {column: label if column_of(label, _OF_A_CELL) else first for column, label in labels.items()}
        shown |= {column: headings[at] for column, at in beside.items()}
        shown |= {"species": f"its {'rows' if self._are_rows else 'columns'}", "cover": CELLS}
        rows = []
        for plot in plots:
            about = defaultdict(str, {column: self._lines[line][plot] for column, line in self._about.items()})
            about["scale"] = about["scale"] or scale
            rest = {self._labels[line]: self._lines[line][plot] for line in others}
            present = [line for line in species if _is_present(self._lines[line][plot])]
            for line in present:
                cells = about | {column: self._lines[line][at] for column, at in beside.items()}
                # A species that has two lines is in two layers, whether or not they are named.
                cells |= {"species": self._labels[line], "cover": self._lines[line][plot]}
                cells["layer"] += f" {line}"
                rows.append(tables.checked(Row(self._where(line, plot), cells, shown, rest, sheet)))
            if not present and not beside.keys() & PLACE_COLUMNS.keys():
                rows.append(Row(self._where(naming[0], plot), about, shown, rest, sheet))
        return rows

    def _is_beside(self, heading: str) -> bool:
        """Whether this, where a plot's name would be, heads something else. A plot may well be called N or X."""
        is_known = column_of(heading, COLUMNS) or (len(heading) > 1 and all(map(_ABOUT.fullmatch, _words(heading))))
        return bool(is_known) or heading.casefold() == "grand total"


def _words(heading: str) -> list[str]:
    return heading_words(re.sub(r"\(.*?\)", "", heading)) or [""]


def _is_about(label: str) -> bool:
    words = _words(label)
    return bool(column_of(label, COLUMNS) or _ABOUT.fullmatch(words[0]) or _ABOUT.fullmatch(words[-1]))


def _is_present(cell: str) -> bool:
    return not (is_blank(cell) or is_absence(cell))


def _hold_cover(cells: list[str]) -> bool:
    filled = {cell for cell in cells if not is_blank(cell)}
    return sum(could_be_cover(cell) or plain_number(cell) is not None for cell in filled) >= len(filled) / 2
