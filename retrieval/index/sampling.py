"""A sample of each species' photos that does not depend on the order they came in."""

from collections.abc import Sequence

import numpy as np

from retrieval.base.arrays import Floats, Ints, join_norms
from retrieval.index.segments import Segment

DICTIONARY_PHOTOS = 10


def first_by_hash(segments: Sequence[Segment], most: int) -> list[Ints]:
    """For each segment, its rows among the `most` lowest content hashes of their species."""
    if not segments:
        return []
    species = np.concatenate([segment.row_species() for segment in segments])
    hashes = np.concatenate([segment.hashes()[:, 0] for segment in segments])
    order = np.lexsort((hashes, species))
    rank_in_species = np.arange(len(order)) - np.searchsorted(species[order], species[order])
    is_chosen = np.zeros(len(order), bool)
    is_chosen[order] = rank_in_species < most
    segment_ends = np.cumsum([segment.entry.rows for segment in segments])
    return [np.flatnonzero(part) for part in np.split(is_chosen, segment_ends[:-1])]


def sample_vectors(segments: Sequence[Segment], most: int) -> tuple[Floats, Ints]:
    """The model's own vectors and their species codes, sorted by species and then by hash."""
    vectors, species, hashes = [], [], []
    for segment, rows in zip(segments, first_by_hash(segments, most), strict=True):
        arrays = segment.arrays()
        vectors.append(join_norms(arrays["vectors"][rows], arrays["norms"][rows]))
        species.append(segment.row_species()[rows])
        hashes.append(segment.hashes()[rows, 0])
    order = np.lexsort((np.concatenate(hashes), np.concatenate(species)))
    return np.concatenate(vectors)[order], np.concatenate(species)[order]
