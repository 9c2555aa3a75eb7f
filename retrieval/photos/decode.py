"""From a photo's bytes to upright RGB pixels."""

import hashlib
import io
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError
from pillow_heif import register_heif_opener

from retrieval.base.arrays import Mask, Pixels
from retrieval.base.errors import PhotoError
from retrieval.photos.bands import BandedTiff, as_8_bit, banded_tiff, is_deep_png, stored_samples
from retrieval.photos.colour import in_srgb, mask_of, opaque, profile_of
from retrieval.photos.exif import orientation
from retrieval.photos.resizing import resized

MAX_PIXELS = 300_000_000
MAX_FILE_BYTES = 2 << 30
MIN_SIDE = 16
TOO_MANY_BYTES = f"larger than the limit of {MAX_FILE_BYTES >> 30} GB"
_TOO_MANY_PIXELS = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels"
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF", "BMP", "GIF")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_QUARTER_TURNS = [_TURNS[code] for code in (5, 6, 7, 8)]

register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
# Pillow then keeps up to 128 MB for the next photo. Fresh pages from the system slow the decoding of a large one.
Image.core.set_blocks_max(max(Image.core.get_blocks_max(), 8))  # type: ignore[attr-defined]
warnings.filterwarnings("ignore", module=r"PIL\.")

Box = tuple[float, float, float, float]  # left, top, right, bottom, in the upright photo's pixels


@dataclass(frozen=True)
class Picture:
    """A decoded photo. `image` may be smaller than `width` by `height`, which boxes refer to."""

    image: Image.Image
    width: int
    height: int

    def cut(self, box: Box, size: int, resample: str = "bicubic") -> Pixels:
        """The box as a square of uint8 RGB, with shape (size, size, 3)."""
        return np.asarray(self.resized(box, (size, size), resample))

    def resized(self, box: Box, size: tuple[int, int], resample: str = "bicubic") -> Image.Image:
        left, right = (min(x * self.image.width / self.width, self.image.width) for x in box[::2])
        top, bottom = (min(y * self.image.height / self.height, self.image.height) for y in box[1::2])
        return resized(self.image, (left, top, right, bottom), size, resample)


def read_file(path: Path) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise PhotoError("not an ordinary file")
        if status.st_size > MAX_FILE_BYTES:
            raise PhotoError(TOO_MANY_BYTES)
        return path.read_bytes()
    except OSError as error:
        raise PhotoError(error.strerror or str(error)) from error


def content_hash(content: bytes) -> bytes:
    """The first 16 bytes of the SHA-256."""
    return hashlib.sha256(content).digest()[:16]


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise PhotoError(_TOO_MANY_PIXELS)
    if min(width, height) < MIN_SIDE:
        raise PhotoError(f"only {width} x {height} pixels")


@contextmanager
def opened(content: bytes) -> Iterator[Image.Image]:
    """The photo with only its header read. Any failure inside the block becomes a PhotoError."""
    if not content:
        raise PhotoError("the file is empty")
    try:
        image = banded_tiff(content) or Image.open(io.BytesIO(content), formats=_FORMATS)
        check_size(*image.size)
        yield image
    except PhotoError:
        raise
    except UnidentifiedImageError as error:
        raise PhotoError("not a photo in a known format") from error
    except Image.DecompressionBombError as error:
        raise PhotoError(_TOO_MANY_PIXELS) from error
    except Exception as error:  # decoders raise nearly every type on damaged files
        raise PhotoError(f"damaged or cut short ({error})") from error


def upright_size(image: Image.Image) -> tuple[int, int]:
    return (image.height, image.width) if _turn_upright(image) in _QUARTER_TURNS else image.size


def _turn_upright(image: Image.Image) -> Image.Transpose | None:
    # Pillow turns a TIFF by itself. Its exif_transpose also rewrites the other tags, and fails on mistyped ones.
    return None if image.format == "TIFF" else _TURNS.get(orientation(image))


def decode(content: bytes, short_side: int) -> Picture:
    """Decode at the smallest cheap scale that keeps `short_side` pixels on the shorter side."""
    with opened(content) as stored:
        width, height = upright_size(stored)
        turn, profile = _turn_upright(stored), profile_of(stored)
        if stored.format in ("JPEG", "MPO"):
            stored.draft("RGB", (short_side, short_side))
        image = opaque(_pixels(stored, content))
        if turn is not None:
            image = image.transpose(turn)
        return Picture(_reduced_in_srgb(image, short_side, profile), width, height)


def decode_image(upright: Image.Image, short_side: int) -> Picture:
    """As `decode`, for a PIL image that is already upright. It may lose its metadata."""
    profile = profile_of(upright)
    return Picture(_reduced_in_srgb(opaque(_in_8_bits(upright)), short_side, profile), *upright.size)


def _reduced_in_srgb(image: Image.Image, short_side: int, profile: object) -> Image.Image:
    if (factor := min(image.size) // short_side) > 2:
        image = image.reduce(factor)
    image = in_srgb(image, profile)
    # Whatever is saved from these pixels must not carry the photo's position.
    image.info = {}
    return image


def opaque_pixels(content: bytes, shape: tuple[int, ...]) -> Mask:
    """Which parts of the upright photo are not transparent, as a mask of shape (height, width)."""
    with opened(content) as stored:
        turn = _turn_upright(stored)
        if not stored.has_transparency_data or (mask := mask_of(_pixels(stored, content))) is None:
            return np.ones(shape, bool)
        mask = mask if turn is None else mask.transpose(turn)
        return np.asarray(mask.resize((shape[1], shape[0]), Image.Resampling.BOX)) == 255


def _pixels(stored: Image.Image, content: bytes) -> Image.Image:
    if isinstance(stored, BandedTiff):
        return as_8_bit(stored_samples(content), len(stored.mode.rstrip("A")), stored.mode.endswith("A"))
    if is_deep_png(stored, content):
        samples = stored_samples(content)
        return as_8_bit(samples, 3 if samples.shape[2] >= 3 else 1, samples.shape[2] in (2, 4))
    stored.load()
    return _in_8_bits(stored)


def _in_8_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return as_8_bit(np.atleast_3d(np.asarray(image)), 1, has_alpha=False)
    return image
