"""One index, or an ensemble of them, seen as a single list of species."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from retrieval.base.arrays import Floats, Ints, top_columns, unit
from retrieval.base.errors import RetrievalError
from retrieval.base.memory import Memory
from retrieval.decisions.review import PlacedMark, placed
from retrieval.embedding.embedder import Embedder
from retrieval.index.search_index import SearchIndex
from retrieval.index.species import Species
from retrieval.inputs.name_lookup import NameLookup
from retrieval.inputs.names import genus_of, is_another_plant
from retrieval.results.photo import Photo, Reference
from retrieval.scoring.own_stages import OwnScorer
from retrieval.scoring.scorers import Combined, Scorer


class Ensemble:
    """The first index's species keep their columns. Those that only the others know come after."""

    def __init__(
        self, members: Sequence[tuple[SearchIndex, Embedder]], memory: Memory | None = None, others: Iterable[str] = ()
    ) -> None:
        """`others` are names that no index knows. They come last, and no reference photo gives them a score."""
        self.memory = memory or Memory()
        self.references_read: dict[int, Reference] = {}  # by row of the first index
        self._known_columns: dict[str, int | None] = {}
        self.indexes = [index for index, _ in members]
        self.embedders = [embedder for _, embedder in members]
        self.index = self.indexes[0]
        self.species: list[Species] = list(self.index.species)
        self._columns = [np.arange(len(self.species)), *map(self._join, self.indexes[1:])]
        self.species += [Species(-1, name, genus=genus_of(name)) for name in others]
        self.names = [species.name for species in self.species]
        self.is_plant = np.array([not species.background for species in self.species], bool)
        self.genus_names = sorted({species.genus for species in self.species if not species.background} - {""})
        numbers = {name: number for number, name in enumerate(self.genus_names)}
        self.genera = np.array(
            [-1 if species.background else numbers.get(species.genus, -1) for species in self.species], int
        )

    def with_species(self, names: Iterable[str]) -> "Ensemble":
        """With a column for each of these too, unless it was removed from the index."""
        table = self.index.snapshot.species
        unknown = [name for name in names if self.column_of(name) is None]
        others = [name for name in unknown if not ((known := table.find(name)) and known.removed)]
        return Ensemble(list(zip(self.indexes, self.embedders, strict=True)), self.memory, others) if others else self

    @property
    def synonyms(self) -> dict[str, str]:
        """Each earlier name, and its species' name now."""
        return {earlier: species.name for species in self.species for earlier in species.synonyms}

    def column_of(self, name: str) -> int | None:
        """By a species' name, id or earlier name."""
        if name not in self._known_columns:
            self._known_columns[name] = self._by_label.closest(name) if name else None
        return self._known_columns[name]

    def map_name(self, name: str) -> str:
        """As the recogniser and a map have it, where "another plant" is no name."""
        column = self.column_of(name)
        return "" if is_another_plant(name) else name if column is None else self.species[column].name

    def is_plant_on_map(self, name: str, background: bool) -> bool:
        """What the index says of a name stands above what a mark does."""
        column = self.column_of(name)
        return is_another_plant(name) or not (background if column is None else self.species[column].background)

    def has_photos_of(self, name: str) -> bool:
        """Whether the first index knows the species from single-plant photos or its head."""
        if (column := self.column_of(name)) is None or column >= len(self.index.species):
            return False
        return self.species[column].in_head or bool(self.index.whitened.counts[column])

    def columns_of(self, names: Iterable[str]) -> list[int]:
        """Of those that the ensemble knows."""
        return [column for column in map(self.column_of, names) if column is not None]

    @cached_property
    def _by_label(self) -> NameLookup[int]:
        return NameLookup((label, column) for column, species in enumerate(self.species) for label in species.labels)

    def _join(self, index: SearchIndex) -> Ints:
        known = NameLookup(
            (name, at) for at, joined in enumerate(self.species) for name in (joined.name, *joined.synonyms)
        )
        columns = []
        for species in index.species:
            found = (known.closest(name) for name in (species.name, *species.synonyms))
            columns.append(next((column for column in found if column is not None), len(self.species)))
            if columns[-1] == len(self.species):
                self.species.append(species)
        return np.array(columns, int)

    def marks_on(self, photo: Photo, member: int) -> list[PlacedMark]:
        return placed(self.indexes[member].marks_by_photo, self.indexes[member].snapshot.species, photo)

    def gave_marks(self, photo: Photo) -> bool:
        return any(self.marks_on(photo, member) for member in range(len(self.indexes)))

    def require_species(self) -> None:
        if not self.is_plant.any():
            root = self.index.snapshot.root
            raise RetrievalError(
                f"The index at {root} has no species.", terminal_advice="Run `retrieval build-index` or `add`."
            )

    def check(self, scorer: Scorer) -> None:
        """A scorer that an index can't serve fails here, before anything is embedded."""
        if not isinstance(scorer, OwnScorer):
            self.scores(scorer, [np.ones((1, index.model.dimensions), np.float32) for index in self.indexes])

    def scores(self, scorer: Scorer, vectors: Sequence[Floats], marks: Sequence[Sequence[int]] = ()) -> Floats:
        """Each species' mean score over the indexes that know it. Those that the first index merged add up.

        `marks` are, for each index, the places among its marks of those that are to count as photos do.
        """
        scores = [
            scorer(index, index_vectors) if index.species else np.zeros((len(index_vectors), 0), np.float32)
            for index, index_vectors in zip(self.indexes, vectors, strict=True)
        ]
        for number, places in enumerate(marks):
            if len(places):
                scores[number] = np.maximum(scores[number], _by_marks(self.indexes[number], vectors[number], places))
        if len(scores) == 1 and scores[0].shape[1] == len(self.species):
            return scores[0]
        total = np.zeros((len(vectors[0]), len(self.species)), np.float32)
        for columns, index_scores in zip(self._columns, scores, strict=True):
            np.add.at(total.T, columns, index_scores.T)
        knowers = np.bincount(
            np.concatenate([np.unique(columns) for columns in self._columns]), minlength=len(self.species)
        )
        return np.divide(total, knowers.clip(1), dtype=np.float32)


def _by_marks(index: SearchIndex, vectors: Floats, places: Sequence[int]) -> Floats:
    """By the prototypes of these marks' own vectors, for where there is no map to go by."""
    columns, owners = np.unique(index.row_columns[index.mark_rows[places]], return_inverse=True)
    sums = np.zeros((len(columns), vectors.shape[1]), np.float32)
    np.add.at(sums, owners, unit(index.mark_vectors[places]))
    scorer, cosines = Combined(), unit(vectors) @ unit(sums).T
    best = top_columns(cosines, scorer.rivals)
    return scorer.weigh(index, np.take_along_axis(cosines, best, 1), columns[best])
