"""Drawing random points, more of them where the map is unsure, and noting what it says before they are named."""

import secrets
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from retrieval.base.arrays import Floats, one_blas_thread
from retrieval.base.errors import RetrievalError
from retrieval.base.progress import progress_bar
from retrieval.base.streams import cores, map_ahead
from retrieval.decisions.points import Draw, DrawnPoint, Point
from retrieval.decisions.review import Review, Reviews
from retrieval.estimation.tally import Tally
from retrieval.results.photo import Photo
from retrieval.sampling.point_maps import PointMaps

# These decide how much a point tells. The estimate is unbiased whatever they are.
EVEN = 0.2  # the share of the chance that is spread evenly, for where the map is sure and wrong
_RAREST = 0.02  # a name with less cover is given no more attention than one with this much
_FOCUS = 30  # how much more a species that was asked for matters
_LEAST_SHARE = 0.1  # of its due, that a photo keeps while newer ones catch up
_EVEN_WORTH = 0.25  # of a point that another program placed, beside one that was drawn here
_FOLDS = 5
Item = TypeVar("Item")
Result = TypeVar("Result")
_Adopted = tuple[Review, dict[str, float], list[DrawnPoint]]


class Drawer:
    def __init__(self, maps: PointMaps, photos: Sequence[Photo], reviews: Reviews) -> None:
        self._maps = maps
        self.reviews = [review for photo in photos if (review := reviews[photo]).latest.is_scored]

    def draw(
        self, count: int, priorities: Floats, species: Sequence[str], random: np.random.Generator
    ) -> list[tuple[Photo, Draw]]:
        """`priorities` say how much each of `reviews` matters. A photo that is out of reach takes no part."""
        importance, tally = self._importance(species), Tally(self.reviews)
        # A picture that the survey has twice takes part once.
        pictures, dues = tally.pictures, np.bincount(tally.picture_of, priorities)

        def looked_at(review: Review) -> tuple[dict[str, float], float] | None:
            if (chances := self._maps.of(review)) is None:
                return None
            return chances.means(), float((chances.doubt(importance) * chances.ground).sum())

        seen = dict(enumerate(self._each(looked_at, pictures)))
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
            if (chances := self._maps.of(pictures[numbers[at]])) is None:
                raise RetrievalError("A photo went out of reach while its points were drawn. Draw again.")
            generator = np.random.default_rng([seed, at])
            densities = (EVEN + pull * chances.doubt(importance)) / levels[at]
            steps = np.cumsum(densities * chances.ground, dtype=float)
            pixels = np.unravel_index(
                np.searchsorted(steps, generator.random(len(orders)) * steps[-1], "right"), densities.shape
            )
            return [
                DrawnPoint(id=f"{round}-{order}", place=chances.place_in(row, column, generator), order=order,
                           density=float(densities[row, column]), said=chances.at(row, column))
                for order, row, column in zip(orders.tolist(), *pixels, strict=True)
            ]  # fmt: skip

        seed, draws = int(random.integers(2**63)), []
        for at, points in enumerate(self._each(placed, range(len(numbers)))):
            review = pictures[numbers[at]]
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
        by_fold, round = defaultdict(list), _new_round()
        plots = sorted(
            {_plot(photo_review.latest) for photo_review in self.reviews if photo_review.latest.quadrat_id in given},
            key=zlib.crc32,
        )
        folds = {plot: number % _FOLDS for number, plot in enumerate(plots)}
        for review in self.reviews:
            if review.latest.quadrat_id in given:
                by_fold[folds[_plot(review.latest)]].append(review)
        found = list[_Adopted]()
        for fold in by_fold.values():
            maps = self._maps.held_out(self._related(fold), given)
            found += self._each(partial(self._adopted, given, maps), fold)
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
                    points=[point.model_copy(update={"order": order}) for order, point in enumerate(points)],
                    is_imported=True,
                ),
            )
            for number, (review, means, points) in enumerate(found)
            if points
        ]

    def _related(self, fold: Sequence[Review]) -> set[str]:
        """The ids of all photos of these plots, and of any that is the same picture as one of those."""
        plots = {_plot(review.latest) for review in fold}
        pictures = {review.latest.key for review in self.reviews if _plot(review.latest) in plots}
        return {review.latest.quadrat_id for review in self.reviews if review.latest.key in pictures}

    def _adopted(self, given: Mapping[str, Sequence[Point]], maps: PointMaps, review: Review) -> _Adopted:
        """Those outside the frame are left out. With no places or no map, they count as plain points do."""
        points = given[review.latest.quadrat_id]
        places = [point.box[:2] for point in points if point.box]
        if len(places) < len(points) or (chances := maps.of(review)) is None:
            return review, {}, [DrawnPoint(id=point.hash, place=None, order=0, density=1, said={}) for point in points]
        inside, pixels = np.count_nonzero(chances.ground), [chances.pixel_of(*place) for place in places]
        adopted = [
            DrawnPoint(id=point.hash, place=place, order=0, density=1 / (inside * ground), said=chances.at(*pixel))
            for point, place, pixel in zip(points, places, pixels, strict=True)
            if (ground := float(chances.ground[pixel]))
        ]
        return review, chances.means(), adopted

    def _importance(self, species: Sequence[str]) -> Mapping[str, float]:
        """One over the variance of a plain point, so that each name gains alike."""
        covers: dict[str, float] = defaultdict(float)
        for review in self.reviews:
            for share in review.latest.cover.shares() if review.latest.cover else ():
                covers[share.name] += share.percent / 100 / len(self.reviews)
        importance: dict[str, float] = defaultdict(lambda: 1 / _RAREST)
        importance |= {name: 1 / max(cover * (1 - cover), _RAREST) for name, cover in covers.items()}
        for name in map(self._maps.ensemble.map_name, species):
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
