"""Which plot and date a row is about, in any table."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.inputs.cells import is_blank, parse_dates, whole_number
from retrieval.inputs.headings import column_of, heading_words
from retrieval.inputs.tables import Row


def _numbered(*nouns: str) -> tuple[str, ...]:
    return tuple(f"{noun} {end}".strip() for noun in nouns for end in ("", "id", "name", "number", "no", "nr", "code"))


# What a plot lies in and what it is divided into, from the largest.
LEVELS = {
    "site": _numbered("site"),
    "block": _numbered("block", "stand", "paddock", "exclosure"),
    "transect": _numbered("transect"),
    "plot": _numbered("plot", "releve"),
    "quadrat": _numbered("quadrat", "quad"),
    "subplot": _numbered("subplot", "subquadrat", "replicate", "rep"),
}
DATE_PARTS = ("year", "month", "day")
PLACE_COLUMNS = {
    "region": ("region",),
    **LEVELS,
    "date": ("date", "event date", "survey date", "visit date", "sampling date", "date of survey"),
    "year": ("year", "survey year", "sampling year"),
    "month": ("month",),
    "day": ("day",),
}
PLOT_LEVELS = ("plot", "quadrat", "subplot")  # those that can name a plot by themselves
_OCCASIONS = {"visit", "season", "round", "survey", "campaign", "census", "period", "year", "date", "month"}
_OF_A_PHOTO = re.compile(r"(photo|image|picture|file|view|camera|note|comment|remark|observer|recorder|time).*")
# How far two dates may lie apart, for a visit that took several days.
_DAYS_OF_A_VISIT = 7


class PlotPlace(NamedTuple):
    plot: str  # its name within its region
    date: str = ""
    region: str = ""
    levels: tuple[tuple[str, str], ...] = ()  # its cell in each nesting column, from the largest
    id: str = ""  # a `quadrat_id`, which names a photo or a visit outright

    @property
    def whole(self) -> str:
        """The name of the plot that this is a quadrat of, or else its own."""
        name = self.plot
        for _, cell in reversed([level for level in self.levels if level[0] in PLOT_LEVELS][1:]):
            name = name.removesuffix(f"_{cell}")
        return name

    def named_by(self, levels: Iterable[str]) -> str:
        return "_".join(cell for level, cell in self.levels if level in levels)


def read_places(rows: Sequence[Row], day_matters: bool = True) -> list[PlotPlace]:
    """Of rows that were read with `PLACE_COLUMNS`.

    A plot goes by its own column, and by each other nesting column that tells two plots of one name apart.
    """
    used = [level for level in ("region", *LEVELS) if any(row.cells[level] for row in rows)]
    region = "region" if "region" in used else "site"
    levels = [level for level in LEVELS if level in used and level != region]
    dates = parse_dates({row.where: date_text(row) for row in rows}, day_matters)
    # A site or a plot may really be called NA. In the other columns that is R's blank.
    names = [region, *[level for level in levels if level in PLOT_LEVELS][:1]]
    columns = {level: [row.cells[level] for row in rows] for level in (region, *levels)}
    spelt = {
        level: _spellings([cell for cell in cells if (cell if level in names else not is_blank(cell))])
        for level, cells in columns.items()
    }
    places = [
        PlotPlace(
            "",
            dates.get(row.where, ""),
            spelt[region].get(row.cells[region], ""),
            tuple((level, spelt[level][row.cells[level]]) for level in levels if row.cells[level] in spelt[level]),
        )
        for row in rows
    ]
    naming = _naming_levels(set(places), levels)
    return [place._replace(plot=place.named_by(naming) if place.named_by(PLOT_LEVELS) else "") for place in places]


def _spellings(column: list[str]) -> dict[str, str]:
    """The commonest spelling of each cell, so that `FEN` and `Fen.` are no further sites."""
    counts = Counter(column)
    # In a column of whole numbers 1.0 is 1. Beside 1.1 it is a name.
    are_whole = all(whole_number(cell).isdecimal() for cell in counts)
    commonest, spellings = dict[str, str](), {}
    for cell, _ in counts.most_common():
        tidy = whole_number(cell) if are_whole else " ".join(cell.split())
        spellings[cell] = commonest.setdefault(_folded(tidy), tidy)
        if spellings[cell] != tidy:
            log.warning("Took %r for another spelling of %r.", tidy, spellings[cell])
    return spellings


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _naming_levels(places: set[PlotPlace], levels: list[str]) -> list[str]:
    if not (naming := [level for level in levels if level in PLOT_LEVELS][:1]):
        return []
    at = levels.index(naming[0])
    for level in (*reversed(levels[:at]), *levels[at + 1 :]):
        cells = defaultdict(set)
        for place in places:
            cells[place.region, place.named_by(naming)].add(place.named_by([level]))
        if any(len(level_cells - {""}) > 1 for level_cells in cells.values()):
            naming.append(level)
    return naming


def date_text(row: Row) -> str:
    year, month, day = (row.cells[part] for part in DATE_PARTS)
    if not is_blank(row.cells["date"]):
        return row.cells["date"]
    # `Year` may also count the years of an experiment.
    parts = [whole_number(part) for part in (year, month, "" if is_blank(month) else day)]
    return " ".join(part for part in parts if not is_blank(part)) if re.fullmatch(r"\d{4}", parts[0]) else ""


def levels_in(columns: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """The nesting columns among cells that are keyed by their headings."""
    cells = {column_of(heading, LEVELS): cell for heading, cell in columns.items() if cell}
    return tuple((level, cells[level]) for level in LEVELS if level in cells)


def plot_key(name: str) -> str:
    """`T1-2`, `t1 2` and `T1/2` are one plot."""
    return re.sub(r"[\s_/-]+", "_", _folded(name))


def nearest_dates(day: str, days: Sequence[str]) -> list[str]:
    """The dates that agree with `day` as far as both go, or else those closest to it within one visit."""
    if agreeing := [other for other in days if other.startswith(day) or day.startswith(other)]:
        return agreeing
    try:
        gaps = {other: abs(date.fromisoformat(other) - date.fromisoformat(day)).days for other in days}
    except ValueError:  # a year or a month alone
        return []
    return [other for other in days if gaps[other] == min(*gaps.values(), _DAYS_OF_A_VISIT)]


def refuse_merged_visits(visits: Sequence[Sequence[Row]]) -> None:
    """Stop where the rows of what would be one visit differ in an unread column that tells visits or plots apart.

    That is a column named for an occasion, or one that divides most plots in the same way, as a treatment does.
    """
    divisions: dict[str, list[tuple[frozenset[str], Row]]] = defaultdict(list)
    for rows in visits:
        columns = defaultdict(set)
        for row in rows:
            for heading, cell in unread_cells(row).items():
                columns[heading].add(cell)
        for heading, different in columns.items():
            if len(different) > 1:
                divisions[heading].append((frozenset(different), rows[0]))
    for heading, divided in divisions.items():
        words = heading_words(heading)
        (cells, count), *_ = Counter(cells for cells, _ in divided).most_common()
        is_of_photos = all("file" in row.headings for _, row in divided)
        crosses_plots = is_of_photos and count > max(1, len(visits) / 2)
        if not any(map(_OF_A_PHOTO.fullmatch, words)) and (crosses_plots or _OCCASIONS.issuperset(words)):
            row = next(row for row_cells, row in divided if row_cells == cells)
            raise unread_column(row, heading, sorted(cells))


def unread_cells(row: Row) -> dict[str, str]:
    """The filled cells that played no part in the row's place, by heading."""
    year = {} if date_text(row) else {row.headings.get("year", ""): row.cells["year"]}
    return {heading: cell for heading, cell in (row.others | year).items() if not is_blank(cell)}


def unread_column(row: Row, heading: str, cells: Sequence[str]) -> RetrievalError:
    return RetrievalError(
        f"{row.where}: this plot has rows with {cells[0]!r} and with {cells[1]!r} under {heading!r}, which is not "
        "read, so they would be merged. If they are different plots, head that column `block` or `subplot`. If they "
        "are different visits, give each a `date`. If they belong together, head it `note`."
    )
