"""One commit of an index as a project reads it: its species, their references and the marks."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.errors import RetrievalError
from retrieval.decisions.review import PlacedMark, placed
from retrieval.index.marks import MarksByPhoto, StoredMark, stored_marks
from retrieval.index.snapshot import Snapshot
from retrieval.index.species import SpeciesTable
from retrieval.results.photo import Photo, Reference


class IndexContents:
    """Empty where the index has gone, since a survey can be reviewed without it."""

    def __init__(self, root: Path) -> None:
        self.snapshot: Snapshot | None = None
        self.species, self.problem = SpeciesTable(), ""
        self.marks: dict[str, StoredMark] = {}
        try:
            snapshot = Snapshot.open(root)
            self.species, self.marks = snapshot.species, {mark.hash: mark for mark in stored_marks(snapshot.segments())}
            self.snapshot = snapshot
        except (RetrievalError, OSError) as error:
            self.problem = str(error)

    @property
    def commit(self) -> int | None:
        return self.snapshot.manifest.commit if self.snapshot else None

    @cached_property
    def names(self) -> list[tuple[object, ...]]:
        """All that decides what a name means."""
        return [
            (species.name, species.id, species.family, species.synonyms, species.background, species.present)
            for species in self.species
        ]

    @cached_property
    def _by_photo(self) -> MarksByPhoto:
        return MarksByPhoto(self.marks.values())

    def marks_on(self, photo: Photo) -> list[PlacedMark]:
        return placed(self._by_photo, self.species, photo)

    def held_among(self, hashes: Iterable[str]) -> set[str]:
        """Those of these references that the index has now."""
        wanted, held = list(map(bytes.fromhex, hashes)), set[str]()
        for segment in self.snapshot.segments() if self.snapshot else ():
            column = segment.catalogue(["hash"])["hash"]
            found = column.filter(pc.is_in(column, pa.array(wanted, column.type)))
            held.update(hash.hex() for hash in found.to_pylist())
        return held

    def references(self, name: str, start: int, count: int) -> list[Reference]:
        """A page of one species' references."""
        species, found = self.species.find(name), list[Reference]()
        if species is None or self.snapshot is None:
            return found
        for segment in self.snapshot.segments():
            for run in np.flatnonzero(segment.species == species.code):
                first, end = segment.starts[run : run + 2].tolist()
                if first + start < end and len(found) < count:
                    rows = segment.catalogue(None, first + start, min(first + start + count - len(found), end))
                    found += [Reference.from_record(record, species.name) for record in rows.to_pylist()]
                start = max(start - (end - first), 0)
        return found
