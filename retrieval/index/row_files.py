"""The Parquet files whose rows point at photos. Each notes where its index lay, so that paths follow a move."""

import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.relocation import carried_along, locate, stored_path
from retrieval.index import pictures, storage
from retrieval.index.catalogue import conformed

_HOME = b"quadrat-retrieval.home"
_ABSOLUTE = r"^(/|[A-Za-z]:|\\\\)"
_FOLDER_AND_NAME = re.compile(r"(/.*(?=/)|(?:[A-Za-z]:|\\\\).*(?=[\\/]))[\\/](.+)", re.DOTALL)


def row_file_bytes(root: Path, rows: pa.Table) -> memoryview:
    """The index's place is noted only where a path depends on it, so that a shared index gives none away."""
    rows = pictures.with_relative_paths(root, rows)
    has_outside_paths = pc.any(pc.match_substring_regex(rows["source"], _ABSOLUTE)).as_py()
    metadata = {_HOME: os.fsencode(root.resolve())} if has_outside_paths else None
    return storage.parquet_bytes(rows.replace_schema_metadata(metadata))


def read_rows(root: Path, content: pa.Buffer, schema: pa.Schema, groups: Sequence[int] | None = None) -> pa.Table:
    """The columns of `schema`, of which those that an earlier format lacked are null."""
    file = storage.parquet_file(content)
    rows = file.read_row_groups(range(file.num_row_groups) if groups is None else groups, schema.names)
    rows = conformed(rows, schema)
    if "source" not in schema.names:
        return rows
    root = root.resolve()
    home = os.fsdecode((file.metadata.metadata or {}).get(_HOME, b""))
    if home != str(root):
        sources = _followed(rows["source"], partial(_new_folder, home=home, root=root))
        rows = rows.set_column(schema.get_field_index("source"), "source", sources)
    return pictures.with_absolute_paths(root, rows)


def _new_folder(folder: str, sample_file: str, home: str, root: Path) -> str:
    """Where a folder of photos is now, if it moved with the index from `home` to `root`."""
    if home:
        return str(carried_along(folder, stored_path(home), root) or folder)
    # Format 1 noted no home, so its photos are looked for around the index.
    found = Path(locate(sample_file, root))
    return str(found.parent) if found.exists() else locate(folder, root)


def _followed(sources: pa.ChunkedArray, new_folder: Callable[[str, str], str]) -> pa.Array:
    """Each path at its new place if a file lies there, and else as it was. Folders are few, and files many."""
    folders: dict[str, str] = {}

    def follow(source: str) -> str:
        if parts := _FOLDER_AND_NAME.fullmatch(source):
            folder, name = parts.groups()
            if folder not in folders:
                folders[folder] = new_folder(folder, source)
            if folders[folder] != folder and os.path.exists(moved := folders[folder] + os.sep + name):  # noqa: PTH110
                return moved
        return source

    distinct = sources.unique()
    return pa.array(map(follow, distinct.to_pylist()), pa.string()).take(pc.index_in(sources, distinct))
