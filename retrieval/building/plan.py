"""What is left to embed: the inputs, labelled and filtered, minus what the index has already seen."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.building.update import IndexUpdate
from retrieval.index.catalogue import BACKGROUND, CATALOGUE, LABEL_FIELDS, PHOTO, PLACE_FIELDS
from retrieval.index.manifest import CENTRE
from retrieval.inputs.checklist import read_checklist
from retrieval.references.labelling import Labeller
from retrieval.references.options import BuildOptions
from retrieval.references.sources import LISTING, list_sources
from retrieval.references.worktables import Worktables

_SEEN = ["source", "member", "size", "modified", "species"]
_CHOOSE_ALL = """
CREATE TABLE chosen AS SELECT file, line, species FROM labelled JOIN listed USING (species) WHERE NOT removed
"""
# By a hash of the name: a fair sample, and the same one from a folder or an archive.
_CHOOSE_SAMPLE = """
CREATE TABLE chosen AS
    SELECT file, line, species FROM labelled JOIN listed USING (species) JOIN files ON files.rowid = file
    WHERE NOT removed
    QUALIFY row_number() OVER (
        PARTITION BY species ORDER BY md5(last_parts(plain(shown(source, member)), 1)), source, member) <= $most
"""
# A file was seen if its place, size, time and species are on record, as stored or as removed.
_SORT_OUT = """
CREATE TABLE wanted AS
    SELECT file, line, species, restores,
           CASE WHEN is_stored THEN 'stored' WHEN is_removed AND NOT restores THEN 'kept out' ELSE 'new' END AS state
    FROM (SELECT file, any_value(line) AS line, any_value(chosen.species) AS species,
                 bool_or($restore_all OR ($restore_named AND root = files.source AND files.member = '')) AS restores,
                 bool_or(NOT removed) AS is_stored, bool_or(removed) AS is_removed
          FROM chosen JOIN files ON files.rowid = file
          LEFT JOIN seen ON files.source = seen.source AND files.member = seen.member AND files.size = seen.size
                        AND files.modified = seen.modified AND chosen.species = seen.species
          GROUP BY file)
"""


class Plan:
    """Works in DuckDB tables, since a build may list millions of files. Call `make` first."""

    def __init__(self, tables: Worktables, update: IndexUpdate, options: BuildOptions) -> None:
        self._tables, self._update, self._options = tables, update, options
        self._report, self._species = update.report, update.writer.species

    def make(self, sources: Sequence[Path], adding: bool) -> int:
        """Count the photos to embed. When `adding`, a source that is a removed species' own restores it."""
        self._tables.load("files", LISTING, list_sources(sources, self._report.skipped))
        Labeller(self._tables, self._options, self._species, self._update.enter, self._report.skipped).label(adding)
        self._filter()
        self._subtract_seen(adding)
        return self._count("new")

    def files_to_read(self) -> pa.ChunkedArray:
        query = "SELECT source FROM wanted JOIN files ON files.rowid = file WHERE state = 'new' AND member = ''"
        return self._tables.sql(query).to_arrow_table()["source"]

    def inputs(self) -> Iterator[dict[str, Any]]:
        """Catalogue rows with no hash yet, in the order in which they lie on disk."""
        labels = ", ".join([*(f"nullif({name}, '') AS {name}" for name in LABEL_FIELDS), *PLACE_FIELDS])
        result = self._tables.sql(
            f"""SELECT species, source, member, "offset", size, modified, restores, {labels}
                FROM wanted JOIN files ON files.rowid = file LEFT JOIN labels USING (line)
                WHERE state = 'new' ORDER BY source, "offset" """
        )
        for batch in result.to_arrow_reader(2048):
            for row in batch.to_pylist():
                yield row | {
                    "view": CENTRE,
                    "kind": BACKGROUND if self._species[row["species"]].background else PHOTO,
                }

    def _filter(self) -> None:
        """Make the table `chosen`: the labelled files that the checklist and `max_per_species` allow."""
        if (
            self._options.splits
            and self._tables.scalar("SELECT count(*) FROM files")
            and not self._tables.scalar("SELECT count(*) FROM labelled")
        ):
            raise RetrievalError(f"No photo is in the split {' or '.join(self._options.splits)}.")
        listed = {species.code for species in self._species}
        if self._options.checklist:
            checklist = read_checklist(self._options.checklist, self._species)
            log.info(checklist.summary())
            listed = checklist.codes
        removed = [self._species[code].removed for code in listed]
        self._tables.register(
            "listed",
            pa.table({"species": pa.array(listed, pa.int32()), "removed": pa.array(removed, pa.bool_())}),
        )
        self._report.kept_out += self._tables.scalar(
            "SELECT count(*) FROM labelled JOIN listed USING (species) WHERE removed"
        )
        if most := self._options.max_per_species:
            self._tables.execute(_CHOOSE_SAMPLE, {"most": most})
        else:
            self._tables.execute(_CHOOSE_ALL)

    def _subtract_seen(self, adding: bool) -> None:
        """Make the table `wanted`, in which each chosen file is 'stored', 'kept out' or 'new'."""
        writer = self._update.writer
        self._tables.load("seen", pa.schema([*map(CATALOGUE.field, _SEEN), ("removed", pa.bool_())]), [])
        # A mark on a photo does not make that photo a reference.
        for segment in writer.centred:
            stored = segment.catalogue(_SEEN).filter(~segment.is_mark)
            self._tables.insert("seen", [stored.append_column("removed", pa.repeat(False, len(stored)))])
        passed = writer.passed()
        self._tables.insert("seen", [passed.filter(passed["parent"].is_null()).select([*_SEEN, "removed"])])
        # Naming a removed photo itself asks for it back.
        self._tables.execute(_SORT_OUT, {"restore_all": self._options.restore, "restore_named": adding})
        self._tables.execute("DROP TABLE seen")
        self._report.kept_out += self._count("kept out")
        self._report.already_stored += self._count("stored")

    def _count(self, state: str) -> int:
        return self._tables.scalar("SELECT count(*) FROM wanted WHERE state = ?", state)
