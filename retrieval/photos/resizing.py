"""Pillow's resizing, done four times as fast with vector instructions where `cykooz_resizer` has a wheel."""

from importlib.util import find_spec
from math import ceil, floor
from typing import Any

from PIL import Image

if _HAS_RESIZER := find_spec("cykooz_resizer") is not None:
    from cykooz_resizer import CropBox, FilterType, ResizeAlg, ResizeOptions, Resizer

_FILTERS = {"box": "box", "bilinear": "bilinear", "bicubic": "catmull_rom", "lanczos": "lanczos3"}
_WIDEST_REACH = 3  # of a filter, in pixels of the coarser image


def resized(
    image: Image.Image, box: tuple[float, float, float, float], size: tuple[int, int], resample: str
) -> Image.Image:
    """As `image.resize(size, resample, box)`."""
    (left, top, right, bottom), (width, height) = box, size
    if not (_HAS_RESIZER and resample in _FILTERS and left < right and top < bottom):
        return image.resize(size, Image.Resampling[resample.upper()], box)
    # Across and then down, as Pillow does. Left to itself the library starts with down, and rounds otherwise.
    reach = _WIDEST_REACH * max(1, (bottom - top) / height) + 1
    first_row = max(0, floor(top - reach))
    row_count = min(image.height, ceil(bottom + reach)) - first_row
    across = _resize_one_axis(image, CropBox(left, first_row, right - left, row_count), (width, row_count), resample)
    return _resize_one_axis(across, CropBox(0, top - first_row, width, bottom - top), size, resample)


def _resize_one_axis(image: Image.Image, part: Any, size: tuple[int, int], resample: str) -> Image.Image:
    result, method = Image.new(image.mode, size, None), ResizeAlg.convolution(FilterType[_FILTERS[resample]])
    Resizer().resize_pil(image, result, ResizeOptions(method, crop_box=part))
    return result
