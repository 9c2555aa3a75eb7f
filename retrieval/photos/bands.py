"""Photos with more than 8 bits or three bands, as scientific cameras and GIS programs write them."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from retrieval.base.errors import PhotoError

TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
MAX_SAMPLE_BYTES = 2 << 30
_GREY, _RGB = 1, 2  # TIFF's photometric interpretations
_ALPHAS = (1, 2)  # its kinds of extra sample that claim to be transparency
_XMP_TAG = 700
_PNG_DEPTH_AT = 24
_WHITES = (255, 1023, 4095, 16383, 65535)
_BRIGHTEST_REFLECTANCE = 2

Samples = NDArray[Any]  # rows, columns, bands


class BandedTiff(ImageFile.ImageFile):
    """The header of a TIFF that Pillow would refuse, or cut to its high bytes. `stored_samples` has its pixels."""

    format = "banded TIFF"

    def __init__(self, content: bytes, page: Any) -> None:
        self._page = page
        super().__init__(io.BytesIO(content))

    def _open(self) -> None:
        page = self._page
        colours = 3 if page.photometric == _RGB else 1
        has_alpha = bool(page.extrasamples) and page.extrasamples[0] in _ALPHAS
        if colours == 1 and page.samplesperpixel > 1 + has_alpha:
            raise PhotoError(
                f"it has {page.samplesperpixel} bands of {page.dtype}, and does not say which are red, green and "
                "blue; export those three as an RGB photo"
            )
        self._size = page.imagewidth, page.imagelength
        self._mode = ("RGB" if colours == 3 else "L") + ("A" if has_alpha else "")
        self.info = {"icc_profile": page.iccprofile, "xmp": page.tags.valueof(_XMP_TAG)}

    def getexif(self) -> Image.Exif:
        tiff, exif = self._page.parent, Image.Exif()
        exif.bigtiff, exif.endian = tiff.is_bigtiff, tiff.byteorder
        assert self.fp
        exif.load_from_fp(self.fp, self._page.offset)
        return exif


def banded_tiff(content: bytes) -> BandedTiff | None:
    """None for any other photo, plain 8-bit TIFFs included."""
    if not content.startswith(TIFF_STARTS):
        return None
    page = _first_page(content)
    is_deep = page.dtype is not None and page.dtype.itemsize > 1
    return BandedTiff(content, page) if page.photometric in (_GREY, _RGB) and (is_deep or page.extrasamples) else None


def is_deep_png(image: Image.Image, content: bytes) -> bool:
    return image.format == "PNG" and content[_PNG_DEPTH_AT] == 16


def stored_samples(content: bytes) -> Samples:
    """Every band of a TIFF or a PNG, at full depth and not turned upright."""
    if not content.startswith(TIFF_STARTS):
        from imagecodecs import png_decode

        return np.atleast_3d(png_decode(content))
    page = _first_page(content)
    if page.nbytes > MAX_SAMPLE_BYTES:
        raise PhotoError(f"its bands unpack to more than the limit of {MAX_SAMPLE_BYTES >> 30} GB")
    # Bands lie either in planes of their own or side by side, so one of those two axes has length 1.
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    return np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1)


def as_8_bit(samples: Samples, colours: int, has_alpha: bool) -> Image.Image:
    """The first bands as an image. Further ones, such as infrared, are left out."""
    white = _white(samples[..., :colours])
    bands = [_band(samples[..., band], white) for band in range(colours)]
    if has_alpha:
        bands.append(_band(samples[..., colours], white))
    return Image.merge(("L", "LA", "RGB", "RGBA")[len(bands) - 1], bands)


def _first_page(content: bytes) -> Any:
    import tifffile

    tifffile.logger().disabled = True  # it logs the oddities of files that it goes on to read
    return tifffile.TiffFile(io.BytesIO(content)).pages.first


def _white(samples: Samples) -> float:
    """The sample value that means white. Sensors of 8 to 14 bits are often stored unscaled in 16, with no sign."""
    step = max(1, min(samples.shape[:2]) // 256)
    values = samples[::step, ::step]
    is_float = samples.dtype.kind == "f"
    # The largest number often means "no data", and a few hot pixels say nothing of the range.
    measured = values[np.isfinite(values) if is_float else values < np.iinfo(values.dtype).max]
    top = float(np.percentile(measured, 99.9)) if measured.size else float(np.nan_to_num(values).max())
    if is_float and top <= _BRIGHTEST_REFLECTANCE:
        return 1
    return next((white for white in _WHITES if top <= white), top)


def _band(values: Samples, white: float) -> Image.Image:
    scaled = np.nan_to_num(values.astype(np.float32), copy=False).clip(0, white)
    scaled *= 255 / white
    return Image.fromarray(scaled.round().astype(np.uint8))
