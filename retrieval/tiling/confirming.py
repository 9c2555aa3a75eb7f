"""From the scores of a photo's windows to the few real tiles that settle which species it holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from retrieval.base.arrays import Floats, Ints
from retrieval.tiling.frame import PhotoXY, share_inside
from retrieval.tiling.layouts import Square, finest_possible, places_for_tiles
from retrieval.tiling.settings import Confirm

# A window is smaller than a tile of the grid, and what it shows is mostly at its middle.
_TILE_INSIDE, _WINDOW_INSIDE = 0.9, 0.5


def inside(boxes: Sequence[Square] | Ints, frame: Sequence[PhotoXY] | None, share: float = _TILE_INSIDE) -> Ints:
    """The numbers of the boxes that lie inside the frame. Where it is too small for any, those that come nearest."""
    if frame is None:
        return np.arange(len(boxes))
    shares = share_inside(frame, boxes)
    return np.flatnonzero(shares >= min(share, shares.max()))


def windows_inside(windows: Sequence[Square] | Ints, frame: Sequence[PhotoXY] | None) -> Ints:
    return inside(windows, frame, _WINDOW_INSIDE)


@dataclass(frozen=True)
class Confirmer:
    settings: Confirm
    width: int
    height: int
    frame: Sequence[PhotoXY] | None = None

    def tiles(self, windows: Sequence[Square], scores: Floats) -> list[Square]:
        """One for each candidate species, centred on where its windows score best.

        Tiles keep to fixed places, so that species share them, and a small change of the index needs few new ones.
        """
        kept = windows_inside(windows, self.frame)
        centres = _centres_of_peaks(np.array(windows)[kept], self._of_candidates(scores[kept]))
        places = places_for_tiles(self.width, self.height, self._grid)
        places = places[inside(places, self.frame)]
        nearest = ((centres[:, None] - _middles(places)) ** 2).sum(axis=2).argmin(axis=1)
        return list(dict.fromkeys(map(tuple, places[nearest].tolist())))

    @property
    def _grid(self) -> int:
        return finest_possible(self.width, self.height, self.settings.grid)

    def _of_candidates(self, scores: Floats) -> Floats:
        """The columns of the best species, best first. A photo's scores add up to about how many it holds."""
        best = scores.max(axis=0)
        passing = np.flatnonzero((best >= self.settings.floor) & (best > 0))
        count = min(ceil(self.settings.spare * best.sum()), self.settings.most)
        return scores[:, passing[np.argsort(-best[passing], kind="stable")[:count]]]


def _centres_of_peaks(boxes: Ints, scores: Floats) -> Floats:
    """For each column of scores: the mean place of its best box and those that touch it, weighted by score."""
    middles, best = _middles(boxes), scores.argmax(axis=0)
    reach = (boxes[best, 2] - boxes[best, 0] + 1)[:, None]
    weights = (abs(middles - middles[best, None]).max(axis=2) <= reach) * scores.T
    return weights @ middles / weights.sum(axis=1, keepdims=True)


def _middles(boxes: Ints) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2
