"""Checking every byte of an index."""

import hashlib
from pathlib import Path

from retrieval.base.errors import PhotoError
from retrieval.index.derived import damaged_files
from retrieval.index.pictures import held_pictures, read_picture
from retrieval.index.snapshot import Snapshot


def find_damage(root: Path) -> list[str]:
    """A sentence for each damaged file, with its remedy."""
    snapshot = Snapshot.open(root)
    # Only a whole catalogue can say which pictures there should be.
    problems = damaged_stored_files(snapshot) or _lost_pictures(snapshot)
    return problems + [f"{path} is damaged. Delete it, and it will be made again." for path in damaged_files(root)]


def damaged_stored_files(snapshot: Snapshot) -> list[str]:
    """Of those that the manifest lists."""
    return [
        f"{snapshot.root / name} differs from what was committed. Restore it from a copy, or build the index again."
        for name, file in snapshot.manifest.files.items()
        if hashlib.sha256(snapshot.content(name)).hexdigest() != file.sha256
    ]


def _lost_pictures(snapshot: Snapshot) -> list[str]:
    sources = (segment.catalogue(["source"])["source"] for segment in snapshot.segments())
    problems = []
    for path in sorted(held_pictures(snapshot.root, sources)):
        try:
            read_picture(path)
        except PhotoError as error:
            problems.append(
                f"The picture {path} is lost ({error}). Restore it from a copy, or remove its reference by that path."
            )
    return problems
