"""From each name's chances in each patch to the regions and the small picture that a survey stores."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Floats, Ints, Pixels
from retrieval.querying.taught_map import TaughtMap
from retrieval.survey.cover import MOST_REGIONS, Region
from retrieval.tiling.lattice import Lattice

Layers = Sequence[tuple[str, Floats]]
_SURE = 2 / 3  # a patch whose likeliest answer is below this is shown as unsure; no figure changes by it


def regions_of(taught: TaughtMap, plants: Layers, grounds: Layers) -> tuple[list[Region], Pixels]:
    # A pixel's key is 0 outside the frame. Then come the backgrounds, and then the species: each with each runner-up,
    # as sure and as unsure. Among names, 0 is the unnamed.
    lattice, variants, first_plant = taught.surface.lattice, 2 * (len(plants) + 1), len(grounds) + 2
    keys = np.where(taught.is_plant, first_plant + _plant_keys(plants, lattice), 1 + _likeliest(grounds, lattice))
    keys *= taught.area > 0
    areas = np.bincount(keys.ravel(), taught.area.ravel(), first_plant + variants**2 // 2)

    # A byte has too few values for every variant in a rich plot, so the smallest become plain.
    others = first_plant + np.flatnonzero(np.arange(variants**2 // 2) % variants)
    smallest = others[np.argsort(-areas[others], kind="stable")[MOST_REGIONS - first_plant - variants // 2 :]]
    joined = np.arange(len(areas))
    joined[smallest] -= (smallest - first_plant) % variants
    areas = np.bincount(joined, areas)

    def region(key: int, percent: float) -> Region:
        if key < first_plant:
            return Region(names=[grounds[key - 2][0]] if key > 1 else [], is_plant=False, percent=percent)
        best, (runner_up, is_unsure) = (key - first_plant) // variants, divmod((key - first_plant) % variants, 2)
        names = [plants[number - 1][0] for number in (best, runner_up) if number]
        return Region(names=names, is_plant=True, percent=percent, is_unsure=bool(is_unsure))

    kept = np.flatnonzero(areas)
    values = np.searchsorted(kept, joined, side="right").astype(np.uint8)
    return list(map(region, kept.tolist(), _percentages(areas[kept].astype(float)))), values.take(keys)


def _likeliest(layers: Layers, lattice: Lattice) -> Ints:
    best = np.zeros((len(lattice.pixel_y), len(lattice.pixel_x)), np.int16)
    if layers:
        unnamed, lead = 1 - sum(chances for _, chances in layers), np.zeros(best.shape, np.float32)
        for number, (_, chances) in enumerate(layers, 1):
            part, margin = lattice.positive_part(chances - unnamed)
            np.maximum(best[part], (margin > lead[part]) * np.int16(number), out=best[part])
            np.maximum(lead[part], margin, out=lead[part])
    return best


def _plant_keys(layers: Layers, lattice: Lattice) -> Ints:
    """The runner-up and the doubt are those of the pixel's patch, where that has the pixel's name."""
    best = _likeliest(layers, lattice)
    if not layers:
        return best
    chances = np.stack([np.zeros_like(layers[0][1]), *(own for _, own in layers)])
    first, unnamed = chances.argmax(axis=0), 1 - chances.sum(axis=0)
    is_unsure = np.maximum(chances.max(axis=0), unnamed) < _SURE
    np.put_along_axis(chances, first[None], 0, axis=0)
    variant = (2 * chances.argmax(axis=0) + is_unsure).astype(np.int16)
    variants, agrees = lattice.nearest(variant), lattice.nearest(first.astype(np.int16)) == best
    return best * np.int16(2 * (len(layers) + 1)) + variants * (agrees & (best > 0))


def _percentages(areas: Floats) -> list[float]:
    """In hundredths that add up to exactly 100."""
    return (np.diff(np.rint(np.cumsum(areas) / areas.sum() * 10_000), prepend=0) / 100).tolist()
