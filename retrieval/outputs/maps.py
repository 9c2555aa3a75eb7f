"""Cover maps as a tint over the photo."""

import io
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageColor

from retrieval.inputs.names import name_key
from retrieval.survey.cover import MOST_REGIONS, Cover

_OPACITY = {"species": 140, "background": 120, "unnamed plant": 70, "unnamed ground": 120}
_DIMMED = (0, 0, 0, 165)
_STRIPE, _STRIPES_APART = (255, 255, 255, 210), 4  # over the parts whose name is unsure


def overlay_png(cover: Cover, colours: Mapping[str, str], only: str | None = None) -> bytes:
    """A see-through picture to stretch over the whole photo. With `only`, that name is left clear and the rest dim."""
    tints = [_DIMMED]
    for share in cover.by_region():
        if only is None:
            red, green, blue = ImageColor.getrgb(colours[share.name])[:3]
            tints.append((red, green, blue, _OPACITY[share.kind]))
        else:
            tints.append((0, 0, 0, 0) if name_key(share.name) == name_key(only) else _DIMMED)
    pixels, is_unsure = cover.pixels(), np.array([False, *(region.is_unsure for region in cover.regions)])
    if only is None and is_unsure.any() and len(tints) <= MOST_REGIONS:
        is_stripe = np.add.outer(*map(np.arange, pixels.shape)) % _STRIPES_APART == 0
        pixels, tints = np.where(is_unsure[pixels] & is_stripe, np.uint8(len(tints)), pixels), [*tints, _STRIPE]
    image = Image.fromarray(pixels)
    image.putpalette([part for tint in tints for part in tint], "RGBA")
    image.save(content := io.BytesIO(), "PNG", compress_level=3)
    return content.getvalue()
