"""What is left to embed: the inputs, labelled and filtered, minus what the index has already seen."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from retrieval.building.intake import Intake
from retrieval.building.metadata import LABELS, Metadata, Taxon, open_metadata
from retrieval.building.options import Selection
from retrieval.building.sources import LISTING, list_sources, species_folder
from retrieval.checklist import read_checklist
from retrieval.errors import RetrievalError, Skipped
from retrieval.index.catalogue import BACKGROUND, CATALOGUE, LABEL_FIELDS, PHOTO, PLACE_FIELDS
from retrieval.index.manifest import CENTRE
from retrieval.names import genus_of, name_key
from retrieval.photos.archives import is_archive
from retrieval.photos.find import PHOTO_SUFFIXES
from retrieval.progress import log, progress_bar

if TYPE_CHECKING:
    import duckdb

_IDENTITY = ["source", "member", "size", "modified", "species"]
_MACROS = rf"""
CREATE MACRO plain(path) AS replace(nfc_normalize(lower(path)), '\', '/');
CREATE MACRO no_suffix(path) AS regexp_replace(path, '\.({"|".join(s[1:] for s in PHOTO_SUFFIXES)})$', '');
CREATE MACRO last_parts(path, count) AS array_to_string(string_split(no_suffix(path), '/')[-count:], '/');
CREATE MACRO shown(source, member) AS CASE member WHEN '' THEN source ELSE source || '/' || member END;
"""
# A file takes the table row that names it most exactly, by path, by name, or by the number that starts
# its name. Two rows of different species, or two different files, that tie are ambiguous.
_MATCH = """
CREATE TABLE named AS
    SELECT last_parts(image, 2) AS key, image, min(choice) AS choice, min(line) AS line, min(taxon) AS taxon,
           min(taxon) <> max(taxon) AS disputed
    FROM (SELECT line, taxon, generate_subscripts(image, 1) AS choice,
                 regexp_replace(plain(unnest(image)), '^(\\.*/)+', '') AS image FROM labels)
    GROUP BY image;
CREATE TABLE candidates AS
    SELECT file, size, line, taxon, disputed, image, loose,
           loose * 100 + choice * 2 + (NOT ends_with(path, '/' || image))::INT - length(image) / 1e4 AS cost
    FROM (SELECT file, size, path, loose,
                 CASE form WHEN 1 THEN last_parts(path, 1) WHEN 2 THEN last_parts(path, 2)
                      ELSE regexp_extract(path, '/(\\d+)[_ -][^/]*$', 1) END AS key
          FROM (SELECT rowid AS file, size, plain(shown(source, member)) AS path FROM files), forms)
    JOIN named USING (key);
DROP TABLE named;
CREATE TABLE best AS
    SELECT file, arg_min(line, cost) AS line, arg_min(taxon, cost) AS taxon, arg_min(image, cost) AS image,
           arg_min(disputed, cost) AS disputed, arg_min(loose, cost) AS loose, any_value(size) AS size
    FROM candidates GROUP BY file;
DROP TABLE candidates;
CREATE TABLE matches AS
    SELECT file, line, taxon, disputed OR (loose = 0 AND image IN (
        SELECT image FROM best WHERE loose = 0 GROUP BY image HAVING min(size) <> max(size))) AS disputed
    FROM best;
DROP TABLE best;
"""


class Plan:
    """Works in DuckDB, which spills to disk, so that a list of millions fits in bounded memory."""

    def __init__(self, database: "duckdb.DuckDBPyConnection", intake: Intake, selection: Selection) -> None:
        self._database, self._intake, self._selection = database, intake, selection
        self._report, self._species = intake.report, intake.writer.species
        database.execute(_MACROS)

    def make(self, sources: Sequence[Path], adding: bool) -> int:
        """Count the photos to embed. When `adding`, a source that is a removed species' own restores it."""
        self._load("files", LISTING, list_sources(sources, self._report.skipped))
        self._load("labels", LABELS, [])
        table = self._selection.metadata
        with open_metadata(table) if table else nullcontext() as metadata:
            if metadata and metadata.names_photos:
                self._label_by_table(metadata)
            else:
                self._label_by_folder(metadata.taxonomy() if metadata else {}, adding)
        self._filter()
        self._subtract_seen(adding)
        return self._scalar("SELECT count(*) FROM wanted WHERE is_new")

    def inputs(self) -> Iterator[dict[str, Any]]:
        """Catalogue rows with no hash yet, in the order in which they lie on disk."""
        labels = ", ".join([*(f"nullif({name}, '') AS {name}" for name in LABEL_FIELDS), *PLACE_FIELDS])
        result = self._database.sql(
            f"""SELECT species, source, member, "offset", size, modified, restores, {labels}
                FROM wanted JOIN files ON files.rowid = file LEFT JOIN labels USING (line)
                WHERE is_new ORDER BY source, "offset" """
        )
        for batch in result.to_arrow_reader(2048):
            for row in batch.to_pylist():
                yield row | {
                    "view": CENTRE,
                    "kind": BACKGROUND if self._species[row["species"]].background else PHOTO,
                }

    def _load(self, name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch | pa.Table]) -> None:
        self._database.from_arrow(schema.empty_table()).create(name)
        self._insert(name, batches)

    def _insert(self, name: str, batches: Iterable[pa.RecordBatch | pa.Table]) -> None:
        for batch in batches:
            self._database.from_arrow(batch).insert_into(name)

    def _scalar(self, query: str) -> Any:
        return self._database.execute(query).fetchall()[0][0]

    def _skip(self, files: str, reason: str) -> None:
        found = self._database.execute(f"SELECT shown(source, member) FROM files WHERE rowid IN ({files}) ORDER BY 1")
        self._report.skipped += [Skipped(path, reason) for (path,) in found.fetchall()]

    def _enter(self, taxon: Taxon, restores: bool) -> int | None:
        if self._selection.species:
            taxon = (
                taxon if name_key(taxon.name) == name_key(self._selection.species) else Taxon(self._selection.species)
            )
        return self._intake.enter(taxon, self._selection.background, restores or self._selection.restore)

    def _label_by_table(self, metadata: Metadata) -> None:
        with progress_bar(None, f"Reading {metadata.path.name}", "rows") as bar:
            for batch in metadata.batches():
                self._insert("labels", [batch])
                bar.update(len(batch))
        downloads = self._scalar("SELECT bool_or(len(image) > 1) FROM labels")
        paths = self._scalar("SELECT bool_or(regexp_matches(image[1], '[/\\\\]')) FROM labels")
        forms = ["(1, 0)", *["(2, 0)"] * bool(paths), *["(3, 1)"] * bool(downloads)]
        self._database.execute(f"CREATE TABLE forms(form, loose) AS VALUES {', '.join(forms)}; {_MATCH}")
        name = metadata.path.name
        self._skip(
            "SELECT file FROM matches WHERE disputed",
            f"its name is ambiguous in {name}; give its folder there too",
        )
        self._summarise(
            "SELECT shown(source, member) AS what FROM files ANTI JOIN matches ON files.rowid = file",
            metadata.path,
            "has no row for {count:,} of the photos, such as {example}",
        )
        splits = self._split_test("lower(split)")
        self._summarise(
            f"""SELECT coalesce(image[1], 'line ' || line) AS what
                FROM labels ANTI JOIN matches USING (line) WHERE {splits}""",
            metadata.path,
            "no photo was found for {count:,} of its rows, such as {example}",
        )
        taxa = metadata.taxa
        used = [
            taxon for (taxon,) in self._database.execute("SELECT DISTINCT taxon FROM matches ORDER BY 1").fetchall()
        ]
        codes = [self._enter(taxa[taxon], restores=False) for taxon in used]
        self._database.register(
            "codes", pa.table({"taxon": pa.array(used, pa.int32()), "species": pa.array(codes, pa.int32())})
        )
        self._database.execute(
            f"""CREATE TABLE labelled AS SELECT file, line, species
                FROM matches JOIN codes USING (taxon) JOIN labels USING (line) WHERE NOT disputed AND {splits}"""
        )
        self._skip("SELECT file FROM labelled WHERE species IS NULL", f"its row in {name} names no species")

    def _summarise(self, query: str, table: Path, reason: str) -> None:
        count, example = self._database.execute(f"SELECT count(*), min(what) FROM ({query})").fetchall()[0]
        if count:
            self._report.skipped.append(Skipped(str(table), reason.format(count=count, example=example)))

    def _split_test(self, column: str) -> str:
        if not self._selection.splits:
            return "true"
        self._database.register("splits", pa.table({"name": [split.lower() for split in self._selection.splits]}))
        return f"{column} IN (FROM splits)"

    def _label_by_folder(self, taxonomy: dict[str, Taxon], adding: bool) -> None:
        self._database.execute(
            f"""CREATE VIEW placed AS SELECT rowid AS file, root,
                    regexp_replace(replace(shown(source, member), '{os.sep}', '/'), '/[^/]*$', '') AS folder
                FROM files"""
        )
        places = self._database.execute("SELECT DISTINCT root, folder FROM placed ORDER BY ALL").fetchall()
        if splits := {split.lower() for split in self._selection.splits}:
            places = [(root, folder) for root, folder in places if splits & set(folder.lower().split("/"))]
        labels = [species_folder(root, folder) for root, folder in places]
        deeper = Counter(root for (root, _), (_, is_root) in zip(places, labels, strict=True) if not is_root)
        inner = {folder: label for (_, folder), (label, is_root) in zip(places, labels, strict=True) if not is_root}
        codes: list[int | None] = []
        for (root, folder), (label, is_root) in zip(places, labels, strict=True):
            taxon = taxonomy.get(name_key(label), Taxon(label))
            known = (
                self._selection.species or self._selection.background or self._species.find(label) or genus_of(label)
            )
            # A loose photo does not make a species of `Downloads`, or of the folder that holds the species.
            is_loose = is_root and (deeper[root] or len(folder) < len(root))
            # Nor does `Site A` inside a species' folder. Whether it is a species or a part of one is unclear.
            is_nested = inner.get(folder.rpartition("/")[0], label) != label and not label.isdigit()
            if ((is_loose or is_nested) and not known) or (
                is_root and is_archive(Path(root)) and not self._selection.species
            ):
                codes.append(None)
            else:
                codes.append(self._enter(taxon, restores=adding and (is_root or bool(self._selection.species))))
        roots, folders = (pa.array([place[at] for place in places], pa.string()) for at in (0, 1))
        self._database.register(
            "codes", pa.table({"root": roots, "folder": folders, "species": pa.array(codes, pa.int32())})
        )
        self._database.execute(
            """CREATE TABLE labelled AS SELECT file, NULL::BIGINT AS line, species
               FROM placed JOIN codes USING (root, folder)"""
        )
        self._skip(
            "SELECT file FROM labelled WHERE species IS NULL",
            "its folders don't make its species clear; move it, or name it with --species or --metadata",
        )

    def _filter(self) -> None:
        if (
            self._selection.splits
            and self._scalar("SELECT count(*) FROM files")
            and not self._scalar("SELECT count(*) FROM labelled")
        ):
            raise RetrievalError(f"No photo is in the split {' or '.join(self._selection.splits)}.")
        listed = {species.code for species in self._species}
        if self._selection.checklist:
            checklist = read_checklist(self._selection.checklist, self._species)
            log.info(checklist.summary())
            listed = checklist.codes
        removed = [self._species[code].removed for code in listed]
        self._database.register(
            "listed",
            pa.table({"species": pa.array(listed, pa.int32()), "removed": pa.array(removed, pa.bool_())}),
        )
        self._report.kept_out += self._scalar("SELECT count(*) FROM labelled JOIN listed USING (species) WHERE removed")
        # Chosen by a hash of the name: a fair sample, and the same one from a folder or an archive.
        most = self._selection.max_per_species
        sample = f"""QUALIFY row_number() OVER (PARTITION BY species
                     ORDER BY md5(last_parts(plain(shown(source, member)), 1)), source, member) <= {int(most or 0)}"""
        self._database.execute(
            f"""CREATE TABLE chosen AS SELECT file, line, species
                FROM labelled JOIN listed USING (species) {"JOIN files ON files.rowid = file" * bool(most)}
                WHERE NOT removed {sample * bool(most)}"""
        )

    def _subtract_seen(self, adding: bool) -> None:
        writer = self._intake.writer
        self._load("seen", pa.schema([*map(CATALOGUE.field, _IDENTITY), ("removed", pa.bool_())]), [])
        for segment in writer.segments:
            if segment.entry.view == CENTRE:
                stored = segment.catalogue(_IDENTITY)
                self._insert("seen", [stored.append_column("removed", pa.repeat(False, len(stored)))])
        self._insert("seen", [writer.passed().select([*_IDENTITY, "removed"])])
        # Naming a removed photo itself asks for it back.
        restores = (
            "true" if self._selection.restore else "root = files.source AND files.member = ''" if adding else "false"
        )
        self._database.execute(
            f"""CREATE TABLE wanted AS
                SELECT file, any_value(line) AS line, any_value(chosen.species) AS species,
                       bool_or({restores}) AS restores,
                       coalesce(bool_and(removed) AND NOT bool_or({restores}), false) AS kept_out,
                       NOT kept_out AND coalesce(bool_and(removed), true) AS is_new
                FROM chosen JOIN files ON files.rowid = file
                LEFT JOIN seen ON files.source = seen.source AND files.member = seen.member AND files.size = seen.size
                              AND files.modified = seen.modified AND chosen.species = seen.species
                GROUP BY file;
                DROP TABLE seen"""
        )
        self._report.kept_out += self._scalar("SELECT count(*) FROM wanted WHERE kept_out")
        self._report.already_stored += self._scalar("SELECT count(*) FROM wanted WHERE NOT kept_out AND NOT is_new")
