"""An index's files: each is built in memory, written once under a new name, and read through a map."""

import hashlib
import io
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from retrieval.base.errors import RetrievalError
from retrieval.base.files import write_whole
from retrieval.index.manifest import StoredFile

Arrays = dict[str, np.ndarray[Any, Any]]
ROW_GROUP = 2048


def new_id() -> str:
    return secrets.token_hex(8)


def store(root: Path, name: str, content: memoryview) -> dict[str, StoredFile]:
    """Write a file, and return its entry for the manifest."""
    write_whole(root / name, content)
    return {name: StoredFile(content.nbytes, hashlib.sha256(content).hexdigest())}


def map_file(path: Path) -> pa.Buffer:
    """The file's bytes, paged in on demand. They outlive the file's deletion and hold no descriptor."""
    with pa.memory_map(os.fspath(path)) as file:
        return file.read_buffer()


def hdf5_bytes(arrays: Mapping[str, Any]) -> memoryview:
    # HDF5 can crash on a failed write, so it never meets the disk.
    content = io.BytesIO()
    with h5py.File(content, "x") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array)
    return content.getbuffer()


def hdf5_arrays(content: pa.Buffer) -> Arrays:
    """Views of a file's contiguous datasets, with nothing copied."""
    with h5py.File(pa.BufferReader(content), "r") as file:
        return {
            name: np.frombuffer(content, data.dtype, data.size, data.id.get_offset() or 0).reshape(data.shape)
            for name, data in file.items()
        }


def parquet_bytes(table: pa.Table) -> memoryview:
    content = pa.BufferOutputStream()
    pq.write_table(table, content, compression="zstd", row_group_size=ROW_GROUP, write_page_checksum=True)
    return memoryview(content.getvalue())


def parquet_file(content: pa.Buffer) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)


@contextmanager
def damage_reported(root: Path, name: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an error that names the file."""
    try:
        yield
    except (FileNotFoundError, PermissionError):
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, pa.ArrowException) as error:
        raise RetrievalError(
            f"{root / name} is damaged ({error}).", terminal_advice="`retrieval verify` checks every file."
        ) from error
