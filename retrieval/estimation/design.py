"""A study's design: how photos are averaged into replicates, and how two sets of replicates are compared."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeVar

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.estimation.columns import Columns
from retrieval.estimation.intervals import Contrast, Key, Replicates, Term, contrast_matrix
from retrieval.estimation.seasons import same_season
from retrieval.estimation.units import Level, OpenDesignError, levels_of, named_unit, possible_units
from retrieval.results.photo import Photo

Group = TypeVar("Group", bound=Hashable)


class Method(Enum):
    PAIRED = auto()
    STRATIFIED = auto()  # separate replicates, compared within each block
    SEPARATE = auto()


class Comparison(NamedTuple):
    contrast: Contrast
    method: Method
    level: str  # what it is paired or stratified by
    left_out: int = 0  # the places of that level that have only one of its two sides


class Ends(NamedTuple):
    """The photos at the two ends of a change, by their numbers."""

    before: list[int]
    after: list[int]
    unrevisited: int = 0  # places that were left out for having only one end
    off_season: int = 0  # photos that were left out for having no partner in their season
    is_across_seasons: bool = False  # none had one, so all were kept


class Design:
    """Photos go by their numbers among those of `columns`.

    Parameters:
        compared: The headings that the summary goes by.
        unit: The column that names the replicates. By default the plot sheet tells.
        may_ask: Where the sheet leaves that open, whether to raise `OpenDesignError`, or to take the largest unit,
            whose intervals hold in either case.
    """

    def __init__(
        self, columns: Columns, compared: Sequence[str], unit: str | None = None, may_ask: bool = True
    ) -> None:
        self.columns, self.levels = columns, levels_of(columns)
        units = [named_unit(columns, self.levels, unit)] if unit else possible_units(columns, self.levels, compared)
        if len(units) > 1 and may_ask:
            largest, smallest = units[0].name, units[-1].name
            raise OpenDesignError(
                f"The plot sheet does not say what was given each treatment. Choose {smallest} as the replicate if "
                f"each {smallest} got its own, or {largest} if those of a {largest} got theirs together.",
                terminal_advice=f'Add --unit "{smallest}" or --unit "{largest}".',
            )
        self.unit, self.other_units = units[0], units[1:]
        self.divides_plots = len(set(zip(columns.plots, self.unit.keys, strict=True))) > len(set(columns.plots))
        self._dates = [photo.date or "" for photo in columns.photos]

    def mean(self, photos: Sequence[int]) -> Contrast:
        """A replicate is the mean of its plots, a plot of its quadrats, a quadrat of its visits."""
        nesting = self.columns.plots, self.columns.quadrats, self._dates
        return [Term(1, {key: self._weights(part, nesting) for key, part in _grouped(photos, self.unit.keys).items()})]

    def _weights(self, photos: Sequence[int], nesting: Sequence[Sequence[Hashable]]) -> dict[int, float]:
        if len(photos) == 1:
            return {photos[0]: 1}
        if not nesting:
            areas = [self.columns.photos[photo].area or 0 for photo in photos]
            areas = areas if all(areas) else [1] * len(photos)
            total = sum(areas)
            return {photo: area / total for photo, area in zip(photos, areas, strict=True)}
        return _mean([self._weights(part, nesting[1:]) for part in _grouped(photos, nesting[0]).values()])

    def ends(self, before: list[int], after: list[int], in_season: bool) -> Ends:
        """Like with like: the quadrats that both ends have, and with `in_season` at the same time of the year."""
        first, second = _grouped(before, self.columns.quadrats), _grouped(after, self.columns.quadrats)
        shared = _shared(first, second)
        pairs = [(first[key], second[key]) for key in shared] or [(before, after)]
        unrevisited = len(first) + len(second) - 2 * len(shared) if shared else 0
        before = [photo for photos, _ in pairs for photo in photos]
        after = [photo for _, photos in pairs for photo in photos]
        years = [{self._dates[photo][:4] for photo in photos} for photos in (before, after)]
        if not in_season or years[0] & years[1]:
            return Ends(before, after, unrevisited)
        kept: tuple[list[int], list[int]] = [], []
        for pair in pairs:
            first_dates, second_dates = ({self._dates[photo] for photo in photos} for photos in pair)
            for end, photos, dates in zip(
                kept, pair, same_season(first_dates, second_dates, bool(shared)), strict=True
            ):
                end += [photo for photo in photos if self._dates[photo] in dates]
        if not kept[0]:
            return Ends(before, after, unrevisited, is_across_seasons=True)
        return Ends(*kept, unrevisited, len(before) + len(after) - sum(map(len, kept)))

    def difference(self, first: Contrast, second: Contrast) -> Comparison:
        """The second less the first: paired by replicate or by block where they share those, and else by Welch."""
        if len(first) == len(second) == 1:
            before, after = first[0].replicates, second[0].replicates
            if _shared(before, after):
                return _paired(before, after, self.unit.name)
            for level in reversed(self.levels):
                if comparison := _within_blocks(before, after, level):
                    return comparison
        negated = [Term(-coefficient, replicates) for coefficient, replicates in first]
        return Comparison([*negated, *second], Method.SEPARATE, self.unit.name)

    def sizes(self, contrast: Contrast) -> tuple[int, int]:
        """How many plots a figure rests on, and how many replicates or pairs of them."""
        replicates = [weights for term in contrast for weights in term.replicates.values()]
        plots = self.columns.plots
        return len({plots[photo] for weights in replicates for photo in weights}), len(replicates)

    def label(self, key: Key, photos: Iterable[int]) -> str:
        """A replicate's name, which is that of its plot if it is one plot."""
        plots = {self.columns.plots[photo] for photo in photos}
        is_plot = len(plots) == 1 and not self.divides_plots
        return " ".join(filter(None, plots.pop() if is_plot else key))


