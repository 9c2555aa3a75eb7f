"""Whether newly added photos find their own species when each is left out."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from retrieval.building.report import SelfCheck
from retrieval.index.search_index import SearchIndex
from retrieval.scoring.left_out import impartial_references, left_out_similarities
from retrieval.scoring.scorers import Combined, Head

MOST_SPECIES, MOST_PHOTOS = 50, 20


def check_new_photos(index: SearchIndex, added: Mapping[bytes, int]) -> list[SelfCheck]:
    """`added` gives the species code of each new photo's hash."""
    if not index.has_photos:
        return []
    codes = set(added.values())
    species = [known for known in index.species if known.code in codes and not known.background][:MOST_SPECIES]
    references = impartial_references(index)
    checks, scorer = [], Combined()
    for checked in species:
        column = index.column_of_code[checked.code]
        rows = np.flatnonzero(index.row_columns == column)
        rows = rows[[record["hash"] in added for record in index.records(rows)]][:MOST_PHOTOS]
        similarities, columns = left_out_similarities(scorer, index, references, rows)
        if index.has_head:
            scores = Head().against(index, index.vectors(rows), similarities, columns)
        else:
            scores = scorer.weigh(index, similarities, columns)
        winners = scores.argmax(axis=1)[scores.any(axis=1)]
        rivals = Counter(index.species[winner].name for winner in winners if winner != column)
        found = int((winners == column).sum()) if checked.photos > 1 or checked.in_head else None
        checks.append(SelfCheck(checked.name, len(rows), found, dict(rivals.most_common(3))))
    return checks
