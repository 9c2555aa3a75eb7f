"""The manifest: the one file that says what an index holds. Reading it imports nothing heavy."""

import json
import os
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from retrieval.base.errors import RetrievalError
from retrieval.base.files import write_whole
from retrieval.base.relocation import locate, stored_path
from retrieval.embedding.model import Model

FORMAT = 4
REFIT_ROWS = 20_000  # up to here, every commit gets a freshly fitted transform
MANIFEST = "manifest.json"
CENTRE, TEN_CROP = "centre", "ten-crop"
LOOK, CONTEXT = "look", "context"  # of a mark: the mean of the patches under it, and of the windows around it
HEAD, TRIPLET, MLP = "head", "triplet", "mlp"
LESSONS = "lessons"  # the kind of each project's file of what it has learned starts with this
# Every file that a manifest may name. Nothing else is ever opened or deleted, as indexes get swapped.
OWN_FILE = re.compile(r"(species-|passed-|segments/|learned/[a-z]+-)[0-9a-f]{16}\.(parquet|h5)")


def default_index() -> Path:
    return Path(os.environ.get("RETRIEVAL_INDEX") or "index/default")


@dataclass(frozen=True)
class StoredFile:
    size: int
    sha256: str


@dataclass(frozen=True)
class SegmentEntry:
    """A segment's `view` says what its vectors are of, such as each photo's centre crop."""

    id: str
    rows: int
    view: str = CENTRE

    @property
    def vectors_file(self) -> str:
        return f"segments/{self.id}.h5"

    @property
    def catalogue_file(self) -> str:
        return f"segments/{self.id}.parquet"


@dataclass
class AppliedChange:
    """A project's rename, merge, removal or restoring of a species, and what was there before it."""

    id: str  # of the step that decided it
    is_removal: bool
    species: list[dict[str, Any]]  # the fields of those that it affected
    segments: list[SegmentEntry]  # copies of their rows, which take no part in any search
    learned_rows: dict[str, list[tuple[int, int]]]  # for each head, their rows and codes

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "AppliedChange":
        return replace(cls(**fields), segments=[SegmentEntry(**entry) for entry in fields["segments"]])


@dataclass
class Manifest:
    model: Model
    format: int = FORMAT
    commit: int = 0
    photos: int = 0
    species: int = 0
    background_photos: int = 0
    species_file: str | None = None
    segments: list[SegmentEntry] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)  # the files of the skip list: inputs not to read again
    learned: dict[str, str] = field(default_factory=dict)  # the file of each head or projection, by its kind
    fit: str = "0"  # names the fitted transform, so a new value asks for a new fit
    files: dict[str, StoredFile] = field(default_factory=dict)
    # The marks that were taken out: when a person did it here, in microseconds, or 0 where a review asked for it.
    withdrawn: dict[str, int] = field(default_factory=dict)
    changes: list[AppliedChange] = field(default_factory=list)  # in the order in which they were applied

    @property
    def set_aside(self) -> list[SegmentEntry]:
        return [entry for change in self.changes for entry in change.segments]

    def named_files(self) -> list[str]:
        entries = (*self.segments, *self.set_aside)
        segments = [name for entry in entries for name in (entry.vectors_file, entry.catalogue_file)]
        return [*filter(None, [self.species_file]), *segments, *self.passed, *self.learned.values()]

    def write(self, root: Path) -> None:
        write_whole(root / MANIFEST, json.dumps(asdict(self), indent=1).encode())

    def info(self) -> dict[str, Any]:
        return {
            "photos": self.photos,
            "species": self.species,
            "background_photos": self.background_photos,
            "model": asdict(self.model),
            "learned": sorted(self.learned),
            "segments": len(self.segments),
            "bytes": sum(file.size for file in self.files.values()),
            "format": self.format,
            "commit": self.commit,
        }


def _followed(model: Model, root: Path) -> Model:
    """A model's folder may have moved with the index. Its weights are checked when they are loaded."""
    return replace(model, source=locate(model.source, root)) if stored_path(model.source).is_absolute() else model


def read_manifest(root: Path) -> Manifest:
    try:
        content = (root / MANIFEST).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise RetrievalError(
            f"There is no index at {root}.",
            terminal_advice="Make one with `retrieval build-index`, or point --index at yours.",
        ) from None
    try:
        fields = json.loads(content)
        if fields["format"] > FORMAT:
            raise RetrievalError(
                f"The index at {root} has format {fields['format']}, and this release reads up to format "
                f"{FORMAT}. Upgrade quadrat-retrieval."
            )
        fields["model"] = _followed(Model.from_json(fields["model"]), root)
        fields["segments"] = [SegmentEntry(**entry) for entry in fields["segments"]]
        fields["files"] = {name: StoredFile(**file) for name, file in fields["files"].items()}
        fields["changes"] = list(map(AppliedChange.from_json, fields.get("changes", ())))
        manifest = Manifest(**fields)
        names = manifest.named_files()
        if not all(map(OWN_FILE.fullmatch, names)) or set(names) != set(manifest.files) or not manifest.fit.isalnum():
            raise ValueError("its list of files is wrong")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise RetrievalError(f"{root / MANIFEST} is damaged, or is not an index's manifest ({error}).") from error
    return manifest
