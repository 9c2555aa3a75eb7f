"""Whether to take out the direction that all of an index's references share.

A CNN's vectors all point nearly one way. A photo's likeness to a species then says more about how ordinary both are
than about the plant. Left-out references don't show the harm, as they are all of one style, so the rule reads the
geometry instead.
"""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Floats, Mask, unit
from retrieval.index.segments import Segment
from retrieval.index.storage import Arrays
from retrieval.index.whitening import SpeciesSums, plant_photos, typical_cosine

# What a few species share may be what tells them from the ground.
FEWEST_SPECIES = 20
# Of the cosine between two photos of one species, the share that photos of two species reach as well.
LEAST_SHARED = 0.8


def fit_centring(segments: Sequence[Segment], is_plant: Mask, dimensions: int) -> Arrays:
    """The direction and the typical cosine without it, or nothing. `is_plant` is by species code."""
    sums, counts = _sums(segments, is_plant, np.zeros(dimensions, np.float32))
    if len(counts) < FEWEST_SPECIES:
        return {}
    means = sums / counts[:, None]
    total = means.sum(axis=0)
    between_species = (total @ total - (means**2).sum()) / (len(means) * (len(means) - 1))
    if between_species < LEAST_SHARED * typical_cosine(sums, counts):
        return {}
    axis = unit(total)
    return {"axis": axis, "typical_cosine": np.array([typical_cosine(*_sums(segments, is_plant, axis))])}


def _sums(segments: Sequence[Segment], is_plant: Mask, axis: Floats) -> tuple[Floats, Floats]:
    sums = SpeciesSums(len(is_plant), len(axis))
    for vectors, species in plant_photos(segments, is_plant):
        sums.add(unit(vectors - np.outer(vectors @ axis, axis)), species)
    return sums.present()
