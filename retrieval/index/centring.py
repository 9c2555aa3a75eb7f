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
    """The mean direction as `axis` and the `typical_cosine` without it, or {} if it should stay.

    `is_plant` is by species code.
    """
    sums, counts = _sums(segments, is_plant, np.zeros(dimensions, np.float32))
    if len(counts) < FEWEST_SPECIES:
        return {}
    means = sums / counts[:, None]
    total = means.sum(axis=0)
    pair_count = len(means) * (len(means) - 1)
    cosine_between_species = (total @ total - (means**2).sum()) / pair_count
    if cosine_between_species < LEAST_SHARED * typical_cosine(sums, counts):
        return {}
    axis = unit(total)
    centred_sums, counts = _sums(segments, is_plant, axis)
    return {"axis": axis, "typical_cosine": np.array([typical_cosine(centred_sums, counts)])}


def _sums(segments: Sequence[Segment], is_plant: Mask, axis: Floats) -> tuple[Floats, Floats]:
    """Each species' sum of unit vectors, after `axis` is projected out of them, and its number of photos."""
    sums = SpeciesSums(len(is_plant), len(axis))
    for vectors, species in plant_photos(segments, is_plant):
        sums.add(unit(vectors - np.outer(vectors @ axis, axis)), species)
    return sums.present()
