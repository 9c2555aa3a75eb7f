"""Each photo's cover of each row of a summary, by the latest map and as the points correct it."""

from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum

import numpy as np

from retrieval.base.arrays import Floats, Mask
from retrieval.base.errors import RetrievalError
from retrieval.decisions.review import Review
from retrieval.decisions.taxonomy import Taxon
from retrieval.estimation.estimator import Estimate, Sparse
from retrieval.estimation.tally import Tally
from retrieval.results.cover import UNNAMED_GROUND, UNNAMED_PLANT
from retrieval.survey.records import ALL_PLANTS

Grouping = Callable[[Sequence[str]], Mapping[str, str]]  # from the names of species to each one's group
_TRACE = 0.001  # a map that gives a name less than this does not show that a plot holds it
_MOST_UNCOVERED = 0.05  # the share of a figure that may rest on photos which no round has covered


class _Kind(IntEnum):
    """In the order of a summary's rows."""

    SPECIES = 0
    UNNAMED_PLANT = 1
    ALL_PLANTS = 2
    GROUND = 3
    UNNAMED_GROUND = 4


class Covers:
    """`mapped` is the latest map, of finished photos too, so that learning never looks like change.

    `corrected` is the maps as each round of points fixed them, plus their errors at the points. Both, and `is_present`,
    have the shape (photos, names), and cover is a share of 1.
    """

    def __init__(self, reviews: Sequence[Review], grouping: Grouping | None = None) -> None:
        self.reviews = [review for review in reviews if review.latest.is_scored and review.offered.cover]
        if not self.reviews:
            raise RetrievalError("No photo of this survey has a cover map to show yet.")
        self.left_out = len(reviews) - len(self.reviews)
        self.photos = [review.latest for review in self.reviews]
        self.tally = Tally(self.reviews)
        names, kinds, mapped = self._read_maps()
        answers = self.tally.answers(names)

        rows = list(zip(kinds, self._row_names(names, kinds, grouping), strict=True))
        all_rows = sorted({*rows, (_Kind.ALL_PLANTS, ALL_PLANTS)})
        parts = np.array([[row == other for other in all_rows] for row in rows], float)
        parts[:, all_rows.index((_Kind.ALL_PLANTS, ALL_PLANTS))] = [kind < _Kind.ALL_PLANTS for kind in kinds]
        sample = self.tally.sample(names, mapped[np.unique(self.tally.picture_of, return_index=True)[1]])
        reassigned = _reassignment(kinds, answers.sum(axis=0), mapped.sum(axis=0) > 0)

        sizes = (mapped.mean(axis=0) + sample.means.mean(axis=0) @ reassigned + answers.sum(axis=0) * 1e-9) @ parts
        shown = [at for at, (kind, _) in enumerate(all_rows) if sizes[at] > 0 or kind == _Kind.ALL_PLANTS]
        shown.sort(key=lambda at: (all_rows[at][0], -sizes[at]))
        parts = parts[:, shown]
        self.names = [all_rows[at][1] for at in shown]
        self._kinds = np.array([all_rows[at][0] for at in shown])
        self.sample = sample.summed(reassigned @ parts)
        self.mapped = mapped @ parts
        self.corrected = self.sample.photo_covers[self.tally.picture_of]
        self.is_present = (self.mapped >= _TRACE) | (answers @ parts > 0)[self.tally.picture_of]
        self.is_covered: Mask = self.sample.design_variances[self.tally.picture_of] > 0
        self._named_points = answers.sum(axis=1)

    def _read_maps(self) -> tuple[list[str], list[_Kind], Floats]:
        """All names that the maps and the points have, their kinds, and the latest maps' covers."""
        name_now = self.tally.name_now
        shares = [cover.by_region() for review in self.reviews if (cover := review.offered.cover)]
        grounds = {share.name for photo in shares for share in photo if share.kind == "background"}
        grounds |= {species.name for species in self.reviews[0].taxonomy.species if species.background}
        grounds |= {point.name for review in self.reviews for point in review.points if point.background}
        grounds |= {mark.name for review in self.reviews for mark in review.marks if mark.background}
        names = sorted({name_now(share.name) for photo in shares for share in photo} | self.tally.names())
        kinds = dict.fromkeys(map(name_now, sorted(grounds)), _Kind.GROUND)
        kinds |= {UNNAMED_PLANT: _Kind.UNNAMED_PLANT, UNNAMED_GROUND: _Kind.UNNAMED_GROUND}
        columns = {name: column for column, name in enumerate(names)}
        mapped = np.zeros((len(shares), len(names)))
        for row, photo in zip(mapped, shares, strict=True):
            for share in photo:
                row[columns[name_now(share.name)]] += share.percent / 100
        return names, [kinds.get(name, _Kind.SPECIES) for name in names], mapped

    def _row_names(self, names: Sequence[str], kinds: Sequence[_Kind], grouping: Grouping | None) -> list[str]:
        species = [name for name, kind in zip(names, kinds, strict=True) if kind == _Kind.SPECIES]
        taxonomy = self.reviews[0].taxonomy
        rows = grouping(species) if grouping else {name: taxonomy.published(Taxon(name)).name for name in species}
        return [rows.get(name, name) for name in names]

    def is_measured(self, contrasts: Sparse) -> Mask:
        """Which contrasts the points correct. To correct a part of one would pass the map's bias for a difference."""
        weights = abs(contrasts)
        return weights @ ~self.is_covered <= _MOST_UNCOVERED * weights.sum(axis=1)

    def estimate(self, contrasts: Sparse) -> Estimate:
        return self.sample.estimate(self._of_pictures(contrasts))

    def points(self, contrasts: Sparse) -> Floats:
        """How many named points each contrast rests on."""
        return (self._of_pictures(abs(contrasts)) != 0) @ self._named_points

    def unanswered(self, contrasts: Sparse) -> Floats:
        """The share of each contrast's ground that has no answer."""
        weights = abs(contrasts)
        return (weights @ self.sample.unanswered[self.tally.picture_of] / weights.sum(axis=1)).clip(0, 1)

    def bounded(self, covers: Floats) -> Floats:
        """Corrected covers, of the shape (any, names), with none below 0 and with parts that still add up.

        All plants are measured best, so their total stands, and each kind's other names make up for one below 0.
        """
        bounded = covers.clip(0, None)
        all_plants = covers[:, self._kinds == _Kind.ALL_PLANTS].clip(0, 1)
        bounded[:, self._kinds == _Kind.ALL_PLANTS] = all_plants
        is_plant, is_ground = self._kinds < _Kind.ALL_PLANTS, self._kinds > _Kind.ALL_PLANTS
        for columns, total in ((is_plant, all_plants), (is_ground, 1 - all_plants)):
            sums = bounded[:, columns].sum(axis=1, keepdims=True)
            bounded[:, columns] *= total / np.where(sums, sums, 1)
        return bounded

    def _of_pictures(self, contrasts: Sparse) -> Sparse:
        from scipy.sparse import csr_array

        count = len(self.photos)
        return contrasts @ csr_array((np.ones(count), (np.arange(count), self.tally.picture_of)))


def _reassignment(kinds: Sequence[_Kind], answer_counts: Floats, is_on_latest_map: Mask) -> Floats:
    """A matrix of names by names, that moves a map's guess from a name that no point confirms to those that they do.

    An early round's map has ground and plants with no name yet, or with a name that has since been dropped. Their
    estimates would be pure noise. They go to the answers of their kind, plant or ground, in proportion to those.
    """
    is_plant = np.array(kinds) < _Kind.ALL_PLANTS
    is_unnamed = np.isin(kinds, (_Kind.UNNAMED_PLANT, _Kind.UNNAMED_GROUND))
    matrix = np.eye(len(kinds))
    for column in np.flatnonzero((answer_counts == 0) & (is_unnamed | ~is_on_latest_map)):
        counts = answer_counts * (is_plant == is_plant[column])
        if counts.any():
            matrix[column] = counts / counts.sum()
    return matrix
