"""Cover maps as a tint over the photo."""

import io
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageColor

from retrieval.inputs.names import name_key
from retrieval.results.cover import MOST_REGIONS, Cover

_OPACITY = {"species": 140, "background": 120, "unnamed plant": 70, "unnamed ground": 120}
_DIMMED = (0, 0, 0, 165)
_STRIPE = (255, 255, 255, 210)  # over the parts whose name is unsure
_STRIPES_APART = 4


def overlay_png(cover: Cover, colours: Mapping[str, str], only: str | None = None) -> bytes:
    """A see-through picture to stretch over the whole photo.

    Args:
        cover: The photo's map.
        colours: Each name's colour, as `Palette.of_map` gives them.
        only: A name to leave clear, with all the rest dimmed.
    """
    tints = [_DIMMED]
    for share in cover.by_region():
        if only is None:
            red, green, blue = ImageColor.getrgb(colours[share.name])[:3]
            tints.append((red, green, blue, _OPACITY[share.kind]))
        else:
            tints.append((0, 0, 0, 0) if name_key(share.name) == name_key(only) else _DIMMED)
    pixels = cover.pixels()  # each is an index into `tints`
    is_unsure = np.array([False, *(region.is_unsure for region in cover.regions)])
    if only is None and is_unsure.any() and len(tints) <= MOST_REGIONS:
        diagonals = np.indices(pixels.shape).sum(axis=0)
        is_stripe = diagonals % _STRIPES_APART == 0
        pixels = np.where(is_unsure[pixels] & is_stripe, np.uint8(len(tints)), pixels)
        tints.append(_STRIPE)
    image = Image.fromarray(pixels)
    image.putpalette([channel for tint in tints for channel in tint], "RGBA")
    content = io.BytesIO()
    image.save(content, "PNG", compress_level=3)
    return content.getvalue()
