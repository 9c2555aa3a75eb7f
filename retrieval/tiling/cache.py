"""Arrays that were worked out from photos, on disk. An entry's name starts with its photo's hash."""

import os
import secrets
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray
from safetensors.numpy import load, save

from retrieval.base.errors import RetrievalError
from retrieval.base.files import PARTIAL, cache_folder
from retrieval.base.progress import log

USUAL_MEGABYTES = 5000
STALE_DAYS = 90
_MOST_UNMEASURED_BYTES = 10**9  # other programs fill the folder and the disk too
_ENDING = (
    ".arrays"  # a checksum of four bytes, and then safetensors, which unlike NumPy's format threads may read at once
)
Arrays = dict[str, NDArray[Any]]


class _Entry(NamedTuple):
    used_at: float
    size: int
    name: str


@dataclass
class _Room:
    size: int = 0  # bytes that may be written before the folder is measured again
    lock: threading.Lock = field(default_factory=threading.Lock)


# By folder and limit. A program makes a cache for each scoring, and a large folder takes long to list.
_rooms: dict[tuple[Path, int | None], _Room] = {}


class TileCache:
    """When it is full, the least recently used entries go first, but never those of the survey in hand.

    A survey that is larger than the cache would otherwise push out each photo just before a rerun came to it.
    It is full at the user's limit, or else when it takes as much of the disk as is left free. With no limit set,
    entries that have long been unused also go, down to `USUAL_MEGABYTES`.
    """

    _folder_name = "tiles"
    _share = 1.0  # of those sizes

    def __init__(self, survey_hashes: Callable[[], Collection[str]] = frozenset) -> None:
        self.folder = cache_folder(self._folder_name)
        megabytes = os.environ.get("RETRIEVAL_CACHE_MB")
        if megabytes and not megabytes.isdecimal():
            raise RetrievalError(f"RETRIEVAL_CACHE_MB must be a whole number, not {megabytes!r}.")
        self._users_limit = int(megabytes) * 10**6 if megabytes else None
        self._survey_hashes = cache(survey_hashes)
        self._room = _rooms.setdefault((self.folder, self._users_limit), _Room())
        self._writable = self._users_limit != 0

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
        with self._room.lock:
            if not self._writable:
                return
            content = save({name: array.copy("C") for name, array in arrays.items()})
            try:
                self.folder.mkdir(parents=True, exist_ok=True)  # it may be deleted at any time
                if self._room.size < len(content):
                    limit = self._make_room(len(content), key)
                    if self._room.size < len(content):
                        self._stop(f"This survey fills its {limit // 10**6:,} MB; RETRIEVAL_CACHE_MB gives it more")
                        return
                self._put(key, _checksum(content) + content)
                self._room.size -= len(content)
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

    def _make_room(self, wanted: int, key: str) -> int:
        """Returns the limit, in bytes."""
        entries = sorted(self._entries())
        taken = sum(entry.size for entry in entries)
        limit = int(self._share * (self._users_limit or (taken + shutil.disk_usage(self.folder).free) / 2))
        # Once over, go a tenth under, or a full cache would be measured at every photo.
        target = limit if taken + wanted <= limit else 0.9 * limit - wanted
        target_for_stale = target if self._users_limit else min(target, self._share * USUAL_MEGABYTES * 10**6)
        stale_before = time.time() - STALE_DAYS * 24 * 3600
        for entry in entries:
            if taken <= (target_for_stale if entry.used_at < stale_before else target):
                break
            if (photo := _photo_of(entry.name)) != _photo_of(key) and photo not in self._survey_hashes():
                with suppress(FileNotFoundError, PermissionError):
                    (self.folder / entry.name).unlink()
                    taken -= entry.size
        self._room.size = min(limit - taken, wanted + _MOST_UNMEASURED_BYTES)
        return limit

    def _entries(self) -> Iterator[_Entry]:
        """On the way, it sweeps up what killed queries left."""
        with os.scandir(self.folder) as files:
            for file in files:
                with suppress(FileNotFoundError, PermissionError):
                    if file.name.endswith(PARTIAL):
                        Path(file).unlink()
                    elif file.name.endswith((_ENDING, ".npz")):
                        yield _Entry((status := file.stat()).st_mtime, status.st_size, file.name)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _photo_of(key: str) -> str:
    return key.partition("-")[0]
