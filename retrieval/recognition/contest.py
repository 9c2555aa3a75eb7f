"""Inverse-distance weights of names at any place, from the places that people have labelled."""

import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask, unit
from retrieval.scoring.learning import Learning

_LEAST_RELATIVE_DISTANCE = 0.1  # a place that was itself labelled would weigh infinitely
_LEAST_RADIUS = 0.35  # a survey of very few different things has no random pairs to speak of


def chance_radius(unlabelled: Floats, z_score: float) -> float:
    """The cosine distance that is `z_score` deviations nearer than two random rows are, by Fisher's transformation.

    The fewer the directions in which a model tells a survey's places apart, the nearer they come by chance.
    """
    directions = unit(unlabelled)
    cosine_deviation = float(np.linalg.norm(directions.T @ directions / len(directions)))
    return max(1 - np.tanh(z_score * cosine_deviation), _LEAST_RADIUS)


class Exemplars:
    """Labelled unit vectors. A label weighs by its focused prototype, a mean that leans toward the query."""

    def __init__(self, vectors: Floats, labels: Ints, label_count: int, radius: float, settings: Learning) -> None:
        """`vectors` are rows by dimensions, and `labels` run from 0 to below `label_count`.

        At the cosine distance `radius`, a label weighs as much as "nothing".
        """
        self._order = np.argsort(labels, kind="stable")
        self._vectors = unit(vectors[self._order])
        self._labels, self._starts, counts = np.unique(labels[self._order], return_index=True, return_counts=True)
        self._rows = [slice(start, start + count) for start, count in zip(self._starts, counts, strict=True)]
        self._grams = [self._vectors[rows] @ self._vectors[rows].T for rows in self._rows]
        self._label_count, self._radius, self._settings = label_count, radius, settings

    def weights(self, queries: Floats, is_ignored: Mask) -> Floats:
        """Queries by labels, where "nothing" weighs 1. `is_ignored` is by the rows that were given."""
        settings = self._settings
        similarities = np.full((self._label_count, len(queries)), -np.inf, np.float32)
        all_cosines, is_used = self._vectors @ queries.T, ~is_ignored[self._order]
        for label, rows, gram in zip(self._labels, self._rows, self._grams, strict=True):
            if not (used := is_used[rows]).any():
                continue
            cosines = all_cosines[rows]
            attention = np.exp(settings.focus * cosines) * used[:, None]
            prototype_lengths = np.sqrt((gram @ attention * attention).sum(axis=0).clip(1e-12))
            similarities[label] = (attention * cosines).sum(axis=0) / prototype_lengths
        relative_distances = (1 - similarities.T) / np.float32(self._radius)
        return relative_distances.clip(_LEAST_RELATIVE_DISTANCE) ** -settings.power
