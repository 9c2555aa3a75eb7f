"""Which names need more marks, and which the learner confuses."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from retrieval.inputs.names import ANOTHER_PLANT
from retrieval.scoring.learner import Examples, Learning, regression

_FOLDS, _ENOUGH_PHOTOS, _OFTEN = 4, 3, 0.15


class Advice(NamedTuple):
    name: str
    marks: int  # with its named points
    photos: int
    right: float | None  # the share of its marks that those of other photos name rightly
    taken_for: str  # the name that they are often given instead

    @property
    def text(self) -> str:
        if self.photos < _ENOUGH_PHOTOS:
            return f"Mark it in at least {_ENOUGH_PHOTOS} photos."
        return f"It is taken for {self.taken_for}. Mark more of both." if self.taken_for else ""


def advise(examples: Examples, settings: Learning) -> list[Advice]:
    """Those that need attention come first."""
    names, labels = np.unique([name or ANOTHER_PLANT for name in examples.names], return_inverse=True)
    vectors, folds = examples.looks.vector - examples.looks.vector.mean(axis=0), examples.photos % _FOLDS
    vectors /= max(float(np.linalg.norm(vectors, axis=1).mean()), 1e-3)
    guesses = np.full(len(labels), -1)
    for fold in np.unique(folds):
        if (kept := folds != fold).any():
            # Each name counts alike, or a rare one would seem confused for being rare.
            counts = kept.sum() / len(names) / np.bincount(labels[kept])[labels[kept]]
            targets = np.eye(len(names))[labels[kept]]
            weights, biases = regression(vectors[kept], targets, examples.penalty(settings), counts=counts)
            is_tested = ~kept & np.isin(labels, labels[kept])
            guesses[is_tested] = (vectors[is_tested] @ weights.T + biases).argmax(axis=1)
    advice = []
    for label, name in enumerate(names.tolist()):
        own = labels == label
        tested = guesses[own & (guesses >= 0)]
        rival, count = next(iter(Counter(tested[tested != label].tolist()).most_common()), (label, 0))
        right = round(float((tested == label).mean()), 2) if len(tested) else None
        taken_for = str(names[rival]) if count > _OFTEN * len(tested) else ""
        advice.append(Advice(name, int(own.sum()), len(np.unique(examples.photos[own])), right, taken_for))
    return sorted(advice, key=lambda one: (not one.text, one.right or 0))
