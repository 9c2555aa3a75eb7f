"""The columns that a summary can go by, with their cells tidied and put in order."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

from retrieval.base.errors import RetrievalError
from retrieval.inputs.cells import plain_number
from retrieval.inputs.headings import column_of, heading_key, heading_words
from retrieval.inputs.plots import LEVELS, PlotPlace, levels_in
from retrieval.results.photo import Photo

_BUILT_IN = ("year", "date", "plot", "region", "photo")
_OCCASIONS = {"year", "date", "month", "day", "season", "visit", "round", "survey", "campaign", "census", "period"}
_TREATMENTS = {"treatment", "treatments", "treat", "trt", "management", "regime"}
_BLANKS = ("", "NA", "N/A", "#N/A")  # "none" and "-" can be treatments
_BASELINE = re.compile(r"(?i)(before|baseline|pre(?![a-z])|pre(treat|burn|fire|graz)|control|ctrl|untreated|none\b)")
_CALENDAR = [
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december", "spring", "summer", "autumn", "fall", "winter"),
]
_NUMBER = re.compile(r"((?:^-)?\d{1,18}(?:[.,]\d{1,18})?|^[.,]\d{1,18})")


def columns_of(photos: Sequence[Photo]) -> list[str]:
    """The plot sheet's own first."""
    from_sheet = list(dict.fromkeys(heading for photo in photos for heading in photo.sheet_columns))
    taken = set(map(heading_key, from_sheet))
    has_dates, has_regions = any(photo.date for photo in photos), any(photo.region for photo in photos)
    is_filled = {"year": has_dates, "date": has_dates, "region": has_regions}
    return from_sheet + [name for name in _BUILT_IN if is_filled.get(name, True) and name not in taken]


def treatment_columns(headings: Iterable[str]) -> list[str]:
    return [heading for heading in headings if _TREATMENTS.intersection(heading_words(heading))]


class Columns:
    """Of some photos. `notes` says what was tidied in the columns that have been read so far."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        self.photos, self.headings = photos, columns_of(photos)
        given = {heading for photo in photos for heading in photo.sheet_columns}
        self.from_sheet = [heading for heading in self.headings if heading in given]
        self.notes: dict[str, list[str]] = defaultdict(list)  # by heading
        self._cells: dict[str, list[str]] = {}

    def heading(self, name: str) -> str:
        """As the sheet spells it."""
        if found := next((heading for heading in self.headings if heading_key(heading) == heading_key(name)), None):
            return found
        # A sheet's sites became its regions, unless it had both.
        if column_of(name, LEVELS) == "site" and "region" in self.headings:
            return "site"
        raise RetrievalError(f"The survey has no column {name!r}. It has: {', '.join(self.headings)}.")

    def cells(self, heading: str) -> list[str]:
        """One for each photo."""
        if heading not in self._cells:
            self._cells[heading] = self._read(heading) if heading in self.from_sheet else self._built_in(heading)
        return self._cells[heading]

    def groups(self, headings: Sequence[str], among: Sequence[int] | None = None) -> dict[tuple[str, ...], list[int]]:
        """The numbers of the photos that have each combination of these columns' values, in the values' order.

        `among` are the numbers of the photos that count, by default all.
        """
        columns, ranks = list(map(self.cells, headings)), list(map(self.ranks, headings))
        groups = defaultdict(list)
        for photo in range(len(self.photos)) if among is None else among:
            groups[tuple(cells[photo] for cells in columns)].append(photo)
        return {key: groups[key] for key in sorted(groups, key=lambda key: list(map(dict.__getitem__, ranks, key)))}

    @cached_property
    def quadrats(self) -> list[tuple[str, ...]]:
        """Each photo's smallest named place, with its region. A photo of no known plot is one by itself."""
        return self._places([photo.plot or "" for photo in self.photos])

    @cached_property
    def plots(self) -> list[tuple[str, ...]]:
        """The same for the whole plot that a quadrat lies in."""
        wholes = {}
        for photo in self.photos:
            if photo.plot and photo.plot not in wholes:
                wholes[photo.plot] = PlotPlace(photo.plot, levels=levels_in(photo.sheet_columns)).whole
        return self._places([wholes.get(photo.plot or "", "") for photo in self.photos])

    def is_occasion(self, heading: str) -> bool:
        """Whether it tells visits apart, and not places."""
        if _is_named_as_occasion(heading):
            return True
        values = values_within(self.quadrats, self.cells(heading))
        return 2 * sum(len(cells) > 1 for cells in values.values()) > len(values)

    def ranks(self, heading: str) -> dict[str, int]:
        """Each value's place: by number, by date for occasions, and otherwise with any baseline first."""
        values = sorted(set(self.cells(heading)), key=_natural_key)
        filled = list(filter(None, values))
        if not all(map(_NUMBER.match, filled)) and self.is_occasion(heading):
            dates = values_within(self.cells(heading), [photo.date or "" for photo in self.photos])
            if all(dates[value] for value in filled):
                values.sort(key=lambda value: min(dates[value], default=""))
        return {value: rank for rank, value in enumerate(values)}

    def _built_in(self, heading: str) -> list[str]:
        match heading:
            case "year":
                return [(photo.date or "")[:4] for photo in self.photos]
            case "date":
                return [photo.date or "" for photo in self.photos]
            case "region" | "site":
                return [photo.region or "" for photo in self.photos]
            case "plot":
                needs_region = len(set(self.plots)) > len({name for _, name in self.plots})
                return [f"{region} {name}".strip() if needs_region else name for region, name in self.plots]
            case _:
                return [photo.quadrat_id for photo in self.photos]

    def _read(self, heading: str) -> list[str]:
        given = [" ".join(photo.sheet_columns.get(heading, "").split()) for photo in self.photos]
        commonest: dict[str, str] = {}
        spellings = {}
        for cell, _ in Counter(given).most_common():
            spellings[cell] = "" if cell in _BLANKS else commonest.setdefault(_spelling_key(cell), cell)
        if merged := [f"{cell!r} as {kept!r}" for cell, kept in spellings.items() if kept and cell != kept]:
            self.notes[heading].append(f"Spellings of {heading} were taken as one: {listed(merged)}.")
        cells = [spellings[cell] for cell in given]
        return cells if _is_named_as_occasion(heading) else self._filled(heading, cells)

    def _filled(self, heading: str, cells: list[str]) -> list[str]:
        """A plot keeps its treatment, though it may be typed only on its first row."""
        blanks = cells.count("")
        for places in (self.quadrats, self.plots):
            values = values_within(places, cells)
            if all(len(found) <= 1 for found in values.values()):
                cells = [next(iter(values[place]), "") for place in places]
        if filled := blanks - cells.count(""):
            self.notes[heading].append(f"Photos with no {heading} that took the one of their plot: {filled:,}.")
        return cells

    def _places(self, names: Sequence[str]) -> list[tuple[str, ...]]:
        """Names such as 01 and 1 are one plot, unless both were visited in the same month.

        The earliest visit's spelling is kept, so that a later season changes no earlier row.
        """
        months: dict[tuple[str, str], dict[str, set[str]]] = defaultdict(dict)
        keys = {name: _plot_key(name) for name in set(names)}
        for photo, name in zip(self.photos, names, strict=True):
            months[photo.region or "", keys[name]].setdefault(name, set()).add((photo.date or "")[:7])
        kept: dict[tuple[str, str], str] = {}
        for (region, _), spellings in months.items():
            visits = [month for visited in spellings.values() for month in visited]
            if len(visits) == len(set(visits)):
                first, *others = sorted(spellings, key=lambda name: min(spellings[name]))
                kept |= {(region, other): first for other in others}
        if kept and not self.notes[""]:
            merged = [f"{name!r} as {first!r}" for (_, name), first in kept.items()]
            self.notes[""].append(f"Spellings of a plot's name were taken as one plot: {listed(merged)}.")
        regions = [photo.region or "" for photo in self.photos]
        return [
            (region, kept.get((region, name), name) or photo.quadrat_id)
            for photo, region, name in zip(self.photos, regions, names, strict=True)
        ]


