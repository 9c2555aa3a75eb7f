"""What the genus head of a model from `train backbone` says of a photo."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from retrieval.base.arrays import Floats, Mask
from retrieval.index.manifest import HEAD
from retrieval.index.species import Species

if TYPE_CHECKING:
    from retrieval.index.search_index import SearchIndex


def of_unseen_genera(index: "SearchIndex", vectors: Floats, species: Sequence[Species]) -> Mask | None:
    """The species whose genus the head knows, and puts first in no tile. None if the index has no such head."""
    if not index.has_head or "genus_weights" not in (head := index.learned(HEAD)):
        return None
    firsts = (vectors @ head["genus_weights"].T + head["genus_bias"]).argmax(axis=1)
    unseen = {name.decode() for name in np.delete(head["genus_names"], firsts)}
    return np.array([known.genus in unseen for known in species])
