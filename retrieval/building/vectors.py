"""Vectors in and out of an index as Parquet."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from retrieval.base.arrays import Floats, Ints, join_norms, split_norms
from retrieval.base.errors import RetrievalError, Skipped
from retrieval.base.progress import progress_bar
from retrieval.building.update import IndexUpdate
from retrieval.embedding.model import Model
from retrieval.index.catalogue import (
    BACKGROUND,
    CATALOGUE,
    LABEL_FIELDS,
    MAY_BE_ABSENT,
    PHOTO,
    PLACE_FIELDS,
    as_catalogue,
)
from retrieval.index.manifest import CENTRE, CONTEXT, LOOK
from retrieval.index.segments import Rows, join_rows
from retrieval.index.snapshot import Snapshot
from retrieval.inputs.names import name_key
from retrieval.photos.decode import content_hash
from retrieval.references.metadata import COLUMNS, MetadataTaxon, clean_taxon, open_metadata
from retrieval.references.options import BuildOptions

_MODEL_KEY = b"quadrat-retrieval.model"
_VECTOR_COLUMNS = ("embedding", "vector", "cls_embedding", "embeddings", "features")
_TAXON_COLUMNS = {"name": "species", "id": "species_id", "genus": "genus", "family": "family"}
_BATCH_ROWS = 4096
_MARK_VIEWS = LOOK, CONTEXT
_COMMIT_ROWS = 8 * _BATCH_ROWS


def is_vector_file(path: Path) -> bool:
    return path.suffix.lower() == ".parquet" and not path.is_dir()


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with path.open("rb") as file:
            yield pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise RetrievalError(f"{path} can't be read as a Parquet file of vectors: {error}") from error


def recorded_model(path: Path) -> Model | None:
    """The model that `export-vectors` noted in the file, if it wrote it."""
    with _opened(path) as file:
        recorded = (file.schema_arrow.metadata or {}).get(_MODEL_KEY)
    return Model.from_json(json.loads(recorded)) if recorded else None


def model_metadata(model: Model) -> dict[bytes, str]:
    return {_MODEL_KEY: json.dumps(asdict(model))}


def import_vectors(update: IndexUpdate, path: Path, options: BuildOptions) -> None:
    """Store a Parquet file's labelled vectors, with commits along the way."""
    model = update.writer.manifest.model
    if (recorded := recorded_model(path)) and recorded.fingerprint != model.fingerprint:
        raise RetrievalError(f"{path} holds vectors of {recorded}, but the index holds those of {model}.")
    if options.checklist or options.max_per_species or options.splits:
        raise RetrievalError(
            "--split, --checklist and --max-per-species choose photos. Filter the Parquet file itself."
        )
    taxonomy: dict[str, MetadataTaxon] = {}
    if options.metadata:
        with open_metadata(options.metadata) as metadata:
            taxonomy = metadata.taxonomy()
    importer = _Importer(update, path, options, taxonomy)
    waiting: list[Rows] = []
    with _opened(path) as file, progress_bar(file.metadata.num_rows, "Importing", "vectors") as bar:
        for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
            rows = importer.rows(pa.table(batch))
            rows = rows.take(update.new_rows(importer.with_restores(rows.catalogue)))
            waiting += [rows, *_further_views(rows, pa.table(batch))]
            if sum(len(part.norms) for part in waiting) >= _COMMIT_ROWS:
                update.store(join_rows(waiting))
                update.commit()
                waiting = []
            bar.update(len(batch))
    if waiting:
        update.store(join_rows(waiting))


def _further_views(rows: Rows, table: pa.Table) -> Iterator[Rows]:
    """The looks and contexts that `export_vectors` wrote beside the marks among these rows."""
    for view in _MARK_VIEWS:
        if not {view, "hash"} <= set(table.column_names):
            continue
        given = table.filter(table[view].is_valid())
        places = pc.index_in(rows.catalogue["hash"], given["hash"])
        if len(marks := rows.catalogue.filter(places.is_valid())):
            vectors = pc.list_flatten(given[view].take(places.drop_null())).to_numpy().reshape(len(marks), -1)
            marks = marks.set_column(marks.column_names.index("view"), "view", pa.repeat(view, len(marks)))
            yield Rows(marks, *split_norms(vectors))


