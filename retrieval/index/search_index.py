"""What scorers see of an index: its species as columns, and everything derived from their vectors."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from retrieval.base.arrays import Floats, Ints, Mask, join_norms, unit
from retrieval.base.errors import RetrievalError
from retrieval.index import storage
from retrieval.index.catalogue import PLACE_FIELDS
from retrieval.index.centring import fit_centring
from retrieval.index.derived import Derived
from retrieval.index.manifest import CONTEXT, HEAD, LOOK, TEN_CROP
from retrieval.index.marks import MarksByPhoto, StoredMark, stored_marks
from retrieval.index.nearest import NearestReferences
from retrieval.index.reference_vectors import ReferenceVectors, best_of
from retrieval.index.sampling import DICTIONARY_PHOTOS, sample_vectors
from retrieval.index.segments import Segment
from retrieval.index.snapshot import Snapshot
from retrieval.index.whitening import fit_whitening

_GPU_ROWS = 100_000  # below this, copying to the GPU costs more than it saves
_KEPT_ROW_GROUPS = 128  # a survey's photos show the same species again and again


class Places(NamedTuple):
    """Where the references were taken, sorted by species column. An unknown value is NaN."""

    columns: Ints
    latitudes: Floats
    longitudes: Floats
    altitudes: Floats


class SearchIndex:
    """One commit of an index, ready for scoring.

    A "column" is a species' position in `species` and in every score matrix. A "code" is its lasting number on disk.
    A "row" is a reference, numbered through the segments in order.
    """

    def __init__(self, snapshot: Snapshot, may_use_gpu: bool = False) -> None:
        snapshot.check_sizes()
        self.snapshot = snapshot
        self.model = snapshot.manifest.model
        self.species = snapshot.species.present()
        highest_code = max((species.code for species in snapshot.species), default=0)
        # The extra last element answers for -1, a head's row that stands for no species.
        self.column_of_code = np.full(highest_code + 2, -1)
        self.column_of_code[[species.code for species in self.species]] = np.arange(len(self.species))
        self.segments = snapshot.segments()
        self._first_rows = np.cumsum([0, *(segment.entry.rows for segment in self.segments)])
        self.rows = int(self._first_rows[-1])
        self._is_mark = [segment.is_mark for segment in self.segments]
        self.has_head = HEAD in snapshot.manifest.learned
        self._on_gpu = may_use_gpu and self.rows >= _GPU_ROWS
        self._derived = Derived(snapshot.root, snapshot.manifest)
        self._learned: dict[str, storage.Arrays | None] = {}
        self._dictionaries: dict[bool, Floats] = {}
        self._row_group = lru_cache(_KEPT_ROW_GROUPS)(partial(_read_row_group, self.segments))

    def prepare(self) -> ReferenceVectors:
        """Derive what the default scorer needs, so that no query has to."""
        return self.whitened

    def _fitted(self, what: str, fit: Callable[[Sequence[Segment], Mask, int], storage.Arrays]) -> storage.Arrays:
        """The arrays that `fit` gives, from `derived/` if they are there."""
        is_plant = np.zeros(len(self.column_of_code), bool)
        is_plant[[species.code for species in self.species if not species.background]] = True
        content = self._derived.get(
            what, ".h5", lambda: storage.hdf5_bytes(fit(self.segments, is_plant, self.model.dimensions))
        )
        with storage.damage_reported(self.snapshot.root, "derived"):
            return storage.hdf5_arrays(content)

    @cached_property
    def _whitening(self) -> storage.Arrays:
        return self._fitted("whitening", fit_whitening)

    @cached_property
    def _centring(self) -> storage.Arrays:
        return self._fitted("centring", fit_centring)

    @property
    def is_centred(self) -> bool:
        return bool(self._centring)

    @property
    def typical_cosine(self) -> float:
        """Between two photos of one species, after any centring. It sets the scale of scores for any model."""
        return float((self._centring or self._whitening)["typical_cosine"][0])

    @cached_property
    def whitened(self) -> ReferenceVectors:
        """The single-plant photos, without the marks."""
        return self._photos("whitened", self._whitening["matrix"])

    @cached_property
    def unwhitened(self) -> ReferenceVectors:
        """The single-plant photos, under no transform that their labels have shaped."""
        if self.is_centred:
            return self._photos("centred", np.eye(self.model.dimensions, dtype=np.float32))
        return self._references("unwhitened", None, self._is_mark) if len(self.mark_rows) else self.plain

    def _photos(self, name: str, matrix: Floats) -> ReferenceVectors:
        """The references without the marks, under `matrix` after any centring."""
        if self.is_centred:
            matrix = matrix - np.outer(self._centring["axis"], self._centring["axis"] @ matrix)
        return self._references(f"{name}-{hashlib.sha256(matrix.data).hexdigest()[:8]}", matrix, self._is_mark)

    @cached_property
    def plain(self) -> ReferenceVectors:
        """Every reference alike, as the published methods take them."""
        return self._references("plain", None, [np.zeros_like(marks) for marks in self._is_mark])

    @cached_property
    def mark_rows(self) -> Ints:
        return np.flatnonzero(np.concatenate([np.empty(0, bool), *self._is_mark]))

    @property
    def has_photos(self) -> bool:
        """Whether there are references other than marks."""
        return self.rows > len(self.mark_rows)

    @cached_property
    def mark_vectors(self) -> Floats:
        return self.vectors(self.mark_rows)

    @cached_property
    def looks(self) -> dict[str, tuple[Floats, Floats | None]]:
        """By a mark's hash, the mean of its patches and its colour. Format 2 kept no colour, and format 1 neither."""
        looks = {}
        for segment in self.snapshot.segments(LOOK):
            arrays, rows = segment.arrays(), segment.catalogue(("hash", "colour")).to_pylist()
            for row, vector in zip(rows, join_norms(arrays["vectors"], arrays["norms"]), strict=True):
                looks[row["hash"].hex()] = vector, row["colour"]
        return looks

    @cached_property
    def contexts(self) -> dict[str, Floats]:
        """By a mark's hash. Formats before 4 kept none."""
        return {
            hash.hex(): vector
            for rows in (segment.rows() for segment in self.snapshot.segments(CONTEXT))
            for hash, vector in zip(rows.catalogue["hash"].to_pylist(), join_norms(*rows[1:]), strict=True)
        }

    @cached_property
    def crops(self) -> dict[str, Floats]:
        """By a mark's hash, the model's own vector of its square."""
        return {mark.hash: vector for mark, vector in zip(self.marks, self.mark_vectors, strict=True)}

    def _references(self, name: str, matrix: Floats | None, left_out: Sequence[Mask]) -> ReferenceVectors:
        references = ReferenceVectors(
            self.segments, self.column_of_code, self.model.dimensions, self._derived, name, matrix, left_out
        )
        if self._on_gpu:
            references.move_to_gpu((self.snapshot.root.resolve(), name.partition("-")[0]))
        return references

    def learned(self, kind: str) -> storage.Arrays:
        if kind not in self._learned:
            self._learned[kind] = self.snapshot.learned(kind)
        if (arrays := self._learned[kind]) is None:
            terminal_advice = "`retrieval build-index --from-head`" if kind == HEAD else f"`retrieval train {kind}`"
            raise RetrievalError(
                f"This recipe needs the index's {kind}.", terminal_advice=f"Run {terminal_advice} first."
            )
        return arrays

    def project(self, vectors: Floats, kind: str | None) -> Floats:
        """Vectors as they are, or through a learned projection to unit length."""
        if kind is None:
            return vectors
        layer = self.learned(kind)
        return unit(vectors @ layer["weights"].T + layer["bias"])

    def dictionary(self, projection: str | None) -> Floats:
        """Unit means of a few photos a species: of their ten crops where stored, else of their centres."""
        if (key := projection is not None) not in self._dictionaries:
            width = self.project(np.zeros((1, self.model.dimensions), np.float32), projection).shape[1]
            sums = np.zeros((len(self.species), width), np.float32)
            for segments in filter(None, [self.segments, self.snapshot.segments(TEN_CROP)]):
                vectors, codes = sample_vectors(segments, DICTIONARY_PHOTOS)
                present, starts = np.unique(codes, return_index=True)
                sums[self.column_of_code[present]] = np.add.reduceat(self.project(vectors, projection), starts)
            self._dictionaries[key] = unit(sums)
        return self._dictionaries[key]

    @cached_property
    def row_columns(self) -> Ints:
        """Each row's species column."""
        codes = [segment.row_species() for segment in self.segments]
        return self.column_of_code[np.concatenate([np.empty(0, int), *codes])]

    @cached_property
    def places(self) -> Places:
        tables = [segment.catalogue(PLACE_FIELDS) for segment in self.segments]
        order = np.argsort(self.row_columns, kind="stable")
        values = (np.concatenate([np.empty(0), *(table[name].to_numpy() for table in tables)]) for name in PLACE_FIELDS)
        return Places(self.row_columns[order], *(column[order] for column in values))

    @cached_property
    def marks(self) -> list[StoredMark]:
        """In the order of `mark_rows`."""
        return stored_marks(self.segments)

    @cached_property
    def marks_by_photo(self) -> MarksByPhoto:
        return MarksByPhoto(self.marks)

    def _by_segment(self, rows: Ints) -> Iterable[tuple[int, Ints, Ints]]:
        """Each segment that holds any of `rows`, their positions in `rows`, and their rows within it."""
        segment_numbers = np.searchsorted(self._first_rows, rows, side="right") - 1
        for segment_number in np.unique(segment_numbers).tolist():
            positions = np.flatnonzero(segment_numbers == segment_number)
            yield segment_number, positions, rows[positions] - self._first_rows[segment_number]

    def vectors(self, rows: Ints) -> Floats:
        """The model's vectors of these rows, not normalised, with shape (rows, dimensions)."""
        vectors = np.empty((len(rows), self.model.dimensions), np.float32)
        for segment_number, positions, local in self._by_segment(rows):
            arrays = self.segments[segment_number].arrays()
            vectors[positions] = join_norms(arrays["vectors"][local], arrays["norms"][local])
        return vectors

    def nearest_references(self, vectors: Floats, columns: Ints, count: int) -> tuple[Floats, Ints]:
        """Each vector's nearest references among the species in `columns`, after whitening.

        Returns cosines and rows of shape (vectors, up to count). A row of -1 is padding.
        """
        if not self.rows or not len(columns):
            return np.empty((len(vectors), 0)), np.empty((len(vectors), 0), int)
        queries = self.whitened.transform(vectors)
        cosines, rows = self.whitened.search(queries, np.tile(columns, (len(vectors), 1)), count)
        cosines = cosines.reshape(len(vectors), -1)
        rows = rows.reshape(len(vectors), -1)
        # The FAISS lists hold zeros in place of marks, so those are compared here.
        cosines[np.isin(rows, self.mark_rows)] = -np.inf
        marks = np.flatnonzero(np.isin(self.row_columns[self.mark_rows], columns))
        to_marks = queries @ self._whitened_marks[marks].T
        mark_rows = np.tile(self.mark_rows[marks], (len(vectors), 1))
        cosines, rows = best_of(count, (cosines, to_marks), (rows, mark_rows))
        return cosines, np.where(np.isfinite(cosines), rows, -1)

    @cached_property
    def _whitened_marks(self) -> Floats:
        return self.whitened.transform(self.mark_vectors)

    @cached_property
    def nearest(self) -> NearestReferences:
        """Search among all references by plain cosine, for users. The scorers do not use it."""
        return NearestReferences(self.snapshot)

    def records(self, rows: Ints) -> list[dict[str, Any]]:
        """The catalogue's rows. Only the row groups that hold them are read."""
        records: dict[int, dict[str, Any]] = {}
        for segment_number, positions, local in self._by_segment(rows):
            groups, within = np.divmod(local, storage.ROW_GROUP)
            for group in np.unique(groups).tolist():
                found = self._row_group(segment_number, group).take(pa.array(within[groups == group])).to_pylist()
                records.update(zip(positions[groups == group].tolist(), found, strict=True))
        return [records[position] for position in range(len(rows))]


def _read_row_group(segments: Sequence[Segment], segment_number: int, group: int) -> pa.Table:
    segment = segments[segment_number]
    start = group * storage.ROW_GROUP
    return segment.catalogue(None, start, min(start + storage.ROW_GROUP, segment.entry.rows))
