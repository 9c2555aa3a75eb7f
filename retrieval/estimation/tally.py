"""From the rounds of points in the decisions to the sample that the estimator takes.

Every point that was reached stays in its sample, and counts once. One with no answer is non-response.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Ints
from retrieval.decisions.points import Draw, DrawnPoint
from retrieval.decisions.review import Review
from retrieval.decisions.taxonomy import Taxon
from retrieval.estimation.estimator import Sample, summed_by
from retrieval.estimation.reframing import Reframing, has_same_frame, reframing
from retrieval.inputs.names import is_another_plant
from retrieval.results.cover import UNNAMED_PLANT


class Waiting(NamedTuple):
    """A point with no answer."""

    photo: str
    id: str
    x: int  # in the photo as it is turned now
    y: int


class _Part(NamedTuple):
    """One picture's part in a round."""

    picture: int
    draw: Draw
    reframing: Reframing


class _TalliedPoint(NamedTuple):
    part: int
    drawn: DrawnPoint
    answer: str | None  # empty for "can't tell"
    frame_ratio: float  # 0 outside today's frame, where it needs no answer


class Tally:
    """The points of these photos. Names are today's, so species that were merged add up.

    Photos that show one picture in one frame share their decisions. They are one of `pictures`, which are the rows of
    the sample, and `picture_of` gives each photo's.
    """

    def __init__(self, reviews: Sequence[Review]) -> None:
        numbers: dict[object, int] = {}
        self.pictures: list[Review] = []
        for review in reviews:
            if numbers.setdefault((review.latest.key, review.frame), len(numbers)) == len(self.pictures):
                self.pictures.append(review)
        self.picture_of: Ints = np.array([numbers[review.latest.key, review.frame] for review in reviews], int)
        self._names_now: dict[str, str] = {}
        self._spellings: dict[str, str] = {}
        self._parts: list[_Part] = []
        self._rounds: dict[str, list[_TalliedPoint]] = defaultdict(list)
        framings = defaultdict(list)
        for number, review in enumerate(self.pictures):
            framings[review.latest.key].append(number)
        for pictures in framings.values():
            self._gather(pictures)

        self._sizes = {round: self._reached(points) for round, points in self._rounds.items()}
        self._points = [point for round in self._rounds for point in self._reached_points(round)]
        inside = [point for point in self._points if point.frame_ratio]
        self._named = [point for point in inside if point.answer]
        self.named = len(self._named)
        self.untold = sum(point.answer == "" for point in inside)
        self.unexplained = self._unexplained_codes([point for point in inside if point.answer == ""])
        self.skipped = len(inside) - self.named - self.untold
        self.outside = sum(not point.frame_ratio and point.answer is not None for point in self._points)
        draws = [self._parts[point.part].draw for point in self._named]
        self.imported = sum(draw.is_imported for draw in draws)
        self.rounds = len({draw.round for draw in draws if not draw.is_imported})

    def _gather(self, framings: Sequence[int]) -> None:
        """Of one picture, which a plot sheet may list with several frames."""
        first = self.pictures[framings[0]]
        answers = {point.hash: point.name for point in first.points}
        counted: set[str] = set()
        for draw in sorted(first.draws, key=lambda draw: draw.round):
            picture = next((at for at in framings if has_same_frame(self.pictures[at], draw)), framings[0])
            reframed = reframing(self.pictures[picture], draw)
            # Colleagues who read the same file each made a round of its points.
            self._rounds[draw.round] += [
                _TalliedPoint(len(self._parts), point, answers.get(point.id), ratio)
                for point, ratio in zip(draw.points, reframed.ratios, strict=True)
                if point.id not in counted
            ]
            counted.update(point.id for point in draw.points)
            self._parts.append(_Part(picture, draw, reframed))

    def _unexplained_codes(self, untold: Sequence[_TalliedPoint]) -> Counter[str]:
        ids = defaultdict(set)
        for point in untold:
            ids[self._parts[point.part].picture].add(point.drawn.id)
        return Counter(
            point.label
            for picture, point_ids in ids.items()
            for point in self.pictures[picture].points
            if point.hash in point_ids and point.label and not self.pictures[picture].taxonomy.explains(point.label)
        )

    def _reached(self, points: Sequence[_TalliedPoint]) -> int:
        """How many of a round's points are in the sample."""
        answered = [point.drawn.order for point in points if point.answer is not None]
        if not answered:
            return 0
        # Another program's points come in the order of their places, so no part of them is a fair sample.
        if self._parts[points[0].part].draw.is_imported:
            return len(points)
        # Ours come in a random order, so stopping early leaves a smaller round. Leaving gaps does not.
        last = max(answered)
        is_finished = not any(point.frame_ratio and point.drawn.order > last for point in points)
        return 1 + (max(point.drawn.order for point in points) if is_finished else last)

    def _reached_points(self, round: str) -> list[_TalliedPoint]:
        points, size = self._rounds[round], self._sizes[round]
        if size and self._parts[points[0].part].draw.is_imported:
            return points
        return [point for point in points if point.drawn.order < size]

    def waiting(self) -> list[Waiting]:
        """In the order in which they are to be named."""
        return [waiting for round in sorted(self._rounds) for waiting in self._waiting_in(round)]

    def _waiting_in(self, round: str) -> Iterator[Waiting]:
        for point in sorted(self._rounds[round], key=lambda point: point.drawn.order):
            picture, draw, _ = self._parts[point.part]
            place = point.drawn.place
            if point.answer is None and point.frame_ratio and place and not draw.is_imported:
                photo = self.pictures[picture].latest
                x, y, *_ = photo.upright.box((*place, *place), draw.turn)
                yield Waiting(photo.quadrat_id, point.drawn.id, x, y)

    def exposures(self) -> Floats:
        """How much attention each picture has been given, the points that wait included."""
        given = np.zeros(len(self.pictures))
        for picture, draw, reframed in self._parts:
            size = self._sizes[draw.round] if draw.is_imported else len(self._rounds[draw.round])
            given[picture] += size * draw.weight * reframed.worth
        return given

    def names(self) -> set[str]:
        """All that a map or a person has given in the sample."""
        names = {name for part in self._parts if self._sizes[part.draw.round] for name in part.draw.means}
        for point in self._points:
            names.update(point.drawn.said)
        names.update(point.answer for point in self._named if point.answer)
        return {self.name_now(name) for name in sorted(names)}

    def answers(self, names: Sequence[str]) -> Floats:
        """How often each name was the answer, in the shape (pictures, names)."""
        pictures = np.array([self._parts[point.part].picture for point in self._named], int)
        answers = self._table([{point.answer or "": 1} for point in self._named], names)
        return summed_by(pictures, answers, len(self.pictures))

    def sample(self, names: Sequence[str], guesses: Floats) -> Sample:
        """`names` are its columns, and include those of `names()`.

        `guesses` has the shape (pictures, names). It stands in for the map of a picture that no round has covered,
        and of points that came with no place.
        """
        count = len(self.pictures)
        round_numbers = {round: number for number, round in enumerate(self._sizes)}
        round_sizes = np.array(list(self._sizes.values()), int)

        # For each part:
        pictures = np.array([part.picture for part in self._parts], int)
        rounds = np.array([round_numbers[part.draw.round] for part in self._parts], int)
        weights = round_sizes[rounds] * np.array([part.draw.weight * part.reframing.worth for part in self._parts])
        totals = summed_by(pictures, weights, count)
        weights = weights / np.where(totals, totals, 1)[pictures]
        expected_points = np.maximum(round_sizes[rounds], 1) * np.array([part.draw.chance for part in self._parts])
        unsampled = weights * np.array([part.reframing.unsampled for part in self._parts])
        has_map = np.array([bool(part.draw.means) for part in self._parts], bool)
        means = self._table([part.draw.means if self._sizes[part.draw.round] else {} for part in self._parts], names)
        means[~has_map] = guesses[pictures[~has_map]]

        # For each point:
        parts = np.array([point.part for point in self._points], int)
        densities = np.array([point.drawn.density for point in self._points])
        frame_ratios = np.array([point.frame_ratio for point in self._points])
        predictions = self._table([point.drawn.said for point in self._points], names)
        predictions[~has_map[parts]] = means[parts[~has_map[parts]]]
        known = [point.answer if point.frame_ratio else None for point in self._points]
        is_answered = np.array([bool(answer) for answer in known], bool)
        answers = self._table([{answer: 1} if answer else {} for answer in known], names)
        answers[~is_answered] = predictions[~is_answered]
        # The second term moves the old frame's mean to the new one's. It is 0 where they are the same.
        errors = (answers - predictions) + (frame_ratios[:, None] - 1) * (answers - means[parts])

        is_uncovered = totals == 0
        guessed = is_uncovered[:, None] * guesses
        return Sample(
            means=summed_by(pictures, weights[:, None] * means, count) + guessed,
            design_variances=summed_by(pictures, weights**2 / expected_points, count),
            unsampled=summed_by(pictures, unsampled, count) + is_uncovered,
            unsampled_means=summed_by(pictures, unsampled[:, None] * means, count) + guessed,
            round_sizes=round_sizes,
            rounds=rounds[parts],
            photos=pictures[parts],
            point_weights=(weights / expected_points)[parts],
            errors=errors / densities[:, None],
            predictions=predictions,
            nonresponse=~is_answered * frame_ratios / densities,
        )

    def confusions(self) -> Counter[tuple[str, str]]:
        """How often a point had the first name where the map, before it was told, had the second."""
        pairs = (
            (self.name_now(point.answer or ""), self.name_now(max(said, key=said.__getitem__)))
            for point in self._named
            if (said := point.drawn.said)
        )
        return Counter(pairs)

    def name_now(self, name: str) -> str:
        """After any renames, and in the spelling that was met first."""
        if name not in self._names_now:
            taxon = self.pictures[0].taxonomy.current(Taxon(UNNAMED_PLANT if is_another_plant(name) else name))
            self._names_now[name] = self._spellings.setdefault(taxon.key, taxon.name)
        return self._names_now[name]

    def _table(self, rows: Sequence[Mapping[str, float]], names: Sequence[str]) -> Floats:
        places = {name: column for column, name in enumerate(names)}
        given = [name for row in rows for name in row]
        column_of = {name: places[self.name_now(name)] for name in set(given)}
        columns = np.fromiter(map(column_of.__getitem__, given), int, len(given))
        starts = np.repeat(len(names) * np.arange(len(rows)), [len(row) for row in rows])
        values = np.array([value for row in rows for value in row.values()], float)
        cells = np.bincount(starts + columns, values, len(rows) * len(names))
        return cells.astype(float).reshape(len(rows), len(names))
