"""Cover maps as a tint over the photo."""

import io
import zlib
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageColor

from retrieval.inputs.names import name_key
from retrieval.survey.cover import MOST_REGIONS, OUTSIDE, UNNAMED_GROUND, UNNAMED_PLANT, Cover

FIXED_COLOURS = {OUTSIDE: "#000000", UNNAMED_GROUND: "#4d4038", UNNAMED_PLANT: "#b8e6b0"}
# No green and no brown, so that each stands out on a quadrat.
_SPECIES_COLOURS = (
    *("#ff2d95", "#1e78ff", "#ff8c00", "#9d3cff", "#00e0e8", "#ffe100"),
    *("#f01e1e", "#ffb0d8", "#9cc4ff", "#2a1fb8", "#ffcf9e", "#00747f"),
)
_BACKGROUND_COLOURS = ("#c9a66b", "#8d99a6", "#7a4a2b", "#e8e0d0")
_OPACITY = {"species": 140, "background": 120, "unnamed plant": 70, "unnamed ground": 120}
_DIMMED = (0, 0, 0, 165)
_STRIPE, _STRIPES_APART = (255, 255, 255, 210), 4  # over the parts whose name is unsure


def colour_of(name: str, background: bool = False) -> str:
    """The same in every photo and every run."""
    choices = _BACKGROUND_COLOURS if background else _SPECIES_COLOURS
    return FIXED_COLOURS.get(name) or choices[zlib.crc32(name_key(name).encode()) % len(choices)]


def colours(*covers: Cover | None) -> dict[str, str]:
    """Each name's colour: its own, unless a name with more cover has that.

    Give the machine's map before the one under the decisions, so that a rejection changes no colour.
    """
    chosen = dict(FIXED_COLOURS)
    for cover in filter(None, covers):
        by_size = sorted(cover.regions, key=lambda region: -region.percent)
        for name, background in [
            (name, not one.is_plant) for rank in (0, 1) for one in by_size for name in one.names[rank : rank + 1]
        ]:
            own, choices = colour_of(name, background), _BACKGROUND_COLOURS if background else _SPECIES_COLOURS
            chosen.setdefault(name, next((one for one in (own, *choices) if one not in chosen.values()), own))
    return chosen


def overlay_png(cover: Cover, palette: Mapping[str, str] | None = None, only: str | None = None) -> bytes:
    """A see-through picture to stretch over the whole photo. With `only`, that name is left clear and the rest dim."""
    palette, tints = palette or colours(cover), [_DIMMED]
    for share in cover.by_region():
        if only is None:
            red, green, blue = ImageColor.getrgb(palette[share.name])[:3]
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
