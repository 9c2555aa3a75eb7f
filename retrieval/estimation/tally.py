"""From the rounds of points in the decisions to the sample that the estimator takes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.estimation.estimator import Sample
from retrieval.inputs.names import is_another_plant
from retrieval.survey.cover import UNNAMED_PLANT
from retrieval.survey.points import Draw, DrawnPoint
from retrieval.survey.review import Review
from retrieval.survey.taxonomy import Taxon
from retrieval.tiling.frame import corners_of


class Waiting(NamedTuple):
    """A point with no answer."""

    photo: str
    id: str
    x: int  # in the photo as it is turned now
    y: int


class _Placed(NamedTuple):
    photo: int
    draw: Draw
    point: DrawnPoint
    answer: str | None  # empty for "can't tell"
    is_valid: bool


def is_valid(review: Review, draw: Draw) -> bool:
    """A round measured the ground inside the frame of its day."""
    then = draw.frame and corners_of(review.latest.upright.points(draw.frame, draw.turn))
    return np.allclose(then, review.frame, atol=1) if then and review.frame else then == review.frame


class Tally:
    """Of these photos, in their order. Names are today's, so species that were merged add up."""

    def __init__(self, reviews: Sequence[Review]) -> None:
        self._reviews, self._names_now = reviews, dict[str, str]()
        self._rounds: dict[str, list[_Placed]] = defaultdict(list)
        self._draws: dict[str, list[tuple[int, Draw]]] = defaultdict(list)
        for number, review in enumerate(reviews):
            answers = {point.hash: point.name for point in review.points}
            for draw in review.draws:
                if valid := is_valid(review, draw):
                    self._draws[draw.round].append((number, draw))
                self._rounds[draw.round] += (
                    _Placed(number, draw, one, answers.get(one.id), valid) for one in draw.points
                )
        # A round is named in a random order, so stopping early leaves a fair sample. Leaving gaps does not.
        self._reached = {
            round: max((one.point.order + 1 for one in own if one.answer is not None), default=0)
            for round, own in self._rounds.items()
        }
        asked = [one for round, own in self._rounds.items() for one in own if one.point.order < self._reached[round]]
        self._named = [one for one in asked if one.is_valid and one.answer]
        self._untold = [one for one in asked if one.is_valid and one.answer == ""]
        self._skipped = [one for one in asked if one.is_valid and one.answer is None]
        self.named, self.untold, self.skipped = len(self._named), len(self._untold), len(self._skipped)
        self.void = sum(not one.is_valid and one.answer is not None for one in asked)  # their frames have changed
        self.imported = sum(one.draw.is_imported for one in self._named)
        dropped = Counter(one.draw.round for one in (*self._untold, *self._skipped))
        self._counts = {round: self._reached[round] - dropped[round] for round in sorted(self._rounds)}
        self._counts = {round: count for round, count in self._counts.items() if count}
        self.rounds = len({one.draw.round for one in self._named if not one.draw.is_imported})

    def waiting(self) -> list[Waiting]:
        """In the order in which they are to be named."""
        placed = (one for round in sorted(self._rounds) for one in sorted(self._rounds[round], key=_order))
        return [
            Waiting(photo.quadrat_id, one.point.id, *photo.upright.box((*place, *place), one.draw.turn)[:2])
            for one in placed
            if one.answer is None and one.is_valid and not one.draw.is_imported and (place := one.point.place)
            for photo in [self._reviews[one.photo].latest]
        ]

    def exposures(self) -> Floats:
        """How much attention each photo has been given, the points that wait included."""
        given = np.zeros(len(self._reviews))
        for round, draws in self._draws.items():
            for number, draw in draws:
                given[number] += len(self._rounds[round]) * draw.weight
        return given

    def names(self) -> list[str]:
        said = {name for round in self._counts for _, draw in self._draws[round] for name in draw.means}
        return sorted({*map(self._now, said), *(self._now(one.answer or "") for one in self._named)})

    def sample(self, names: Sequence[str]) -> Sample:
        """`names` are its columns, and include those of `names()`."""
        columns, rows = ({name: at for at, name in enumerate(own)} for own in (names, self._counts))

        def in_columns(values: Sequence[dict[str, float]]) -> Floats:
            table = np.zeros((len(values), len(names)))
            for row, own in zip(table, values, strict=True):
                for name, value in own.items():
                    row[columns[self._now(name)]] += value
            return table

        weights, chances = self._weights()
        means = np.zeros((len(self._reviews), len(names)))
        for round, row in rows.items():
            photos = [number for number, _ in self._draws[round]]
            means[photos] += weights[row, photos, None] * in_columns([draw.means for _, draw in self._draws[round]])
        return Sample(
            means,
            weights,
            chances,
            np.array(list(self._counts.values()), int),
            np.array([rows[one.draw.round] for one in self._named], int),
            np.array([one.photo for one in self._named], int),
            np.array([one.point.density for one in self._named]),
            in_columns([one.point.said for one in self._named]),
            in_columns([{one.answer or "": 1} for one in self._named]),
        )

    def unanswered(self) -> Floats:
        """Photos by two: the share of the ground that the "can't tell" points stand for, and the skipped ones."""
        shares, exposures = np.zeros((len(self._reviews), 2)), np.zeros(len(self._reviews))
        for round, draws in self._draws.items():
            for number, draw in draws:
                exposures[number] += self._reached[round] * draw.weight
        for column, own in enumerate((self._untold, self._skipped)):
            for photo, draw, point, *_ in own:
                shares[photo, column] += draw.weight / (exposures[photo] * draw.chance * point.density)
        return shares

    def confusions(self) -> Counter[tuple[str, str]]:
        """How often a point had the first name where the map, before it was told, had the second."""
        pairs = (
            (self._now(one.answer or ""), self._now(max(said, key=said.__getitem__)))
            for one in self._named
            if (said := one.point.said)
        )
        return Counter(pairs)

    def _weights(self) -> tuple[Floats, Floats]:
        weights, chances = np.zeros((2, len(self._counts), len(self._reviews)))
        for row, (round, count) in enumerate(self._counts.items()):
            for number, draw in self._draws[round]:
                weights[row, number], chances[row, number] = count * draw.weight, draw.chance
        return weights / np.maximum(weights.sum(axis=0), 1e-300), chances

    def _now(self, name: str) -> str:
        if name not in self._names_now:
            now = self._reviews[0].taxonomy.current(Taxon(name)).name
            self._names_now[name] = UNNAMED_PLANT if is_another_plant(name) else now
        return self._names_now[name]


def _order(placed: _Placed) -> int:
    return placed.point.order
