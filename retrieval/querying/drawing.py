"""Drawing random points, more of them where the map is unsure, and noting what it says before they are named."""

import secrets
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from retrieval.base.arrays import Floats, one_blas_thread
from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.base.progress import progress_bar
from retrieval.base.streams import cores, map_ahead
from retrieval.querying.evidence import taught_map
from retrieval.querying.examples import Gatherer
from retrieval.querying.lessons import Lessons, fitted
from retrieval.querying.observing import Observer
from retrieval.querying.taught_map import TaughtMap
from retrieval.scoring.learner import chance
from retrieval.survey.cover import UNNAMED_GROUND, UNNAMED_PLANT, Cover
from retrieval.survey.points import Draw, DrawnPoint, Point
from retrieval.survey.results import Photo
from retrieval.survey.review import Review, Reviews
from retrieval.survey.tally import Tally

# These decide how much a point tells. The estimate is unbiased whatever they are.
EVEN = 0.2  # the share of the chance that is spread evenly, for where the map is sure and wrong
_RAREST = 0.02  # a name with less cover is given no more attention than one with this much
_BOLDNESS = 0.2  # added to log-odds that were learned from marks alone, which are too modest
_FOCUS = 30  # how much more a species that was asked for matters
_LEAST_SHARE = 0.1  # of its due, that a photo keeps while newer ones catch up
_EVEN_WORTH = 0.25  # of a point that another program placed, beside one that was drawn here
_TRUST_IN_TILES = 0.8  # the chance of a name that is on the map by its reference photos alone
_FOLDS = 5
_UNNAMED = UNNAMED_PLANT, UNNAMED_GROUND
Item = TypeVar("Item")
Result = TypeVar("Result")
_Adopted = tuple[Review, dict[str, float], list[DrawnPoint]]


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


