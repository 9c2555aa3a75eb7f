"""Sharing out a photo's plants, or its ground, among the names that are present."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from retrieval.base.arrays import Floats, Ints, softmax, total_variance
from retrieval.cover.distances import PatchDistances
from retrieval.recognition.labelled import MOST_OF_A_NAME, UNNAMED, Marks, first_of_each
from retrieval.results.cover import Basis
from retrieval.scoring.learning import CoverSettings
from retrieval.tiling.layouts import Square
from retrieval.tiling.surface import Surface

_EM_STEPS = 4  # further steps let a common name swallow a rare one
_LEAST_PROBABILITY = 1e-6


class PatchClassifier(Protocol):
    """As in scikit-learn. Rows are patches, and labels are the numbers from 0, each of which has a row."""

    def fit(self, features: Floats, labels: Ints, /, sample_weight: Floats) -> Any: ...

    def predict_proba(self, features: Floats, /) -> Floats:
        """Rows by labels."""


class Present(NamedTuple):
    """A name that is to be on a photo's map."""

    name: str
    boxes: Sequence[Square]  # where it was found in this photo, the best first
    is_by_photos: bool = True  # whether reference photos or a head know it, and not marks alone


class Layer(NamedTuple):
    name: str
    basis: Basis
    probabilities: Floats  # rows by columns of patches; what all layers leave of 1 is unnamed


@dataclass(frozen=True)
class _Examples:
    patches: Floats  # of the marks
    centroids: Floats  # a row with their mean, or none
    weight: float = 1  # of each mark
    log_prior_shift: float = 0


