"""Which species a visit holds, and how much of that a person has confirmed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from retrieval.decisions.review import Item, Review, Reviews
from retrieval.decisions.taxonomy import Taxon, Taxonomy
from retrieval.estimation.columns import Columns
from retrieval.inputs.names import genus_of, name_key, rank_of
from retrieval.results.photo import Photo
from retrieval.results.visits import Visit, visits_of
from retrieval.survey.records import area_mean, photo_cover
from retrieval.tiling.layouts import Square

_CONFIRMED_STATES = ("accepted", "added")
_BELOW_SPECIES = ("subspecies", "variety", "form", "infraspecificName")


class PlantLocation(NamedTuple):
    """Where a plant can be seen."""

    photo: str  # its quadrat_id
    box: Square | None  # None where the species was listed or added without a place


class PublishedName(NamedTuple):
    """A taxon under the checklist's accepted name."""

    name: str
    key: str
    broader: frozenset[str]  # the keys of the names that include it, such as its genus


class Names:
    """Looks each taxon up once, since a large survey asks about each thousands of times."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self.published = lru_cache(maxsize=None)(self._published)
        self.typed = lru_cache(maxsize=None)(self._typed)
        self._taxonomy = taxonomy

    def _typed(self, name: str) -> PublishedName:
        return self.published(self._taxonomy.typed(name))

    def _published(self, taxon: Taxon) -> PublishedName:
        accepted = self._taxonomy.published(taxon)
        # The machine's findings at genus level go by the index's genus, which the checklist may have changed.
        groups = {taxon.genus, accepted.genus, genus_of(accepted.name), accepted.family} - {""}
        broader = {*groups, *(f"{group} sp." for group in groups)}
        if rank_of(accepted.name) in _BELOW_SPECIES:
            broader.add(" ".join(accepted.name.split()[:2]))
        return PublishedName(accepted.name, accepted.key, frozenset(map(name_key, broader)) - {accepted.key})


@dataclass(slots=True)
class Occurrence:
    """A species in a visit."""

    taxon: PublishedName
    is_confirmed: bool
    sightings: list[tuple[Review, Item]]  # none if it is only on a field list

    @property
    def unconfirmed_in(self) -> list[str]:
        """The photos that have it, unless a person has confirmed it."""
        photos = (review.latest.quadrat_id for review, _ in self.sightings)
        return [] if self.is_confirmed else list(dict.fromkeys(photos))


class Inventory:
    """A visit's records, as its lists correct them. Dictionaries are keyed by `PublishedName.key`.

    A list holds all that a person found, so it adds the species that the photos lack, and it overrules the findings
    that nobody has judged.
    """

    def __init__(self, visit: Visit, plot: str, reviews: Sequence[Review], names: Names) -> None:
        self.visit, self.plot, self.reviews, self.names = visit, plot, reviews, names
        self._lists = [self._listed_in(review) for review in reviews]
        found = self._occurrences()
        self._broader = {key for occurrence in found.values() for key in occurrence.taxon.broader}
        self._recorded = found.keys()
        # Carex sp. beside Carex nigra need not be a second species.
        self.species = {key: occurrence for key, occurrence in found.items() if key not in self._broader}

    @property
    def year(self) -> str:
        return (self.visit.date or "")[:4]

    @property
    def has_field_list(self) -> bool:
        return any(review.field_list for review in self.reviews)

    @property
    def is_checked(self) -> bool:
        """Whether every photo is finished or has a list."""
        return all(self._is_whole)

    def may_hold(self, taxon: PublishedName) -> bool:
        """Whether it is recorded, or a name is that may stand for the same plant."""
        return taxon.key in self._recorded or taxon.key in self._broader or not taxon.broader.isdisjoint(self._recorded)

    def unchecked_for(self, taxon: PublishedName) -> list[str]:
        """The photos in which nobody has ruled out a species that the visit lacks."""
        unchecked = []
        for at, review in enumerate(self.reviews):
            is_ruled_out = self._is_whole[at] and taxon.key not in self._named_at_points[at]
            if not is_ruled_out and taxon.key not in self._rejected[at]:
                unchecked.append(review.latest.quadrat_id)
        return unchecked

    def mentioned(self) -> set[str]:
        """The keys of the names that are recorded, rejected or named at a point."""
        at_points = self._named_at_points if any(self._is_whole) else []
        return set(self._recorded).union(*self._rejected, *at_points)

    def picture_of(self, occurrence: Occurrence) -> PlantLocation:
        """Where a person saw it, or else the machine's best tile."""
        if not occurrence.sightings:
            return PlantLocation(self.reviews[0].latest.quadrat_id, None)
        review, item = max(occurrence.sightings, key=lambda sighting: _strength(sighting[1]))
        places = review.places_of(item.decision) if item.decision else []
        if not places and item.finding:
            places = [tile.box for tile in item.finding.tiles[:1]]
        return PlantLocation(review.latest.quadrat_id, places[0] if places else None)

    def covers(self) -> list[float]:
        """Each species' cover in percent, as its record has it. It is 0 where there is no figure."""
        figures = {review: photo_cover(review) for review in self.reviews}
        covers = []
        for occurrence in self.species.values():
            # A photo that lacks the species counts as 0. One that holds it, and has no figure, can't say.
            holders = {review for review, _ in occurrence.sightings}
            percents = {review: 0.0 for review in self.reviews if review not in holders}
            for review, item in occurrence.sightings:
                if figure := figures[review].get(item.taxon.key):
                    percents[review] = percents.get(review, 0) + figure.percent
            by_photo = [(review.photo, percent) for review, percent in percents.items()]
            covers.append(by_photo[0][1] if len(by_photo) == 1 else area_mean(by_photo) or 0)
        return covers

    def _listed_in(self, review: Review) -> dict[str, PublishedName] | None:
        listed = review.field_list.names if review.field_list else review.blind_list
        return None if listed is None else {taxon.key: taxon for taxon in map(self.names.typed, listed)}

    def _occurrences(self) -> dict[str, Occurrence]:
        found: dict[str, Occurrence] = {}
        for review, listed in zip(self.reviews, self._lists, strict=True):
            # The species of a blind list are verdicts already, which a later one may have overruled.
            in_field = listed if listed and review.field_list else {}
            for key, taxon in in_field.items():
                found.setdefault(key, Occurrence(taxon, True, [])).is_confirmed = True
            for item in review.items:
                if not item.is_present:
                    continue
                taxon = self.names.published(item.taxon)
                if item.state == "pending" and listed is not None and taxon.key not in listed:
                    continue
                occurrence = found.setdefault(taxon.key, Occurrence(taxon, False, []))
                occurrence.is_confirmed |= item.state in _CONFIRMED_STATES
                occurrence.sightings.append((review, item))
        return found

    @cached_property
    def _is_whole(self) -> list[bool]:
        """For each photo, whether a person has said that it holds no other species."""
        photos = zip(self.reviews, self._lists, strict=True)
        return [listed is not None or (review.finished and review.is_complete) for review, listed in photos]

    @cached_property
    def _rejected(self) -> list[set[str]]:
        return [
            {self.names.published(verdict.taxon).key for verdict in verdicts if verdict.kind == "rejected"}
            for verdicts in (review.verdicts.values() for review in self.reviews)
        ]

    @cached_property
    def _named_at_points(self) -> list[set[str]]:
        """A point makes no record, but it does contradict a list that lacks its species."""
        return [{self.names.typed(point.name).key for point in review.points if point.name} for review in self.reviews]


