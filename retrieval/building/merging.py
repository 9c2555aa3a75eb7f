"""Copying another index into this one."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.arrays import Ints
from retrieval.base.errors import RetrievalError
from retrieval.building.head import store_head
from retrieval.building.update import IndexUpdate
from retrieval.index.manifest import CENTRE, HEAD
from retrieval.index.marks import stored_marks
from retrieval.index.snapshot import Snapshot
from retrieval.references.metadata import MetadataTaxon


def merge(update: IndexUpdate, others: Sequence[Snapshot]) -> None:
    """A mark that any of the indexes has withdrawn is not copied."""
    manifest = update.writer.manifest
    withdrawn: dict[str, int] = {}
    for other in others:
        withdrawn |= other.manifest.withdrawn
    withdrawn |= manifest.withdrawn
    still_here = {mark.hash for mark in stored_marks(update.writer.centred)}
    manifest.withdrawn = {key: when for key, when in withdrawn.items() if key not in still_here}
    for other in others:
        _merge(update, other, pa.array(map(bytes.fromhex, manifest.withdrawn), pa.binary(16)))


def _merge(update: IndexUpdate, other: Snapshot, withdrawn: pa.Array) -> None:
    writer = update.writer
    if other.manifest.model.fingerprint != writer.manifest.model.fingerprint:
        raise RetrievalError(
            f"{other.root} holds vectors of {other.manifest.model}, but {writer.root} holds those of "
            f"{writer.manifest.model}."
        )
    codes = _merge_species(update, other)
    if head := other.learned(HEAD):
        store_head(writer, head | {"species": codes[head["species"]]})
    for segment in other.segments():
        rows = segment.rows().with_species(codes[segment.row_species()])
        rows = rows.take(np.flatnonzero(~pc.is_in(rows.catalogue["hash"], withdrawn).to_numpy()))
        update.store(rows.take(update.new_rows(rows.catalogue)))
    for segment in other.all_segments:
        if segment.entry.view != CENTRE:
            rows = segment.rows().with_species(codes[segment.row_species()])
            is_new = [digest in update.accepted for digest in rows.catalogue["hash"].to_pylist()]
            writer.append(rows.take(np.flatnonzero(is_new)))


def _merge_species(update: IndexUpdate, other: Snapshot) -> Ints:
    """Enter the other index's species. Returns this index's code for each of its codes."""
    writer = update.writer
    # The last element answers for -1, a head's row that stands for no species.
    codes = np.full(max((species.code for species in other.species), default=0) + 2, -1, np.int32)
    for theirs in (species for species in other.species if species.present):
        # They may have renamed a species that this index still knows by its earlier name.
        known = next(filter(None, map(writer.species.find, [theirs.name, *theirs.synonyms])), None)
        taxon = MetadataTaxon(known.name if known else theirs.name, theirs.id, theirs.genus, theirs.family)
        update.enter(taxon, theirs.background)
        ours = writer.species.enter(*taxon)
        codes[theirs.code] = ours.code
        if ours.background != theirs.background:
            raise RetrievalError(f"{ours.name} is a background in {writer.root} and a species in {other.root}.")
        writer.species.add_synonyms(ours, theirs.labels)
    return codes
