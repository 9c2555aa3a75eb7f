"""Giving each listed photo its species, from a table or from its folders."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa

from retrieval.base.errors import Advised, Skipped
from retrieval.base.progress import progress_bar
from retrieval.index.species import SpeciesTable
from retrieval.inputs.names import name_key
from retrieval.photos.archives import is_archive
from retrieval.references.credits import load_credits
from retrieval.references.metadata import LABELS, Metadata, MetadataTaxon, open_metadata
from retrieval.references.options import BuildOptions
from retrieval.references.row_matching import match_rows
from retrieval.references.sources import UNCLEAR_FOLDER, label_folders
from retrieval.references.worktables import Worktables

# Each file with its folder and, as `credited` knows them, its name and the folder above.
_PLACED = """
CREATE VIEW placed AS
    SELECT file, root, regexp_replace(path, '/[^/]*$', '') AS folder,
           regexp_replace(path, '/[^/]*/[^/]*$', '') AS collection,
           regexp_extract(path, '[^/]*$') AS name, regexp_extract(path, '[^/]*/[^/]*$') AS folder_and_name
    FROM (SELECT rowid AS file, root, replace(shown(source, member), '{separator}', '/') AS path FROM files)
"""
_CREDIT = """
UPDATE labelled SET line = credited.line FROM placed, credited
WHERE labelled.file = placed.file AND placed.collection = credited.collection AND placed.{key} = credited.name
"""


class Labeller:
    def __init__(
        self,
        tables: Worktables,
        options: BuildOptions,
        species: SpeciesTable,
        enter: Callable[[MetadataTaxon, bool, bool], int | None],
        skipped: list[Skipped],
    ) -> None:
        self._tables, self._options, self._species = tables, options, species
        self._enter_species, self._skipped = enter, skipped

    def label(self, adding: bool) -> None:
        """From the table `files`, make `labels` (the metadata's rows) and `labelled` (file, line, species)."""
        self._tables.load("labels", LABELS, [])
        table = self._options.metadata
        with open_metadata(table) if table else nullcontext() as metadata:
            if metadata and metadata.names_photos:
                self._label_by_table(metadata)
            else:
                self._label_by_folder(metadata.taxonomy() if metadata else {}, adding)

    def _skip(self, files: str, reason: str) -> None:
        found = self._tables.execute(f"SELECT shown(source, member) FROM files WHERE rowid IN ({files}) ORDER BY 1")
        self._skipped += [Skipped(path, reason) for (path,) in found.fetchall()]

    def _enter(self, taxon: MetadataTaxon, restores: bool) -> int | None:
        if self._options.species:
            taxon = (
                taxon
                if name_key(taxon.name) == name_key(self._options.species)
                else MetadataTaxon(self._options.species)
            )
        return self._enter_species(taxon, self._options.background, restores or self._options.restore)

    def _label_by_table(self, metadata: Metadata) -> None:
        with progress_bar(None, f"Reading {metadata.path.name}", "rows") as bar:
            for batch in metadata.batches():
                self._tables.insert("labels", [batch])
                bar.update(len(batch))
        match_rows(self._tables)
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
            f"""SELECT coalesce(image[1], 'one that names no photo') AS what
                FROM labels ANTI JOIN matches USING (line) WHERE {splits}""",
            metadata.path,
            "no photo was found for {count:,} of its rows, such as {example}",
        )
        taxa = metadata.taxa
        used = [taxon for (taxon,) in self._tables.execute("SELECT DISTINCT taxon FROM matches ORDER BY 1").fetchall()]
        codes = [self._enter(taxa[taxon], restores=False) for taxon in used]
        self._tables.register(
            "codes", pa.table({"taxon": pa.array(used, pa.int32()), "species": pa.array(codes, pa.int32())})
        )
        self._tables.execute(
            f"""CREATE TABLE labelled AS SELECT file, line, species
                FROM matches JOIN codes USING (taxon) JOIN labels USING (line) WHERE NOT disputed AND {splits}"""
        )
        self._skip("SELECT file FROM labelled WHERE species IS NULL", f"its row in {name} names no species")

    def _summarise(self, query: str, table: Path, reason: str) -> None:
        count, example = self._tables.execute(f"SELECT count(*), min(what) FROM ({query})").fetchall()[0]
        if count:
            self._skipped.append(Skipped(str(table), reason.format(count=count, example=example)))

    def _split_test(self, column: str) -> str:
        if not self._options.splits:
            return "true"
        self._tables.register("splits", pa.table({"name": [split.lower() for split in self._options.splits]}))
        return f"{column} IN (FROM splits)"

    def _label_by_folder(self, taxonomy: dict[str, MetadataTaxon], adding: bool) -> None:
        self._tables.execute(_PLACED.format(separator=os.sep))
        places = self._tables.execute("SELECT DISTINCT root, folder FROM placed ORDER BY ALL").fetchall()
        if splits := {split.lower() for split in self._options.splits}:
            places = [(root, folder) for root, folder in places if splits & set(folder.lower().split("/"))]
        credited = {} if self._options.metadata else load_credits(self._tables, (folder for _, folder in places))
        is_given = self._options.species or self._options.background
        codes: list[int | None] = []
        for (root, folder), (label, is_root, is_unclear) in zip(places, label_folders(places), strict=True):
            taxon = credited.get(folder) or taxonomy.get(name_key(label), MetadataTaxon(label))
            is_known = is_given or self._species.find(label)
            is_loose_in_archive = is_root and is_archive(Path(root)) and not self._options.species
            if (is_unclear and not is_known) or is_loose_in_archive:
                codes.append(None)
            else:
                codes.append(self._enter(taxon, restores=adding and (is_root or bool(self._options.species))))
        roots, folders = (pa.array([place[at] for place in places], pa.string()) for at in (0, 1))
        self._tables.register(
            "codes", pa.table({"root": roots, "folder": folders, "species": pa.array(codes, pa.int32())})
        )
        self._tables.execute(
            """CREATE TABLE labelled AS SELECT file, NULL::BIGINT AS line, species
               FROM placed JOIN codes USING (root, folder)"""
        )
        if self._tables.scalar("SELECT count(*) FROM labels"):
            for key in ("name", "folder_and_name"):  # the more exact has the last word
                self._tables.execute(_CREDIT.format(key=key))
        self._skip(
            "SELECT file FROM labelled WHERE species IS NULL",
            Advised(
                UNCLEAR_FOLDER,
                terminal_advice="--species or --metadata can also name a photo's species.",
            ),
        )
