"""Checking every byte of an index."""

import hashlib
from pathlib import Path

from retrieval.index.derived import damaged_files
from retrieval.index.snapshot import Snapshot


def find_damage(root: Path) -> list[str]:
    snapshot = Snapshot.open(root)
    problems = [
        f"{root / name} differs from what was committed. Restore it from a copy, or build the index again."
        for name, file in snapshot.manifest.files.items()
        if hashlib.sha256(snapshot.content(name)).hexdigest() != file.sha256
    ]
    return problems + [f"{path} is damaged. Delete it, and it will be made again." for path in damaged_files(root)]
