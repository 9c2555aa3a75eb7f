"""Learning from a reviewer's verdicts: a tile like one that was wrongly named is less likely to bear that name."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.index.likenesses import Likenesses, joined, likenesses
from retrieval.scoring.marks import MarkRule, room_left

_GREATEST_ODDS = 10  # against a find that is as sure as the rejected one


class Verdict(NamedTuple):
    column: int
    is_present: bool
    score: float  # of the finding that was judged
    vectors: Floats  # of its best tiles


class Rejections:
    """A rejected finding competes with its species as a mark would, except near the findings that were accepted."""

    def __init__(self, verdicts: Sequence[Verdict], typical_cosine: float) -> None:
        def taught(is_present: bool) -> Likenesses | None:
            own = [verdict for verdict in verdicts if verdict.is_present == is_present]
            parts = [likenesses(one.vectors, np.full(len(one.vectors), one.column), typical_cosine) for one in own]
            return joined(parts) if parts else None

        self._rejected, self._accepted = taught(False), taught(True)
        self._surest_rejected: dict[int, float] = defaultdict(float)
        for column, is_present, score, _ in verdicts:
            if not is_present:
                self._surest_rejected[column] = max(self._surest_rejected[column], score)

    def __call__(self, scores: Floats, vectors: Floats, whole: Floats) -> Floats:
        """Lowers `scores`. `whole` are the vectors of tiles that cover the photo."""
        if self._rejected is None:
            return scores
        against, columns = MarkRule().odds(self._rejected, vectors, whole)
        if self._accepted is not None:
            support, supported = MarkRule().odds(self._accepted, vectors, whole)
            _, here, there = np.intersect1d(columns, supported, return_indices=True)
            against[:, here] /= 1 + support[:, there]
        # A weak mistake says nothing against a find that is far surer, however alike the two look.
        surest = np.array([self._surest_rejected[column] for column in columns.tolist()])
        against = np.minimum(against, _GREATEST_ODDS / room_left(surest))
        lowered = scores.copy()
        lowered[:, columns] /= 1 + against * room_left(scores[:, columns])
        return lowered
