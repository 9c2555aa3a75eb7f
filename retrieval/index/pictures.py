"""The pictures that an index holds itself, in its folder `pictures/`.

An `original` is a reference that was added from memory, and so has no other file. A `thumbnail` stands in for a
photo or a mark in a shared index. Each is named by the hash of its bytes, so it can be checked without the manifest.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.errors import PhotoError
from retrieval.base.files import remove_abandoned, write_whole
from retrieval.photos.decode import content_hash, read_file

FOLDER = "pictures"
_NAME = r"(?P<kind>original|thumbnail)-(?P<hash>[0-9a-f]{32})\.[a-z]{3,4}"
_IN_ANY_INDEX = rf"[\\/]{FOLDER}[\\/]{_NAME}$"
_RELATIVE = rf"^{FOLDER}/{_NAME}$"


def picture_path(root: Path, kind: Literal["original", "thumbnail"], content: bytes, suffix: str) -> Path:
    return root.resolve() / FOLDER / f"{kind}-{content_hash(content).hex()}{suffix}"


def is_thumbnail(source: str) -> bool:
    parts = re.search(_IN_ANY_INDEX, source)
    return parts is not None and parts["kind"] == "thumbnail"


def read_picture(path: Path) -> bytes:
    """Raises PhotoError unless the file holds the bytes that its name promises."""
    content = read_file(path)
    parts = re.fullmatch(_NAME, path.name)
    if parts is None or parts["hash"] != content_hash(content).hex():
        raise PhotoError("it differs from what was stored")
    return content


def held_pictures(root: Path, sources: Iterable[pa.ChunkedArray]) -> set[Path]:
    """Those of a catalogue's sources that lie in this index."""
    paths = (Path(source) for column in sources for source in _pictures_among(column))
    folder = root.resolve() / FOLDER
    return {path for path in paths if path.parent == folder}


def copy_in(root: Path, rows: pa.Table) -> pa.Table:
    """Copy the pictures that these rows have in another index into this one, and point the rows at the copies."""
    folder = root.resolve() / FOLDER
    copies = {}
    for path in map(Path, _pictures_among(rows["source"])):
        if path.parent != folder:
            with suppress(PhotoError):  # like any photo that is out of reach, it keeps its path
                write_whole(folder / path.name, read_picture(path))
                copies[str(path)] = str(folder / path.name)
    if not copies:
        return rows
    return _with_sources(rows, pa.array([copies.get(source, source) for source in rows["source"].to_pylist()]))


def with_relative_paths(root: Path, rows: pa.Table) -> pa.Table:
    """As rows are stored, so that the index's pictures are found wherever it moves to."""
    prefix = f"{root.resolve() / FOLDER}{os.sep}"
    sources = rows["source"]
    is_held = pc.and_(pc.starts_with(sources, prefix), pc.match_substring_regex(sources, _IN_ANY_INDEX))
    if not pc.any(is_held).as_py():
        return rows
    relative = pc.replace_substring(sources, prefix, f"{FOLDER}/", max_replacements=1)
    return _with_sources(rows, pc.if_else(is_held, relative, sources))


def with_absolute_paths(root: Path, rows: pa.Table) -> pa.Table:
    """The inverse of `with_relative_paths`."""
    sources = rows["source"]
    is_held = pc.match_substring_regex(sources, _RELATIVE)
    if not pc.any(is_held).as_py():
        return rows
    absolute = pc.replace_substring(sources, f"{FOLDER}/", f"{root.resolve() / FOLDER}{os.sep}", max_replacements=1)
    return _with_sources(rows, pc.if_else(is_held, absolute, sources))


def remove_unused(root: Path, used: set[Path]) -> None:
    folder = root.resolve() / FOLDER
    remove_abandoned(folder)
    for path in folder.glob("*"):
        if path not in used and re.fullmatch(_NAME, path.name):
            with suppress(OSError):
                path.unlink()


def _pictures_among(sources: pa.ChunkedArray) -> list[str]:
    return sources.filter(pc.match_substring_regex(sources, _IN_ANY_INDEX)).unique().to_pylist()


def _with_sources(rows: pa.Table, sources: pa.Array | pa.ChunkedArray) -> pa.Table:
    return rows.set_column(rows.column_names.index("source"), "source", sources)
