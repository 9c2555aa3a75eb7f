"""The one contest, in which reference photos and labelled places share out each part of a photo.

At a place, each name has a weight from its labelled places, the reference photos have theirs, and so has "nothing".
A score is a share of the sum, so it has one scale whatever taught the species.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from retrieval.base.arrays import Floats, Ints, unit
from retrieval.recognition.contest import Exemplars
from retrieval.recognition.labelled import MOST_OF_A_NAME, Marks, Verdicts, first_of_each
from retrieval.recognition.patch_model import PatchModel
from retrieval.recognition.survey_sample import SurveySample
from retrieval.scoring.learning import Learning
from retrieval.tiling.confirming import windows_inside
from retrieval.tiling.layouts import Square
from retrieval.tiling.surface import Surface

_MOST_BEST_PLACES = 3
_LEAST_DOUBT = 0.01  # in reference photos, so that a mark on the very plant outweighs them


@dataclass(frozen=True)
class PlaceScores:
    """What the labelled places alone find, at a photo's windows and patches."""

    surface: Surface
    species: Ints  # the columns that have labelled places
    windows: Floats  # windows by those species
    patches: Floats  # patches by those species

    @property
    def best(self) -> Floats:
        """For each of `species`."""
        return np.maximum(self.windows.max(axis=0), self.patches.max(axis=0))

    def best_places(self, column: int) -> list[tuple[Square, float]]:
        """Squares that lie apart, with their scores, the best first."""
        [[number]] = np.nonzero(self.species == column)
        lattice, window_boxes = self.surface.lattice, self.surface.windows.boxes
        side = self.surface.windows.side
        patch_centres = np.stack(np.meshgrid(lattice.x, lattice.y), axis=-1).reshape(-1, 2)
        centres = np.vstack([window_boxes[:, :2] + side / 2, patch_centres])
        scores = np.append(self.windows[:, number], self.patches[:, number])
        places: list[tuple[Square, float]] = []
        while len(places) < _MOST_BEST_PLACES and scores.max() >= 0:
            best = scores.argmax()
            x, y = centres[best]
            places.append((lattice.square_around(x, y, side), float(scores[best])))
            scores[abs(centres - centres[best]).max(axis=1) < side] = -1
        return places


class Recogniser:
    """Fitted once for all of a survey's photos."""

    def __init__(
        self,
        marks: Marks,
        verdicts: Verdicts,
        survey: SurveySample,
        column_of: Callable[[str], int | None],
        has_photos: Callable[[str], bool],
        nothing_weight: float,
        settings: Learning,
        patch_model: PatchModel | None = None,
    ) -> None:
        """A name with no column is a rival, and is never reported.

        Most of the fitting is the `patch_model`, so one that was fitted to most of these marks may be given.
        """
        marks = marks.take(first_of_each(marks.names, MOST_OF_A_NAME))
        names, labels = np.unique(np.append(marks.names, verdicts.names), return_inverse=True)
        columns = [column_of(name) for name in names.tolist()]
        self._species_labels = np.flatnonzero([column is not None for column in columns])
        self.species = np.array([column for column in columns if column is not None], int)  # that have labelled places
        # Reference photos have had no say on a species that they lack, so they weigh less against it.
        is_known = [has_photos(name) for name in names[self._species_labels].tolist()]
        self._reference_factors = np.where(is_known, settings.reference_weight, 1).astype(np.float32)
        self._label_count, self._nothing_weight, self._settings = len(names), nothing_weight, settings

        self._survey = survey
        contexts = survey.context_whitening.transform(np.vstack([marks.features.contexts, verdicts.contexts]))
        # The rejected tiles of each name are a label of their own, after those of all names.
        exemplar_labels = labels + len(names) * np.append(np.zeros(len(marks), bool), verdicts.is_rejected)
        kept = first_of_each(exemplar_labels, MOST_OF_A_NAME)
        self._exemplars = Exemplars(contexts[kept], exemplar_labels[kept], 2 * len(names), survey.radius, settings)
        self._visits = np.append(np.full(len(marks), None), verdicts.visits)[kept]

        self._patch_model = patch_model or (PatchModel(marks, survey, settings) if len(marks) else None)
        if self._patch_model:
            self._patch_labels = np.searchsorted(names, self._patch_model.names)

    def directions(self, contexts: Floats) -> Floats:
        """Places by dimensions, as the contest compares them: whitened, and of unit length."""
        return unit(self._survey.context_whitening.transform(contexts))

    def score_tiles(self, directions: Floats, visit: str, scores: Floats) -> Floats:
        """The tiles' `scores` by reference photos, tiles by species, once the labelled places have joined in."""
        weights, retained = self._weights(directions, visit)
        reference_weights = self._reference_weights(scores.max(axis=1, initial=0), self._settings.reference_weight)
        totals = reference_weights + weights.sum(axis=1, keepdims=True)
        joint = scores * reference_weights
        joint[:, self.species] += weights[:, self._species_labels]
        shares = joint / totals
        shares[:, self.species] *= retained[:, self._species_labels]
        return shares.astype(np.float32)

    def score_places(self, surface: Surface, visit: str, rival_scores: Floats) -> PlaceScores:
        """`rival_scores` are the windows' best by reference photos, which only compete: a window is an estimate."""
        windows, lattice = surface.windows, surface.lattice
        weights, retained = self._weights(self.directions(windows.own_contexts), visit)
        totals = self._reference_weights(rival_scores, self._reference_factors) + weights.sum(axis=1, keepdims=True)
        retained = retained[:, self._species_labels]
        scores = weights[:, self._species_labels] / totals * retained
        window_scores = np.zeros(scores.shape, np.float32)
        inside = windows_inside(windows.boxes, surface.frame)
        window_scores[inside] = scores[inside]

        patch_scores = np.zeros((surface.inside_shares.size, len(self.species)), np.float32)
        if self._patch_model:
            odds = np.zeros((len(patch_scores), self._label_count), np.float32)
            odds[:, self._patch_labels] = self._patch_model.odds(surface) * (surface.inside_shares.reshape(-1, 1) > 0.5)
            nearest = windows.nearest(lattice.x, lattice.y).ravel()
            totals = self._reference_weights(rival_scores, 1)[nearest] + odds.sum(axis=1, keepdims=True)
            patch_scores = odds[:, self._species_labels] / totals * retained[nearest]
        return PlaceScores(surface, self.species, window_scores, patch_scores)

    def _reference_weights(self, best_scores: Floats, factor: Floats | float) -> Floats:
        """For each place, what the reference photos and "nothing" weigh together. It rises with their best's odds."""
        best = best_scores[:, None]
        return self._nothing_weight * (1 + factor * best / (1 - best).clip(_LEAST_DOUBT))

    def _weights(self, directions: Floats, visit: str) -> tuple[Floats, Floats]:
        """Places by labels: each name's weight, and the share of its score that its rejected tiles leave it.

        A visit's own verdicts are left out, since its findings may be compared with them. They still reach it faintly
        through other visits' scores, which the offsets are fitted to and which a recipe's `visits` stage pools.
        """
        weights = self._exemplars.weights(directions, self._visits == visit)
        supporting, rejected = weights[:, : self._label_count], weights[:, self._label_count :]
        return supporting, (1 + supporting) / (1 + supporting + rejected)
