"""What each visit holds, and what came and went, as a summary's tables. No design is needed for these."""

from collections.abc import Iterator, Sequence
from math import isnan

from retrieval.base.words import counted
from retrieval.decisions.cover_scale import CLASS_PERCENTS
from retrieval.decisions.review import Reviews
from retrieval.estimation.diversity import shannon_and_simpson
from retrieval.estimation.first_records import FirstRecord, first_records
from retrieval.estimation.inventory import Inventory, PlantLocation, inventories
from retrieval.estimation.seasons import SEASON_DAYS
from retrieval.estimation.summary import TURNOVER_FIGURES, Community, Row
from retrieval.estimation.turnover import GainOrLoss, Revisit, revisits
from retrieval.survey.survey import Survey

_TRACE = CLASS_PERCENTS["r"]  # what an exported matrix gives a species that has no cover to show
_DECIMALS = 6


def describe_community(survey: Survey, reviews: Reviews) -> Community:
    """Each visit's richness and diversity, each plot's gains and losses, and the scheme's first records.

    Parameters:
        survey: Its visits that await a blind list or are not yet scored are left out, and so are failed photos.
        reviews: The decisions on its photos.
    """
    visits = inventories(survey.plots, reviews)
    photos_of = {inventory.visit.id: [photo.quadrat_id for photo in inventory.visit.photos] for inventory in visits}
    left_out = [visit for visit in survey.visits if visit.id not in photos_of]
    waiting = [visit for visit in left_out if any(photo.status != "failed" for photo in visit.photos)]
    rows = _visit_rows(visits)
    community = Community(list(rows.values()), photos_of=photos_of)
    compared = revisits(visits)
    for revisit in compared:
        changes = revisit.gains_and_losses()
        rows[revisit.after.visit.id] |= _turnover_cells(revisit, changes)
        community.gains_and_losses += map(_change_row, changes)
    community.first_records = list(map(_first_record_row, first_records(visits, waiting)))
    community.notes = list(_notes(community, compared, len(left_out)))
    return community


def _visit_rows(visits: Sequence[Inventory]) -> dict[str, Row]:
    """By the visits' ids."""
    covers = [inventory.covers() for inventory in visits]
    # With no figure at all, equal traces would pass for a perfectly even community.
    with_traces = [[max(cover, _TRACE) for cover in row] if any(row) else [] for row in covers]
    shannon, simpson = shannon_and_simpson(with_traces)
    rows = {}
    for at, inventory in enumerate(visits):
        rows[inventory.visit.id] = {
            **_visit_cells(inventory),
            "checked": "yes" if inventory.is_checked else "no",
            "richness": len(inventory.species),
            "confirmed_richness": sum(occurrence.is_confirmed for occurrence in inventory.species.values()),
            "shannon": _figure(shannon[at]),
            "simpson": _figure(simpson[at]),
            "without_cover": covers[at].count(0),
            **dict.fromkeys(("earlier_visit", "earlier_date", *TURNOVER_FIGURES)),
        }
    return rows


def _turnover_cells(revisit: Revisit, changes: Sequence[GainOrLoss]) -> Row:
    """Turnover is Jaccard's dissimilarity: the share of the two visits' species that only one of them holds."""
    gains = [change.is_sure for change in changes if change.is_gain]
    losses = [change.is_sure for change in changes if not change.is_gain]
    # The two differ where one visit has only the genus of several species. Those count as one.
    shared = min(len(revisit.before.species) - len(losses), len(revisit.after.species) - len(gains))
    total = shared + len(changes)
    return {
        "earlier_visit": revisit.before.visit.id,
        "earlier_date": revisit.before.visit.date,
        "turnover": _figure(len(changes) / total) if total else None,
        "sure_turnover": _figure((sum(gains) + sum(losses)) / total) if total else None,
        "gains": len(gains),
        "sure_gains": sum(gains),
        "losses": len(losses),
        "sure_losses": sum(losses),
    }


def _change_row(change: GainOrLoss) -> Row:
    return {
        "visit": change.after.id,
        "plot": change.plot,
        "date": change.after.date,
        "earlier_visit": change.before.id,
        "earlier_date": change.before.date,
        "species": change.name,
        "change": "gain" if change.is_gain else "loss",
        "status": "sure" if change.is_sure else "doubtful",
        "check_presence": change.check_presence,
        "check_absence": change.check_absence,
        **_picture_cells(change.picture),
    }


def _first_record_row(record: FirstRecord) -> Row:
    return {
        "species": record.name,
        **_visit_cells(record.inventory),
        "status": "sure" if record.is_sure else "doubtful",
        "check_presence": record.check_presence,
        "unchecked_visits": record.unchecked_visits,
        **_picture_cells(record.picture),
    }


def _visit_cells(inventory: Inventory) -> Row:
    return {"visit": inventory.visit.id, "plot": inventory.plot or None, "date": inventory.visit.date}


def _picture_cells(picture: PlantLocation) -> Row:
    left, top, right, bottom = picture.box or (None,) * 4
    return {"photo": picture.photo, "left": left, "top": top, "right": right, "bottom": bottom}


def _figure(value: float) -> float | None:
    return None if isnan(value) else round(float(value), _DECIMALS) + 0.0


def _notes(community: Community, compared: Sequence[Revisit], left_out: int) -> Iterator[str]:
    rows = community.visits
    if unchecked := sum(row["checked"] == "no" for row in rows):
        yield (
            f"Visits that no person has checked whole: {unchecked:,} of {len(rows):,}. Their richness and diversity "
            "rest on the machine's records, and no interval allows for its mistakes."
        )
    if doubtful := sum(row["status"] == "doubtful" for row in community.gains_and_losses):
        yield (
            f"Gains and losses that are doubtful: {doubtful:,} of {len(community.gains_and_losses):,}. Each mistake of "
            "the machine looks like one, which inflates turnover. The sure figures count only those whose presence "
            "and absence a person has confirmed, and they grow as more is checked."
        )
    if mixed := sum(revisit.before.has_field_list != revisit.after.has_field_list for revisit in compared):
        yield (
            f"Comparisons of a field list with photos alone: {mixed:,}. A list also holds plants that no photo shows, "
            "so even a sure gain or loss there may be due to the method."
        )
    if without_cover := sum(row["without_cover"] for row in rows):
        yield (
            f"Species with no cover to show, in {counted(without_cover, 'record')}, count as a trace of {_TRACE:g}% in "
            "Shannon's and Simpson's indices. A visit with no cover at all has no index."
        )
    if community.has_several_years and not compared:
        yield f"No plot has visits of two years within {SEASON_DAYS} days in the calendar, so there is no turnover."
    if left_out:
        yield f"Visits left out, as they are not scored or await a blind list: {left_out:,}."
