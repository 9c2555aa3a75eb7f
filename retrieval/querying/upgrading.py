"""The features of a mark that an earlier release stored, for when its photo is out of reach."""

import numpy as np

from retrieval.base.arrays import Floats, unit
from retrieval.index.search_index import SearchIndex
from retrieval.tiling.surface import GREEN


def earlier_features(index: SearchIndex, hash: str) -> tuple[Floats, Floats, Floats] | None:
    """Its context, patch and colour, as nearly as they can be told. Format 1 kept none, and then it counts as a photo.

    Formats 2 and 3 kept no context, so the vector of its square stands in.
    """
    if hash not in index.looks:
        return None
    patch, colour = index.looks[hash]
    if colour is None:  # in format 2, the patch's length was 1 and the share of it that was green
        greenness = 2 * GREEN * (np.linalg.norm(patch) - 1)
        return index.crops[hash], unit(patch), np.array([greenness, np.nan, np.nan])
    return index.crops[hash], patch, colour
