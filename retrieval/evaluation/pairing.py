"""Which predictions go with which truth. The unit is the visit, whether the truth lists photos or plots."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.evaluation.labels import Label, LabelNormaliser, Labels
from retrieval.inputs.admission import admits, kinship
from retrieval.inputs.names import genus_level_name, genus_of, is_above_species, is_vague, parse_name
from retrieval.inputs.plots import LEVELS, PLOT_LEVELS, PlotPlace, nearest_dates, plot_key
from retrieval.photos.matching import PhotoFinder
from retrieval.results.visits import Grain


@dataclass
class Pair:
    name: str
    truths: list[str] = field(default_factory=list)
    predictions: list[str] = field(default_factory=list)
    gave_references: bool = False


class LabelComparison:
    def __init__(self, found: Labels, true: Labels, path: str, by: Grain = "visit", also: Labels | None = None) -> None:
        """`also` brings more names and synonyms."""
        self.name = LabelNormaliser(also or Labels(), found, true)
        self.backgrounds = {self.name(label) for label in found.backgrounds}
        self._join_subspecies([found, also or Labels()], true)
        self._is_ranked = found.ranked
        self.no_species = set() if found.ranked else self._no_species([found, also or Labels()], true)
        matches = (
            _match_folder(found, true, path) if true.source == "folders" else _RowMatcher(found, true, path).matches(by)
        )
        if not any(matches.values()):
            raise RetrievalError(
                f"No prediction matches a row of {path}: the predictions have {_example(found.items)}, and the truth "
                f"has {_example(true.items)}. A list by plot needs a plot sheet with the same plots and dates.",
                terminal_advice="Give the query --plots.",
            )
        unit = {item: found.visit_ids.get(item, item) if by == "visit" else item for item in found.items}
        pairs: dict[tuple[bool, str], Pair] = {}
        for item in true.items:
            matched = matches.get(item, [])
            name = unit[matched[0]] if matched else item
            pair = pairs.setdefault((bool(matched), name), Pair(name if matched else f"{name} (no photo)"))
            pair.truths.append(item)
            pair.predictions += [prediction for prediction in matched if prediction not in pair.predictions]
            pair.gave_references |= item in true.gave_references or not found.gave_references.isdisjoint(matched)
        self.pairs = list(pairs.values())
        scored = {unit[item] for pair in self.pairs for item in pair.predictions}
        self.without_truth = len(set(unit.values()) - scored)

    def _join_subspecies(self, predictions: list[Labels], true: Labels) -> None:
        """A list's subspecies or aggregate is the machine's species, unless the machine tells such names apart."""
        named = {
            self.name(label) for labels in predictions for item_labels in labels.items.values() for label in item_labels
        }
        kin = defaultdict(list)
        for name in named:
            kin[kinship(parse_name(name))].append(name)
        for listed in {self.name(label) for item_labels in true.items.values() for label in item_labels} - named:
            parsed = parse_name(listed)
            admitted = [name for name in kin[kinship(parsed)] if admits(parsed, parse_name(name))]
            if len(admitted) == 1:
                self.name.join(listed, admitted[0])

    def _no_species(self, predictions: list[Labels], true: Labels) -> set[str]:
        """The names that count neither way. `Moss` or `Pellia` is a species only if the machine knows it as one."""
        known = {self.name(Label(name)) for labels in predictions for name in labels.names if name}
        listed = {
            self.name(label) for item_labels in (*true.items.values(), *true.cover.values()) for label in item_labels
        }
        # Among scientific names a lone word is a genus. Among common names it is a plant like any other.
        phrases = [name for name in known | listed if " " in name and not is_vague(name)]
        is_in_latin = sum(bool(genus_of(name)) for name in phrases) > len(phrases) / 2
        genera = set(map(genus_of, phrases))
        vague = {name for name in listed - known if is_vague(name) or (is_in_latin and genus_level_name(name, genera))}
        names = vague | set(filter(is_above_species, known))
        if said := sorted(names & listed):
            log.info("Counted neither way, as they name no one species: %s.", ", ".join(said))
        return names

    def names(self, labels: Labels, items: Iterable[str]) -> list[str]:
        """In a plot, a background and what is no species count neither way."""
        names = [self.name(label) for item in items for label in labels.items[item]]
        return [name for name in names if self._is_ranked or not (name in self.no_species or name in self.backgrounds)]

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
        self._by_plot_key = {plot_key(item): item for item in found.items}
        self._visits: dict[str, list[str]] = defaultdict(list)
        for item, visit in found.visit_ids.items():
            self._visits[visit].append(item)
        self._visits_of_plot = self._plots_by_name()
        self._levels = self._levels_that_name_plots()
        self._dates_of_plot = defaultdict(set)
        for place in true.places.values():
            self._dates_of_plot[place.id or place.plot, place.region].add(place.date)

    def _place_of(self, item: str) -> PlotPlace:
        return self._found.places.get(item, PlotPlace(""))

    def _plots_by_name(self) -> dict[str, list[str]]:
        """The visits under each plot's name, and where that is free under its whole's name or its quadrat's."""
        plots, wholes, parts = (defaultdict[str, list[str]](list) for _ in range(3))
        for visit, items in self._visits.items():
            if (place := self._place_of(items[0])).plot:
                plots[plot_key(place.plot)].append(visit)
                wholes[plot_key(place.whole)].append(visit)
                parts[plot_key(place.named_by(PLOT_LEVELS[1:]))].append(visit)
        return {name: visits for name, visits in (parts | wholes | plots).items() if name}

    def _levels_that_name_plots(self) -> tuple[str, ...]:
        """Photos may show a list's whole plots, or be named by its quadrats alone. Empty if its own names fit best."""
        places = {place._replace(date="") for place in self._true.places.values() if not place.id}
        levels = [level for level in LEVELS if any(place.named_by([level]) for place in places)]
        main = next((level for level in levels if level in PLOT_LEVELS), None)

        def fit(chosen: tuple[str, ...]) -> int:
            names = {plot_key(place.named_by(chosen) if chosen else place.plot) for place in places}
            is_sound = not chosen or main in chosen or (set(chosen) & set(PLOT_LEVELS) and len(names) == len(places))
            return sum(name in self._visits_of_plot or name in self._by_plot_key for name in names) if is_sound else 0

        return max(
            [(), *(subset for size in range(len(levels), 0, -1) for subset in combinations(levels, size))], key=fit
        )

    def matches(self, by: Grain) -> dict[str, list[str]]:
        matches = {}
        for item in self._true.items:
            place = self._true.places.get(item)
            name = item if place is None else place.named_by(self._levels) or place.plot
            photo = self._photo((place and place.id) or name)
            visit = [] if place is None else self._visit(place, name, photo)
            if by == "photo" and len(visit) > 1 and not photo:
                raise RetrievalError(
                    f"{self._path} lists {item}, which has several photos, so it can't be scored by photo."
                )
            candidates = [photo] if photo and (by == "photo" or not visit) else visit
            matches[item] = [
                candidate
                for candidate in candidates
                if place is None or self._is_of_that_day(place, self._place_of(candidate))
            ]
        self._refuse_merged_lists(matches)
        return matches

    def _photo(self, item: str) -> str | None:
        """By its content, its id, or its file's name."""
        if self._by_key and (keys := self._true.keys.get(item)):
            is_same = keys & self._found.keys.get(item, set())
            return item if is_same else next(filter(None, map(self._by_key.get, keys)), None)
        if item in self._found.items:
            return item
        if plot_key(item) in self._visits_of_plot:
            return None
        return self._finder.find(item, self._path) or self._by_plot_key.get(plot_key(item))

    def _visit(self, place: PlotPlace, name: str, photo: str | None) -> list[str]:
        visits = self._visits_of_plot.get(plot_key(name), [])
        if not visits or (place.id != place.plot and place.id in self._visits):
            return self._visits.get(place.id or name, [])
        if photo and place.id not in ("", place.plot):
            return []  # a row for one photo, with its plot beside it
        places = {visit: self._place_of(self._visits[visit][0]) for visit in visits}
        exact = {visit: theirs for visit, theirs in places.items() if theirs.plot == name}
        places = {visit: theirs for visit, theirs in (exact or places).items() if self._agree(place, theirs)}
        if len(dates := {theirs.date for theirs in places.values()}) > 1:
            fitting = nearest_dates(place.date, sorted(dates - {""}))
            places = {visit: theirs for visit, theirs in places.items() if theirs.date in fitting or not place.date}
        # A list of a whole plot goes with all of its quadrats.
        if len({(theirs.region, theirs.whole, theirs.date) for theirs in places.values()}) > 1:
            if photo:
                return []
            first, second, *_ = places
            raise RetrievalError(
                f"{self._path}: the plot {place.plot} may be {first} or {second}. Add a date, site or transect column."
            )
        return [item for visit in places for item in self._visits[visit]]

    def _agree(self, ours: PlotPlace, theirs: PlotPlace) -> bool:
        """In the region and in each further nesting column that both have."""
        known = {"region": theirs.region, **dict(theirs.levels)}
        said = [("region", ours.region), *ours.levels]
        return all(
            plot_key(cell) in map(plot_key, known[level].split("; "))
            for level, cell in said
            if cell and known.get(level) and not (level in PLOT_LEVELS and plot_key(ours.plot) == plot_key(theirs.plot))
        )

    def _is_of_that_day(self, ours: PlotPlace, theirs: PlotPlace) -> bool:
        """A plot's only list may be weeks older than its photos, but not of another year."""
        dates = sorted(self._dates_of_plot[ours.id or ours.plot, ours.region] - {""})
        if not (ours.date and theirs.date) or ours.date in nearest_dates(theirs.date, dates):
            return True
        # A photo that has no plot is dated by its camera alone, whose clock may be wrong.
        return len(dates) == 1 and (ours.date[:4] == theirs.date[:4] or not theirs.plot)

    def _refuse_merged_lists(self, matches: dict[str, list[str]]) -> None:
        lists: dict[str, tuple[str, PlotPlace]] = {}
        for item, place in self._true.places.items():
            for prediction in matches[item]:
                other, theirs = lists.setdefault(prediction, (item, place))
                is_another_plot = (theirs.region, plot_key(theirs.whole)) != (place.region, plot_key(place.whole))
                if (is_another_plot and not place.id) or not nearest_dates(place.date, [theirs.date]):
                    raise RetrievalError(
                        f"{self._path}: the lists of {other} and {item} both fit {prediction}. Give the survey a plot "
                        "sheet with the same site, transect and date columns, or keep one of the lists."
                    )


def _example(items: Iterable[str]) -> str:
    return next(map(repr, items), "no rows")
