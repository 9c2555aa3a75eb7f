"""How near a photo's patches are to given ones, on a scale that the photo itself sets."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.scoring.learning import CoverSettings
from retrieval.tiling.surface import OTHER_KIND_WEIGHT, Surface

_LEAST_VARIANCE = 0.02  # a photo of one even surface has only noise, which is no scale
_RAMP = 0.4  # over which nearness falls from 1 to 0, as a share of the distance at which it is a half


class PatchDistances:
    """The unit is the mean squared distance between two patches inside the frame, so any model will do."""

    def __init__(self, surface: Surface, shares: Floats, settings: CoverSettings) -> None:
        """`shares` say how much of each patch is plant, or ground. Smoothing keeps to that kind."""
        self._surface, self._settings = surface, settings
        self._weights = (shares + np.float32(OTHER_KIND_WEIGHT)) * surface.inside_shares + np.float32(1e-9)
        self._variance = max(surface.patch_variance, _LEAST_VARIANCE)

    def smoothed(self, values: Floats) -> Floats:
        """`values` end in rows by columns."""
        return self._surface.lattice.smoothed(values, self._weights, self._settings.reach)

    def nearness(self, centroids: Sequence[Floats]) -> Floats:
        """From 0 to 1, by each patch's nearest centroid of each set. Sets by rows by columns."""
        stacked, starts = np.vstack(centroids), np.cumsum([0, *map(len, centroids[:-1])])
        # Patches have unit length.
        squared = 1 - 2 * self._surface.project(stacked) + (stacked**2).sum(axis=1)[:, None, None]
        nearest = self.smoothed(np.minimum.reduceat(squared, starts))
        relative = nearest / np.float32(2 * self._variance * self._settings.novelty)
        return (0.5 + (1 - relative) / np.float32(_RAMP)).clip(0, 1)