class PatchNamer:
    """A classifier says which name, and the distance to that name's nearest centroid says whether any.

    The classifier is fitted anew for each photo: to the marks of the names that are present, and to **seeds**, which
    are the patches in which each was found there. A species that is known only from photos has its seeds alone.
    """

    def __init__(
        self, marks: Marks, unlabelled: Floats, new_classifier: Callable[[], PatchClassifier], settings: CoverSettings
    ) -> None:
        """`marks` are all of plants, or all of grounds. `unlabelled` samples the survey's patches of that kind."""
        self._new_classifier, self._settings = new_classifier, settings
        marks = marks.take(first_of_each(marks.names, MOST_OF_A_NAME))
        names, labels = np.unique(marks.names, return_inverse=True)
        # All names weigh alike, however often each was marked, or a penalised fit would favour the commonest twice.
        counts = np.bincount(labels)
        mark_weights = np.exp(np.log(counts).mean() if len(counts) else 0) / counts
        shifts: Floats = np.zeros(len(names))
        if len(names) > 1 and len(unlabelled):
            scale = total_variance(unlabelled) ** -0.5
            classifier = new_classifier()
            classifier.fit(marks.features.patches * scale, labels, sample_weight=mark_weights[labels])
            shifts = estimate_prior_shift(classifier.predict_proba(unlabelled * scale), counts * mark_weights)
        self._examples = {
            name: _Examples(
                patches, patches.mean(axis=0, keepdims=True), mark_weights[label], settings.prior_shift * shifts[label]
            )
            for label, name in enumerate(names.tolist())
            for patches in [marks.features.patches[labels == label]]
        }

    @property
    def marked_names(self) -> list[str]:
        return [name for name in self._examples if name != UNNAMED]

    def layers(self, surface: Surface, shares: Floats, present: Sequence[Present]) -> list[Layer]:
        """`shares` say how much of each patch is of this kind. A name with no marks and no seeds gets no layer."""
        no_patches = np.empty((0, surface.patches.shape[-1]), np.float32)
        no_marks = _Examples(no_patches, no_patches)
        distances = PatchDistances(surface, shares, self._settings)
        names, examples, seeds = list[str](), list[_Examples](), list[tuple[Ints, ...]]()
        for name, boxes, is_by_photos in present:
            marked = self._examples.get(name, no_marks)
            # One mark on a leaf must not cost a species the flowers by which its photos found it.
            targets = list(marked.centroids)
            if boxes and (is_by_photos or not targets):
                targets.append(surface.windows.contexts(boxes[:1])[0])
            found = self._seeds(surface, shares, boxes, targets)
            if len(marked.patches) or found[0].size:
                names.append(name)
                examples.append(marked)
                seeds.append(found)
        if not names or not shares.any():
            return []

        seed_patches = [surface.patches[found] for found in seeds]
        centroids = [
            np.vstack([marked.centroids, patches.mean(axis=1)]) if patches.size else marked.centroids
            for marked, patches in zip(examples, seed_patches, strict=True)
        ]
        is_near = distances.nearness(centroids)
        probabilities = self._classify(surface, distances, examples, [np.concatenate(sets) for sets in seed_patches])
        # "Another plant" competes wherever the classifier finds it, and what it wins stays unnamed.
        unnamed = 1 - probabilities[: len(names)].sum(axis=0).clip(max=1)
        shifts = np.exp([marked.log_prior_shift for marked in examples], dtype=np.float32)[:, None, None]
        probabilities = probabilities[: len(names)] * shifts * is_near
        probabilities *= is_near.max(axis=0) * (1 - unnamed) / probabilities.sum(axis=0).clip(1e-20)

        # However the rest is shared, a species keeps the patch in which it is clearest.
        for number, (rows, columns) in reversed(list(enumerate(seeds))):
            probabilities[:, rows[0, :1], columns[0, :1]] = (np.arange(len(names)) == number)[:, None]
        return [
            Layer(name, "marks" if len(marked.patches) else "tiles", layer)
            for name, marked, layer in zip(names, examples, probabilities, strict=True)
        ]

    def _seeds(
        self, surface: Surface, shares: Floats, boxes: Sequence[Square], targets: Sequence[Floats]
    ) -> tuple[Ints, Ints]:
        """Rows and columns of the patches in the boxes that are most like each target, as targets by seeds."""
        is_under = np.any([surface.lattice.under(box) > 0.5 for box in boxes], axis=0)
        eligible = shares * is_under
        rows, columns = np.nonzero((eligible > 0) & (eligible >= eligible.max() / 2))
        if not len(rows):
            return np.empty((1, 0), int), np.empty((1, 0), int)
        similarities = np.stack(targets) @ surface.patches[rows, columns].T
        best = np.argsort(-similarities, axis=1, kind="stable")[:, : self._settings.seeds]
        return rows[best], columns[best]

    def _classify(
        self, surface: Surface, distances: PatchDistances, examples: Sequence[_Examples], seeds: Sequence[Floats]
    ) -> Floats:
        """Names by rows by columns, smoothed, with "Another plant" after the names if it was marked."""
        rows, labels, weights = list[Floats](), list[int](), list[float]()
        for label, (marked, patches) in enumerate(zip(examples, seeds, strict=True)):
            seed_weight = self._settings.seed_weight / (1 + len(marked.patches)) / max(len(patches), 1)
            rows += [marked.patches, patches]
            labels += [label] * (len(marked.patches) + len(patches))
            weights += [marked.weight] * len(marked.patches) + [seed_weight] * len(patches)
        if other := self._examples.get(UNNAMED):
            rows.append(other.patches)
            labels += [len(examples)] * len(other.patches)
            weights += [other.weight] * len(other.patches)
        shape = surface.patches.shape[:2]
        if not labels[-1]:
            return np.ones((1, *shape), np.float32)

        scale, classifier = np.float32(surface.patch_variance**-0.5), self._new_classifier()
        classifier.fit(np.vstack(rows) * scale, np.array(labels), sample_weight=np.array(weights))
        probabilities = classifier.predict_proba(surface.patches.reshape(shape[0] * shape[1], -1) * scale)
        logits = np.log(probabilities.clip(_LEAST_PROBABILITY), dtype=np.float32).T.reshape(-1, *shape)
        return softmax(distances.smoothed(logits), axis=0)


def estimate_prior_shift(probabilities: Floats, training_counts: Floats) -> Floats:
    """The log of each class's share of unlabelled rows over its share in training. The EM of Saerens and others, 2002.

    `probabilities` are those rows by classes. People mark rare and common plants about equally often.
    """
    training_prior, ratios = training_counts / training_counts.sum(), np.ones(len(training_counts))
    for _ in range(_EM_STEPS):
        posterior = probabilities * ratios
        posterior /= posterior.sum(axis=1, keepdims=True)
        ratios = (posterior.mean(axis=0) + 1e-3) / training_prior
    return np.log(ratios)
