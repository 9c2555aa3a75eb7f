"""The species that a scheme first recorded after its first year."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from retrieval.estimation.inventory import Inventory, Occurrence, PlantLocation, PublishedName
from retrieval.results.visits import Visit


class FirstRecord(NamedTuple):
    name: str
    inventory: Inventory
    picture: PlantLocation
    check_presence: list[str]  # photos that have it unconfirmed
    unchecked_visits: int  # of earlier years, in which nobody has ruled it out

    @property
    def is_sure(self) -> bool:
        return not (self.check_presence or self.unchecked_visits)


def first_records(visits: Sequence[Inventory], waiting: Sequence[Visit]) -> list[FirstRecord]:
    """The latest first. Within a species' first year, a confirmed record goes before the machine's.

    Parameters:
        visits: One that has no date may be the earliest, so its species are never new.
        waiting: The visits that have no records yet, and so may hold any species.
    """
    waiting_years = [(visit.date or "")[:4] for visit in waiting]
    first_year = min({*waiting_years, *(inventory.year for inventory in visits)} - {""}, default="")
    in_order = sorted(visits, key=lambda inventory: inventory.visit.date or "")
    earliest = _earliest(in_order)
    earlier_visits = _EarlierVisits(visits, waiting_years)
    found = []
    for inventory, occurrence in earliest:
        taxon, year = occurrence.taxon, inventory.year
        # Carex sp. is nothing new where Carex nigra is known.
        is_known = any(taxon.key in other.taxon.broader and holder.year <= year for holder, other in earliest)
        if year <= first_year or is_known:
            continue
        unchecked = earlier_visits.unchecked_for(taxon, year)
        picture = inventory.picture_of(occurrence)
        found.append(FirstRecord(taxon.name, inventory, picture, occurrence.unconfirmed_in, unchecked))
    found.sort(key=lambda record: record.name)
    return sorted(found, key=lambda record: record.inventory.visit.date or "", reverse=True)


def _earliest(in_order: Sequence[Inventory]) -> list[tuple[Inventory, Occurrence]]:
    earliest: dict[str, tuple[Inventory, Occurrence]] = {}
    for inventory in in_order:
        for key, occurrence in inventory.species.items():
            holder, known = earliest.setdefault(key, (inventory, occurrence))
            if occurrence.is_confirmed and not known.is_confirmed and holder.year == inventory.year:
                earliest[key] = inventory, occurrence
    return list(earliest.values())


class _EarlierVisits:
    """Looks only at the visits that speak of a species, since an archive has thousands that don't."""

    def __init__(self, visits: Sequence[Inventory], waiting_years: Sequence[str]) -> None:
        self._visits = visits
        self._unchecked_by_year = Counter(waiting_years)
        self._unchecked_by_year.update(inventory.year for inventory in visits if not inventory.is_checked)

    def unchecked_for(self, taxon: PublishedName, year: str) -> int:
        """How many visits before that year may hold it."""
        count = sum(visits for earlier, visits in self._unchecked_by_year.items() if earlier < year)
        speaking = {inventory for key in (taxon.key, *taxon.broader) for inventory in self._mentioning[key]}
        for inventory in speaking:
            if inventory.year < year:
                was_counted = not inventory.is_checked
                is_open = inventory.may_hold(taxon) or bool(inventory.unchecked_for(taxon))
                count += is_open - was_counted
        return count

    @cached_property
    def _mentioning(self) -> dict[str, list[Inventory]]:
        found = defaultdict(list)
        for inventory in self._visits:
            for key in inventory.mentioned():
                found[key].append(inventory)
        return found