class Drawer:
    def __init__(self, lessons: Lessons, photos: Sequence[Photo], reviews: Reviews, observer: Observer) -> None:
        self._lessons, self._photos, self._reviews, self._observer = lessons, photos, reviews, observer
        self.reviews = [review for photo in photos if (review := reviews[photo]).latest.is_scored]

    def draw(
        self, count: int, dues: Floats, species: Sequence[str], random: np.random.Generator
    ) -> list[tuple[Photo, Draw]]:
        """`dues` say how much each of `reviews` matters. A photo that is out of reach takes no part."""
        importance, tally = self._importance(species), Tally(self.reviews)

        def looked_at(review: Review) -> tuple[dict[str, float], float] | None:
            if (chances := self._chances(review, self._lessons)) is None:
                return None
            return chances.means(), float((chances.doubt(importance) * chances.ground).sum())

        seen = dict(enumerate(self._each(looked_at, self.reviews)))
        if not (numbers := [number for number, found in seen.items() if found]):
            raise RetrievalError("No photo is scored and within reach, so no point can be drawn.")
        means, doubts = zip(*filter(None, seen.values()), strict=True)
        shares = _shares(dues[numbers] / dues[numbers].sum(), tally.exposures()[numbers], count)
        # With no doubt anywhere, all of the chance is even.
        pull = (1 - EVEN) / usual if (usual := float(shares @ doubts)) > 1e-9 else 0
        levels = EVEN + pull * np.array(doubts)
        photo_chances = shares * levels / (shares @ levels)
        landings, round = random.choice(len(numbers), count, p=photo_chances), _new_round()

        def placed(at: int) -> list[DrawnPoint]:
            if not len(orders := np.flatnonzero(landings == at)):
                return []
            if (chances := self._chances(self.reviews[numbers[at]], self._lessons)) is None:
                raise RetrievalError("A photo went out of reach while its points were drawn. Draw again.")
            own = np.random.default_rng([seed, at])
            densities = (EVEN + pull * chances.doubt(importance)) / levels[at]
            steps = np.cumsum(densities * chances.ground, dtype=float)
            pixels = np.unravel_index(
                np.searchsorted(steps, own.random(len(orders)) * steps[-1], "right"), densities.shape
            )
            return [
                DrawnPoint(id=f"{round}-{order}", place=chances.place_in(row, column, own), order=order,
                           density=float(densities[row, column]), said=chances.at(row, column))
                for order, row, column in zip(orders.tolist(), *pixels, strict=True)
            ]  # fmt: skip

        seed, draws = int(random.integers(2**63)), []
        for at, points in enumerate(self._each(placed, range(len(numbers)))):
            review = self.reviews[numbers[at]]
            weight = shares[at] * _quality(tally.named)
            draw = Draw(
                round=round,
                turn=review.latest.turn,
                frame=review.frame,
                chance=photo_chances[at],
                weight=weight,
                means=means[at],
                points=points,
            )
            draws.append((review.latest, draw))
        return draws

    def adopt(self, given: Mapping[str, Sequence[Point]]) -> list[tuple[Photo, Draw]]:
        """Points that another program placed evenly, by photo, as rounds.

        They were named before any map was noted, so each plot's map is learned without that plot's points.
        """
        lessons, by_fold, round = self._lessons, defaultdict(list), _new_round()
        plots = sorted({_plot(one.latest) for one in self.reviews if one.latest.quadrat_id in given}, key=zlib.crc32)
        folds = {plot: number % _FOLDS for number, plot in enumerate(plots)}
        for review in self.reviews:
            if review.latest.quadrat_id in given:
                by_fold[folds[_plot(review.latest)]].append(review)
        gatherer, found = Gatherer(lessons.ensemble, 0, lessons.recipe.tiling, self._observer), list[_Adopted]()
        for own in by_fold.values():
            left_out = {review.latest.quadrat_id for review in own}
            examples = gatherer.examples(self._photos, self._reviews, {id: given[id] for id in given.keys() - left_out})
            blind = replace(
                lessons, learners=[fitted(gatherer, examples, self._photos, lessons.recipe)], examples=examples
            )
            found += self._each(partial(self._adopted, given, blind), own)
        # Their number on each photo was fixed, so each photo's are a round of their own.
        return [
            (
                review.latest,
                Draw(
                    round=f"{round}-{number}",
                    turn=review.latest.turn,
                    frame=review.frame,
                    chance=1,
                    weight=_EVEN_WORTH,
                    means=means,
                    points=[one.model_copy(update={"order": order}) for order, one in enumerate(points)],
                    is_imported=True,
                ),
            )
            for number, (review, means, points) in enumerate(found)
            if points
        ]

    def _adopted(self, given: Mapping[str, Sequence[Point]], lessons: Lessons, review: Review) -> _Adopted:
        """Those outside the frame are left out. With no places or no map, they count as plain points do."""
        points = given[review.latest.quadrat_id]
        places = [point.box[:2] for point in points if point.box]
        if len(places) < len(points) or (chances := self._chances(review, lessons)) is None:
            return review, {}, [DrawnPoint(id=point.hash, place=None, order=0, density=1, said={}) for point in points]
        inside, pixels = np.count_nonzero(chances.ground), [chances.pixel_of(*place) for place in places]
        adopted = [
            DrawnPoint(id=point.hash, place=place, order=0, density=1 / (inside * ground), said=chances.at(*pixel))
            for point, place, pixel in zip(points, places, pixels, strict=True)
            if (ground := float(chances.ground[pixel]))
        ]
        return review, chances.means(), adopted

    def _chances(self, review: Review, lessons: Lessons) -> Chances | None:
        try:
            taught = taught_map(self._observer.recall(review.latest), lessons, 0, review)
        except PhotoError:
            return None
        drawn_share = lessons.examples.drawn_share if lessons.examples else 0
        return Chances(taught, 1 + _BOLDNESS * (1 - drawn_share), review.latest.cover) if taught.area.any() else None

    def _importance(self, species: Sequence[str]) -> Mapping[str, float]:
        """One over the variance of a plain point, so that each name gains alike."""
        covers: dict[str, float] = defaultdict(float)
        for review in self.reviews:
            for share in review.latest.cover.shares() if review.latest.cover else ():
                covers[share.name] += share.percent / 100 / len(self.reviews)
        importance: dict[str, float] = defaultdict(lambda: 1 / _RAREST)
        importance |= {name: 1 / max(cover * (1 - cover), _RAREST) for name, cover in covers.items()}
        for name in map(self._lessons.ensemble.map_name, species):
            importance[name] *= _FOCUS
        return importance

    @staticmethod
    def _each(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        with one_blas_thread(), progress_bar(len(items), "Placing points", "photos") as bar:
            for result in map_ahead(work, items, cores()):
                yield result
                bar.update(1)


def _shares(dues: Floats, exposures: Floats, count: int) -> Floats:
    """Photos that are behind their due, as next year's are, get most of a round."""
    lacking = (dues * (exposures.sum() + count) - exposures).clip(0)
    return _LEAST_SHARE * dues + (1 - _LEAST_SHARE) * lacking / lacking.sum()


def _quality(named: int) -> float:
    """Later rounds have better maps. Only the count decides, since a weight that went by answers would bias."""
    return (named + 50) / (named + 150)


def _new_round() -> str:
    """Rounds sort by their age."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(3)}"


def _plot(photo: Photo) -> bytes:
    return repr((photo.region, photo.plot or photo.quadrat_id)).encode()
