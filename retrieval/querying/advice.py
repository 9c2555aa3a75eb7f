"""Which names need more marks, and which the map confuses."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from retrieval.base.arrays import total_variance
from retrieval.base.logistic_regression import LogisticRegression
from retrieval.inputs.names import ANOTHER_PLANT
from retrieval.recognition.labelled import Marks
from retrieval.scoring.learning import CoverSettings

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


def advise(marks: Marks, settings: CoverSettings) -> list[Advice]:
    """By cross-validation over photos. Those that need attention come first."""
    names, labels = np.unique([name or ANOTHER_PLANT for name in marks.names.tolist()], return_inverse=True)
    patches = marks.features.patches / total_variance(marks.features.patches) ** 0.5
    folds = np.unique(marks.photos, return_inverse=True)[1] % _FOLDS
    guesses = np.full(len(labels), -1)
    for fold in np.unique(folds):
        if (training := folds != fold).any():
            # Each name counts alike, or a rare one would seem confused for being rare.
            weights = training.sum() / len(names) / np.bincount(labels[training])[labels[training]]
            regression = LogisticRegression(settings.name_penalty).fit(patches[training], labels[training], weights)
            is_tested = ~training & np.isin(labels, labels[training])
            guesses[is_tested] = regression.classes_[regression.decision_function(patches[is_tested]).argmax(axis=1)]
    advice = []
    for label, name in enumerate(names.tolist()):
        is_named = labels == label
        tested = guesses[is_named & (guesses >= 0)]
        rival, count = next(iter(Counter(tested[tested != label].tolist()).most_common()), (label, 0))
        right = round(float((tested == label).mean()), 2) if len(tested) else None
        taken_for = str(names[rival]) if count > _OFTEN * len(tested) else ""
        advice.append(Advice(name, int(is_named.sum()), len(np.unique(marks.photos[is_named])), right, taken_for))
    return sorted(advice, key=lambda row: (not row.text, row.right or 0))
