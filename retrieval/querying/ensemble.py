"""One index, or an ensemble of them, seen as a single list of species."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from retrieval.base.arrays import Floats, Ints
from retrieval.base.errors import RetrievalError
from retrieval.embedding.embedder import Embedder
from retrieval.index.search_index import SearchIndex
from retrieval.index.species import Species
from retrieval.inputs.name_lookup import NameLookup
from retrieval.scoring.marks import with_marked_species
from retrieval.scoring.scorers import Scorer, mark_rule
from retrieval.survey.results import Photo


class Ensemble:
    """The first index's species keep their columns. Those that only the others know come after."""

    def __init__(self, members: Sequence[tuple[SearchIndex, Embedder]]) -> None:
        self.indexes = [index for index, _ in members]
        self.embedders = [embedder for _, embedder in members]
        self.index = self.indexes[0]
        self.species: list[Species] = list(self.index.species)
        self._columns = [np.arange(len(self.species)), *map(self._join, self.indexes[1:])]
        self.is_plant = np.array([not species.background for species in self.species], bool)
        self.genus_names = sorted({species.genus for species in self.species if not species.background} - {""})
        numbers = {name: number for number, name in enumerate(self.genus_names)}
        self.genera = np.array([-1 if one.background else numbers.get(one.genus, -1) for one in self.species], int)

    @property
    def synonyms(self) -> dict[str, str]:
        """Each earlier name, and its species' name now."""
        return {earlier: species.name for species in self.species for earlier in species.synonyms}

    def column_of(self, name: str) -> int | None:
        """By a species' name, id or earlier name."""
        return self._by_label.closest(name)

    def columns_of(self, names: Iterable[str]) -> list[int]:
        """Of those that the ensemble knows."""
        return [column for column in map(self.column_of, names) if column is not None]

    @cached_property
    def _by_label(self) -> NameLookup[int]:
        return NameLookup((label, column) for column, one in enumerate(self.species) for label in one.labels)

    def _join(self, index: SearchIndex) -> Ints:
        known = NameLookup((name, at) for at, one in enumerate(self.species) for name in (one.name, *one.synonyms))
        columns = []
        for species in index.species:
            found = (known.closest(name) for name in (species.name, *species.synonyms))
            columns.append(next((column for column in found if column is not None), len(self.species)))
            if columns[-1] == len(self.species):
                self.species.append(species)
        return np.array(columns, int)

    def gave_marks(self, photo: Photo) -> bool:
        return any(index.marks_by_photo.on(photo.identity, photo.hash, Path(photo.path)) for index in self.indexes)

    def require_species(self) -> None:
        """Only a survey that is yet to be taught by marks has a use for an empty index."""
        if not self.is_plant.any():
            root = self.index.snapshot.root
            raise RetrievalError(
                f"The index at {root} has no species.", terminal_advice="Run `retrieval build-index` or `add`."
            )

    def check(self, scorer: Scorer) -> None:
        """A scorer that an index can't serve fails here, before anything is embedded."""
        self.scores(scorer, [np.ones((1, index.model.dimensions), np.float32) for index in self.indexes])

    def scores(self, scorer: Scorer, vectors: Sequence[Floats]) -> Floats:
        """Each species' mean score over the indexes that know it. Those that the first index merged add up."""
        scores = [
            scorer(index, own) if index.species else np.zeros((len(own), 0), np.float32)
            for index, own in zip(self.indexes, vectors, strict=True)
        ]
        if len(scores) == 1:
            return scores[0]
        total = np.zeros((len(vectors[0]), len(self.species)), np.float32)
        for columns, own in zip(self._columns, scores, strict=True):
            np.add.at(total.T, columns, own.T)
        knowers = np.bincount(np.concatenate([np.unique(columns) for columns in self._columns]))
        return np.divide(total, knowers, dtype=np.float32)

    def with_marks(
        self, scorer: Scorer, scores: Floats, vectors: Sequence[Floats], whole: Sequence[Floats] | None = None
    ) -> Floats:
        """The `scores` of these vectors, once each index's marks have had their say.

        `whole` are tiles that cover the photo. With none, each vector is a photo by itself.
        """
        if found := mark_rule(scorer):
            rule, score_at_bar = found
            for number, index in enumerate(self.indexes):
                if len(index.mark_rows):
                    odds, columns = rule.odds(index.marked, vectors[number], whole[number] if whole else None)
                    scores = with_marked_species(scores, odds, self._columns[number][columns], score_at_bar)
        return scores

    @cached_property
    def marked_columns(self) -> Ints:
        pairs = zip(self._columns, self.indexes, strict=True)
        return np.unique(np.concatenate([columns[index.marked.columns] for columns, index in pairs]))
