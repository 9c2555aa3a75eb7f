"""Arrays that were worked out from photos, on disk. An entry's name starts with its photo's hash."""

import os
import secrets
import threading
import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from typing import Any

from numpy.typing import NDArray
from safetensors.numpy import load, save

from retrieval.base.errors import RetrievalError
from retrieval.base.files import PARTIAL, cache_folder
from retrieval.base.progress import log

DEFAULT_MEGABYTES = 5000
_ENDING = (
    ".arrays"  # a checksum of four bytes, and then safetensors, which unlike NumPy's format threads may read at once
)
Arrays = dict[str, NDArray[Any]]


class TileCache:
    """When it is full, the least recently used entries go first, but never those of the survey in hand.

    A survey that is larger than the cache would otherwise push out each photo just before a rerun came to it.
    """

    def __init__(self, survey_hashes: Callable[[], Collection[str]] = frozenset) -> None:
        self.folder = cache_folder("tiles")
        megabytes = os.environ.get("RETRIEVAL_CACHE_MB") or str(DEFAULT_MEGABYTES)
        if not megabytes.isdecimal():
            raise RetrievalError(f"RETRIEVAL_CACHE_MB must be a whole number, not {megabytes!r}.")
        self._limit = int(megabytes) * 10**6
        self._survey_hashes = cache(survey_hashes)
        self._room = 0  # bytes that may be written before the folder is measured again
        self._writable = self._limit > 0
        self._writing = threading.Lock()

    def read(self, key: str) -> Arrays:
        """Empty for an entry that is missing or damaged."""
        path = self.folder / f"{key}{_ENDING}"
        try:
            with path.open("rb") as file:
                checksum, content = file.read(4), file.read()
        except OSError:
            return {}
        if not content or checksum != _checksum(content):
            return {}
        with suppress(OSError):
            os.utime(path)
        return load(content)

    def write(self, key: str, arrays: Arrays) -> None:
        with self._writing:
            if not self._writable:
                return
            content = save({name: array.copy("C") for name, array in arrays.items()})
            try:
                if self._room < len(content):
                    self._make_room(len(content), key)
                if self._room < len(content):
                    self._stop(f"This survey fills its {self._limit // 10**6:,} MB; RETRIEVAL_CACHE_MB gives it more")
                    return
                self._put(key, _checksum(content) + content)
                self._room -= len(content)
            except OSError as error:
                self._stop(error.strerror or str(error))

    def _stop(self, cause: str) -> None:
        self._writable = False
        log.warning("No more tiles can be cached in %s. %s. Going on without.", self.folder, cause)

    def _put(self, key: str, content: bytes) -> None:
        """With no wait for the disk: an entry that a power cut damages fails its checksum, and is made again."""
        partial = self.folder / f"{secrets.token_hex(8)}{PARTIAL}"
        try:
            partial.write_bytes(content)
            # Another query may have swept this file away, or on Windows be reading the entry.
            with suppress(FileNotFoundError, PermissionError):
                partial.replace(self.folder / f"{key}{_ENDING}")
        finally:
            partial.unlink(missing_ok=True)

    def _make_room(self, wanted: int, key: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        entries = []
        for path in self.folder.iterdir():
            with suppress(FileNotFoundError, PermissionError):
                if path.suffix == PARTIAL:  # left by a query that was killed
                    path.unlink()
                elif path.suffix in (_ENDING, ".npz"):
                    entries.append(((status := path.stat()).st_mtime_ns, status.st_size, path))
        self._room = self._limit - sum(size for _, size, _ in entries)
        if self._room >= wanted:
            return
        spared = {_photo_of(key), *self._survey_hashes()}
        for _, size, path in sorted(entries):
            # Once over, go a tenth under, or a full cache would be measured at every photo.
            if self._room >= wanted + self._limit / 10:
                break
            if _photo_of(path.name) not in spared:
                with suppress(FileNotFoundError, PermissionError):
                    path.unlink()
                    self._room += size


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _photo_of(key: str) -> str:
    return key.partition("-")[0]
