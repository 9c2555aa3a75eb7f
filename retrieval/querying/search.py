"""Searching an index for the references nearest to images or vectors."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import RetrievalError
from retrieval.embedding.model import Model
from retrieval.index.search_index import SearchIndex
from retrieval.results.matches import Match, Matches

MOST_MATCHES = 1_000_000  # of one call, since each is an object in memory


def as_vectors(query: Any, model: Model) -> Floats | None:
    """The query with shape (n, dimensions) if it is one vector or several, and None if it is images."""
    if not _is_numeric(query):
        return None
    try:
        vectors = np.asarray(query, np.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise RetrievalError(f"The vectors can't be read as one array of numbers: {error}") from error
    if vectors.shape[-1] != model.dimensions:
        raise RetrievalError(
            f"Vectors of {model} have {model.dimensions} numbers, but these have the shape {vectors.shape}."
        )
    vectors = vectors.reshape(-1, model.dimensions)
    if not (np.isfinite(vectors).all() and vectors.any(axis=1).all()):
        raise RetrievalError("A vector to search for is all zeros, or holds NaN or infinity.")
    # Only the direction counts, and this keeps any length within the range of float32.
    return (vectors / abs(vectors).max(axis=1, keepdims=True)).astype(np.float32)


def _is_numeric(query: Any) -> bool:
    """A 2-D array of uint8 is a grey image, and any other array of up to two axes is vectors."""
    if isinstance(query, list | tuple):
        return bool(query) and (isinstance(query[0], Real) or _is_numeric(query[0]))
    if not hasattr(query, "dtype") or not any(kind in str(query.dtype) for kind in ("float", "int")):
        return False
    return query.ndim == 1 or (query.ndim == 2 and "uint8" not in str(query.dtype))


def check_count(count: int, least: int = 1) -> None:
    if not isinstance(count, Integral) or count < least:
        raise RetrievalError(f"The number of references must be a whole number of at least {least}, not {count!r}.")


def search(index: SearchIndex, vectors: Floats, count: int, exact: bool) -> Matches:
    """The `count` nearest references of each of `vectors`, which has the shape (n, dimensions)."""
    if len(vectors) * min(count, index.rows) > MOST_MATCHES:
        raise RetrievalError(f"One call returns at most {MOST_MATCHES:,} references. Ask for fewer at a time.")
    cosines, rows = index.nearest.search(vectors, count, exact)
    records = iter(index.records(rows.ravel()))
    matches = []
    for (query, place), cosine in np.ndenumerate(cosines):
        record = next(records)
        species = index.snapshot.species[record["species"]]
        found = {"query": query, "rank": place + 1, "likeness": round(float(cosine), 4), "species_id": species.id}
        matches.append(Match.from_record(record | found, species.name))
    return Matches(matches)
