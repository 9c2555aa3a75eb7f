"""Scoring reference photos as if each were not in the index."""

from typing import TYPE_CHECKING

import numpy as np

from retrieval.arrays import Floats, Ints, top_columns
from retrieval.index.manifest import REFIT_ROWS
from retrieval.scoring.scorers import Combined

if TYPE_CHECKING:
    from retrieval.index.bank import Bank
    from retrieval.index.space import Space


def unbiased_bank(space: "Space") -> "Bank":
    """A small index's whitening was fitted to these very photos, and would flatter them."""
    return space.plain if space.rows <= REFIT_ROWS else space.whitened


def left_out_similarities(space: "Space", rows: Ints) -> tuple[Floats, Ints]:
    """Like `Combined.similarities`. A photo that is its species' only one leaves that species at -inf."""
    scorer, bank = Combined(), unbiased_bank(space)
    own, each = space.row_columns[rows], np.arange(len(rows))
    queries = bank.transform(space.vectors(rows))
    prototypes = bank.prototype_cosines(queries)
    rest = bank.sums[own] - queries
    rest_length = np.maximum(np.linalg.norm(rest, axis=1), 1e-9)
    prototypes[each, own] = np.inf  # always on the shortlist, and first
    columns = top_columns(prototypes, scorer.shortlist)
    prototypes = np.take_along_axis(prototypes, columns, 1)
    prototypes[:, 0] = (queries * rest).sum(axis=1) / rest_length
    tightness = (bank.lengths / np.maximum(bank.counts, 1))[columns]
    tightness[:, 0] = rest_length / np.maximum(bank.counts[own] - 1, 1)
    cosines, found = bank.search(queries, columns, 2)
    photos = np.where(found == rows[:, None, None], -np.inf, cosines).max(axis=2)
    return scorer.blend(prototypes, photos, tightness, columns)
