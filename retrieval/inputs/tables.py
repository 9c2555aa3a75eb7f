"""The one reader of users' tables, and the CSV writer that it undoes. Every cell is text."""

import csv
import io
import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.base.files import text_encoding
from retrieval.base.progress import log
from retrieval.base.terminal import printable
from retrieval.inputs.headings import Columns, Header, Needs, coordinate_headings, find_header, met_needs
from retrieval.inputs.names import genus_of
from retrieval.inputs.workbooks import Grid, read_workbook

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".dbf")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *SPREADSHEETS)
SPECIES_HEADINGS = (
    *("species", "scientific name", "species name", "taxon name", "taxon", "latin name", "botanical name"),
    *("scientific name with author", "nom scientifique", "wissenschaftlicher name", "nombre científico"),
)
PHOTO_HEADINGS = (
    *("image_name", "image path", "file path", "path", "file name", "file", "photo", "image", "photo file"),
    *("photo name", "image file"),
)
LATITUDE_HEADINGS = coordinate_headings("latitude")
LONGITUDE_HEADINGS = coordinate_headings("longitude")
ALTITUDE_HEADINGS = tuple(
    f"{name} {unit}".strip()
    for unit in ("", "m", "ft", "km", "m asl")
    for name in ("altitude", "elevation", "alt", "elev")
)

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_MOST_CHOICES = 4  # of headings that a message offers
_SAMPLE_BYTES = 16 << 20
# Lines are numbered on through a workbook, each sheet from the next multiple of this.
_LINES_A_SHEET = 1 << 32
# A lone + is no formula, but a class of cover.
_FORMULA = re.compile(r"'*(?!\+\Z)[=+\-@\t\r]")
# First cells of lines that hold no record: a sum, Excel's hint of the separator, and Markdown's fence.
_NO_RECORD = frozenset({"total", "grand total", "sep=", "sep=,", "sep=;", "```", "```csv"})
_FORMULA_ERROR = re.compile(r"#[A-Z][A-Z/0_]+[!?]|Err:\d{3}")
csv.field_size_limit(_SAMPLE_BYTES)

Lines = Iterator[tuple[int, list[str]]]


class NoHeaderError(RetrievalError):
    """No row has the headings that a reader needs."""


class _Worksheet(NamedTuple):
    name: str  # empty where the file has only one
    header: Header
    lines: Lines  # those beneath the header, with all their cells


class Row(NamedTuple):
    where: str  # the file, sheet and line, for messages
    cells: defaultdict[str, str]  # by known column; empty where the table lacks it
    headings: dict[str, str]  # of the known columns, as the file spells them
    others: dict[str, str]  # every other cell that has a heading, by that heading
    sheet: str = ""


