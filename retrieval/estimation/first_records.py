"""The species that a scheme first recorded after its first year."""

from collections.abc import Sequence
from typing import NamedTuple

from retrieval.estimation.inventory import Inventory, Occurrence, Picture, PublishedName
from retrieval.results.visits import Visit


class FirstRecord(NamedTuple):
    name: str
    inventory: Inventory
    picture: Picture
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
    found = []
    for inventory, occurrence in earliest:
        taxon, year = occurrence.taxon, inventory.year
        # Carex sp. is nothing new where Carex nigra is known.
        is_known = any(taxon.key in other.taxon.broader and holder.year <= year for holder, other in earliest)
        if year <= first_year or is_known:
            continue
        unchecked = sum(not _rules_out(earlier, taxon) for earlier in in_order if earlier.year < year)
        unchecked += sum(waiting_year < year for waiting_year in waiting_years)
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


def _rules_out(inventory: Inventory, taxon: PublishedName) -> bool:
    return not (inventory.unchecked_for(taxon) or inventory.may_hold(taxon))