class _Importer:
    def __init__(
        self, update: IndexUpdate, path: Path, options: BuildOptions, taxonomy: dict[str, MetadataTaxon]
    ) -> None:
        self._update, self._path, self._options, self._taxonomy = update, path, options, taxonomy
        self._codes: dict[tuple[str | bool, ...], int] = {}
        self._rows_read = 0

    def with_restores(self, catalogue: pa.Table) -> pa.Table:
        return catalogue.append_column("restores", pa.repeat(self._options.restore, len(catalogue)))

    def rows(self, table: pa.Table) -> Rows:
        """The batch as references. Rows with no species or no usable vector are reported, and left out."""
        count = len(table)
        vectors = self._vectors(table)
        usable = np.asarray(np.isfinite(vectors).all(axis=1) & vectors.any(axis=1))
        directions, norms = split_norms(np.where(usable[:, None], vectors, 0))
        codes = self._species(table)
        background = np.array([code >= 0 and self._update.writer.species[code].background for code in codes.tolist()])
        is_export = set(CATALOGUE.names) - set(MAY_BE_ABSENT) <= set(table.column_names)
        if is_export:
            columns = {name: table[name] for name in CATALOGUE.names if name in table.column_names}
        else:
            columns = {name: found for name in (*LABEL_FIELDS, *PLACE_FIELDS) if (found := _column(table, name))}
            numbers = [f"{self._path.name}, row {self._rows_read + row + 1}" for row in range(count)]
            columns |= {
                "hash": pa.array([content_hash(direction.tobytes()) for direction in directions], pa.binary(16)),
                "source": pc.coalesce((_column(table, "image") or pa.nulls(count)).cast(pa.string()), numbers),
                "member": pa.repeat("", count),
                "view": pa.repeat(CENTRE, count),
                "kind": pa.array(np.where(background, BACKGROUND, PHOTO)),
            }
        catalogue = as_catalogue(pa.table(columns | {"species": codes}))
        for row in np.flatnonzero(~usable | (codes < 0)):
            reason = "it names no species" if usable[row] else "its vector is all zeros, or not numbers"
            self._update.report.skipped.append(Skipped(f"{self._path}, row {self._rows_read + row + 1}", reason))
        self._rows_read += count
        return Rows(catalogue, directions, norms).take(np.flatnonzero(usable & (codes >= 0)))

    def _vectors(self, table: pa.Table) -> Floats:
        model = self._update.writer.manifest.model
        name = next((name for name in _VECTOR_COLUMNS if name in table.column_names), None)
        if name is None:
            raise RetrievalError(f"{self._path} needs a column of vectors named {' or '.join(_VECTOR_COLUMNS)}.")
        lengths = set(pc.list_value_length(table[name]).fill_null(0).to_pylist()) - {model.dimensions}
        if lengths:
            raise RetrievalError(
                f"{self._path} has vectors of {min(lengths)} numbers, but those of {model} have {model.dimensions}."
            )
        return pc.list_flatten(table[name]).to_numpy().astype(np.float32, copy=False).reshape(len(table), -1)

    def _species(self, table: pa.Table) -> Ints:
        """Each row's species code, or -1. New species are entered."""
        found = [_column(table, name) for name in MetadataTaxon._fields]
        if not any(found[:2]) and not self._options.species:
            raise RetrievalError(f"{self._path} needs a column species or species_id, or give --species.")
        cells = [
            column.cast(pa.string()).fill_null("").to_pylist() if column else [""] * len(table) for column in found
        ]
        kinds = table["kind"].to_pylist() if "kind" in table.column_names else [PHOTO] * len(table)
        codes = []
        for *labels, kind in zip(*cells, kinds, strict=True):
            if (key := (*labels, kind == BACKGROUND)) not in self._codes:
                taxon = clean_taxon(*labels)
                taxon = self._taxonomy.get(name_key(taxon.id or taxon.name), taxon)
                code = self._update.enter(
                    MetadataTaxon(self._options.species) if self._options.species else taxon,
                    self._options.background or kind == BACKGROUND,
                    self._options.restore,
                )
                self._codes[key] = -1 if code is None else code
            codes.append(self._codes[key])
        return np.array(codes, np.int32)


def _column(table: pa.Table, name: str) -> pa.ChunkedArray | None:
    headings = (heading.replace(" ", "_") for heading in COLUMNS[name])
    return next((table[heading] for heading in headings if heading in table.column_names), None)


def export_vectors(snapshot: Snapshot, path: Path) -> int:
    """Write a row for each reference, and return how many there are."""
    model = snapshot.manifest.model
    schema = pa.schema(
        [
            *((column, pa.string()) for column in _TAXON_COLUMNS.values()),
            ("embedding", pa.list_(pa.float32(), model.dimensions)),
            *(field for field in CATALOGUE if field.name != "species"),
            *((view, pa.list_(pa.float32())) for view in _MARK_VIEWS),
        ],
        model_metadata(model),
    )
    further = {
        (view, hash): vector
        for view in _MARK_VIEWS
        for rows in (segment.rows() for segment in snapshot.segments(view))
        for hash, vector in zip(rows.catalogue["hash"].to_pylist(), join_norms(*rows[1:]), strict=True)
    }
    with path.open("wb") as file, pq.ParquetWriter(file, schema, use_dictionary=False) as out:
        for segment in snapshot.segments():
            for start in range(0, segment.entry.rows, _BATCH_ROWS):
                rows = segment.rows(start, min(start + _BATCH_ROWS, segment.entry.rows))
                species = [snapshot.species[code] for code in rows.catalogue["species"].to_pylist()]
                labels = [[getattr(entry, field) for entry in species] for field in _TAXON_COLUMNS]
                vectors = pa.FixedSizeListArray.from_arrays(join_norms(*rows[1:]).ravel(), model.dimensions)
                hashes = rows.catalogue["hash"].to_pylist()
                views = [
                    pa.array([further.get((view, hash)) for hash in hashes], pa.list_(pa.float32()))
                    for view in _MARK_VIEWS
                ]
                columns = [*labels, vectors, *rows.catalogue.drop_columns("species").columns, *views]
                out.write_table(pa.table(columns, schema=schema))
    return sum(segment.entry.rows for segment in snapshot.segments())
