"""From catalogue rows to vectors: threads read and decode while the model runs."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from retrieval.base.arrays import Floats, Pixels, split_norms
from retrieval.base.errors import PhotoError, Skipped
from retrieval.base.streams import batches, map_ahead
from retrieval.embedding.embedder import Embedder
from retrieval.embedding.model import Model
from retrieval.index.catalogue import CATALOGUE, location
from retrieval.index.manifest import TEN_CROP
from retrieval.index.pictures import is_thumbnail
from retrieval.index.segments import Rows
from retrieval.photos.archives import PhotoReader
from retrieval.photos.decode import Box, Picture, content_hash, decode, read_file
from retrieval.photos.identity import picture_identity
from retrieval.references.marks import region_of
from retrieval.tiling.layouts import TEN_CROP_SHARE, centre_box, ten_crop

Row = dict[str, Any]
Made = TypeVar("Made")


class Embedded(NamedTuple):
    inputs: int  # how many rows this accounts for, failed and refused ones included
    rows: list[Row]
    vectors: Floats
    skipped: list[Skipped]


def as_rows(parts: list[Embedded]) -> Rows:
    catalogue = pa.Table.from_pylist([row for part in parts for row in part.rows], CATALOGUE)
    return Rows(catalogue, *split_norms(np.concatenate([part.vectors for part in parts])))


def embed_rows(
    rows: Iterable[Row],
    embedder: Embedder,
    accepts: Callable[[Row], bool] = lambda row: True,
    reader: PhotoReader | None = None,
) -> Iterator[Embedded]:
    """Embed the photos that `rows` point at, batch by batch. `accepts` sees each row once it has a hash."""
    model = embedder.model
    with PhotoReader() as own_reader:
        prepared = prepare(rows, reader or own_reader, model, ahead=2 * embedder.batch_size)
        for batch in batches(prepared, embedder.batch_size):
            skipped = [item for item in batch if isinstance(item, Skipped)]
            kept = [item for item in batch if not isinstance(item, Skipped) and accepts(item[0])]
            vectors = np.empty((0, model.dimensions), np.float32)
            if kept:
                vectors = embedder.mean_of_views([views for _, views in kept])
            yield Embedded(len(batch), [row for row, _ in kept], vectors, skipped)


def prepare(
    rows: Iterable[Row], reader: PhotoReader, model: Model, ahead: int
) -> Iterator[tuple[Row, list[Pixels]] | Skipped]:
    """Each row, now with its hash, and the views of its photo that the model is to see."""
    return read_photos(rows, reader, lambda row, content: _views(row, content, model), ahead)


def read_photos(
    rows: Iterable[Row], reader: PhotoReader, make: Callable[[Row, bytes], Made], ahead: int
) -> Iterator[tuple[Row, Made] | Skipped]:
    """What threads `make` of each row's photo. One that has gone, or has changed since it was stored, is skipped."""
    return map_ahead(lambda read: _checked(*read, make), _read_members(rows, reader), ahead)


def _read_members(rows: Iterable[Row], reader: PhotoReader) -> Iterator[tuple[Row, bytes | PhotoError | None]]:
    """An archive is read here, front to back. Plain files are left to the threads."""
    for row in rows:
        try:
            yield row, reader.read(row["source"], row["offset"], row["size"]) if row.get("member") else None
        except PhotoError as error:
            yield row, error


def _checked(
    row: Row, content: bytes | PhotoError | None, make: Callable[[Row, bytes], Made]
) -> tuple[Row, Made] | Skipped:
    try:
        if isinstance(content, PhotoError):
            raise content
        if is_thumbnail(row["source"]) and row.get("hash"):
            raise PhotoError("only a small picture of it was shared")
        content = read_file(Path(row["source"])) if content is None else content
        digest, identity = content_hash(content), picture_identity(content)
        if (row.get("parent") or row.get("hash") or digest) != digest and row.get("identity") != identity:
            raise PhotoError("the file has changed")
        return {"hash": digest} | row | {"identity": identity}, make(row, content)
    except PhotoError as error:
        return Skipped(location(row), str(error))


def _views(row: Row, content: bytes, model: Model) -> list[Pixels]:
    # A box may be a small part of its photo, so that is decoded whole.
    photo = decode(content, 1 << 30 if row.get("box") else short_side_for(row["view"], model))
    box = region_of(row["box"], photo.width, photo.height) if row.get("box") else (0, 0, photo.width, photo.height)
    return views_of(photo, box, row["view"], model)


def short_side_for(view: str, model: Model) -> int:
    """The fewest pixels on a photo's shorter side at which that view still fills the model's input."""
    return round(model.image_size / (TEN_CROP_SHARE if view == TEN_CROP else model.crop_share))


def views_of(photo: Picture, box: Box, view: str, model: Model) -> list[Pixels]:
    if view == TEN_CROP:
        return ten_crop(photo, box, model.image_size, model.resample)
    return [photo.cut(centre_box(box, model.crop_share), model.image_size, model.resample)]