@dataclass
class Table:
    path: Path
    columns: list[str]
    rows: Lines  # a number that `where` puts into words, and a cell for each of `columns`
    sheets: list[tuple[str, dict[str, str]]] = field(default_factory=lambda: [("", {})])  # names and headings
    unread: Sequence[str] = ()  # its other headings

    @property
    def headings(self) -> dict[str, str]:
        """As the file first spells them."""
        return {column: heading for _, headings in reversed(self.sheets) for column, heading in headings.items()}

    def report_columns(self) -> None:
        report_columns(self.path, self.headings, self.unread)

    def headings_at(self, line: int) -> dict[str, str]:
        return self.sheets[line // _LINES_A_SHEET][1]

    def where(self, line: int) -> str:
        sheet, line = divmod(line, _LINES_A_SHEET)
        return where(self.path, self.sheets[sheet][0], line)

    def records(self) -> Iterator[tuple[int, dict[str, str]]]:
        return ((line, dict(zip(self.columns, cells, strict=True))) for line, cells in self.rows)


@contextmanager
def open_table(path: Path, columns: Columns, needs: Needs, headless: str | None = None) -> Iterator[Table]:
    """Stream the known columns of a CSV, text, spreadsheet or dBase file, from every sheet that has them.

    The header is a row that has every column of one group in `needs`. Without such a row, the column
    that holds plant names is read as `headless`, if one is named.
    """
    with _open_sheets(path, columns, needs, headless) as sheets:
        known = [column for column in columns if any(column in sheet.header.places for sheet in sheets)]
        rows = (
            (number * _LINES_A_SHEET + line, picked)
            for number, sheet in enumerate(sheets)
            for line, picked, _ in _picked(path, sheet, known)
        )
        unread = list(dict.fromkeys(heading for sheet in sheets for heading in _other_headings(sheet.header)))
        yield Table(path, known, rows, [(sheet.name, _known_headings(sheet.header)) for sheet in sheets], unread)


def read_rows(path: Path, columns: Columns, needs: Needs, member: str = "", first: int | None = None) -> list[Row]:
    """A small table at once, read as by `open_table`, with its other columns too.

    `member` is its name in a zip. With `first`, reading stops after so many rows.
    """
    rows: list[Row] = []
    with _open_sheets(path, columns, needs, None, member) as sheets:
        for sheet in sheets:
            headings, other_places = _known_headings(sheet.header), _other_headings(sheet.header)
            for line, picked, cells in _picked(path, sheet, list(headings)):
                if len(rows) == first:
                    return rows
                known = defaultdict(str, zip(headings, picked, strict=True))
                others = {heading: _clean(cells[place]) for heading, place in other_places.items()}
                rows.append(checked(Row(where(path, member or sheet.name, line), known, headings, others, sheet.name)))
    return rows


def read_grids(path: Path) -> dict[str, Grid]:
    """Every cell of each sheet, for a table whose headings can't be known beforehand."""
    if path.suffix.lower() in SPREADSHEETS:
        grids = {name: grid for name, grid in read_workbook(path).items() if any(map(any, grid))}
    else:
        with open_text(path) as text:
            top = list(islice(text, _ROWS_ABOVE_HEADER))
            readings = _readings(top)
            mark = max(readings, key=lambda mark: _regularity(readings[mark]))
            # Titles are free text, whose stray quotes must not swallow the table.
            start = next((at for at, cells in enumerate(readings[mark]) if len(cells) > 1), len(top))
            rest = _csv_rows(path, chain(["\n"] * start, top[start:], text), mark)
            grids = {"": [*readings[mark][:start], *(cells for _, cells in islice(rest, start, None))]}
    return {
        name: [[] if "".join(cells[:1]).lower() in _NO_RECORD else list(map(_clean, cells)) for cells in grid]
        for name, grid in grids.items()
    }


def _regularity(rows: Grid) -> tuple[int, int]:
    """How many rows have the commonest number of cells, and that number."""
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def checked(row: Row) -> Row:
    """A formula that failed is neither a value nor a blank."""
    for cell in row.cells.values():
        if _FORMULA_ERROR.fullmatch(cell):
            raise RetrievalError(f"{row.where}: {cell} is a spreadsheet's error. Put the value in its place.")
    return row


def known_headings(rows: Iterable[Row]) -> dict[str, str]:
    return {column: heading for row in rows for column, heading in row.headings.items()}


def other_headings(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(heading for row in rows for heading in row.others))


def report_columns(
    path: Path, headings: Mapping[str, str], unread: Sequence[str] = (), notes: Mapping[str, str] | None = None
) -> None:
    """Say which heading was taken for which column, with any note on how it was read."""
    notes = {column: f" ({note})" for column, note in (notes or {}).items() if note}
    read = [
        f"{heading} as {column.replace('_', ' ')}{notes.get(column, '')}"
        for column, heading in headings.items()
        if heading
    ]
    if read:
        rest = f" Not read: {_line(list(unread))}." if unread else ""
        log.info("%s: read %s.%s", path.name, ", ".join(read), rest)


def where(path: Path, sheet: str, line: int) -> str:
    return f"{path}, sheet {sheet!r}, line {line}" if sheet else f"{path}, line {line}"


def _known_headings(header: Header) -> dict[str, str]:
    return {column: _clean(header.heading(places[0])) for column, places in header.places.items()}


def _other_headings(header: Header) -> dict[str, int]:
    taken = set(chain(*header.places.values()))
    others: dict[str, int] = {}
    for place in range(len(header.headings)):
        if place not in taken and (heading := " ".join(_clean(header.heading(place)).split())):
            others[f"{heading} (column {place + 1})" if heading in others else heading] = place
    return others


@contextmanager
def _open_sheets(
    path: Path, columns: Columns, needs: Needs, headless: str | None, member: str = ""
) -> Iterator[list[_Worksheet]]:
    if not path.is_file():
        raise RetrievalError(f"{path}: no such file.")
    if path.suffix.lower() in SPREADSHEETS:
        yield _workbook_sheets(path, columns, needs, headless)
    else:
        with open_text(path, member) as text:
            yield [_text_sheet(path, text, columns, needs, headless)]


def _workbook_sheets(path: Path, columns: Columns, needs: Needs, headless: str | None) -> list[_Worksheet]:
    grids = {name: grid for name, grid in read_workbook(path).items() if any(map(any, grid))}
    tops = {name: grid[:_ROWS_ABOVE_HEADER] for name, grid in grids.items()}
    headers = {name: header for name, top in tops.items() if (header := find_header(top, columns, needs))}
    if headers:
        # A sheet of another kind, such as species by plot beside a sheet of photos, lacks the same key columns.
        group = met_needs(max(headers.values(), key=lambda header: len(header.places)), needs)[:1]
        headers = {name: header for name, header in headers.items() if met_needs(header, group)}
    elif headless:
        headers = {name: _assumed_header(path, top, headless, columns) for name, top in tops.items()}
    else:
        raise _no_header(path, columns, needs, list(chain(*tops.values())))
    if len(grids) > 1:
        log.info("%s: read the sheets %s.", path.name, ", ".join(map(repr, headers)))
    if unread := [name for name in grids if name not in headers]:
        log.warning("%s: did not read %s, for want of the same headings.", path.name, ", ".join(map(repr, unread)))
    return [
        _Worksheet(name if len(grids) > 1 else "", header, islice(enumerate(grids[name], 1), header.row + 1, None))
        for name, header in headers.items()
    ]


def _text_sheet(path: Path, text: Iterator[str], columns: Columns, needs: Needs, headless: str | None) -> _Worksheet:
    top = list(islice(text, _ROWS_ABOVE_HEADER))
    readings = _readings(top)
    headers = {mark: header for mark, rows in readings.items() if (header := find_header(rows, columns, needs))}
    if headers:
        # The most known columns; then the highest row; then the separator that gives the most cells.
        mark, header = max(headers.items(), key=lambda at: (len(at[1].places), -at[1].row, len(at[1].headings)))
        # A lone column is never split: authors' names hold commas.
        mark = mark if len(header.headings) > 1 else "\t"
    elif headless:
        mark = _separator_of_list(top)
        header = _assumed_header(path, readings[mark], headless, columns)
    else:
        raise _no_header(path, columns, needs, list(chain(*readings.values())))
    # Lines above the header are free text, whose stray quotes must not swallow it.
    lines = chain(["\n"] * (header.row + 1), top[header.row + 1 :], text)
    return _Worksheet("", header, _csv_rows(path, lines, mark))


def _readings(lines: list[str]) -> dict[str, Grid]:
    """The cells of each line by itself, under each separator."""
    return {mark: [next(csv.reader([line], **_dialect(mark)), []) for line in lines] for mark in _DELIMITERS}


def _separator_of_list(lines: list[str]) -> str:
    """The one that most lines have. A comma before a space or a year belongs to a name's authors."""
    lines = [line for line in lines if line.strip()]
    patterns = {"\t": "\t", ";": ";", "|": r"\|", ",": r",(?! |\d{4}\b)|^\d+,"}
    counts = {mark: sum(bool(re.search(pattern, line)) for line in lines) for mark, pattern in patterns.items()}
    return next((mark for mark, count in counts.items() if count > len(lines) / 2), "\t")


def _assumed_header(path: Path, top: Grid, column: str, columns: Columns) -> Header:
    """For a list with no heading that we know: its column of scientific names, or else its first."""
    rows = [cells for cells in top if any(cell.strip() for cell in cells)]
    width = max(map(len, rows), default=1)
    filled = [place for place in range(width) if any("".join(cells[place : place + 1]).strip() for cells in rows)]
    names = {place: sum(bool(genus_of(cells[place])) for cells in rows if place < len(cells)) for place in filled}
    full = [place for place in filled if names[place] and names[place] >= len(rows) / 3]
    if len(full) > 1:
        raise RetrievalError(
            f"{path} has several columns of names, and no heading says which to read. Give one the heading "
            f"{columns[column][0]!r}. Its first line is: {_line(rows[0])}."
        )
    place = next(iter(full or filled), 0)
    if len(filled) > 1:
        log.info("%s has no heading %r, so names were read from column %d.", path.name, columns[column][0], place + 1)
    first = rows[0][place] if rows and place < len(rows[0]) else ""
    is_heading = bool(full) and len(filled) > 1 and not genus_of(first)
    return Header(top.index(rows[0]) if is_heading else -1, [""] * width, {column: [place]}, [])


def _no_header(path: Path, columns: Columns, needs: Needs, rows: Grid) -> NoHeaderError:
    groups = dict.fromkeys(" and ".join(columns[column][0].strip() for column in group) for group in needs)
    wanted = ", or ".join(islice(groups, _MOST_CHOICES))
    likeliest = find_header(rows, columns, [[column] for column in columns])
    widest = max(rows, key=lambda cells: sum(map(bool, cells)), default=[])
    found = _line(likeliest.headings if likeliest else widest)
    advice = f"Its headings seem to be: {found}. Rename them, or add a header." if found else "It is empty."
    return NoHeaderError(f"{path} needs a header row with the columns {wanted}. {advice}")


def _line(cells: list[str]) -> str:
    return ", ".join([repr(cell.strip()[:40]) for cell in cells if cell.strip()][:12])


@contextmanager
def open_text(path: Path, member: str = "") -> Iterator[io.TextIOWrapper]:
    """A text file, or the one table in a zip, in whatever encoding it was saved."""
    try:
        with _open_bytes(path, member) as file:
            sample = file.read(_SAMPLE_BYTES) + file.readline(_SAMPLE_BYTES)
        with io.TextIOWrapper(_open_bytes(path, member), encoding=text_encoding(sample), newline="") as text:
            if text.read(1) != "\ufeff":
                text.seek(0)
            yield text
    except (UnicodeError, csv.Error) as error:
        raise RetrievalError(f"{path} can't be read as text ({error}). Save it as UTF-8 CSV.") from error
    except (zipfile.BadZipFile, zlib.error) as error:
        raise RetrievalError(f"{path} can't be read as a zip file: {error}.") from error


def _open_bytes(path: Path, member: str) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:
        files = [name for name in archive.namelist() if not Path(name).name.startswith(".")]
        tables = [member] if member else [name for name in files if name.lower().endswith((".csv", ".tsv"))]
        tables = tables or [name for name in files if name.lower().endswith(".txt")]
        if len(tables) != 1:
            raise RetrievalError(f"{path} holds {len(tables)} CSV or text files. Unpack it, and give the table itself.")
        try:
            return archive.open(tables[0])
        except RuntimeError as error:  # a password, or a compression that Python lacks
            raise RetrievalError(f"{path} can't be unpacked here. Unpack it, and give the table itself.") from error


def _dialect(delimiter: str) -> dict[str, Any]:
    return {"delimiter": delimiter, "skipinitialspace": True}


def _csv_rows(path: Path, lines: Iterable[str], delimiter: str) -> Lines:
    reader = csv.reader(lines, strict=True, **_dialect(delimiter))
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise RetrievalError(f"{path}, line {line}: a quotation mark is stray or unclosed ({error}).") from error


def _picked(path: Path, sheet: _Worksheet, columns: list[str]) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each line that says something: its number, a cell for each of `columns`, and all its cells."""
    header, width = sheet.header, len(sheet.header.headings)
    if header.repeated:
        raise RetrievalError(f"{path} has more than one column {header.repeated[0]!r}. Rename or delete one.")
    # A column that this sheet lacks reads the empty cell that each line is given at its end.
    places = [header.places.get(column, [width]) for column in columns]
    firsts = [at[0] for at in places]
    spread = [(number, at) for number, at in enumerate(places) if len(at) > 1]
    repeated_header = [[*header.headings, ""][place].strip() for place in firsts]
    for line, cells in sheet.lines:
        if len(cells) > width and any(header.headings) and any(cell.strip() for cell in cells[width:]):
            raise RetrievalError(
                f"{where(path, sheet.name, line)}: {len(cells)} cells where {width} are expected. Give every "
                "column a heading, and put quotation marks round a value that holds the separator."
            )
        cells += [""] * (width + 1 - len(cells))
        picked = [cells[place].strip() for place in firsts]
        if not any(picked) or picked == repeated_header or cells[0].lower() in _NO_RECORD:
            continue
        for number, at in spread:
            if any(map(str.isdigit, picked[number])):
                picked[number] = " ".join(cells[place].strip() for place in at).strip()
        if "'" in (whole := "".join(picked)) or not whole.isprintable():
            picked = [_clean(cell) for cell in picked]
        yield line, picked, cells


def _clean(cell: str) -> str:
    cell = printable(cell).strip()
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def csv_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 CSV in which no text starts a spreadsheet formula. `open_table` reads each text back.

    Excel on Windows takes a file for UTF-8 only if it starts with a byte order mark. Plain ASCII needs none.
    """
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    content = text.getvalue()
    return content.encode("utf-8" if content.isascii() else "utf-8-sig", errors="backslashreplace")