def photo_priorities(photos: Sequence[Photo], by: Sequence[str]) -> Floats:
    """How much each photo matters, if the groups of these columns matter alike, and so do a group's replicates."""
    columns = Columns(photos)
    headings = list(dict.fromkeys(map(columns.heading, by)))
    design = Design(columns, headings, may_ask=False)
    means = [design.mean(group) for group in columns.groups(headings).values()]
    return np.asarray(contrast_matrix(means, len(photos)).sum(axis=0))


def _grouped(photos: Iterable[int], keys: Sequence[Group]) -> dict[Group, list[int]]:
    groups = defaultdict(list)
    for photo in photos:
        groups[keys[photo]].append(photo)
    return dict(groups)


def _mean(parts: Collection[Mapping[int, float]]) -> dict[int, float]:
    return {photo: weight / len(parts) for part in parts for photo, weight in part.items()}


def _shared(first: Collection[Key], second: Collection[Key]) -> list[Key]:
    """None where so few are shared that pairing would throw most of the study away."""
    shared, fewest = [key for key in first if key in second], min(len(first), len(second))
    return shared if len(shared) >= max(fewest / 2, min(fewest, 2)) else []


def _paired(before: Replicates, after: Replicates, level: str) -> Comparison:
    differences = {
        key: {photo: -weight for photo, weight in before[key].items()} | dict(after[key])
        for key in _shared(before, after)
    }
    return Comparison([Term(1, differences)], Method.PAIRED, level, len(before) + len(after) - 2 * len(differences))


def _within_blocks(before: Replicates, after: Replicates, level: Level) -> Comparison | None:
    """None unless each replicate lies in one place of this level, and the two sides share several of those."""
    sides: list[dict[Key, dict[Key, Mapping[int, float]]]] = []
    for replicates in (before, after):
        sides.append(defaultdict(dict))
        for key, weights in replicates.items():
            if len(blocks := {level.keys[photo] for photo in weights}) > 1:
                return None
            sides[-1][blocks.pop()][key] = weights
    if len(shared := _shared(*sides)) < 2:
        return None
    if min(len(side[block]) for side in sides for block in shared) < 2:
        first, second = ({block: _mean(replicates.values()) for block, replicates in side.items()} for side in sides)
        return _paired(first, second, level.name)
    terms = [
        Term(sign / len(shared), side[block]) for sign, side in zip((-1, 1), sides, strict=True) for block in shared
    ]
    return Comparison(terms, Method.STRATIFIED, level.name, sum(map(len, sides)) - 2 * len(shared))
