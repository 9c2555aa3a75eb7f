"""The marks in an index: boxes and points that people labelled on photos."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from retrieval.index.pictures import is_thumbnail
from retrieval.index.segments import Segment

_FIELDS = ("hash", "species", "box", "source", "parent", "identity", "author", "label", "turn")


@dataclass(frozen=True)
class StoredMark:
    hash: str
    species: int  # its code
    box: tuple[int, int, int, int]  # left, top, right and bottom; a point is a box of no size
    photo: Path  # of the whole photo; in a shared index, it leads to no file
    photo_hash: str  # of the file as it was when the mark was made
    identity: str | None  # of the picture, where it is known
    author: str | None
    label: str | None  # the species' name as it was typed
    turn: int | None  # of the photo when the box was drawn, where it is known

    @property
    def is_point(self) -> bool:
        return self.box[:2] == self.box[2:]

    def is_on(self, identity: str, file_hash: str, path: Path) -> bool:
        """Whether this was drawn on that photo. With no identity to go by, its path is trusted."""
        if self.identity:
            return self.identity == identity
        return self.photo_hash == file_hash or self.photo == path.resolve()


class MarksByPhoto:
    def __init__(self, marks: Iterable[StoredMark]) -> None:
        self._by_identity: dict[str | None, list[StoredMark]] = {}
        for mark in marks:
            self._by_identity.setdefault(mark.identity, []).append(mark)

    def on(self, identity: str, file_hash: str, path: Path) -> list[StoredMark]:
        unidentified = (mark for mark in self._by_identity.get(None, ()) if mark.is_on(identity, file_hash, path))
        return [*self._by_identity.get(identity, ()), *unidentified]


def stored_marks(segments: Iterable[Segment]) -> list[StoredMark]:
    """The marks among segments of one view, in the order of their rows."""
    return [
        StoredMark(
            hash=row["hash"].hex(),
            species=row["species"],
            box=tuple(row["box"]),
            photo=Path(row["hash"].hex() if is_thumbnail(row["source"]) else row["source"]),
            photo_hash=row["parent"].hex(),
            identity=row["identity"].hex() if row["identity"] else None,
            author=row["author"],
            label=row["label"],
            turn=row["turn"],
        )
        for segment in segments
        if segment.is_mark.any()
        for row in segment.catalogue(_FIELDS).filter(segment.is_mark).to_pylist()
    ]
