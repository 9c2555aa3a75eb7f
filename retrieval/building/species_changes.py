"""Renames, merges and removals that a project has decided on. The index keeps what it needs to take each back."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.building import removal, renaming
from retrieval.index.manifest import AppliedChange, Manifest
from retrieval.index.segments import Rows, Segment, write_segment
from retrieval.index.species import Species
from retrieval.index.writer import Writer


class SpeciesChange(NamedTuple):
    """It renames or merges if it has a `new_name`, and otherwise removes or brings back."""

    id: str
    name: str
    new_name: str = ""
    is_removal: bool = False


def is_in_line(manifest: Manifest, wanted: Sequence[SpeciesChange], known: Collection[str]) -> bool:
    """Whether just the `wanted` changes are applied, in their order, of all those whose ids are `known`."""
    return [change.id for change in manifest.changes if change.id in known] == [change.id for change in wanted]


def follow(writer: Writer, wanted: Sequence[SpeciesChange], known: Collection[str]) -> None:
    """Take back and apply changes until `is_in_line`. Those of other projects that share the index are left alone."""
    applied = [change for change in writer.manifest.changes if change.id in known]
    shared = 0
    while shared < min(len(applied), len(wanted)) and applied[shared].id == wanted[shared].id:
        shared += 1
    for change in reversed(applied[shared:]):
        with _noting_synonyms(writer):
            _revert(writer, change)
        writer.commit()  # which counts each species' references again
    for wanted_change in wanted[shared:]:
        with _noting_synonyms(writer):
            _apply(writer, wanted_change)
        writer.commit()


def _apply(writer: Writer, change: SpeciesChange) -> None:
    species = writer.species.find(change.name)
    other = writer.species.find(change.new_name) if change.new_name else None
    affected = {entry.code: entry for entry in (species, other) if entry}
    moves_rows = change.is_removal or len(affected) > 1
    before = AppliedChange(
        change.id,
        change.is_removal,
        [asdict(entry) for entry in affected.values()],
        [],
        _learned_rows(writer, affected),
    )
    for rows in _rows_of(writer, affected) if moves_rows else ():
        written = write_segment(writer.root, rows)
        writer.manifest.files |= written.files
        before.segments.append(written.entry)
    writer.manifest.changes.append(before)
    if species is None:  # it has only marks that the index has yet to take in
        return
    try:
        if change.new_name and species.present:
            renaming.rename(writer, species.name, change.new_name, merge=True)
        elif change.is_removal and species.present:
            removal.remove_species(writer, [species.name])
        elif not (change.new_name or change.is_removal):
            _restore(writer, species)
    except RetrievalError as error:
        log.warning("%s stays as it is in this index. %s", species.name, error)


def _restore(writer: Writer, species: Species) -> None:
    """With the references that its latest removal set aside."""
    for change in reversed(writer.manifest.changes if species.removed else []):
        if change.is_removal and any(fields["code"] == species.code for fields in change.species):
            _put_back(writer, change)
            break
    species.removed = False


def _revert(writer: Writer, change: AppliedChange) -> None:
    writer.manifest.changes.remove(change)
    _put_back(writer, change)
    for kind, rows in change.learned_rows.items():
        arrays = writer.snapshot().learned(kind) or {}
        codes = np.array(arrays.get("species", ()))
        if any(row < len(codes) and codes[row] != code for row, code in rows):
            codes[[row for row, _ in rows]] = [code for _, code in rows]
            writer.learn(kind, arrays | {"species": codes})
    earlier = [Species(**fields) for fields in change.species]
    for species in earlier:
        now = writer.species.find(species.name)
        if species.removed and now and not now.removed and not change.segments:
            removal.remove_species(writer, [now.name] if now.present else [])
    writer.species.put_back(earlier)


def _put_back(writer: Writer, change: AppliedChange) -> None:
    """Each reference that was set aside is under its earlier species again. A merge brings back none that has left."""
    for entry in change.segments:
        saved = Segment(writer.root, entry).rows()
        hashes, held = saved.catalogue["hash"].combine_chunks(), []
        for segment in [segment for segment in writer.segments if segment.entry.view == entry.view]:
            stored = segment.catalogue(["hash"])["hash"]
            if (is_saved := pc.is_in(stored, hashes).to_numpy()).any():
                held += stored.filter(is_saved).to_pylist()
                writer.replace(segment, segment.rows().take(np.flatnonzero(~is_saved)))
        is_held = pc.is_in(hashes, pa.array(held, hashes.type)).to_numpy(zero_copy_only=False)
        writer.append(saved if change.is_removal else saved.take(np.flatnonzero(is_held)))


def _rows_of(writer: Writer, codes: Collection[int]) -> Iterator[Rows]:
    for segment in writer.segments:
        if np.isin(segment.species, list(codes)).any():
            yield segment.rows().take(np.flatnonzero(np.isin(segment.row_species(), list(codes))))


def _learned_rows(writer: Writer, codes: Collection[int]) -> dict[str, list[tuple[int, int]]]:
    """For each head, the rows that stand for these species, each with its code."""
    found = {}
    for kind in writer.manifest.learned:
        species = np.array((writer.snapshot().learned(kind) or {}).get("species", ()), int)
        found[kind] = [(row, int(species[row])) for row in np.flatnonzero(np.isin(species, list(codes))).tolist()]
    return found


@contextmanager
def _noting_synonyms(writer: Writer) -> Iterator[None]:
    """So that no project takes the synonyms that arise meanwhile for renames that were made in the index itself."""
    before = Counter(name for species in writer.species for name in species.undecided_synonyms)
    yield
    for species in writer.species:
        for name in species.undecided_synonyms:
            if before[name]:
                before[name] -= 1
            else:
                species.decided_synonyms.append(name)
