"""Images that a program holds in memory: PIL images, the bytes of an image file, and arrays of pixels."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.photos.decode import (
    MAX_FILE_BYTES,
    TOO_MANY_BYTES,
    Picture,
    check_size,
    decode,
    decode_image,
    opened,
    read_file,
)
from retrieval.photos.turning import Upright

ImageLike = str | os.PathLike[str] | bytes | bytearray | memoryview | Image.Image | NDArray[Any]
Images = ImageLike | Iterable[ImageLike]

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
_SUFFIXES = {"JPEG": ".jpg", "MPO": ".jpg", "HEIF": ".heic", "banded TIFF": ".tiff"}


class MemoryImage(NamedTuple):
    name: str  # stands in for a path in results and messages
    data: bytes | Image.Image

    def file_content(self) -> bytes:
        """Bytes as they were given, and pixels as a lossless PNG."""
        if isinstance(self.data, bytes):
            return self.data
        try:
            image = _upright(self.data)
        except PhotoError as error:
            raise RetrievalError(f"{self.name}: {error}.") from error
        if image.mode not in _PNG_MODES:
            image = decode_image(image, min(image.size)).image
        content = io.BytesIO()
        image.save(content, "PNG", compress_level=1)
        return content.getvalue()


ImageInput = Path | MemoryImage


def as_inputs(images: Images, numbers: Iterator[int]) -> Iterator[ImageInput]:
    """One image or many, in order. Each that is in memory is named `image-000001` and so on, from `numbers`."""
    for image in _one_by_one(images):
        if isinstance(image, str | os.PathLike):
            yield Path(image)
        else:
            yield MemoryImage(f"image-{next(numbers):06}", _as_data(image))


def name_of(image: ImageInput) -> str:
    return str(image) if isinstance(image, Path) else image.name


def loaded(image: ImageInput) -> bytes | Image.Image:
    """A file's bytes, or an upright PIL image. Raises PhotoError for one that can't be used."""
    if isinstance(image, Path):
        return read_file(image)
    return image.data if isinstance(image.data, bytes) else _upright(image.data)


def size_of(data: bytes | Image.Image) -> tuple[int, int]:
    """The upright width and height of what `loaded` gave."""
    return Upright.of(data)[:2] if isinstance(data, bytes) else data.size


def picture_of(data: bytes | Image.Image, short_side: int) -> Picture:
    """Decode what `loaded` gave, keeping at least `short_side` pixels on the shorter side."""
    return decode(data, short_side) if isinstance(data, bytes) else decode_image(data, short_side)


def file_suffix(content: bytes) -> str:
    with suppress(PhotoError), opened(content) as image:
        return _SUFFIXES.get(image.format or "") or f".{image.format}".lower()
    return ".png"  # whatever reads the file says what is wrong with it


def as_file(image: ImageInput, folder: Path) -> Path:
    """A path as it is. An image in memory is written to `folder` under its name."""
    if isinstance(image, Path):
        return image
    content = image.file_content()
    path = folder / f"{image.name}{file_suffix(content)}"
    path.write_bytes(content)
    return path


def _one_by_one(images: Any) -> Iterable[Any]:
    if isinstance(images, str | os.PathLike | bytes | bytearray | memoryview | Image.Image):
        return [images]
    if getattr(images, "ndim", 0) >= 2:  # a NumPy array, or a tensor
        return images if images.ndim == 4 else [images]
    return images if isinstance(images, Iterable) and not isinstance(images, io.IOBase) else [images]


def _as_data(image: Any) -> bytes | Image.Image:
    if isinstance(image, Image.Image):
        # Now, since its file may be closed before a thread reads it. `_upright` reports a failure.
        with suppress(Exception):
            check_size(*image.size)
            image.load()
        return image
    if isinstance(image, bytes | bytearray | memoryview):
        if len(image) > MAX_FILE_BYTES:
            raise RetrievalError(f"An image's bytes are {TOO_MANY_BYTES}.")
        return bytes(image)
    if getattr(image, "ndim", 0):
        return _from_array(image)
    raise RetrievalError(
        f"An image is a path, a file's bytes, a PIL image or an array of pixels, and not {type(image).__name__}."
    )


def _from_array(array: Any) -> Image.Image:
    try:
        pixels = np.asarray(array)
    except (TypeError, RuntimeError) as error:  # a tensor on a GPU, or one that tracks gradients
        raise RetrievalError(f"The pixels can't be read as a NumPy array: {error}") from error
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[:, :, 0]
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (3, 4))):
        raise RetrievalError(
            f"An array of pixels has the shape (height, width, 3), with RGB last, and not {pixels.shape}."
        )
    if pixels.dtype.kind == "f" and pixels.min() >= 0 and pixels.max() <= 1:
        pixels = (pixels * 255).round().astype(np.uint8)
    if pixels.dtype != np.uint8:
        raise RetrievalError(
            f"An array of pixels holds uint8, or floats from 0 to 1, and is not normalised. This one holds other "
            f"{pixels.dtype} values."
        )
    return Image.fromarray(np.ascontiguousarray(pixels))


def _upright(image: Image.Image) -> Image.Image:
    """A copy, so that the caller's image is never changed."""
    check_size(*image.size)
    try:
        return ImageOps.exif_transpose(image)
    except Exception as error:  # decoders raise nearly every type on damaged files
        raise PhotoError(f"damaged, cut short or closed ({error})") from error
