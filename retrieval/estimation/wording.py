"""A summary's notes and its methods, written from what was computed and from nothing else."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from retrieval.base.arrays import Mask
from retrieval.base.words import counted
from retrieval.estimation.columns import listed, values_within
from retrieval.estimation.covers import Covers
from retrieval.estimation.design import Comparison, Design, Method
from retrieval.estimation.intervals import Contrast
from retrieval.estimation.plan import EstimationPlan
from retrieval.estimation.seasons import SEASON_DAYS
from retrieval.estimation.summary import Row, Summary
from retrieval.estimation.units import is_place

UNMEASURED = "No points have been named, so these are the map's own figures, and their error is unmeasured."
MAP_ALONE = "by the map alone"
ONE_REPLICATE = "one replicate gives no interval"
TOO_RARE = "in too few plots for an interval"
PATCHY = "patchy, so the interval is widened"
SCARCE = "hardly found, so the interval is widened"
UNEVEN = "uneven between replicates, so the interval is widened"
MOSTLY_ZERO = "above 0 in too few replicates for an interval"
_MOST_LISTED = 4


def row_notes(
    contrasts: Sequence[Contrast], is_measured: Mask, lacks_interval: Mask, is_patchy: Mask, is_scarce: Mask
) -> list[list[str]]:
    """For each contrast and name. `is_measured` has the shape (contrasts,), and the others (contrasts, names)."""
    reasons = ("", ONE_REPLICATE, TOO_RARE, SCARCE, PATCHY)
    conditions = [_is_single(contrasts)[:, None], lacks_interval, is_patchy & is_scarce, is_patchy]
    codes = np.select(conditions, [1, 2, 3, 4])
    texts = [["; ".join(filter(None, (source, reason))) for reason in reasons] for source in (MAP_ALONE, "")]
    return np.array(texts, object)[is_measured[:, None].astype(int), codes].tolist()


def measure_notes(contrasts: Sequence[Contrast], lacks_interval: Mask, is_widened: Mask) -> list[str]:
    """For a measure of diversity or turnover. The arrays have the shape (contrasts,)."""
    return np.select(
        [_is_single(contrasts), lacks_interval, is_widened], [ONE_REPLICATE, MOSTLY_ZERO, UNEVEN], ""
    ).tolist()


def _is_single(contrasts: Sequence[Contrast]) -> Mask:
    return np.array([min(len(term.replicates) for term in contrast) < 2 for contrast in contrasts])


def notes(covers: Covers, design: Design, plan: EstimationPlan, summary: Summary) -> list[str]:
    tidied = [note for heading in ("", *summary.columns) for note in design.columns.notes[heading]]
    return [*_point_notes(covers), *_design_notes(design, plan, summary), *_change_notes(plan, summary), *tidied]


def _point_notes(covers: Covers) -> Iterator[str]:
    tally, uncovered = covers.tally, int((~covers.is_covered).sum())
    if not covers.is_covered.any():
        yield UNMEASURED
    elif uncovered:
        yield (
            f"No round of points has covered {counted(uncovered, 'photo')}. A figure that rests much on them is the "
            "map's own and has no margin, so don't compare it with one that has. Other margins allow for all that "
            "they could hide. The next round will cover them."
        )
    if untold := tally.untold - tally.unexplained.total():
        yield (
            f"Points answered with \"can't tell\": {untold:,}. They keep the map's guess, and their group's "
            "margins and intervals allow for all that they could hide."
        )
    if tally.unexplained:
        yield (
            f"Points whose code has no meaning yet: {tally.unexplained.total():,}, of the codes "
            f'{listed(list(tally.unexplained))}. They count as "can\'t tell" until you say what the codes mean.'
        )
    if tally.skipped:
        yield (
            f"Points that were skipped, unconfirmed or disputed: {tally.skipped:,}. They keep the map's guess, and "
            "their group's margins and intervals allow for all that they could hide. Name them to narrow those."
        )
    if tally.outside:
        yield f"Points that lie outside a frame that was set later: {tally.outside:,}. Those inside it still count."
    if grown := int((covers.is_covered & (covers.sample.unsampled[tally.picture_of] > 0.01)).sum()):
        yield (
            f"Photos whose frame now holds ground that earlier points could not fall on: {grown:,}. The margins allow "
            "for all that it could hide, and the next round will narrow them."
        )
    if twins := len(covers.photos) - len(tally.pictures):
        yield f"Photos that are the same picture as another: {twins:,}. Each counts as listed, and their points once."
    if covers.left_out:
        yield f"Photos left out, as they are not scored, have no map or await a blind list: {covers.left_out:,}."
    if any(review.typed_cover for review in covers.reviews):
        yield "Cover that a person typed is not used here, so that all plots are measured alike."


def _design_notes(design: Design, plan: EstimationPlan, summary: Summary) -> Iterator[str]:
    unit = design.unit.name
    if averaged := _averaged(design, plan):
        yield f"The replicate is the {unit}. Its {averaged} are averaged within each group, and count once."
    if design.other_units:
        yield (
            f"The plot sheet does not say whether each {design.other_units[-1].name} was given its treatment by "
            f"itself, so the {unit} is the replicate. Its intervals hold either way."
        )
    if any(len(term.replicates) < 2 for contrast in plan.contrasts.values() for term in contrast):
        yield f"A group of one {unit} has no interval."
    if not summary.is_change and _has_repeat_visits(design, plan):
        yield "Some plots have several visits in a group. Those are averaged, whatever their seasons."


def _change_notes(plan: EstimationPlan, summary: Summary) -> Iterator[str]:
    if not summary.is_change:
        return
    along, changes = summary.columns[-1], plan.changes.values()
    if plan.without_change:
        groups = [", ".join(cell or "(blank)" for cell in cells) for cells in plan.without_change]
        yield f"Groups left out, for having only one value of {along}: {listed(groups)}."
    if plan.blank:
        yield f"Photos left out, for having no {along}: {plan.blank:,}."
    if unpaired := sum(ends.unrevisited for ends in plan.ends) + sum(change.left_out for change in changes):
        yield f"Plots or blocks left out of a change, for having only one of its two ends: {unpaired:,}."
    if unpaired := sum(difference.left_out for difference in plan.differences_in_changes.values()):
        yield f"Blocks left out of a difference in changes, for having only one of its two groups: {unpaired:,}."
    if off_season := sum(ends.off_season for ends in plan.ends):
        yield (
            f"Photos left out of a change, as its other end has no visit of the same season to match them: "
            f"{off_season:,}. Visits match if they lie within {SEASON_DAYS} days in the calendar."
        )
    if any(ends.is_across_seasons for ends in plan.ends):
        yield "The two ends of a change were photographed in different seasons, so it may show only the season."
    if separate := [", ".join(cells) for cells, change in plan.changes.items() if change.method is Method.SEPARATE]:
        yield f"Too few plots have both ends, so separate plots are compared (Welch): {listed(separate)}."


def methods(covers: Covers, design: Design, plan: EstimationPlan, summary: Summary, overall: Sequence[Row]) -> str:
    """`overall` are the rows of the mean of all photos."""
    sentences = [*_measuring(covers, summary, overall), *_comparing(design, plan, summary), *_diversity(summary)]
    return " ".join(sentences)


def _measuring(covers: Covers, summary: Summary, overall: Sequence[Row]) -> Iterator[str]:
    tally = covers.tally
    is_corrected = {row["margin"] is not None for row in summary.rows}
    if True not in is_corrected:
        yield "Mean cover was taken from the automatic maps, whose error was not measured."
        return
    if drawn := tally.named - tally.imported:
        yield (
            f"A person who could not see the map named {counted(drawn, 'point')}, drawn at random in "
            f"{counted(tally.rounds, 'round')} with known probabilities that were higher where the map was unsure. "
            "Each round's map and probabilities were fixed before its points were named."
        )
    if tally.imported:
        yield (
            f"{counted(tally.imported, 'point')} that had been placed at random or on a grid in another program were "
            "each compared with a map learned without the points of their own plot."
        )
    yield (
        "Mean cover was estimated as the map's mean plus its errors at the points, weighted by their inverse "
        "probabilities (a model-assisted estimator)."
    )
    if not summary.is_change:
        yield "Any negative estimate was set to 0, and the other names were scaled to keep the total."
    if False in is_corrected:
        yield "The figures that have no margin are the maps' own, as points did not cover their photographs."
    if unanswered := tally.untold + tally.skipped:
        yield (
            f"A further {counted(unanswered, 'point')} had no answer. They stayed in the sample with the map's guess, "
            "and the intervals of their groups were widened by worst-case bounds on what they showed."
        )
    measured = [row for row in overall if row["margin"] is not None][:_MOST_LISTED]
    if biases := [
        f"{row['map_cover'] - row['cover']:+.1f} ± {row['margin']:.1f} for {row['species']}" for row in measured
    ]:
        yield f"Uncorrected, the final map's bias in percentage points was {', '.join(biases)}."
    wrong = [(pair, count) for pair, count in tally.confusions().most_common() if pair[0] != pair[1]]
    if mistakes := [f"{said} for {named} ({count})" for (named, said), count in wrong[:_MOST_LISTED]]:
        yield f"At the points, the map's commonest mistakes were to give {', '.join(mistakes)}."


def _comparing(design: Design, plan: EstimationPlan, summary: Summary) -> Iterator[str]:
    columns, unit = design.columns, design.unit.name
    used = sorted({photo for replicate in _replicates(plan) for photo in replicate})
    years = sorted({(columns.photos[photo].date or "")[:4] for photo in used} - {""})
    plots = {columns.plots[photo] for photo in used}
    when = f", from {listed(years, 12)}" if years else ""
    if years and (undated := sum(not columns.photos[photo].date for photo in used)):
        when = f". The date of {undated:,} was not recorded, and the others were from {listed(years, 12)}"
    yield f"The analysis used {counted(len(used), 'photograph')} of {counted(len(plots), 'plot')}{when}."

    def described(heading: str) -> str:
        cells = columns.cells(heading)
        values = sorted({cells[photo] for photo in used} - {""}, key=columns.ranks(heading).__getitem__)
        return f"{heading} ({listed(values, 4 if is_place(heading, design.levels) else 12)})"

    by = " and ".join(map(described, summary.columns[:-1] if summary.is_change else summary.columns))
    if summary.is_change:
        yield f"Change was taken along {described(summary.columns[-1])}{f', for each {by}' if by else ''}."
    elif by:
        yield f"Means were taken for each {by}."
    averaged = _averaged(design, plan)
    count = len({design.unit.keys[photo] for photo in used})
    within = f", and its {averaged} were averaged within each group" if averaged else ""
    yield f"The replicate was the {unit} ({count:,} in all){within}."
    if any(ends.off_season for ends in plan.ends):
        yield f"Only visits within {SEASON_DAYS} days of each other in the calendar were compared."

    rows = [*summary.rows, *summary.contrasts]
    if all(row["low"] is None for row in rows):
        yield "There were too few replicates for intervals."
        return
    if summary.is_change:
        yield f"Changes have {_interval_names(list(plan.changes.values()))}."
    else:
        yield "Means have 95% t intervals."
    if differences := list(plan.differences_in_changes.values()):
        yield f"Differences between two groups' changes have {_interval_names(differences)}."
    if any(PATCHY in row["note"] or SCARCE in row["note"] for row in rows):
        yield (
            "Where cover was patchy (a coefficient of variation of 0.6 or more), each end of the interval allowed for "
            "one more replicate beyond the most extreme one."
        )
    if any(TOO_RARE in row["note"] for row in rows):
        yield "A species was given an interval only if at least three replicates held it, or all of them did."
    if any(row["replicates"] == 2 and row["low"] is not None for row in rows):
        yield "Some intervals rest on only two replicates. Those are wide, and may span all that cover can be."
    if any(row["margin"] is not None for row in rows):
        yield "No interval is narrower than the 95% error of measuring."
    if summary.is_change:
        yield "Intervals were not adjusted for multiple comparisons."


def _diversity(summary: Summary) -> Iterator[str]:
    if not summary.diversity:
        return
    visits, changes = summary.community.visits, summary.community.gains_and_losses
    checked = sum(row["checked"] == "yes" for row in visits)
    yield (
        "Richness, Shannon's index (natural logarithms) and Simpson's index (1 - D) were taken from each visit's "
        "records and their cover, uncorrected by points, and summarised under the same design. A person had checked "
        f"or listed all the species in {checked:,} of {counted(len(visits), 'visit')}."
    )
    if summary.turnover:
        sure = sum(row["status"] == "sure" for row in changes)
        yield (
            "Turnover was the Jaccard dissimilarity between a visit and the plot's visit of the latest earlier year "
            f"within {SEASON_DAYS} days in the calendar. A gain or loss was taken as sure if a person had confirmed "
            f"both the presence and the absence, which held for {sure:,} of {len(changes):,}."
        )
    if any(row["note"] == UNEVEN for row in (*summary.diversity, *summary.turnover)):
        yield (
            "Where such a measure was uneven between replicates, each end of its interval allowed for one more "
            "replicate beyond the most extreme one."
        )


def _interval_names(comparisons: Sequence[Comparison]) -> str:
    names = {
        Method.PAIRED: "95% t intervals, paired by {}",
        Method.STRATIFIED: "95% Welch intervals, stratified by {}",
        Method.SEPARATE: "95% Welch intervals between separate replicates",
    }
    return ", or else ".join(dict.fromkeys(names[found.method].format(found.level) for found in comparisons))


def _replicates(plan: EstimationPlan) -> Iterator[Mapping[int, float]]:
    for contrast in plan.contrasts.values():
        for term in contrast:
            yield from term.replicates.values()


def _averaged(design: Design, plan: EstimationPlan) -> str:
    """What the replicates are means of, if any has more than one quadrat on a side."""
    for name, places in (("plots", design.columns.plots), ("quadrats", design.columns.quadrats)):
        if any(len({places[photo] for photo in weights if weights[photo] > 0}) > 1 for weights in _replicates(plan)):
            return name
    return ""


def _has_repeat_visits(design: Design, plan: EstimationPlan) -> bool:
    """Whether a group has two visits of one quadrat in the same year."""
    for replicate in _replicates(plan):
        dates = [design.columns.photos[photo].date or "" for photo in replicate]
        years = [(design.columns.quadrats[photo], date[:4]) for photo, date in zip(replicate, dates, strict=True)]
        if any(len(visits) > 1 for visits in values_within(years, dates).values()):
            return True
    return False
