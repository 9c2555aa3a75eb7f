"""Mean cover and its change, with plots as the replicates."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import RetrievalError
from retrieval.base.words import counted
from retrieval.estimation.tally import Tally
from retrieval.inputs.headings import heading_key
from retrieval.survey.cover import UNNAMED_GROUND, UNNAMED_PLANT
from retrieval.survey.points import CANT_TELL
from retrieval.survey.records import ALL_PLANTS
from retrieval.survey.results import Photo
from retrieval.survey.review import Reviews
from retrieval.survey.survey import Survey
from retrieval.survey.taxonomy import Taxon

FIGURES = ("species", "plots", "cover", "margin", "low", "high", "map_cover", "points")
SKIPPED = "Skipped"
UNMEASURED = "No points have been named, so these are the map's own figures, and their error is unmeasured."
_OWN_COLUMNS: dict[str, Callable[[Photo], str | None]] = {
    "year": lambda photo: photo.date and photo.date[:4],
    "date": lambda photo: photo.date,
    "plot": lambda photo: photo.plot or photo.quadrat_id,
    "region": lambda photo: photo.region,
    "photo": lambda photo: photo.quadrat_id,
}
Row = dict[str, Any]


@dataclass
class Summary:
    """Cover is in percent, and a change in percentage points. A figure that can't be given is None."""

    columns: list[str]  # those that name a row's group; with a change, its column is the last
    rows: list[Row] = field(default_factory=list)  # with the keys `columns` and FIGURES
    changes: list[Row] = field(default_factory=list)  # each plot's own change
    notes: list[str] = field(default_factory=list)
    is_change: bool = False


class _Plots(NamedTuple):
    """Some plots, each as a weighted sum of photos."""

    names: list[str]
    weights: Floats  # plots by photos


def columns_of(photos: Sequence[Photo]) -> list[str]:
    """Those that a summary can go by, the plot sheet's own first."""
    theirs = list(dict.fromkeys(heading for photo in photos for heading in photo.sheet_columns))
    ours = [name for name, cell in _OWN_COLUMNS.items() if any(map(cell, photos))]
    return theirs + [name for name in ours if name not in map(heading_key, theirs)]


def cells_of(photos: Sequence[Photo], columns: Sequence[str]) -> tuple[list[str], list[tuple[str, ...]]]:
    """The columns as the sheet spells them, and each photo's cells. Cells that differ only in case are one group."""
    known = {heading_key(name): name for name in reversed(columns_of(photos))}
    if unknown := [name for name in columns if heading_key(name) not in known]:
        raise RetrievalError(f"The survey has no column {unknown[0]!r}. It has: {', '.join(columns_of(photos))}.")
    names, spellings = list(dict.fromkeys(known[heading_key(name)] for name in columns)), dict[object, str]()
    theirs = {heading for photo in photos for heading in photo.sheet_columns}

    def cell(photo: Photo, name: str) -> str:
        text = (photo.sheet_columns.get(name) if name in theirs else _OWN_COLUMNS[name](photo)) or ""
        return spellings.setdefault((name, text.casefold()), text) if name in theirs else text

    return names, [tuple(cell(photo, name) for name in names) for photo in photos]


