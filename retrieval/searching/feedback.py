"""Relevance feedback: moving a query toward the results that a person ticked right, and away from the wrong ones."""

from retrieval.base.arrays import Floats, unit

# Beside a weight of 1 for the query. A ticked place is the survey's own view of the plant, so it counts for more.
RELEVANT_WEIGHT, IRRELEVANT_WEIGHT = 2.0, 1.0


def rocchio(query: Floats, relevant: Floats, irrelevant: Floats) -> Floats:
    """Rocchio's algorithm. `query` has the shape (dimensions,), and the others (n, dimensions), where n may be 0.

    Returns:
        The new query, of unit length.
    """
    if len(relevant):
        query = query + RELEVANT_WEIGHT * relevant.mean(axis=0)
    if len(irrelevant):
        query = query - IRRELEVANT_WEIGHT * irrelevant.mean(axis=0)
    return unit(query)
