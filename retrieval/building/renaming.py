"""Renaming a species, or making two into one."""

import numpy as np

from retrieval.base.arrays import Ints
from retrieval.base.errors import RetrievalError
from retrieval.index.writer import Writer
from retrieval.inputs.names import tidy_name


def rename(writer: Writer, old: str, new: str, merge: bool) -> None:
    species, other = writer.species.require(old), writer.species.find(new)
    if not tidy_name(new):
        raise RetrievalError("The new name is empty.")
    if other and other is not species:
        if other.present and not merge:
            raise RetrievalError(
                f"{other.name} is already in the index.",
                terminal_advice="Add --merge to make them one species; that can't be undone.",
                code="name_taken",
            )
        if other.removed and not merge:
            raise RetrievalError(
                f"{other.name} was removed from the index, and what people said of it would go to {species.name}.",
                terminal_advice="Add --merge to make them one species; that can't be undone.",
                code="name_taken",
            )
        if other.present and other.background != species.background:
            raise RetrievalError("A species and a background can't be merged.")
        # The species that keeps its name keeps its id and family too.
        species, other = (other, species) if other.present else (species, other)
        _recode(writer, other.code, species.code, keep_head=not other.removed)
        other.in_head &= not other.removed
        species.removed &= other.removed  # one that was removed may live on through its marks
        writer.species.absorb(species, other)
    writer.species.rename(species, new)


def _recode(writer: Writer, old: int, new: int, keep_head: bool) -> None:
    def recoded(codes: Ints, to: int = new) -> Ints:
        return np.where(codes == old, to, codes).astype(np.int32)

    for kind in list(writer.manifest.learned):
        arrays = writer.snapshot().learned(kind) or {}
        if old in arrays.get("species", ()):
            writer.learn(kind, arrays | {"species": recoded(arrays["species"], new if keep_head else -1)})
    for segment in list(writer.segments):
        if old in segment.species:
            writer.replace(segment, segment.rows().with_species(recoded(segment.row_species())))
    passed = writer.passed()
    writer.set_passed(passed.set_column(0, "species", [recoded(passed["species"].to_numpy())]))