def plot_weights(photos: Sequence[Photo], chosen: Sequence[int]) -> _Plots:
    """A plot's figure is the mean of its visits, and a visit's that of its photos, by area where they all have one."""
    plots: dict[str, dict[object, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number in chosen:
        photo = photos[number]
        name = " ".join(filter(None, (photo.region, photo.plot))) if photo.plot else photo.quadrat_id
        plots[name][photo.date].append(number)
    weights = np.zeros((len(plots), len(photos)))
    for row, visits in zip(weights, plots.values(), strict=True):
        for numbers in visits.values():
            areas = np.array([photos[number].area or 0 for number in numbers], float)
            row[numbers] = (areas / areas.sum() if areas.all() else 1 / len(numbers)) / len(visits)
    return _Plots(list(plots), weights)


class Summariser:
    """Every photo counts by the latest map, finished or not, so that learning never looks like change."""

    def __init__(self, survey: Survey, reviews: Reviews, groups: Callable[[Taxon], str] | None = None) -> None:
        self._all = [reviews[photo] for photo in survey.plots]
        self.reviews = [review for review in self._all if review.latest.is_scored and review.offered.cover]
        if not self.reviews:
            raise RetrievalError("No photo of this survey has a cover map to show yet.")
        self.photos, self.tally, taxonomy = [one.latest for one in self.reviews], Tally(self.reviews), reviews.taxonomy
        shares = [cover.shares() for review in self.reviews if (cover := review.offered.cover)]
        grounds = {UNNAMED_GROUND, *(one.name for own in shares for one in own if one.kind == "background")}
        grounds |= {one.name for one in taxonomy.species if one.background}
        grounds |= {one.name for review in self.reviews for one in review.points if one.background}
        names = sorted({*self.tally.names(), *(one.name for own in shares for one in own)})
        mapped = np.zeros((len(shares), len(names)))
        for row, own in zip(mapped, shares, strict=True):
            row[np.searchsorted(names, [one.name for one in own])] = [one.percent / 100 for one in own]

        def row_of(name: str) -> tuple[int, str]:
            if name in grounds or name == UNNAMED_PLANT:
                return {UNNAMED_PLANT: 1, UNNAMED_GROUND: 4}.get(name, 3), name
            return 0, groups(taxonomy.current(Taxon(name))) if groups else taxonomy.published(Taxon(name)).name

        own_rows, sample = list(map(row_of, names)), self.tally.sample(names)
        rows = sorted({*own_rows, (2, ALL_PLANTS)})
        parts = np.array([[own == row or (row[0] == 2 and own[0] < 2) for row in rows] for own in own_rows], float)
        sizes = (mapped + sample.means).sum(axis=0) @ parts
        order = sorted(range(len(rows)), key=lambda at: (rows[at][0], -sizes[at]))
        self.names = [rows[at][1] for at in order]
        self.sample, self.mapped = sample.summed(parts[:, order]), mapped @ parts[:, order]
        self._is_measured, self._unanswered = self.sample.weights.sum(axis=0) > 0, self.tally.unanswered()
        self._points = np.bincount(self.sample.photos, minlength=len(self.photos))

    def means(self, by: Sequence[str]) -> Summary:
        summary = Summary((grouped := self._grouped(by))[0])
        for cells, numbers in grouped[1].items():
            plots = plot_weights(self.photos, numbers)
            summary.rows += self._rows(dict(zip(summary.columns, cells, strict=True)), [plots.weights], is_change=False)
        summary.notes = self._notes(summary)
        return summary

    def change(self, by: Sequence[str], column: str) -> Summary:
        """From the column's first value to each later one: in the plots that have both, or else between two sets."""
        columns, groups = self._grouped([*(name for name in by if heading_key(name) != heading_key(column)), column])
        summary, unpaired = Summary(columns, is_change=True), 0
        levels: dict[tuple[str, ...], dict[str, _Plots]] = defaultdict(dict)
        for (*cells, level), numbers in groups.items():
            if level:
                levels[tuple(cells)][level] = plot_weights(self.photos, numbers)
        for own_cells, own in levels.items():
            (first, before), *later = own.items()
            for level, after in later:
                group = dict(zip(columns, (*own_cells, f"{first} to {level}"), strict=True))
                if not (both := [name for name in before.names if name in after.names]):
                    summary.rows += self._rows(group, [-before.weights, after.weights], is_change=True)
                    continue
                start, end = (one.weights[list(map(one.names.index, both))] for one in (before, after))
                unpaired += len(before.names) + len(after.names) - 2 * len(both)
                summary.rows += self._rows(group, [end - start], is_change=True)
                summary.changes += self._changes(group, both, start, end)
        if not summary.rows:
            raise RetrievalError(f"No group of photos has two values of {columns[-1]}, so there is no change to give.")
        summary.notes = self._notes(summary)
        if unpaired:
            summary.notes.append(f"Plots left out of a change, for having only one of its two ends: {unpaired:,}.")
        if not summary.changes:
            summary.notes.append(f"No plot has two values of {columns[-1]}, so separate plots are compared (Welch).")
        return summary

    def _grouped(self, by: Sequence[str]) -> tuple[list[str], dict[tuple[str, ...], list[int]]]:
        (columns, cells), groups = cells_of(self.photos, by), defaultdict(list)
        if taken := [name for name in columns if name in FIGURES]:
            raise RetrievalError(f"A summary has a column {taken[0]!r} of its own. Rename that of the plot sheet.")
        for number, own in enumerate(cells):
            groups[own].append(number)
        return columns, dict(sorted(groups.items(), key=lambda group: list(map(_naturally, group[0]))))

    def _covers(self, photos: Floats) -> Floats:
        """Corrected by the points only if all of these photos are, or the correction would pass for a difference."""
        return self._corrected if self._is_measured[photos != 0].all() else self.mapped

    @cached_property
    def _corrected(self) -> Floats:
        return self.sample.by_photo()

    def _rows(self, group: Row, sets: Sequence[Floats], is_change: bool) -> Iterator[Row]:
        """Of the sum of the means of one or two sets of plots."""
        photos = np.sum([plots.mean(axis=0) for plots in sets], axis=0)
        covers, (untold, skipped) = self._covers(photos), abs(photos) @ self._unanswered
        cover, half = photos @ covers, _half_interval([plots @ covers for plots in sets])
        # Nobody knows what a skipped point showed, so all of them may have been any one name.
        margin = self.sample.estimate(photos)[1] + skipped if covers is not self.mapped else cover * np.nan
        # Few plots with few points may agree by chance, but no mean is surer than its measuring.
        half = np.maximum(half, np.nan_to_num(margin))
        ends = np.array([cover, cover - half, cover + half])
        ends = ends if is_change else ends.clip(0, 1)
        shared = {"plots": sum(map(len, sets)), "points": int(self._points[photos != 0].sum())}
        for name, *figures in zip(self.names, ends[0], margin, *ends[1:], photos @ self.mapped, strict=True):
            yield self._row(group | shared | {"species": name}, figures)
        for name, share in ((CANT_TELL, untold), (SKIPPED, skipped)):
            if share and not is_change:
                yield self._row(group | shared | {"species": name}, [share, *[np.nan] * 4])

    @staticmethod
    def _row(known: Row, figures: Sequence[float]) -> Row:
        row = known | dict(zip(FIGURES[2:-1], map(_percent, figures), strict=True))
        return {name: row[name] for name in (*(key for key in known if key not in FIGURES), *FIGURES)}

    def _changes(self, group: Row, plots: Sequence[str], start: Floats, end: Floats) -> Iterator[Row]:
        covers = self._covers((start + end).sum(axis=0))
        tables = start @ covers, end @ covers, (end - start) @ covers, (end - start) @ self.mapped
        for plot, *rows in zip(plots, *tables, strict=True):
            for name, *figures in zip(self.names, *rows, strict=True):
                own = dict(zip(("before", "after", "change", "map_change"), map(_percent, figures), strict=True))
                yield group | {"plot": plot, "species": name} | own

    def _notes(self, summary: Summary) -> list[str]:
        tally, unmeasured = self.tally, int((~self._is_measured).sum())
        cases: Mapping[str, object] = {
            UNMEASURED: not self._is_measured.any(),
            f"No round of points has covered {counted(unmeasured, 'photo')} as framed now. A figure that includes "
            "any of them is the map's own and has no margin, so don't compare it with one that has. The next round "
            "will cover them.": unmeasured and self._is_measured.any(),
            f"Points that no longer count, since their frame has changed: {tally.void:,}.": tally.void,
            f'Points answered with "can\'t tell": {tally.untold:,}. The figures take them to be like the others. If '
            "they all hid one species, its cover is higher by up to the ground that they stand for.": tally.untold,
            f"Points that were skipped: {tally.skipped:,}. The margins are widened by the ground that they stand for. "
            'Name them, or answer "can\'t tell".': tally.skipped,
            f"Photos left out, as they are not scored, have no map or await a blind list: "
            f"{len(self._all) - len(self.reviews):,}.": len(self._all) - len(self.reviews),
            "Cover that a person typed is not used here, so that all plots are measured alike.": any(
                review.typed_cover for review in self.reviews
            ),
            "A group of one plot has no interval.": any(row["plots"] == 1 for row in summary.rows),
        }
        return [note for note, applies in cases.items() if applies]


def _half_interval(sets: Sequence[Floats]) -> Floats:
    """Student's for one set of plots, and Welch's for two. Each set is plots by names."""
    from scipy.special import stdtrit

    if min(map(len, sets)) < 2:
        return np.full(sets[0].shape[1], np.nan)
    variances = np.array([own.var(axis=0, ddof=1) / len(own) + 1e-30 for own in sets])
    freedom = variances.sum(axis=0) ** 2 / (variances**2 / [[len(own) - 1] for own in sets]).sum(axis=0)
    return stdtrit(freedom, 0.975) * np.sqrt(variances.sum(axis=0))


def _percent(share: float) -> float | None:
    return None if np.isnan(share) else round(100 * float(share), 3) + 0.0


def _naturally(text: str) -> list[tuple[int, str]]:
    """Year 2 comes before year 10, and what was before or is a control comes first."""
    if re.match(r"(?i)(before|pre|baseline|control)\b", text):
        return [(-2, text)]
    return [
        (int(part), "") if part.isdecimal() else (-1, part.casefold()) for part in re.findall(r"\d{1,18}|\D+", text)
    ]
