"""Converting coordinates and pixels between EXIF orientations. A "turn" is such an orientation, from 1 to 8."""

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
    """A photo's size and orientation as it is shown.

    Its methods take what was recorded under `old_turn`, and say where that is now. A turn of None is not known, and
    moves nothing.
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
        if turn is None or self.turn is None or not _swaps_axes(turn, self.turn):
            return self._replace(turn=turn)
        return Upright(self.height, self.width, turn)

    def points(self, points: Iterable[Sequence[float]], old_turn: int | None) -> list[tuple[float, float]]:
        if old_turn is None or self.turn in (None, old_turn):
            return [(x, y) for x, y in points]
        before = self.at(old_turn)
        swaps = _swaps_axes(old_turn, self.turn)
        unmirrored = (before._mirrored(x, y) for x, y in points)
        return [self._mirrored(y, x) if swaps else self._mirrored(x, y) for x, y in unmirrored]

    def box(self, box: Sequence[float], old_turn: int | None) -> tuple[int, int, int, int]:
        (x1, y1), (x2, y2) = self.points([box[:2], box[2:]], old_turn)
        left, right = sorted((x1, x2))
        top, bottom = sorted((y1, y2))
        return round(left), round(top), round(right), round(bottom)

    def pixels(self, pixels: Pixels, old_turn: int | None) -> Pixels:
        if old_turn is None or self.turn in (None, old_turn):
            return pixels
        pixels = _flipped(pixels, old_turn)
        if _swaps_axes(old_turn, self.turn):
            pixels = pixels.swapaxes(0, 1)
        return _flipped(pixels, self.turn)

    def _mirrored(self, x: float, y: float) -> tuple[float, float]:
        return self.width - x if self.turn in _MIRRORS_X else x, self.height - y if self.turn in _MIRRORS_Y else y


def _swaps_axes(old_turn: int | None, new_turn: int | None) -> bool:
    return (old_turn in _SWAPS_AXES) != (new_turn in _SWAPS_AXES)


def _flipped(pixels: Pixels, turn: int | None) -> Pixels:
    return pixels[:: -1 if turn in _MIRRORS_Y else 1, :: -1 if turn in _MIRRORS_X else 1]
