"""From a survey's covers and its design to a summary."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import RetrievalError
from retrieval.estimation import wording
from retrieval.estimation.columns import Columns
from retrieval.estimation.community_means import CommunityMeans
from retrieval.estimation.covers import Covers
from retrieval.estimation.design import Design, Method
from retrieval.estimation.intervals import Contrast, Key, contrast_matrix, intervals, replicate_matrix
from retrieval.estimation.plan import EstimationPlan, plan_change, plan_means
from retrieval.estimation.summary import BETWEEN, FIGURES, MEASURE_FIGURES, PLOT_FIGURES, Community, Row, Summary

_SHOWN_AS_ZERO = 0.0005  # a share of the ground that a table rounds to 0.0%


def summarise(
    covers: Covers,
    by: Sequence[str] = (),
    change: str | None = None,
    unit: str | None = None,
    may_ask: bool = True,
    community: Community | None = None,
) -> Summary:
    """Mean cover for each group of the columns `by`, or its `change` along one more column.

    `unit` and `may_ask` are those of `Design`. With a `community`, its richness, diversity and turnover are
    summarised under the same design.
    """
    columns = Columns(covers.photos)
    last = [columns.heading(change)] if change else []
    headings = [*(heading for heading in dict.fromkeys(map(columns.heading, by)) if heading not in last), *last]
    if taken := [heading for heading in headings if heading in (*FIGURES, *MEASURE_FIGURES, BETWEEN)]:
        raise RetrievalError(f"A summary has a column {taken[0]!r} of its own. Rename that of the plot sheet.")
    design = Design(columns, headings, unit, may_ask)
    plan = plan_change(design, headings) if change else plan_means(design, headings)
    summary = Summary(headings, design.unit.name, is_change=bool(change))
    summary.rows = _rows(covers, design, headings, plan.contrasts, summary.is_change)
    summary.contrasts = _rows(covers, design, headings, plan.interactions, is_change=True)
    summary.changes = list(_plot_changes(covers, design, headings, plan))
    if community:
        means = CommunityMeans(community, design, headings)
        summary.community = community
        summary.diversity = means.diversity(plan, summary.is_change)
        summary.turnover = means.turnover(summary.turnover_columns)
    summary.notes = wording.notes(covers, design, plan, summary)
    overall = _rows(covers, design, [], {(): design.mean(range(len(covers.photos)))}, is_change=False)
    summary.methods = wording.methods(covers, design, plan, summary, overall)
    return summary


def _rows(
    covers: Covers, design: Design, headings: Sequence[str], groups: dict[Key, Contrast], is_change: bool
) -> list[Row]:
    if not groups:
        return []
    contrasts = list(groups.values())
    matrix = contrast_matrix(contrasts, len(covers.photos))
    is_measured = covers.is_measured(matrix)
    shape = len(contrasts), len(covers.names)
    figures, margins, below, above = np.full((4, *shape), np.nan)
    is_patchy = np.zeros(shape, bool)
    for chosen, values in ((is_measured, covers.corrected), (~is_measured, covers.mapped)):
        if chosen.any():
            found = intervals([contrasts[at] for at in np.flatnonzero(chosen)], values, covers.is_present, maximum=1)
            figures[chosen], below[chosen], above[chosen], is_patchy[chosen] = found
    if is_measured.any():
        estimate = covers.estimate(matrix[is_measured])
        margins[is_measured] = estimate.margins
        # Few plots with few points may agree by chance, but no mean is surer than its measuring.
        below[is_measured] = np.maximum(below[is_measured] + estimate.hidden_below, estimate.margins)
        above[is_measured] = np.maximum(above[is_measured] + estimate.hidden_above, estimate.margins)
        if not is_change:
            figures[is_measured] = covers.bounded(figures[is_measured])
    # A mean has one side, a change two, and a difference in changes four.
    sides = np.round(abs(matrix).sum(axis=1))[:, None]
    least, most = (-sides / 2, sides / 2) if is_change else (np.zeros_like(sides), sides)
    figures = figures.clip(least, most)
    lows, highs = (figures - below).clip(least, most), (figures + above).clip(least, most)
    tables = [figures, np.minimum(margins, most - least), lows, highs, matrix @ covers.mapped]
    points = (covers.points(matrix) * is_measured).astype(int).tolist()
    unanswered = _percent(np.where(is_measured, covers.unanswered(matrix), np.nan))
    levels = np.where(is_measured[:, None], abs(matrix) @ covers.corrected, abs(matrix) @ covers.mapped) / sides
    is_scarce = (levels if is_change else figures) < _SHOWN_AS_ZERO
    notes = wording.row_notes(contrasts, is_measured, np.isnan(lows), is_patchy, is_scarce)

    keys, rows = (*headings, *FIGURES), []
    for at, (cells, *columns) in enumerate(zip(groups, *map(_percent, tables), notes, strict=True)):
        sizes = design.sizes(contrasts[at])
        rows += [
            dict(zip(keys, (*cells, name, *sizes, *numbers, points[at], unanswered[at], note), strict=True))
            for name, *numbers, note in zip(covers.names, *columns, strict=True)
        ]
    return rows


def _plot_changes(covers: Covers, design: Design, headings: Sequence[str], plan: EstimationPlan) -> Iterator[Row]:
    """Of the changes that are paired."""
    paired = {cells: found.contrast for cells, found in plan.changes.items() if found.method is Method.PAIRED}
    if not paired:
        return
    count = len(covers.photos)
    replicates = [(cells, *item) for cells, [term] in paired.items() for item in term.replicates.items()]
    differences = replicate_matrix([weights for _, _, weights in replicates], count)
    is_measured = covers.is_measured(contrast_matrix(list(paired.values()), count))
    is_measured = np.repeat(is_measured, [len(term.replicates) for [term] in paired.values()])[:, None]
    before, after = (
        np.where(is_measured, covers.bounded(side @ covers.corrected), side @ covers.mapped)
        for side in ((-differences).maximum(0), differences.maximum(0))
    )
    mapped = differences @ covers.mapped
    unbiased = np.where(is_measured, differences @ covers.corrected, mapped)
    tables = map(_percent, (before, after, after - before, unbiased, mapped))
    keys = (*headings, *PLOT_FIGURES)
    for (cells, key, weights), *columns in zip(replicates, *tables, strict=True):
        label = design.label(key, weights)
        for figures in zip(covers.names, *columns, strict=True):
            yield dict(zip(keys, (*cells, label, *figures), strict=True))


def _percent(shares: Floats) -> list[Any]:
    """As nested lists, with None for NaN."""
    percent = (
        np.round(np.round(100 * shares, 9), 3) + 0.0
    )  # twice, or two sums of one figure may fall either side of a tie
    return np.where(np.isnan(percent), np.array(None), percent).tolist()
