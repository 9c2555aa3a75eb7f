"""Files in `derived/`: named after their inputs, made by whoever first needs them, safe to delete."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from retrieval.base.files import write_whole
from retrieval.index.manifest import Manifest
from retrieval.index.storage import map_file

# <fit>.<what>[.<segment>].<checksum>.<h5 or faiss>, perhaps still being written
_NAME = re.compile(
    r"(?P<fit>\w+)\.[a-z]+[\w-]*(\.(?P<segment>[0-9a-f]{16}))?\.(?P<checksum>[0-9a-f]{8})-(?P<size>\d+)\.(h5|faiss)(?P<partial>\..*)?"
)


def _checksum(content: memoryview | pa.Buffer) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


class Derived:
    def __init__(self, root: Path, manifest: Manifest) -> None:
        self._folder = root / "derived"
        self._fit = manifest.fit
        self._names = [path.name for path in self._folder.glob("*")]

    def get(self, what: str, suffix: str, make: Callable[[], memoryview]) -> pa.Buffer:
        """The content of the file for `what`, which `make` computes if there is none for the current fit."""
        stem = f"{self._fit}.{what}."
        for name in self._names:
            if name.startswith(stem) and name.endswith(suffix) and (parts := _NAME.fullmatch(name)):
                with suppress(OSError):
                    if (stored := map_file(self._folder / name)).size == int(parts["size"]):
                        return stored
        content = make()
        path = self._folder / f"{stem}{_checksum(content)}-{content.nbytes}{suffix}"
        try:
            write_whole(path, content)
            return map_file(path)
        except OSError:
            # A read-only or full disk, or a writer tidying up: memory serves as well.
            return pa.py_buffer(content)


def remove_stale(root: Path, manifest: Manifest) -> None:
    """Delete half-written files, and those of an earlier fit or of a segment that has gone."""
    segments = {None, *(entry.id for entry in manifest.segments)}
    for path in root.glob("derived/*"):
        parts = _NAME.fullmatch(path.name)
        if parts and (parts["partial"] or parts["fit"] != manifest.fit or parts["segment"] not in segments):
            with suppress(OSError):
                path.unlink()


def damaged_files(root: Path) -> list[Path]:
    damaged = []
    for path in root.glob("derived/*"):
        if (parts := _NAME.fullmatch(path.name)) and not parts["partial"]:
            with suppress(FileNotFoundError):
                if _checksum(map_file(path)) != parts["checksum"]:
                    damaged.append(path)
    return damaged
