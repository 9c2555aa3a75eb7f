"""What an index has to teach about cover: the looks of its marks, and what plants look like at all."""

from collections import defaultdict
from math import ceil
from pathlib import Path

import numpy as np

from retrieval.base.arrays import Floats, join_norms, unit
from retrieval.index.manifest import HEAD, LOOK
from retrieval.index.marks import MarksByPhoto, stored_marks
from retrieval.index.search_index import SearchIndex
from retrieval.index.species import Species
from retrieval.querying.cover_patterns import OwnMark, marked_patterns
from retrieval.survey.results import Photo
from retrieval.tiling.patches import narrowed
from retrieval.tiling.surface import Look

_EXAMPLES = 128
_ROWS_TO_CHOOSE_FROM = 50_000  # so that a click takes no longer with a million references


class CoverLessons:
    def __init__(self, index: SearchIndex) -> None:
        self._species = index.snapshot.species
        segments = index.snapshot.segments(LOOK)
        self._marks = stored_marks(segments)
        self._by_photo = MarksByPhoto(self._marks)
        stored = (join_norms(arrays["vectors"], arrays["norms"]) for arrays in (one.arrays() for one in segments))
        looks: dict[int, list[Look]] = defaultdict(list)
        for mark, vector in zip(self._marks, (row for rows in stored for row in rows), strict=True):
            looks[mark.species].append(Look.from_stored(vector))
        self._look_counts = {code: len(own) for code, own in looks.items()}
        self.patterns = [
            pattern
            for code, own in sorted(looks.items())
            for pattern in marked_patterns(self._species[code].name, not self._species[code].background, own)
        ]
        self.examples = _plant_examples(index)

    def marks_on(self, photo: Photo) -> list[OwnMark]:
        return [
            OwnMark(species.name, not species.background, photo.upright.box(mark.box, mark.turn))
            for mark in self._by_photo.on(photo.identity, photo.hash, Path(photo.path))
            if (species := self._species[mark.species])
        ]

    def has_only_marks(self, species: Species) -> bool:
        """Then its tiles have nothing to add: they were found by those same marks, and less sharply."""
        return not species.in_head and 0 < species.photos <= self._look_counts.get(species.code, 0)


def _plant_examples(index: SearchIndex) -> Floats:
    """Single-plant photos, chosen by hash so that most stay when others are added. Failing those, a head's rows."""
    rows = np.empty(0, int)
    if index.rows:
        is_plant = np.array([not one.background for one in index.species])
        ends = np.cumsum([segment.entry.rows for segment in index.segments])
        segments = index.segments[: np.searchsorted(ends, _ROWS_TO_CHOOSE_FROM) + 1]
        is_mark = np.concatenate([segment.is_mark for segment in segments])
        hashes = np.concatenate([segment.hashes()[:, 0] for segment in segments])
        rows = np.flatnonzero(is_plant[index.row_columns[: len(is_mark)]] & ~is_mark)
        rows = np.sort(rows[np.argsort(hashes[rows])[:_EXAMPLES]])
    examples = index.vectors(rows)
    if index.has_head and len(rows) < _EXAMPLES:
        weights = index.learned(HEAD)["weights"]
        examples = np.concatenate([examples, weights[:: ceil(len(weights) / _EXAMPLES)]])
    return unit(narrowed(examples))
