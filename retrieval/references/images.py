"""Vectors of single images, or of a box in each, made as those of references and marks are."""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil

import numpy as np
from PIL import Image

from retrieval.base.arrays import Floats, Pixels
from retrieval.base.errors import PhotoError, RetrievalError, Skipped
from retrieval.base.streams import batches, map_ahead
from retrieval.embedding.embedder import Embedder
from retrieval.embedding.model import Model
from retrieval.index.manifest import CENTRE
from retrieval.photos.decode import Box
from retrieval.photos.in_memory import ImageInput, loaded, name_of, picture_of, size_of
from retrieval.references.embed import short_side_for, views_of
from retrieval.references.marks import box_within, region_of, squares_along


def embed_images(embedder: Embedder, images: Iterable[ImageInput], box: Sequence[float] | None = None) -> Floats:
    """Shape (images, dimensions). An image that can't be used is an error, since rows must keep their places."""
    vectors = []
    for outcome in embed_each(embedder, images, box=None if box is None else _checked_box(box)):
        if isinstance(outcome, Skipped):
            raise RetrievalError(f"{outcome.path}: {outcome.reason}.")
        vectors.append(outcome)
    return np.array(vectors, np.float32).reshape(-1, embedder.model.dimensions)


def embed_each(
    embedder: Embedder, images: Iterable[ImageInput], view: str = CENTRE, box: Box | None = None
) -> Iterator[Floats | Skipped]:
    """Each image's vector in turn, or why it has none. Threads decode ahead while the model runs."""

    def prepare(image: ImageInput) -> list[Pixels] | Skipped:
        try:
            data = loaded(image)
            return _box_views(data, box, embedder.model) if box else _whole_views(data, view, embedder.model)
        except PhotoError as error:
            return Skipped(name_of(image), str(error))

    batch_size = 1 if box else embedder.batch_size  # a box that is cut off by an edge has another number of views
    for batch in batches(map_ahead(prepare, images, 2 * batch_size), batch_size):
        usable = [views for views in batch if not isinstance(views, Skipped)]
        vectors = iter(embedder.mean_of_views(usable) if usable else ())
        for outcome in batch:
            yield outcome if isinstance(outcome, Skipped) else next(vectors)


def _checked_box(box: Sequence[float]) -> Box:
    try:
        left, top, right, bottom = map(float, box)
    except (TypeError, ValueError):
        raise RetrievalError("A box is four numbers: left, top, right and bottom, in pixels.") from None
    return left, top, right, bottom


def _whole_views(data: bytes | Image.Image, view: str, model: Model) -> list[Pixels]:
    picture = picture_of(data, short_side_for(view, model))
    return views_of(picture, (0, 0, picture.width, picture.height), view, model)


def _box_views(data: bytes | Image.Image, box: Box, model: Model) -> list[Pixels]:
    width, height = size_of(data)
    left, top, right, bottom = region = region_of(box_within(box, width, height), width, height)
    scale = model.image_size / min(right - left, bottom - top)
    picture = picture_of(data, ceil(scale * min(width, height)))
    return [picture.cut(square, model.image_size, model.resample) for square in squares_along(region)]
