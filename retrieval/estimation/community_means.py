"""Richness, diversity and turnover by group, under the design of a summary's cover."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.estimation import wording
from retrieval.estimation.design import Design
from retrieval.estimation.intervals import Contrast, Key, contrast_matrix, intervals
from retrieval.estimation.plan import EstimationPlan, NoChangeError, plan_change, plan_means
from retrieval.estimation.summary import MEASURE_FIGURES, TURNOVER_FIGURES, Community, Row

_SHARES = ("simpson", "turnover", "sure_turnover")  # these lie between 0 and 1


class CommunityMeans:
    """Each photo stands for its whole visit, so that the design weighs visits as it does for cover."""

    def __init__(self, community: Community, design: Design, headings: Sequence[str]) -> None:
        self._design, self._headings = design, headings
        by_photo = {photo: row for row in community.visits for photo in community.photos_of[row["visit"]]}
        self._visits = [by_photo.get(photo.quadrat_id, {}) for photo in design.columns.photos]
        self._by_id = {row["visit"]: row for row in community.visits}

    def diversity(self, plan: EstimationPlan, is_change: bool) -> list[Row]:
        """Means, or changes and then their differences. `plan` is that of cover."""
        is_checked = np.array([visit.get("checked") == "yes" for visit in self._visits])
        # A change in confirmed richness would only show which year has been checked.
        counts = ["richness"] if is_change else ["richness", "confirmed_richness"]
        rows: dict[Key, list[Row]] = {cells: [] for cells in plan.contrasts | plan.interactions}
        for measures in (counts, ["shannon", "simpson"]):
            narrowed = self._narrowed(plan, self._having(measures[0]), is_change)
            groups = narrowed.contrasts | narrowed.interactions
            for cells, found in self._rows(self._headings, groups, measures, is_checked, is_change).items():
                rows.setdefault(cells, []).extend(found)
        return [row for group in rows.values() for row in group]

    def turnover(self, headings: Sequence[str]) -> list[Row]:
        """For each group of these columns, the last of which names the two years that its plots were compared in."""
        groups: dict[Key, Contrast] = {}
        for cells, photos in self._design.columns.groups(headings[:-1], self._having("turnover")).items():
            by_years = defaultdict(list)
            for photo in photos:
                visit = self._visits[photo]
                by_years[f"{visit['earlier_date'][:4]} to {visit['date'][:4]}"].append(photo)
            groups |= {(*cells, years): self._design.mean(by_years[years]) for years in sorted(by_years)}
        is_checked = np.array(list(map(self._are_both_checked, self._visits)))
        rows = self._rows(headings, groups, TURNOVER_FIGURES, is_checked, is_change=False)
        return [row for group in rows.values() for row in group]

    def _are_both_checked(self, visit: Row) -> bool:
        earlier = self._by_id.get(visit.get("earlier_visit"), {})
        return visit.get("checked") == earlier.get("checked") == "yes"

    def _having(self, measure: str) -> list[int]:
        return [photo for photo, visit in enumerate(self._visits) if visit.get(measure) is not None]

    def _narrowed(self, plan: EstimationPlan, photos: Sequence[int], is_change: bool) -> EstimationPlan:
        """The same plan for these photos alone."""
        if len(photos) == len(self._visits):
            return plan
        with suppress(NoChangeError):
            return (plan_change if is_change else plan_means)(self._design, self._headings, photos)
        return EstimationPlan()

    def _rows(
        self,
        headings: Sequence[str],
        groups: Mapping[Key, Contrast],
        measures: Sequence[str],
        is_checked: Floats,
        is_change: bool,
    ) -> dict[Key, list[Row]]:
        if not groups:
            return {}
        contrasts = list(groups.values())
        weights = abs(contrast_matrix(contrasts, len(self._visits)))
        sides = np.round(weights.sum(axis=1))  # a mean has one, a change two, and a difference in changes four
        checked = np.round(100 * (weights @ is_checked) / sides, 1).tolist()
        sizes = list(map(self._design.sizes, contrasts))
        rows: dict[Key, list[Row]] = {cells: [] for cells in groups}
        keys = (*headings, *MEASURE_FIGURES)
        for measure in measures:
            figures = self._estimates(contrasts, measure, sides[:, None], is_change)
            for at, (cells, (estimate, low, high, note)) in enumerate(zip(groups, figures, strict=True)):
                row = (*cells, measure, *sizes[at], estimate, low, high, checked[at], note)
                rows[cells].append(dict(zip(keys, row, strict=True)))
        return rows

    def _estimates(
        self, contrasts: Sequence[Contrast], measure: str, sides: Floats, is_change: bool
    ) -> list[tuple[float, float | None, float | None, str]]:
        """Each contrast's figure, the two ends of its interval, and its note."""
        values = np.array([[visit.get(measure) or 0] for visit in self._visits], float)
        maximum = 1 if measure in _SHARES else np.inf
        estimates, below, above, is_patchy = intervals(contrasts, values, maximum=maximum)
        most = maximum * sides / 2 if is_change else maximum * sides
        ends = np.hstack([estimates, estimates - below, estimates + above]).clip(-most if is_change else 0, most)
        figures = np.where(np.isnan(ends), np.array(None), ends.round(4) + 0.0).tolist()
        notes = wording.measure_notes(contrasts, np.isnan(below[:, 0]), is_patchy[:, 0])
        return [(estimate, low, high, note) for (estimate, low, high), note in zip(figures, notes, strict=True)]
