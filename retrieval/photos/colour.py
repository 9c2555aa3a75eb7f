"""From a photo's own colours to opaque sRGB, which is what the models were trained on."""

import io
from functools import cache, lru_cache

import numpy as np
from PIL import Image, ImageCms

from retrieval.photos.exif import says_adobe_rgb

_PROFILE_MODES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK"}
_ROUNDING = 2  # of 255: the many profiles that all mean sRGB differ by this much


def opaque(image: Image.Image) -> Image.Image:
    """In a mode that a colour profile can describe, with transparent parts white."""
    if image.mode in _PROFILE_MODES.values() and not image.has_transparency_data:
        return image
    if not image.has_transparency_data:
        return image.convert("RGB")
    image = image.convert("RGBA")
    if mask_of(image):
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image.convert("RGB")


def mask_of(image: Image.Image) -> Image.Image | None:
    """A real mask leaves most of what it shows fully opaque. Anything else is a band of data, such as infrared."""
    if not image.has_transparency_data:
        return None
    alpha = image.convert("RGBA").getchannel("A")
    _, *partly, fully = alpha.histogram()
    return alpha if fully > sum(partly) else None


def profile_of(image: Image.Image) -> object:
    return image.info.get("icc_profile") or (_adobe_rgb() if says_adobe_rgb(image) else None)


@cache
def _adobe_rgb() -> bytes:
    from imagecodecs import cms_profile

    return bytes(cms_profile("adobergb"))


def in_srgb(image: Image.Image, profile: object) -> Image.Image:
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is sRGB in effect, is damaged, or describes another mode."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if _PROFILE_MODES.get(source.profile.xcolor_space) != mode:
            return None
        # With no cache of the last pixel, threads can share the transform.
        transform = ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=ImageCms.Flags.NOCACHE
        )
    except (OSError, ImageCms.PyCMSError):
        return None
    levels = np.arange(0, 256, 51, dtype=np.uint8)
    probe = Image.fromarray(np.stack(np.meshgrid(levels, levels, levels), -1).reshape(1, -1, 3)).convert(mode)
    change = np.asarray(transform.apply(probe), int) - np.asarray(probe.convert("RGB"))
    return transform if abs(change).max() > _ROUNDING else None
