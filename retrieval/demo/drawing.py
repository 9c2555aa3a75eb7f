"""Made-up plants on made-up soil, seen from above."""

from collections.abc import Callable, Sequence
from math import cos, pi, sin
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from retrieval.base.arrays import Mask

Colour = tuple[int, int, int]
CanvasXY = tuple[float, float]
_SIDE = 448  # plants are drawn large and scaled down, which smooths their edges


class _Pen:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.image = Image.new("RGBA", (_SIDE, _SIDE))
        self._draw = ImageDraw.Draw(self.image)

    def around(self, count: int) -> list[float]:
        start = self.random.uniform(0, 2 * pi)
        return [start + 2 * pi * (turn + self.random.uniform(-0.2, 0.2)) / count for turn in range(count)]

    def spots(self, count: int, distance: float) -> list[CanvasXY]:
        return [_towards((0, 0), angle, distance * self.random.uniform(0.7, 1.1)) for angle in self.around(count)]

    def blade(self, base: CanvasXY, angle: float, length: float, width: float, colour: Colour, teeth: int = 0) -> None:
        """A leaf or a petal. Lengths are shares of the picture, and (0, 0) is its centre."""
        edge = []
        for side, steps in ((1, range(41)), (-1, range(40, -1, -1))):
            for step in steps:
                half = width * sin(pi * step / 40) ** 0.7 * (1 - 0.6 * (step * teeth / 40 % 1))
                edge.append(_towards(_towards(base, angle, length * step / 40), angle + side * pi / 2, abs(half)))
        light = self.random.uniform(0.8, 1.1)
        self._draw.polygon(list(map(_pixel, edge)), _shade(colour, light), _shade(colour, 0.55))
        self._draw.line([_pixel(base), _pixel(_towards(base, angle, length * 0.9))], _shade(colour, 0.7))

    def disc(self, centre: CanvasXY, radius: float, colour: Colour) -> None:
        self._draw.circle(
            _pixel(centre), radius * _SIDE, _shade(colour, self.random.uniform(0.85, 1)), _shade(colour, 0.5)
        )


def _towards(start: CanvasXY, angle: float, distance: float) -> CanvasXY:
    return start[0] + distance * cos(angle), start[1] + distance * sin(angle)


def _pixel(point: CanvasXY) -> CanvasXY:
    return (point[0] + 0.5) * _SIDE, (point[1] + 0.5) * _SIDE


def _shade(colour: Colour, light: float) -> tuple[int, ...]:
    return tuple(min(255, round(part * light)) for part in colour)


def _daisy(pen: _Pen) -> None:
    for angle in pen.around(8):
        pen.blade((0, 0), angle, 0.4, 0.06, (60, 120, 50))
    for spot in pen.spots(pen.random.randint(3, 4), 0.24):
        for angle in pen.around(18):
            pen.blade(spot, angle, 0.17, 0.02, (250, 250, 245))
        pen.disc(spot, 0.045, (250, 200, 30))


def _fern(pen: _Pen) -> None:
    for angle in pen.around(pen.random.randint(5, 7)):
        for step in range(2, 16):
            for side in (-1.2, 1.2):
                pen.blade(
                    _towards((0, 0), angle, step * 0.03),
                    angle + side,
                    0.12 * sin(pi * step / 17),
                    0.013,
                    (70, 160, 60),
                    5,
                )


def _grass(pen: _Pen) -> None:
    for angle in pen.around(110):
        pen.blade(pen.spots(1, 0.05)[0], angle, pen.random.uniform(0.2, 0.44), 0.006, (170, 190, 90))


def _clover(pen: _Pen) -> None:
    for spot in pen.spots(8, 0.33) + pen.spots(4, 0.15):
        for angle in pen.around(3):
            pen.disc(_towards(spot, angle, 0.05), 0.05, (50, 150, 90))


def _berry(pen: _Pen) -> None:
    for angle in pen.around(9):
        pen.blade((0, 0), angle, pen.random.uniform(0.35, 0.47), 0.12, (30, 90, 50), 6)
    for spot in pen.spots(9, 0.13) + pen.spots(4, 0.05):
        pen.disc(spot, 0.04, (225, 30, 35))


def _star(pen: _Pen) -> None:
    for spot in pen.spots(5, 0.29) + pen.spots(1, 0.03):
        for angle in pen.around(5):
            pen.blade(spot, angle, 0.15, 0.04, (80, 100, 240))
        pen.disc(spot, 0.015, (255, 255, 255))


def _houseleek(pen: _Pen) -> None:
    for length, colour in ((0.47, (120, 50, 110)), (0.36, (150, 70, 140)), (0.24, (175, 100, 165))):
        for angle in pen.around(11):
            pen.blade((0, 0), angle, length, length / 5, colour)


PLANTS: dict[str, Callable[[_Pen], None]] = {
    "Drawn Daisy": _daisy,
    "Drawn Fern": _fern,
    "Drawn Grass": _grass,
    "Drawn Clover": _clover,
    "Drawn Berry": _berry,
    "Drawn Blue Star": _star,
    "Drawn Houseleek": _houseleek,
}
_NUMBERS = {name: number for number, name in enumerate(PLANTS, 1)}


class Drawing(NamedTuple):
    image: Image.Image
    seen: dict[str, Mask]  # the pixels of each plant, as seen from above


def draw_plot(plants: Sequence[tuple[str, int, int, int]], side: int, seed: int) -> Drawing:
    """Soil, and on it each plant: its name, its left, its top and its size."""
    random, noise = Random(seed), np.random.default_rng(seed)
    grains = [Image.fromarray(noise.integers(60, 140, (side // grain,) * 2, np.uint8)) for grain in (2, 6, 24)]
    light = np.mean([np.asarray(grain.resize((side, side))) for grain in grains], axis=0)
    ground = Image.fromarray((light[..., None] * [1.05, 0.82, 0.6]).astype(np.uint8))
    numbers = Image.new("L", ground.size)
    for name, left, top, size in plants:
        PLANTS[name](pen := _Pen(random))
        plant = pen.image.resize((size, size), Image.Resampling.LANCZOS)
        shadow = plant.getchannel("A").filter(ImageFilter.GaussianBlur(size / 60))
        ground.paste((35, 25, 15), (left + size // 50, top + size // 50), shadow)
        ground.paste(plant, (left, top), plant)
        numbers.paste(_NUMBERS[name], (left, top), plant.getchannel("A").convert("1", dither=Image.Dither.NONE))
    return Drawing(ground, {name: np.asarray(numbers) == _NUMBERS[name] for name, *_ in plants})


def draw_ground(plants: Sequence[tuple[str, int, int, int]], side: int, seed: int) -> Image.Image:
    return draw_plot(plants, side, seed).image
