"""Writing files so that a crash or a full disk never leaves half of one."""

import errno
import os
import re
import secrets
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

PARTIAL = ".partial"
_PARTIAL_NAME = re.compile(rf".+\.[0-9a-f]{{8}}{re.escape(PARTIAL)}")
_NOT_SUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EACCES)
_PAUSES = (0.01, 0.03, 0.1, 0.3, 1, 2) if sys.platform == "win32" else ()


def text_encoding(sample: bytes) -> str:
    """Of a file that does not say."""
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(sample, user_encodings=["utf-8", "windows-1252"]).original_encoding or "utf-8"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path`, and its permissions, once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        with partial.open("xb") as held:
            _lock(held.fileno())
            with suppress(OSError):  # a new file, or a disk that keeps no permissions
                partial.chmod(path.stat().st_mode | stat.S_IWUSR)
            yield partial
            _sync(partial, os.O_RDWR)
            if sys.platform == "win32":
                held.close()
            _replace(partial, path)
        _sync_folder(path.parent)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes | memoryview) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def remove_abandoned(folder: Path) -> None:
    """Delete what killed writers left in a folder. A living writer holds its file, and keeps it."""
    for path in folder.glob(f"*{PARTIAL}"):
        with suppress(OSError):
            with path.open("r+b") as file:
                is_free = _lock(file.fileno())
            if is_free and _PARTIAL_NAME.fullmatch(path.name):
                path.unlink()


def _lock(descriptor: int) -> bool:
    if sys.platform == "win32":
        return True  # there, a file that is open can't be deleted
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _replace(partial: Path, path: Path) -> None:
    # Windows refuses while a reader or a virus scanner has the file open, which is never for long.
    for pause in _PAUSES:
        with suppress(PermissionError):
            partial.replace(path)
            return
        time.sleep(pause)
    partial.replace(path)


def _sync_folder(folder: Path) -> None:
    try:
        _sync(folder, os.O_RDONLY)
    except OSError as error:
        if error.errno not in _NOT_SUPPORTED:  # Windows, and many network shares
            raise


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("RETRIEVAL_CACHE") or user_cache_path("quadrat-retrieval")) / name
