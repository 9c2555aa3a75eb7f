"""What the map says of a photo before its random points are named."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import PhotoError
from retrieval.querying.ensemble import Ensemble
from retrieval.querying.evidence import taught_map
from retrieval.querying.examples import Gatherer
from retrieval.querying.lessons import Lessons, fitted, learn
from retrieval.querying.observing import Observer
from retrieval.querying.taught_map import TaughtMap
from retrieval.scoring.learner import chance
from retrieval.survey.cover import UNNAMED_GROUND, UNNAMED_PLANT, Cover
from retrieval.survey.points import Point
from retrieval.survey.review import Review, Reviews
from retrieval.survey.survey import Survey

_BOLDNESS = 0.2  # added to log-odds that were learned from marks alone, which are too modest
_TRUST_IN_TILES = 0.8  # the chance of a name that is on the map by its reference photos alone
_UNNAMED = UNNAMED_PLANT, UNNAMED_GROUND


class Chances:
    """The map's chance of each name at each pixel. They add up to 1."""

    def __init__(self, taught: TaughtMap, sharpness: float, cover: Cover | None = None) -> None:
        """Where the marks leave a place unnamed, it goes by any name that `cover` has there from tiles."""
        self._lattice, self._plant = taught.surface.lattice, chance(sharpness * taught.plant_odds)
        self.ground = (taught.area / taught.area.sum(dtype=float)).astype(np.float32)  # each pixel's share of it
        self._layers: dict[bool, dict[str, Floats]] = {}
        self._unknown: dict[bool, Floats] = {}  # what is left for a name that the map has yet to hear of
        for is_plant, unnamed in zip((True, False), _UNNAMED, strict=True):
            named = taught.named[is_plant]
            sharper = named.chances**sharpness
            sharper /= sharper.sum(axis=0) + (1 - named.chances.sum(axis=0)).clip(0) ** sharpness
            layers = {name: own for name, own in zip(named.names, sharper, strict=True) if name and own.any()}
            left = (1 - sharper.sum(axis=0)).clip(0)
            by_tiles = {name: _TRUST_IN_TILES * left * own for name, own in _from_tiles(cover, is_plant, taught)}
            layers |= {name: own + layers.get(name, 0) for name, own in by_tiles.items()}
            self._layers[is_plant] = layers | {unnamed: (1 - sum(layers.values(), 0 * left)).clip(0)}
            self._unknown[is_plant] = left - sum(by_tiles.values())

    def means(self) -> dict[str, float]:
        means: dict[str, float] = {}
        for kind, layers in self._kinds():
            spread = self._lattice.spread(self.ground * kind)
            means |= {name: float((own * spread).sum()) for name, own in layers.items()}
        return _rounded(means)

    def at(self, row: int, column: int) -> dict[str, float]:
        weights = self._lattice.at(row, column)
        return _rounded(
            {
                name: float(kind[row, column] * (own * weights).sum())
                for kind, layers in self._kinds()
                for name, own in layers.items()
            }
        )

    def pixel_of(self, x: float, y: float) -> tuple[int, int]:
        (rows, columns), lattice = self.ground.shape, self._lattice
        return min(int(y * rows / lattice.height), rows - 1), min(int(x * columns / lattice.width), columns - 1)

    def place_in(self, row: int, column: int, random: np.random.Generator) -> tuple[int, int]:
        (rows, columns), lattice = self.ground.shape, self._lattice
        return int((column + random.random()) * lattice.width / columns), int(
            (row + random.random()) * lattice.height / rows
        )

    def doubt(self, importance: Mapping[str, float]) -> Floats:
        """The error that the map expects of itself. A chance in step with it gives the least variance."""
        variance = np.zeros_like(self.ground)
        for (kind, layers), unknown, unnamed in zip(self._kinds(), self._unknown.values(), _UNNAMED, strict=True):
            first, second = (sum(importance[name] * own**power for name, own in layers.items()) for power in (1, 2))
            # However sure the map is that a place is unnamed, a person will give it a name.
            second = second - importance[unnamed] * unknown**2
            variance += kind * (
                self._lattice.to_pixels(np.asarray(first)) - kind * self._lattice.to_pixels(np.asarray(second))
            )
        return np.sqrt(variance.clip(0))

    def _kinds(self) -> list[tuple[Floats, dict[str, Floats]]]:
        return [(self._plant, self._layers[True]), (1 - self._plant, self._layers[False])]


def _from_tiles(cover: Cover | None, is_plant: bool, taught: TaughtMap) -> Iterator[tuple[str, Floats]]:
    """Each such name's share of each patch's plant, or of its ground."""
    shares = cover.by_region() if cover else []
    kind = "species" if is_plant else "background"
    names = {one.name for one in shares if one.basis == "tiles" and one.kind == kind}
    if cover and names and (pixels := cover.pixels()).shape == taught.area.shape:
        lattice, numbers = taught.surface.lattice, {name: at for at, name in enumerate(sorted(names), 1)}
        # 0 is the other kind, and the last number is this kind under any other name.
        codes = [
            0 if region.is_plant != is_plant else numbers.get(one.name, len(names) + 1)
            for region, one in zip(cover.regions, shares, strict=True)
        ]
        rows, columns = taught.shares[True].shape
        patches = (lattice.patch_rows[::2, None] * columns + lattice.patch_columns[::2]).ravel()
        keys = np.array([0, *codes])[pixels[::2, ::2].ravel()] * rows * columns + patches
        counts = np.bincount(keys, minlength=(len(names) + 2) * rows * columns).reshape(-1, rows, columns)
        yield from zip(numbers, (counts[1:-1] / counts[1:].sum(axis=0).clip(1)).astype(np.float32), strict=True)


def _rounded(chances: Mapping[str, float]) -> dict[str, float]:
    return {name: round(value, 6) for name, value in chances.items() if value >= 1e-6}


class PointMaps:
    """The maps of a survey's photos, as its marks and points teach them."""

    def __init__(self, ensemble: Ensemble, survey: Survey, reviews: Reviews, lessons: Lessons | None = None) -> None:
        self.ensemble, self._survey, self._reviews = ensemble, survey, reviews
        recipe, self._observer = survey.checked_recipe(), Observer(ensemble.embedders, survey.plots)
        self._lessons = lessons or learn(ensemble, (recipe.union or [recipe])[-1], survey, reviews, self._observer)

    def of(self, review: Review) -> Chances | None:
        """None where the photo is out of reach, or its frame misses it."""
        try:
            taught = taught_map(self._observer.recall(review.latest), self._lessons, 0, review)
        except PhotoError:
            return None
        drawn_share = self._lessons.examples.drawn_share if self._lessons.examples else 0
        return Chances(taught, 1 + _BOLDNESS * (1 - drawn_share), review.latest.cover) if taught.area.any() else None

    def held_out(self, photo_ids: Set[str], undecided: Mapping[str, Sequence[Point]]) -> "PointMaps":
        """Fitted again without the points of these photos, and with the `undecided` points of the others."""
        photos, recipe = self._survey.plots, self._lessons.recipe
        gatherer = Gatherer(self.ensemble, 0, recipe.tiling, self._observer)
        examples = gatherer.examples(photos, self._reviews, {id: undecided[id] for id in undecided.keys() - photo_ids})
        lessons = replace(self._lessons, learners=[fitted(gatherer, examples, photos, recipe)], examples=examples)
        return PointMaps(self.ensemble, self._survey, self._reviews, lessons)
