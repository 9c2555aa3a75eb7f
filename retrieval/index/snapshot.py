"""One commit of an index, which stays readable whatever writers do next."""

from functools import cached_property
from pathlib import Path

import pyarrow as pa

from retrieval.base.errors import RetrievalError
from retrieval.index import storage
from retrieval.index.manifest import CENTRE, Manifest, read_manifest
from retrieval.index.segments import Segment
from retrieval.index.species import SpeciesTable


class Snapshot:
    def __init__(self, root: Path, manifest: Manifest, pinned: dict[str, pa.Buffer] | None = None) -> None:
        self.root, self.manifest, self._pinned = root, manifest, pinned
        self.all_segments = [Segment(root, entry, pinned) for entry in manifest.segments]

    @classmethod
    def open(cls, root: Path) -> "Snapshot":
        """Map every file of the latest commit, which keeps them readable after a writer deletes them."""
        while True:
            manifest = read_manifest(root)
            try:
                pinned = {name: storage.map_file(root / name) for name in manifest.files}
            except FileNotFoundError as error:
                if read_manifest(root).commit != manifest.commit:
                    continue  # a writer committed and tidied up between the two reads
                missing = [name for name in manifest.files if not (root / name).exists()]
                raise RetrievalError(f"The index at {root} is missing {', '.join(missing)}.") from error
            return cls(root, manifest, pinned)

    def content(self, name: str) -> pa.Buffer:
        return self._pinned[name] if self._pinned else storage.map_file(self.root / name)

    def check_sizes(self) -> None:
        for name, file in self.manifest.files.items():
            if (size := self.content(name).size) != file.size:
                raise RetrievalError(f"{self.root / name} is damaged: it has {size:,} bytes of {file.size:,}.")

    def is_shelved(self, mark: str, name: str) -> bool:
        """Whether the mark with this hash left the index with its species, which has not been brought back."""
        return mark in self.manifest.withdrawn and bool((species := self.species.find(name)) and species.removed)

    def segments(self, view: str = CENTRE) -> list[Segment]:
        return [segment for segment in self.all_segments if segment.entry.view == view]

    def table(self, name: str) -> pa.Table:
        with storage.damage_reported(self.root, name):
            return storage.parquet_file(self.content(name)).read()

    @cached_property
    def species(self) -> SpeciesTable:
        name = self.manifest.species_file
        return SpeciesTable.from_arrow(self.table(name)) if name else SpeciesTable()

    def learned(self, kind: str) -> storage.Arrays | None:
        """The arrays of a classifier head or of a trained projection, if the index has that kind."""
        if (name := self.manifest.learned.get(kind)) is None:
            return None
        with storage.damage_reported(self.root, name):
            return storage.hdf5_arrays(self.content(name))
