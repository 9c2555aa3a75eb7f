"""Pillow's resizing, done four times as fast with vector instructions where `cykooz_resizer` has a wheel."""

import threading
from importlib.util import find_spec
from math import ceil, floor
from typing import Any

import numpy as np
from PIL import Image

from retrieval.base.arrays import Pixels

if _HAS_RESIZER := find_spec("cykooz_resizer") is not None:
    from cykooz_resizer import CropBox, FilterType, ImageData, PixelType, ResizeAlg, ResizeOptions, Resizer

_FILTERS = {"box": "box", "bilinear": "bilinear", "bicubic": "catmull_rom", "lanczos": "lanczos3"}
_WIDEST_REACH = 3  # of a filter, in pixels of the coarser image


class Resizable:
    """An RGB image that any number of threads may cut from."""

    def __init__(self, image: Image.Image) -> None:
        self._image, self._copy, self._copying = image, None, threading.Lock()

    def resized(self, box: tuple[float, float, float, float], size: tuple[int, int], resample: str) -> Pixels:
        (left, top, right, bottom), (width, height) = box, size
        if not (_HAS_RESIZER and resample in _FILTERS and left < right and top < bottom):
            return np.asarray(self._image.resize(size, Image.Resampling[resample.upper()], box))
        with self._copying:
            self._copy = self._copy or ImageData(*self._image.size, PixelType.U8x3, self._image.tobytes())
        # Across and then down, as Pillow does. Left to itself the library starts with down, and rounds otherwise.
        reach = _WIDEST_REACH * max(1, (bottom - top) / height) + 1
        first = max(0, floor(top - reach))
        rows = min(self._image.height, ceil(bottom + reach)) - first
        across = _resized(self._copy, CropBox(left, first, right - left, rows), width, rows, resample)
        down = _resized(across, CropBox(0, top - first, width, bottom - top), width, height, resample)
        return np.frombuffer(down.get_buffer(), np.uint8).reshape(height, width, 3)


def _resized(source: Any, part: Any, width: int, height: int, resample: str) -> Any:
    result, method = ImageData(width, height, PixelType.U8x3), ResizeAlg.convolution(FilterType[_FILTERS[resample]])
    Resizer().resize(source, result, ResizeOptions(method, crop_box=part))
    return result
