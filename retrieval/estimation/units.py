"""Which of a plot sheet's places is the replicate: the experimental unit, that was given the treatment."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.estimation.columns import Columns, treatment_columns, values_within
from retrieval.estimation.intervals import Key
from retrieval.inputs.headings import column_of, heading_key, heading_words
from retrieval.inputs.plots import LEVELS, PLOT_LEVELS
from retrieval.results.photo import Photo

# What a plot may lie in within its site, from the largest.
_ENCLOSING = ("block", "pair", "stand", "paddock", "enclosure", "exclosure", "transect")
_NUMBERING = {"id", "name", "number", "no", "nr", "code"}
# A column `exclosure` with such cells says how a plot is treated, and not which exclosure it is in.
_STATES = {"yes", "no", "y", "n", "true", "false", "in", "out", "inside", "outside", "open", "closed", "fenced"}
_STATES |= {"unfenced", "grazed", "ungrazed", "control", "exclosure"}
_NO_PLACES = {"observer", "recorder", "surveyor", "photographer", "camera", "note", "notes", "comment", "comments"}
_NO_PLACES |= {"remark", "remarks", "weather", "time"}


class Level(NamedTuple):
    """One kind of place."""

    name: str
    keys: Sequence[Key]  # for each photo, which one it is in


class OpenDesignError(RetrievalError):
    """The plot sheet fits more than one design."""


def levels_of(columns: Columns) -> list[Level]:
    """From the site down to the quadrat. Numbering may start again within each larger place."""
    site_headings = [heading for heading in columns.from_sheet if column_of(heading, LEVELS) == "site"]
    paths: list[Key] = list(zip(columns.cells("region"), *map(columns.cells, site_headings), strict=True))
    levels = [Level("site", paths)]
    for noun in _ENCLOSING:
        for heading in columns.from_sheet:
            if set(heading_words(heading)) - _NUMBERING != {noun}:
                continue
            cells = columns.cells(heading)
            if not _STATES.issuperset(cell.casefold() for cell in cells if cell):
                paths = [(*path, cell) for path, cell in zip(paths, cells, strict=True)]
                # A plot that lies in none, as a control outside the exclosures, stands by itself.
                keys = [path if path[-1] else plot for path, plot in zip(paths, columns.plots, strict=True)]
                levels.append(Level(heading, keys))
    return [*levels, Level("plot", columns.plots), Level("quadrat", columns.quadrats)]


def unit_names(photos: Sequence[Photo]) -> list[str]:
    """Those that a page may offer."""
    columns = Columns(photos)
    places = [level.name for level in levels_of(columns) if len(set(level.keys)) > 1]
    others = [name for name in columns.from_sheet if not column_of(name, LEVELS) and not columns.is_occasion(name)]
    return list(dict.fromkeys([*places, *others]))


def named_unit(columns: Columns, levels: Sequence[Level], name: str) -> Level:
    """The unit that a person chose, by any column."""
    wanted = heading_key(name if column_of(name, LEVELS) in ("", "block", "subplot") else column_of(name, LEVELS))
    if level := next((level for level in levels if heading_key(level.name) in (wanted, heading_key(name))), None):
        if level.name == "site" and not any(map(any, level.keys)):
            columns.heading(name)  # says which columns there are
        return level
    heading = columns.heading(name)
    cells = columns.cells(heading)
    if blanks := cells.count(""):
        raise RetrievalError(f"{heading} can't be the replicate, since {blanks:,} of the photos have none.")
    divides_plots = any(len(found) > 1 for found in values_within(columns.plots, cells).values())
    within = columns.plots if divides_plots else levels[0].keys
    return Level(heading, [(*place, cell) for place, cell in zip(within, cells, strict=True)])


def possible_units(columns: Columns, levels: Sequence[Level], compared: Sequence[str]) -> list[Level]:
    """The largest first. There are several only where the sheet does not say which was given the treatment.

    `compared` are the headings that a summary goes by.
    """
    places = [heading for heading in compared if is_place(heading, levels)]
    cells = list(zip([""] * len(columns.photos), *map(columns.cells, places), strict=True))
    # The replicates of a summary by block lie within the block.
    site, *within_site = levels
    unit = next((level for level in within_site if not _is_nested(cells, level.keys)), levels[-1])
    if _is_nested(cells, unit.keys):
        return [unit]

    asked = [heading for heading in compared if heading not in places and not columns.is_occasion(heading)]
    treatments = [
        columns.cells(heading) for heading in (*asked, *treatment_columns(columns.from_sheet)) if heading not in places
    ]
    treatments = [values for values in treatments if len(set(values) - {""}) > 1]
    if not _is_nested(cells, site.keys):
        if any(_is_nested(site.keys, values) for values in treatments):
            return [site]
        for values in map(columns.cells, asked):
            # Each site has several treatments, and a treatment's plots there may lie inside one fence.
            if len(set(values) - {""}) > 1 and _is_nested(unit.keys, values):
                units = values_within(list(zip(site.keys, values, strict=True)), unit.keys)
                return [site, unit] if any(len(found) > 1 for found in units.values()) else [site]
    others = [
        named_unit(columns, levels, heading)
        for heading in columns.from_sheet
        if heading not in compared and any(_may_be_unit(columns, heading, unit, columns.cells(name)) for name in asked)
    ]
    return [*sorted(others, key=lambda level: len(set(level.keys))), unit]


def is_place(heading: str, levels: Sequence[Level]) -> bool:
    return heading in ("region", "photo", *(level.name for level in levels)) or (
        column_of(heading, LEVELS) in ("site", *PLOT_LEVELS)
    )


def _may_be_unit(columns: Columns, heading: str, unit: Level, treatments: Sequence[str]) -> bool:
    """Whether a column of unknown meaning, such as `field`, gathers the units of each treatment into several sets."""
    if _NO_PLACES.intersection(heading_words(heading)) or treatment_columns([heading]) or columns.is_occasion(heading):
        return False
    cells = columns.cells(heading)
    if not (all(cells) and _is_nested(unit.keys, cells) and _is_nested(cells, treatments)):
        return False
    sets = Counter(treatment for treatment, _ in set(zip(treatments, cells, strict=True)))
    sizes = [len(units) for units in values_within(cells, unit.keys).values()]
    return len(sets) > 1 and min(sets.values()) > 1 and 2 * sum(size > 1 for size in sizes) > len(sizes)


def _is_nested(inner: Sequence[object], outer: Sequence[object]) -> bool:
    """Whether each value of `inner` goes with only one of `outer`."""
    return all(len(found) <= 1 for found in values_within(inner, outer).values())
