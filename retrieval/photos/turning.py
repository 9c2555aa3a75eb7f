"""Keeping places on their plants when a photo is turned by its tag."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from PIL import Image

from retrieval.base.arrays import Pixels
from retrieval.photos.decode import opened, upright_size
from retrieval.photos.exif import orientation

UNTURNED = 1
# For each of EXIF's codes, what it does to the stored pixels, in this order.
_SWAPS_AXES, _MIRRORS_X, _MIRRORS_Y = {5, 6, 7, 8}, {2, 3, 6, 7}, {3, 4, 7, 8}


class Upright(NamedTuple):
    """A photo as it is shown. Its methods take what was noted under the turn `then`, and say where it is now.

    A turn of None is not known, and moves nothing.
    """

    width: int
    height: int
    turn: int | None

    @classmethod
    def of(cls, content: bytes) -> "Upright":
        with opened(content) as image:
            return cls.of_image(image)

    @classmethod
    def of_image(cls, image: Image.Image) -> "Upright":
        code = orientation(image)
        return cls(*upright_size(image), code if 1 <= code <= 8 else UNTURNED)

    def at(self, turn: int | None) -> "Upright":
        """The same photo under another turn."""
        if turn is None or self.turn is None or (turn in _SWAPS_AXES) == (self.turn in _SWAPS_AXES):
            return self._replace(turn=turn)
        return Upright(self.height, self.width, turn)

    def points(self, points: Iterable[Sequence[float]], then: int | None) -> list[tuple[float, float]]:
        if then is None or self.turn in (None, then):
            return [(x, y) for x, y in points]
        before, swaps = self.at(then), (then in _SWAPS_AXES) != (self.turn in _SWAPS_AXES)
        unmirrored = (before._mirrored(x, y) for x, y in points)
        return [self._mirrored(y, x) if swaps else self._mirrored(x, y) for x, y in unmirrored]

    def box(self, box: Sequence[float], then: int | None) -> tuple[int, int, int, int]:
        (left, right), (top, bottom) = map(sorted, zip(*self.points([box[:2], box[2:]], then), strict=True))
        return round(left), round(top), round(right), round(bottom)

    def pixels(self, pixels: Pixels, then: int | None) -> Pixels:
        if then is None or self.turn in (None, then):
            return pixels
        pixels = _flipped(pixels, then)
        return _flipped(
            pixels.swapaxes(0, 1) if (then in _SWAPS_AXES) != (self.turn in _SWAPS_AXES) else pixels, self.turn
        )

    def _mirrored(self, x: float, y: float) -> tuple[float, float]:
        return self.width - x if self.turn in _MIRRORS_X else x, self.height - y if self.turn in _MIRRORS_Y else y


def _flipped(pixels: Pixels, turn: int | None) -> Pixels:
    return pixels[:: -1 if turn in _MIRRORS_Y else 1, :: -1 if turn in _MIRRORS_X else 1]
