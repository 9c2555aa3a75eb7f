"""Finding the photos in folders."""

import os
from collections.abc import Iterator
from pathlib import Path

from retrieval.base.errors import Skipped
from retrieval.photos.twins import HEIF_SUFFIXES, JPEG_SUFFIXES, shot_of, without_heif_twins

PHOTO_SUFFIXES = (*JPEG_SUFFIXES, *HEIF_SUFFIXES, ".png", ".webp", ".tif", ".tiff", ".avif", ".bmp", ".gif")
_RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".gpr", ".iiq", ".k25", ".kdc"),
    *(".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".ori", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2"),
    *(".srf", ".srw", ".x3f"),
)
_OTHER_PICTURE_SUFFIXES = (
    *(".exr", ".hdr", ".insp", ".j2k", ".jp2", ".jxl", ".jxr", ".pcx", ".pgm", ".pnm", ".ppm", ".psb", ".psd"),
    *(".tga", ".xcf"),
)
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
# An index may lie among the photos. The pictures that it holds are neither new references nor quadrats.
_PICTURES_OF_AN_INDEX = "pictures"
_NAMES_IN_AN_INDEX = {"manifest.json", "segments", _PICTURES_OF_AN_INDEX}


def is_litter(name: str) -> bool:
    """Whether an operating system left this file or folder there."""
    return (name.startswith(".") and name not in (".", "..")) or name in _SYSTEM_FOLDERS


def is_photo_name(name: str) -> bool:
    return name.lower().endswith(PHOTO_SUFFIXES)


def why_unread(name: str) -> str:
    """The reason, for a picture in a format that is not read. For any other file, nothing."""
    if name.lower().endswith(_RAW_SUFFIXES):
        return "camera RAW files are not read; export it as JPEG"
    if name.lower().endswith(_OTHER_PICTURE_SUFFIXES):
        return f"{name.rpartition('.')[2].upper()} files are not read; export it as JPEG"
    return ""


def walk_photos(folder: Path, skipped: list[Skipped]) -> Iterator[os.DirEntry[str]]:
    """Photos at any depth, in name order. Links are followed, but no folder is entered twice."""
    visited = set()
    waiting = [str(folder)]
    while waiting:
        current = waiting.pop()
        try:
            if (real := os.path.realpath(current)) in visited:
                continue
            visited.add(real)
            with os.scandir(current) as scan:
                entries = sorted((entry for entry in scan if not is_litter(entry.name)), key=lambda e: e.name)
        except OSError as error:
            skipped.append(Skipped(current, error.strerror or str(error)))
            continue
        if {entry.name for entry in entries} >= _NAMES_IN_AN_INDEX:
            entries = [entry for entry in entries if entry.name != _PICTURES_OF_AN_INDEX]
        folders, files = [], {}
        for entry in entries:
            # Unlike the entry's own test, this one answers False for a link to itself.
            if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
                folders.append(entry.path)
            elif is_photo_name(entry.name) or why_unread(entry.name):
                files[entry.path] = entry
        for path in one_file_a_shot(list(files), skipped):
            if (name := readable_name(path)) == path:
                yield files[path]
            else:
                skipped.append(Skipped(name, "its name is not valid UTF-8; rename it"))
        waiting += reversed(folders)


def one_file_a_shot(paths: list[str], skipped: list[Skipped]) -> list[str]:
    """The files to read. A picture in a format that we can't read is listed, unless it has a twin that we can."""
    readable = [path for path in paths if not why_unread(path)]
    shots = set(map(shot_of, readable))
    skipped += [Skipped(readable_name(path), why_unread(path)) for path in paths if shot_of(path) not in shots]
    return without_heif_twins(readable)


def readable_name(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()
