"""From each name's probabilities to the regions and the small picture that a survey stores."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Floats, Ints, Pixels
from retrieval.cover.mapper import CoverMap
from retrieval.cover.naming import Layer
from retrieval.results.cover import MOST_REGIONS, Region
from retrieval.tiling.lattice import Lattice

_SURE = 2 / 3  # a patch whose likeliest answer is below this is shown as unsure; no figure changes by it


def regions_of(cover_map: CoverMap) -> tuple[list[Region], Pixels]:
    """The regions, and for each pixel its region's number from 1, or 0 outside the frame."""
    # A pixel's key is 0 outside the frame. Then come the backgrounds, and then the species: each with each runner-up,
    # as sure and as unsure. Among names, 0 is the unnamed.
    surface, plants, grounds = cover_map.surface, cover_map.plants, cover_map.grounds
    variants, first_plant = 2 * (len(plants) + 1), len(grounds) + 2
    plant_key_count = variants * (len(plants) + 1)
    plant_keys = first_plant + _plant_keys(plants, surface.lattice)
    keys = np.where(cover_map.is_plant, plant_keys, 1 + _likeliest(grounds, surface.lattice))
    keys *= cover_map.area > 0
    areas = np.bincount(keys.ravel(), cover_map.area.ravel(), first_plant + plant_key_count)

    # A byte has too few values for every variant in a rich plot, so the smallest become plain.
    variant_keys = first_plant + np.flatnonzero(np.arange(plant_key_count) % variants)
    room = MOST_REGIONS - first_plant - (len(plants) + 1)
    smallest = variant_keys[np.argsort(-areas[variant_keys], kind="stable")[room:]]
    joined = np.arange(len(areas))
    joined[smallest] -= (smallest - first_plant) % variants
    areas = np.bincount(joined, areas)

    def region(key: int, percent: float) -> Region:
        if key < first_plant:
            return Region(names=[grounds[key - 2].name] if key > 1 else [], is_plant=False, percent=percent)
        best, variant = divmod(key - first_plant, variants)
        runner_up, is_unsure = divmod(variant, 2)
        names = [plants[number - 1].name for number in (best, runner_up) if number]
        return Region(names=names, is_plant=True, percent=percent, is_unsure=bool(is_unsure))

    kept = np.flatnonzero(areas)
    numbers = np.searchsorted(kept, joined, side="right").astype(np.uint8)
    return list(map(region, kept.tolist(), _percentages(areas[kept].astype(float)))), numbers.take(keys)


def _likeliest(layers: Sequence[Layer], lattice: Lattice) -> Ints:
    """For each pixel, its layer's number from 1, or 0 where it is likelier unnamed than named."""
    best = np.zeros((len(lattice.pixel_y), len(lattice.pixel_x)), np.int16)
    if not layers:
        return best
    probabilities = np.stack([layer.probabilities for layer in layers])
    # A layer is interpolated only where it comes near the lead, which keeps a rich plot quick.
    floor, lead = probabilities.max(axis=0) / 2, np.zeros(best.shape, np.float32)
    for number, layer in enumerate(probabilities, 1):
        part, margin = lattice.positive_part(layer - floor)
        np.maximum(best[part], (margin > lead[part]) * np.int16(number), out=best[part])
        np.maximum(lead[part], margin, out=lead[part])
    return best * (lattice.to_pixels(probabilities.sum(axis=0)) > 0.5)


def _plant_keys(layers: Sequence[Layer], lattice: Lattice) -> Ints:
    """The runner-up and the doubt are those of the pixel's patch, where that has the pixel's name."""
    best = _likeliest(layers, lattice)
    if not layers:
        return best
    probabilities = np.stack([np.zeros_like(layers[0].probabilities), *(layer.probabilities for layer in layers)])
    first = probabilities.argmax(axis=0)
    is_unsure = np.maximum(probabilities.max(axis=0), 1 - probabilities.sum(axis=0)) < _SURE
    np.put_along_axis(probabilities, first[None], 0, axis=0)
    variants = lattice.nearest((2 * probabilities.argmax(axis=0) + is_unsure).astype(np.int16))
    agrees = lattice.nearest(first.astype(np.int16)) == best
    return best * np.int16(2 * (len(layers) + 1)) + variants * (agrees & (best > 0))


def _percentages(areas: Floats) -> list[float]:
    """In hundredths that add up to exactly 100."""
    return (np.diff(np.rint(np.cumsum(areas) / areas.sum() * 10_000), prepend=0) / 100).tolist()
