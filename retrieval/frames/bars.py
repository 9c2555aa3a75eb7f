"""Learning what the frame's bars look like, from the corners that a person placed on their inner edge."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from retrieval.base.arrays import Floats, Ints, Mask, total_variance
from retrieval.base.logistic_regression import LogisticRegression
from retrieval.frames.geometry import side_lines
from retrieval.tiling.surface import Surface

# Distances are in patches, outward from a placed side.
_SLIP = 1.5  # how far from the bar's edge a person may have put it
_WIDEST_BAR = 8
_PROFILE_STEP = 0.25
_ROUNDS = 2
_NEGATIVES_A_PHOTO = 1000
_PENALTY = 0.003


class PlacedPatches(NamedTuple):
    """The patches of a framed photo, as rows."""

    vectors: Floats
    sides: Ints  # the number of the side that each is nearest to
    distances: Floats  # outward from that side

    @classmethod
    def of(cls, surface: Surface, corners: Floats) -> "PlacedPatches":
        """`corners` are (4, 2), in the photo's pixels."""
        lattice = surface.lattice
        centres = np.stack(np.meshgrid(lattice.x, lattice.y), axis=-1).reshape(-1, 2)
        normals, offsets = side_lines(corners)
        distances = (centres @ normals.T - offsets) / lattice.patch_side
        return cls(surface.patches.reshape(len(centres), -1), distances.argmax(axis=1), distances.max(axis=1))


class BarClassifier:
    """Tells the patches of a bar from all others.

    Nobody says how wide a bar is or where leaves hide it, so the labels are latent, as in multiple-instance learning.
    The first fit takes the patches just outside the placed sides for bars. Each later one takes those that the fit
    before liked best, in the band along each side where they gather.
    """

    def fit(self, photos: Sequence[PlacedPatches], background: Floats) -> Self:
        """`background` (rows, dimensions) holds more patches that are no bars. Some side must lie within its photo."""
        random = np.random.default_rng(0)
        negatives = [background]
        for photo in photos:
            rows = np.flatnonzero((photo.distances < -_SLIP) | (photo.distances > _WIDEST_BAR))
            negatives.append(photo.vectors[random.permutation(rows)[:_NEGATIVES_A_PHOTO]])
        others = np.concatenate(negatives)
        self._fit([photo.vectors[is_just_outside(photo)] for photo in photos], others)
        for _ in range(_ROUNDS):
            if any(map(len, bars := [self._bar_patches(photo) for photo in photos])):
                self._fit(bars, others)
        return self

    def predict_proba(self, patches: Floats) -> Floats:
        """The probability that each of `patches` (..., dimensions) shows a bar."""
        rows = patches.reshape(-1, patches.shape[-1])
        return self._regression.predict_proba(rows)[:, 1].reshape(patches.shape[:-1])

    def _fit(self, bars: Sequence[Floats], others: Floats) -> None:
        features = np.concatenate([*bars, others])
        is_bar = np.arange(len(features)) < len(features) - len(others)
        weights = np.where(is_bar, 1 / is_bar.sum(), 1 / len(others))
        # Scaled by the variance, the penalty means the same for any model.
        penalty = _PENALTY * total_variance(features) + 1e-9
        self._regression = LogisticRegression(penalty).fit(features, is_bar, weights)

    def _bar_patches(self, photo: PlacedPatches) -> Floats:
        probabilities = self.predict_proba(photo.vectors)
        is_bar = np.zeros(len(probabilities), bool)
        for side in range(4):
            rows = np.flatnonzero((photo.sides == side) & (photo.distances > -_SLIP))
            is_bar[rows] = _in_band(photo.distances[rows], probabilities[rows])
        return photo.vectors[is_bar & (probabilities > 0.5)]


def is_just_outside(photo: PlacedPatches) -> Mask:
    return (photo.distances > 0) & (photo.distances < _SLIP)


def _in_band(distances: Floats, probabilities: Floats) -> Mask:
    """Which patches lie within the full width at half maximum of the probability's profile across one side."""
    steps = np.arange(-_SLIP, _WIDEST_BAR, _PROFILE_STEP)
    is_near = abs(distances - steps[:, None]) < 2 * _PROFILE_STEP
    profile = is_near @ probabilities / np.maximum(is_near.sum(axis=1), 1)
    peak = profile[steps < 2 * _SLIP].argmax()
    lows = steps[profile < profile[peak] / 2]
    start = lows[lows < steps[peak]].max(initial=-_SLIP)
    stop = lows[lows > steps[peak]].min(initial=_WIDEST_BAR)
    return (start < distances) & (distances < stop)
