"""Which means, changes and differences in changes a summary gives. No figure is looked at here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations

from retrieval.base.errors import RetrievalError
from retrieval.estimation.columns import treatment_columns
from retrieval.estimation.design import Comparison, Design, Ends
from retrieval.estimation.intervals import Contrast, Key
from retrieval.estimation.units import is_place
from retrieval.inputs.headings import heading_words

_MOST_TO_PAIR = 6  # more groups than this are each compared only with the first
_WITHIN_THE_YEAR = {"date", "day", "month", "season"}


class NoChangeError(RetrievalError):
    """No group has both ends of a change."""


@dataclass
class EstimationPlan:
    """The keys are the cells of a summary's columns."""

    contrasts: dict[Key, Contrast] = field(default_factory=dict)  # the means, or the changes
    changes: dict[Key, Comparison] = field(default_factory=dict)
    differences_in_changes: dict[Key, Comparison] = field(default_factory=dict)
    ends: list[Ends] = field(default_factory=list)
    without_change: list[Key] = field(default_factory=list)  # groups that have only one value of the change's column
    blank: int = 0  # photos that have no value of it

    @property
    def interactions(self) -> dict[Key, Contrast]:
        return {cells: comparison.contrast for cells, comparison in self.differences_in_changes.items()}


def plan_means(design: Design, headings: Sequence[str], among: Sequence[int] | None = None) -> EstimationPlan:
    """`among` are the numbers of the photos that count, by default all."""
    return EstimationPlan(
        {cells: design.mean(photos) for cells, photos in design.columns.groups(headings, among).items()}
    )


def plan_change(design: Design, headings: Sequence[str], among: Sequence[int] | None = None) -> EstimationPlan:
    """From the last column's first value to each later one, in each group of the other columns."""
    plan, along = EstimationPlan(), headings[-1]
    in_season = design.columns.is_occasion(along) and _WITHIN_THE_YEAR.isdisjoint(heading_words(along))
    groups: dict[Key, dict[str, list[int]]] = defaultdict(dict)
    for (*cells, value), photos in design.columns.groups(headings, among).items():
        if value:
            groups[tuple(cells)][value] = photos
        else:
            plan.blank += len(photos)
    for group, values in groups.items():
        (first, before), *later = values.items()
        if not later:
            plan.without_change.append(group)
        for value, after in later:
            plan.ends.append(ends := design.ends(before, after, in_season))
            change = design.difference(design.mean(ends.before), design.mean(ends.after))
            plan.changes[*group, f"{first} to {value}"] = change
    if not plan.changes:
        raise NoChangeError(f"No group of photos has two values of {along}, so there is no change to give.")
    plan.contrasts = {cells: change.contrast for cells, change in plan.changes.items()}
    plan.differences_in_changes = _differences_in_changes(design, headings, plan.contrasts)
    return plan


def _differences_in_changes(
    design: Design, headings: Sequence[str], changes: dict[Key, Contrast]
) -> dict[Key, Comparison]:
    """Between the treatments, wherever the other columns agree."""
    by = headings[:-1]
    factors = [heading for heading in by if not is_place(heading, design.levels)]
    enclosures = [heading for heading in by if heading in ("region", *(level.name for level in design.levels[:-2]))]
    if not (candidates := treatment_columns(factors) or factors or enclosures):
        return {}
    at = headings.index(candidates[0])
    alike: dict[Key, list[Key]] = defaultdict(list)
    for cells in changes:
        if cells[at]:
            alike[*cells[:at], *cells[at + 1 :]].append(cells)
    differences = {}
    for groups in alike.values():
        pairs = (
            combinations(groups, 2) if len(groups) <= _MOST_TO_PAIR else ((groups[0], cells) for cells in groups[1:])
        )
        for first, second in pairs:
            cells = (*first[:at], f"{second[at]} minus {first[at]}", *first[at + 1 :])
            differences[cells] = design.difference(changes[first], changes[second])
    return differences
