"""The gate that every new vector passes: it stores a photo once, under one species."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.arrays import Ints
from retrieval.base.errors import RetrievalError, Skipped
from retrieval.building.report import BuildReport
from retrieval.building.spelling import is_bare, marks_alone_name
from retrieval.index.catalogue import INPUT_FIELDS, PASSED, location
from retrieval.index.manifest import CENTRE
from retrieval.index.segments import Rows, as_numbers
from retrieval.index.species import Species
from retrieval.index.writer import Writer
from retrieval.inputs.names import tidy_name
from retrieval.references.metadata import MetadataTaxon


class StoredAs(NamedTuple):
    """The reference that a photo is stored as."""

    hash: bytes
    species: int


class StoredReferences:
    """Finds a stored reference by its hash or its identity. Sorted numbers load far faster than a dict of millions."""

    def __init__(self, writer: Writer) -> None:
        hashes: list[Ints] = [np.empty((0, 2), np.uint64)]
        species: list[Ints] = [np.empty(0, np.int32)]
        identities, identified = [], [np.empty(0, bool)]
        for segment in writer.centred:
            column = segment.catalogue(["identity"])["identity"]
            # A mark's identity is its photo's, which is no reason to turn that photo away.
            identified.append(column.is_valid().to_numpy() & ~segment.is_mark)
            identities.append(as_numbers(column.filter(identified[-1])))
            hashes.append(segment.hashes())
            species.append(segment.row_species())
        self._hashes, self._species = np.concatenate(hashes), np.concatenate(species)
        keys = np.concatenate([self._hashes, *identities])
        rows = np.concatenate([np.arange(len(self._hashes)), np.flatnonzero(np.concatenate(identified))])
        order = np.argsort(keys[:, 0])
        # Each 16-byte key as two 64-bit halves, sorted by the first.
        self._low, self._high, self._rows = keys[order, 0], keys[order, 1], rows[order]

    def get(self, key: bytes) -> StoredAs | None:
        if len(self._low):
            low, high = np.frombuffer(key, np.uint64)
            position = self._low.searchsorted(low)
            while position < len(self._low) and self._low[position] == low:
                if self._high[position] == high:
                    row = self._rows[position]
                    return StoredAs(self._hashes[row].tobytes(), int(self._species[row]))
                position += 1
        return None


def _keys(row: Mapping[str, Any]) -> list[bytes]:
    """What a reference is known by. A mark's hash already outlives a change of its photo's metadata."""
    return [row["hash"], row["identity"]] if row.get("identity") and not row.get("parent") else [row["hash"]]


class IndexUpdate:
    """One run's changes: it removes duplicates, keeps out what was removed, and counts both in `report`."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self.report = BuildReport()
        self.accepted: dict[bytes, int] = {}  # the photos accepted in this run, and their species
        self._accepted_identities: dict[bytes, bytes] = {}  # their hashes, by identity
        self._named: set[int] = set()  # the species that this run's inputs have named
        self._copies: list[dict[str, Any]] = []

    @cached_property
    def _stored(self) -> StoredReferences:
        return StoredReferences(self.writer)

    @cached_property
    def _removed(self) -> set[tuple[bytes, int]]:
        passed = self.writer.passed()
        return {(key, row["species"]) for row in passed.filter(passed["removed"]).to_pylist() for key in _keys(row)}

    @cached_property
    def _named_by_marks(self) -> set[int]:
        return marks_alone_name(self.writer)

    def reread(self) -> None:
        """Look again at what is stored and removed, after identities were learned."""
        for lookup in ("_stored", "_removed"):
            vars(self).pop(lookup, None)

    def enter(self, taxon: MetadataTaxon, background: bool = False, restores: bool = False) -> int | None:
        """The code of a taxon's species, or None for a taxon with no name."""
        if not tidy_name(taxon.name + taxon.id):
            return None
        known = self.writer.species.find(taxon.name)
        if known and known.code not in self._named and is_bare(known) and known.code in self._named_by_marks:
            known.name, known.genus = tidy_name(taxon.name), ""  # a mark's spelling gives way to any other
        species = self.writer.species.enter(*taxon)
        self._named.add(species.code)
        return self._set_flags(species, background, restores)

    def enter_marked(self, name: str, background: bool, restores: bool) -> int:
        """The code of a mark's species. A mark never respells one, so that it can be withdrawn without trace."""
        species = self.writer.species.find(name) or self.writer.species.enter(name)
        return self._set_flags(species, background, restores)

    @staticmethod
    def _set_flags(species: Species, background: bool, restores: bool) -> int:
        if background and species.present and not species.background:
            raise RetrievalError(f"{species.name} is a species in the index. Give the background another name.")
        species.background = background or (species.background and species.present)
        species.removed &= not restores
        return species.code

    def accepts(self, row: Mapping[str, Any]) -> bool:
        """Whether a catalogue row is new. If it is not, the report says why."""
        code = row["species"]
        stored_as = self._stored_as(row)
        if stored_as is None:
            if self._stays_out(row):
                self.report.kept_out += 1
                return False
            self.accepted[row["hash"]] = code
            self.writer.manifest.withdrawn.pop(row["hash"].hex(), None)
            self._accepted_identities |= dict.fromkeys(_keys(row)[1:], row["hash"])
            return True
        if stored_as.species == code:
            self.report.duplicates += 1
            if row["modified"] is not None:
                self.note_copy({**row, "hash": stored_as.hash})
        elif self.writer.species[code].removed and not row.get("restores"):
            self.report.kept_out += 1
        else:
            self.report.skipped.append(Skipped(location(row), self._conflict(row, stored_as)))
        return False

    def _stored_as(self, row: Mapping[str, Any]) -> StoredAs | None:
        for key in _keys(row):
            if (accepted_hash := self._accepted_identities.get(key, key)) in self.accepted:
                return StoredAs(accepted_hash, self.accepted[accepted_hash])
            if stored_as := self._stored.get(key):
                return stored_as
        return None

    def _stays_out(self, row: Mapping[str, Any]) -> bool:
        """Whether this was removed earlier, and is not now being restored."""
        species_was_removed = self.writer.species[row["species"]].removed
        if row.get("restores"):
            # A mark may be drawn of a removed species, whose photos still stay out.
            return species_was_removed and not row.get("parent")
        return species_was_removed or any((key, row["species"]) in self._removed for key in _keys(row))

    def _conflict(self, row: Mapping[str, Any], stored_as: StoredAs) -> str:
        stored_name = self.writer.species[stored_as.species].name
        given_name = self.writer.species[row["species"]].name
        what, stored = ("mark", f"the mark {stored_as.hash.hex()}") if row.get("parent") else ("photo", "that photo")
        return (
            f"conflict: given as {given_name}, but the same {what} is stored as {stored_name}. To change that, "
            f"remove {stored} from the index and add it again, or rename the whole species"
        )

    def note_copy(self, row: Mapping[str, Any]) -> None:
        """Note that a file is a copy of the stored reference with that hash, so that it is not read again."""
        self._copies.append({name: row.get(name) for name in INPUT_FIELDS} | {"removed": False})

    def new_rows(self, catalogue: pa.Table) -> Ints:
        """The numbers of the rows that are new. Of two copies, the one that lies first on disk is."""
        columns = [name for name in (*INPUT_FIELDS, "restores") if name in catalogue.column_names]
        order = pc.sort_indices(catalogue, [("source", "ascending"), ("offset", "ascending")]).to_numpy()
        rows = catalogue.select(columns).take(order).to_pylist()
        return np.sort(order[np.array([self.accepts(row) for row in rows], bool)]).astype(int)

    def store(self, rows: Rows) -> None:
        """Write rows that `accepts` has passed, as one segment for each view."""
        views = rows.catalogue["view"]
        for view in views.unique().to_pylist():
            in_view = np.flatnonzero(pc.equal(views, view).to_numpy())
            self.writer.append(rows if len(in_view) == len(views) else rows.take(in_view))
            if view == CENTRE:  # a further view is no further photo
                self.report.added += len(in_view)

    def settle(self) -> None:
        """Record the copies. This is for when all accepted photos, their originals among them, are stored."""
        self.writer.add_passed(pa.Table.from_pylist(self._copies, PASSED))
        self._copies = []

    def commit(self, settled: bool = True) -> None:
        """Commit, unless that would make an index of nothing."""
        if self.writer.manifest.commit or self.writer.segments or self.writer.manifest.learned:
            if settled:
                self.settle()
            self.writer.commit()
