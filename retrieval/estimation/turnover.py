"""The species that each plot gained and lost from one year to the next."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from retrieval.base.garbage import collector_paused
from retrieval.decisions.review import Reviews
from retrieval.estimation.inventory import Inventory, PlantLocation, inventories
from retrieval.estimation.seasons import DAYS_OF_A_VISIT, calendar_gap, same_season
from retrieval.results.visits import Visit
from retrieval.survey.survey import Survey


class GainOrLoss(NamedTuple):
    """A species that only one of a plot's two visits holds."""

    plot: str
    before: Visit
    after: Visit
    name: str  # the checklist's accepted one
    is_gain: bool
    picture: PlantLocation  # in the visit that holds it
    check_presence: list[str]  # photos that have it unconfirmed; to confirm one of them is enough
    check_absence: list[str]  # photos of the other visit in which nobody has ruled it out; all must be checked

    @property
    def is_sure(self) -> bool:
        """Whether a person has confirmed both the presence and the absence."""
        return not (self.check_presence or self.check_absence)


class Revisit(NamedTuple):
    """A plot's visit, and the one of an earlier year that it is compared with."""

    plot: str
    before: Inventory
    after: Inventory

    def gains_and_losses(self) -> list[GainOrLoss]:
        """The gains first, each kind by name."""
        return [*self._only_in(self.after, self.before), *self._only_in(self.before, self.after)]

    def _only_in(self, holder: Inventory, other: Inventory) -> Iterator[GainOrLoss]:
        for _, occurrence in sorted(holder.species.items()):
            if other.may_hold(occurrence.taxon):
                continue
            yield GainOrLoss(
                plot=self.plot,
                before=self.before.visit,
                after=self.after.visit,
                name=occurrence.taxon.name,
                is_gain=holder is self.after,
                picture=holder.picture_of(occurrence),
                check_presence=occurrence.unconfirmed_in,
                check_absence=other.unchecked_for(occurrence.taxon),
            )


def gains_and_losses(survey: Survey, reviews: Reviews) -> list[GainOrLoss]:
    """Each plot's, between its successive visits of the same season, the earliest first.

    Parameters:
        survey: Its visits that await a blind list or are not yet scored are left out, and so are failed photos.
        reviews: The decisions on its photos.
    """
    with collector_paused():
        compared = revisits(inventories(survey.plots, reviews))
        return [change for revisit in compared for change in revisit.gains_and_losses()]


def revisits(visits: Sequence[Inventory]) -> list[Revisit]:
    """Each visit that has a plot and a date, with the latest earlier year's visit of the same season."""
    placed = [inventory for inventory in visits if inventory.plot and inventory.visit.date]
    histories = defaultdict(list)
    for inventory in placed:
        histories[inventory.plot].append(inventory)
    return [Revisit(plot, *pair) for plot, history in histories.items() for pair in _pairs(_whole_visits(history))]


def _pairs(history: Sequence[Inventory]) -> Iterator[tuple[Inventory, Inventory]]:
    """`history` is one plot's, in order."""
    years: dict[str, dict[str, Inventory]] = defaultdict(dict)
    for inventory in history:
        years[inventory.year][_date(inventory)] = inventory
    for after in history:
        for year in (year for year in reversed(years) if year < after.year):
            earlier_dates, later_dates = same_season(years[year].keys(), years[after.year].keys(), only_nearest=True)
            if _date(after) in later_dates:
                _, nearest = min((calendar_gap(day, _date(after)), day) for day in earlier_dates)
                yield years[year][nearest], after
                break


def _whole_visits(history: Sequence[Inventory]) -> list[Inventory]:
    """In order. A plot that took several days to photograph is one visit, or each part would seem to lose species."""
    spells: list[list[Inventory]] = []
    for inventory in sorted(history, key=_date):
        if spells and _is_same_visit(_date(spells[-1][0]), _date(inventory)):
            spells[-1].append(inventory)
        else:
            spells.append([inventory])
    return [parts[0] if len(parts) == 1 else _joined(parts) for parts in spells]


def _is_same_visit(first: str, second: str) -> bool:
    if min(len(first), len(second)) < len("2025-06-15"):
        return first == second
    return (date.fromisoformat(second[:10]) - date.fromisoformat(first[:10])).days < DAYS_OF_A_VISIT


def _joined(parts: Sequence[Inventory]) -> Inventory:
    photos = [photo for part in parts for photo in part.visit.photos]
    reviews = [review for part in parts for review in part.reviews]
    return Inventory(Visit(parts[0].visit.id, photos), parts[0].plot, reviews, parts[0].names)


def _date(inventory: Inventory) -> str:
    return inventory.visit.date or ""
