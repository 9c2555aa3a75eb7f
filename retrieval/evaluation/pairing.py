"""Which predictions go with which truth. The unit is the visit, whether the truth lists photos or plots."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.evaluation.labels import Labels, Namer
from retrieval.inputs.admission import admits, kinship
from retrieval.inputs.cells import parse_dates
from retrieval.inputs.names import parse_name, rank_of
from retrieval.photos.matching import PhotoFinder
from retrieval.survey.visits import Grain


@dataclass
class Pair:
    name: str
    truths: list[str] = field(default_factory=list)
    predictions: list[str] = field(default_factory=list)
    gave_references: bool = False


class Comparison:
    def __init__(self, found: Labels, true: Labels, path: str, by: Grain = "visit", also: Labels | None = None) -> None:
        """`also` brings more names and synonyms."""
        self.name = Namer(also or Labels(), found, true)
        self.backgrounds = {self.name(label) for label in found.backgrounds}
        self._join_subspecies([found, also or Labels()], true)
        self._is_ranked = found.ranked
        matches = (
            _match_folder(found, true, path) if true.source == "folders" else _RowMatcher(found, true, path).matches(by)
        )
        if not any(matches.values()):
            raise RetrievalError(
                f"No prediction matches a row of {path}: the predictions have {_example(found.items)}, and the truth "
                f"has {_example(true.items)}. A list by plot needs a survey that has a plot sheet.",
                terminal_advice="Give the query --plots.",
            )
        unit = {item: found.visit_ids.get(item, item) if by == "visit" else item for item in found.items}
        pairs: dict[tuple[bool, str], Pair] = {}
        for item in true.items:
            own = matches.get(item, [])
            name = unit[own[0]] if own else item
            pair = pairs.setdefault((bool(own), name), Pair(name if own else f"{name} (no photo)"))
            pair.truths.append(item)
            pair.predictions += [one for one in own if one not in pair.predictions]
            pair.gave_references |= item in true.gave_references or not found.gave_references.isdisjoint(own)
        self.pairs = list(pairs.values())
        self.without_truth = sum((True, name) not in pairs for name in set(unit.values()))

    def _join_subspecies(self, predictions: list[Labels], true: Labels) -> None:
        """A list's subspecies or aggregate is the machine's species, unless the machine tells such names apart."""
        named = {self.name(label) for labels in predictions for own in labels.items.values() for label in own}
        kin = defaultdict(list)
        for name in named:
            kin[kinship(parse_name(name))].append(name)
        for listed in {self.name(label) for own in true.items.values() for label in own} - named:
            parsed = parse_name(listed)
            admitted = [name for name in kin[kinship(parsed)] if admits(parsed, parse_name(name))]
            if len(admitted) == 1:
                self.name.join(listed, admitted[0])

    def names(self, labels: Labels, items: Iterable[str]) -> list[str]:
        """In a plot, a genus and a background count neither way."""
        names = [self.name(label) for item in items for label in labels.items[item]]
        return [
            name for name in names if self._is_ranked or (rank_of(name) != "genus" and name not in self.backgrounds)
        ]

    def cover(self, labels: Labels, items: Iterable[str]) -> dict[str, float]:
        """The mean over the items that have cover."""
        covers = [labels.cover[item] for item in items if item in labels.cover]
        means: dict[str, float] = defaultdict(float)
        for cover in covers:
            for label, percent in cover.items():
                means[self.name(label)] += percent / len(covers)
        return dict(means)


def _match_folder(found: Labels, true: Labels, path: str) -> dict[str, list[str]]:
    finder = PhotoFinder(true.items)
    paths = {item: str(Path(item).resolve()) if Path(item).exists() else item for item in found.items}
    return {photo: [item] for item, whole in paths.items() if (photo := finder.find(whole, path))}


class _RowMatcher:
    def __init__(self, found: Labels, true: Labels, path: str) -> None:
        self._found, self._true, self._path = found, true, path
        self._finder = PhotoFinder(found.items)
        self._by_key = {key: item for item, keys in found.keys.items() for key in keys}
        self._visits: dict[str, list[str]] = defaultdict(list)
        self._visits_of_plot: dict[str, dict[str, None]] = defaultdict(dict)
        for item, visit in found.visit_ids.items():
            self._visits[visit].append(item)
            if place := found.places.get(item):
                self._visits_of_plot[place.plot.casefold()][visit] = None
        self._lists_of_plot = Counter(place.plot.casefold() for place in true.places.values())

    def matches(self, by: Grain) -> dict[str, list[str]]:
        matches = {}
        for item in self._true.items:
            photo = self._photo(item)
            visit = [] if self._true.by_photo else self._visit(item, photo)
            if by == "photo" and len(visit) > 1 and not photo:
                raise RetrievalError(
                    f"{self._path} lists {item}, which has several photos, so it can't be scored by photo."
                )
            matches[item] = [photo] if photo and (by == "photo" or not visit) else visit
        return matches

    def _photo(self, item: str) -> str | None:
        """By its content, its id, or its file's name."""
        if self._by_key and (keys := self._true.keys.get(item)):
            is_same = keys & self._found.keys.get(item, set())
            return item if is_same else next(filter(None, map(self._by_key.get, keys)), None)
        if item in self._found.items:
            return item
        return None if item.casefold() in self._visits_of_plot else self._finder.find(item, self._path)

    def _visit(self, item: str, photo: str | None) -> list[str]:
        place = self._true.places.get(item)
        if place is None or not (visits := list(self._visits_of_plot.get(place.plot.casefold(), ()))):
            return self._visits.get(item, [])
        if photo and item != place.plot and item not in self._visits:
            return []  # a row for one photo, with its plot beside it
        if len(visits) > 1 or self._lists_of_plot[place.plot.casefold()] > 1:
            visits = [visit for visit in visits if self._fits(item, visit)]
        if len(visits) > 1 and not photo:
            raise RetrievalError(
                f"{self._path}: the plot {place.plot} may be {visits[0]} or {visits[1]}. Add a date or region column."
            )
        return self._visits[visits[0]] if len(visits) == 1 else []

    def _fits(self, item: str, visit: str) -> bool:
        theirs, region = self._found.places[self._visits[visit][0]], self._true.places[item].region.casefold()
        same_region = not (region and theirs.region) or region == theirs.region.casefold()
        return same_region and theirs.date.startswith(self._dates.get(f"{self._path}, {item}", ""))

    @cached_property
    def _dates(self) -> dict[str, str]:
        return parse_dates({f"{self._path}, {item}": place.date for item, place in self._true.places.items()})


def _example(items: Iterable[str]) -> str:
    return next(map(repr, items), "no rows")