def values_within(groups: Sequence[Hashable], values: Sequence[Hashable]) -> dict[Any, set[Any]]:
    """The values that each group has, other than blanks. Both are given for each photo."""
    found: dict[Hashable, set[Hashable]] = {group: set() for group in groups}
    for group, value in zip(groups, values, strict=True):
        if value:
            found[group].add(value)
    return found


def listed(items: Sequence[str], most: int = 6) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def _is_named_as_occasion(heading: str) -> bool:
    return _OCCASIONS.issuperset(heading_words(heading))


def _spelling_key(cell: str) -> str:
    """Signs stay, since +N and -N are two treatments."""
    if (number := plain_number(cell)) is not None and not re.search(r"[.,]\d*[1-9]0+$|[eE]", cell):
        return repr(number)
    text = unicodedata.normalize("NFKC", cell).casefold().rstrip(". ")
    return re.sub(r"[\s_]+|(?<=[^\W\d_]{2})-(?=[^\W\d_]{2})", " ", text)


def _plot_key(name: str) -> str:
    text = re.sub(r"(?<![\d.])0+(?=\d)", "", name.casefold())
    return re.sub(r"(?<=\w)[\s_/-]+(?=\w)", "_", re.sub(r"(?<=[^\W\d_])[\s_/-]+(?=\d)", "", text))


def _natural_key(text: str) -> list[tuple[int, float, str]]:
    """Year 2 comes before year 10, 0.25 before 0.5, and May before June."""
    if _BASELINE.match(text):
        return [(-1, 0, text)]
    key = []
    for at, part in enumerate(_NUMBER.split(text)):
        word = part.strip().casefold()
        if at % 2:
            key.append((0, float(word.replace(",", ".")), ""))
        elif months := [rank for rank, name in enumerate(_CALENDAR) if word in (name, name[:3])]:
            key.append((1, months[0], ""))
        elif word:
            key.append((2, 0, word))
    return [*key, (-1, 0, text)]
