"""What is recorded about each stored vector, and the one place that opens DuckDB."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import pyarrow as pa

if TYPE_CHECKING:
    import duckdb

PHOTO, CROP, BACKGROUND = "photo", "crop", "background"  # the kinds of reference; a crop is a mark
LABEL_FIELDS = ("observation", "organ", "split", "author", "licence", "url")
PLACE_FIELDS = ("latitude", "longitude", "altitude")
# The index's README explains each column.
CATALOGUE = pa.schema(
    [
        ("species", pa.int32()),
        ("kind", pa.string()),
        ("view", pa.string()),
        ("hash", pa.binary(16)),
        ("source", pa.string()),
        ("member", pa.string()),
        ("offset", pa.int64()),
        ("size", pa.int64()),
        ("modified", pa.int64()),
        ("box", pa.list_(pa.int32())),
        ("parent", pa.binary(16)),
        *((name, pa.string()) for name in LABEL_FIELDS),
        *((name, pa.float64()) for name in PLACE_FIELDS),
        ("identity", pa.binary(16)),
        ("label", pa.string()),
        ("turn", pa.int8()),
        ("colour", pa.list_(pa.float32())),
    ]
)
MAY_BE_ABSENT = ("identity", "label", "turn", "colour")  # in files of earlier formats
FILE_FIELDS = ("source", "member", "offset", "size", "modified")
# Inputs that were read and are not stored: copies of a stored photo, and removed photos.
INPUT_FIELDS = ("species", "view", "hash", "identity", "parent", *FILE_FIELDS)
PASSED = pa.schema([*map(CATALOGUE.field, INPUT_FIELDS), ("removed", pa.bool_())])


def location(row: Mapping[str, Any]) -> str:
    """The photo's path, through its archive if it is in one."""
    return f"{row['source']}/{row['member']}" if row["member"] else row["source"]


def conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """The schema's columns of `rows`, with nulls for those it lacks."""
    columns = [
        rows[field.name].cast(field.type) if field.name in rows.column_names else pa.nulls(len(rows), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def as_catalogue(rows: pa.Table) -> pa.Table:
    return conformed(rows, CATALOGUE)


@contextmanager
def connect() -> Iterator["duckdb.DuckDBPyConnection"]:
    """A database that sees only the Arrow tables given to it: no paths, globs or downloads."""
    import duckdb

    with tempfile.TemporaryDirectory(prefix="retrieval-") as spill:
        settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        with duckdb.connect(config=settings | {"memory_limit": "1GB", "temp_directory": spill}) as database:
            # More threads would each want their own share of the memory limit.
            database.execute("SET threads = 2; SET enable_progress_bar = false; SET enable_external_access = false")
            try:
                yield database
            except duckdb.IOException as error:
                raise OSError(str(error)) from error