def inventories(photos: Sequence[Photo], reviews: Reviews) -> list[Inventory]:
    """Of each visit that has records: as for `releves`, it waits for any photo that is hidden or not yet scored."""
    names = Names(reviews.taxonomy)
    visits = visits_of(photos)
    found = []
    for visit, plot in zip(visits, _plot_names(visits), strict=True):
        usable = [reviews[photo] for photo in visit.photos if photo.status != "failed"]
        if usable and all(review.photo.is_scored for review in usable):
            shown = replace(visit, photos=[review.photo for review in usable])
            found.append(Inventory(shown, plot, usable, names))
    return found


def _plot_names(visits: Sequence[Visit]) -> list[str]:
    """In one spelling for all years, and with the region if two regions share a name. It is empty for no plot."""
    places = Columns([visit.photos[0] for visit in visits]).quadrats
    needs_region = len(set(places)) > len({plot for _, plot in places})
    names = [" ".join(place).strip() if needs_region else place[-1] for place in places]
    return [name if visit.plot else "" for name, visit in zip(names, visits, strict=True)]


def _strength(item: Item) -> tuple[bool, bool, float]:
    has_place = bool(item.finding or (item.decision and item.decision.places))
    return has_place, item.state in _CONFIRMED_STATES, item.finding.score if item.finding else 0
