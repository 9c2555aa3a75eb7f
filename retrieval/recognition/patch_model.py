"""Finding marked plants that are too small to show in a window."""

from math import ceil

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.logistic_regression import LogisticRegression
from retrieval.recognition.labelled import MOST_OF_A_NAME, Marks, first_of_each
from retrieval.recognition.survey_sample import SurveySample
from retrieval.scoring.learning import Learning
from retrieval.tiling.surface import Surface

_MOST_UNLABELLED = 1500
_LEAST_SQUARED_DISTANCE = 1e-4  # below this, a direction is only rounding


class PatchModel:
    """Positive-unlabelled learning: a logistic regression of each name's marks against a sample of the whole survey."""

    def __init__(self, marks: Marks, survey: SurveySample, settings: Learning) -> None:
        marks = marks.take(first_of_each(marks.names, MOST_OF_A_NAME))
        self._survey_mean, whitening = survey.mean_patch, survey.patch_whitening
        directions = survey.patch_directions(marks.features.patches)
        sample = survey.patch_directions(survey.features.patches[:: ceil(len(survey) / _MOST_UNLABELLED)])
        self.names, labels, counts = np.unique(marks.names, return_inverse=True, return_counts=True)
        regression = LogisticRegression(settings.patch_penalty).fit(
            np.vstack([directions, sample]) @ whitening,
            np.append(labels, np.full(len(sample), len(self.names))),
            np.append(np.ones(len(labels)), np.full(len(sample), settings.unlabelled_weight / len(sample))),
        )
        self._coefficients = (regression.coef_[:-1] - regression.coef_[-1]) @ whitening
        # Marking a plant more often makes it better known, and no commoner.
        priors = np.log1p(counts / settings.saturation).astype(np.float32)
        self._intercepts = regression.intercept_[:-1] - regression.intercept_[-1] - priors
        self._centring = settings.photo_centring

    def odds(self, surface: Surface) -> Floats:
        """Of each of `names` against the unlabelled sample, as patches by names."""
        patches, inside = surface.patches.reshape(surface.inside_shares.size, -1), surface.inside_shares.ravel()
        photo_mean = inside @ patches / max(inside.sum(), np.float32(1e-9))
        centre = self._centring * photo_mean + (1 - self._centring) * self._survey_mean
        # Patches have unit length. Working from products spares a centred copy of them all.
        distances = np.sqrt((1 - 2 * (patches @ centre) + centre @ centre).clip(_LEAST_SQUARED_DISTANCE))
        logits = (patches @ self._coefficients.T - self._coefficients @ centre) / distances[:, None] + self._intercepts
        return np.exp(logits)
