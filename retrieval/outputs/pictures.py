"""Small JPEGs of plots, tiles and references. They are made from pixels alone, so they carry no EXIF."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from retrieval.base.errors import PhotoError
from retrieval.index.pictures import is_thumbnail, read_picture
from retrieval.photos.archives import PhotoReader, is_compressed_tar
from retrieval.photos.decode import Box, Picture, content_hash, decode
from retrieval.photos.identity import picture_identity
from retrieval.photos.turning import Upright
from retrieval.references.marks import region_of
from retrieval.results.photo import Photo, Reference
from retrieval.survey.relinking import content_of
from retrieval.tiling.layouts import Square, centre_box

# Reaching a member of a compressed tar means unpacking all that lies before it.
_FARTHEST_COMPRESSED_MEMBER = 200 << 20
_SPOT_PIXELS = 900


def jpeg(image: Image.Image, quality: int = 80) -> bytes:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=quality)
    return content.getvalue()


def plot_photo(plot: Photo, short_side: int) -> Picture | None:
    """The photo, with at least `short_side` pixels on its shorter side. None if it has moved or been replaced."""
    try:
        return _decode_at_turn(content_of(plot), short_side, plot.turn)
    except PhotoError:
        return None


def _decode_at_turn(content: bytes, short_side: int, turn: int | None) -> Picture:
    """Under the turn that its boxes refer to, even if its tag has changed since."""
    picture = decode(content, short_side)
    now = Upright.of(content)
    if turn in (None, now.turn):
        return picture
    then = now.at(turn)
    return Picture(Image.fromarray(then.pixels(np.asarray(picture.image), now.turn)), then.width, then.height)


def whole_picture(photo: Picture, long_side: int) -> bytes:
    scale = min(long_side / max(photo.width, photo.height), 1)
    size = max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)
    return jpeg(photo.resized((0, 0, photo.width, photo.height), size))


def square_picture(photo: Picture, box: Box, side: int) -> bytes:
    return jpeg(photo.resized(centre_box(box), (side, side)))


def spot_picture(plot: Photo, x: int, y: int, side: int) -> bytes | None:
    """A square of `side` photo pixels, centred on this pixel. What lies beyond the photo's edge is black."""
    if (photo := plot_photo(plot, _SPOT_PIXELS * min(plot.width, plot.height) // side)) is None:
        return None
    scale = photo.image.width / photo.width
    left, top = x + 0.5 - side / 2, y + 0.5 - side / 2
    box = [edge * scale for edge in (left, top, left + side, top + side)]
    square = photo.image.transform((_SPOT_PIXELS, _SPOT_PIXELS), Image.Transform.EXTENT, box, Image.Resampling.BICUBIC)
    return jpeg(square, quality=92)


def reference_picture(reference: Reference, side: int, reader: PhotoReader) -> bytes | None:
    """None if the photo is out of reach. The hash is checked, so an index can't point at other files."""
    if is_compressed_tar(Path(reference.source)) and (reference.offset or 0) > _FARTHEST_COMPRESSED_MEMBER:
        return None
    try:
        if is_thumbnail(reference.source):  # for a mark, it already shows just the box
            return thumbnail(read_picture(Path(reference.source)), side)
        content = reader.read(reference.source, reference.offset, reference.size or 0)
        if content_hash(content).hex() != reference.file_hash and picture_identity(content).hex() != reference.identity:
            return None
        return thumbnail(content, side, reference.box, reference.turn)
    except PhotoError:
        return None


def thumbnail(content: bytes, side: int, box: Square | None = None, turn: int | None = None) -> bytes:
    """A square from the middle of a photo, or of a mark that was drawn on it under that turn."""
    photo = _decode_at_turn(content, 8 * side if box else side, turn)
    region = region_of(box, photo.width, photo.height) if box else (0, 0, photo.width, photo.height)
    return square_picture(photo, region, side)
