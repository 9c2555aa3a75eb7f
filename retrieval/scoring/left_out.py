"""Scoring reference photos as if each were not in the index."""

from typing import TYPE_CHECKING

import numpy as np

from retrieval.base.arrays import Floats, Ints, top_columns
from retrieval.index.manifest import REFIT_ROWS
from retrieval.scoring.scorers import Combined, lifted

if TYPE_CHECKING:
    from retrieval.index.reference_vectors import ReferenceVectors
    from retrieval.index.search_index import SearchIndex


def impartial_references(index: "SearchIndex") -> "ReferenceVectors":
    """A small index's whitening bends to each of its photos, and would hide the very labels that are wrong."""
    return index.unwhitened if index.rows <= REFIT_ROWS else index.whitened


def left_out_similarities(
    scorer: Combined, index: "SearchIndex", references: "ReferenceVectors", rows: Ints
) -> tuple[Floats, Ints]:
    """Like `scorer.similarities`. A photo that is its species' only one leaves that species at -inf."""
    own_columns, each = index.row_columns[rows], np.arange(len(rows))
    queries = references.transform(index.vectors(rows))
    prototypes = references.prototype_cosines(queries)
    rest = references.sums[own_columns] - queries
    rest_length = np.maximum(np.linalg.norm(rest, axis=1), 1e-9)
    prototypes[each, own_columns] = np.inf  # always on the shortlist, and first
    columns = top_columns(prototypes, scorer.shortlist)
    prototypes = np.take_along_axis(prototypes, columns, 1)
    prototypes[:, 0] = (queries * rest).sum(axis=1) / rest_length
    tightness = (references.lengths / np.maximum(references.counts, 1))[columns]
    tightness[:, 0] = rest_length / np.maximum(references.counts[own_columns] - 1, 1)
    cosines, found = references.search(queries, columns, 2)
    photos = np.where(found == rows[:, None, None], -np.inf, cosines).max(axis=2)
    lifts = scorer.lifts(references.counts, index.typical_cosine)
    blended = scorer.blend(lifted(prototypes, lifts[columns]), photos, tightness, columns)
    return scorer.refine(references, queries, lifts, *blended, without=rows)
