"""What stays the same about a photo when it is geotagged, rated, turned by its tag or given keywords.

Surveys, decisions and indexes store these values, so they must never change. Lossy formats are hashed as they are
coded, which is far quicker than decoding and the same under every decoder. Lossless ones are hashed by their pixels.
"""

import re

import numpy as np

from retrieval.photos.bands import TIFF_STARTS, is_deep_png, stored_samples
from retrieval.photos.decode import content_hash, opened
from retrieval.photos.heif import coded_primary_image

_JPEG_START, _START_OF_SCAN, _END, _COMMENT = b"\xff\xd8", 0xDA, 0xD9, 0xFE
_APPLICATION_SEGMENTS = range(0xE0, 0xF0)
_MARKER = re.compile(rb"\xff+([^\xff])")
_WEBP_PICTURE_CHUNKS = (b"VP8 ", b"VP8L", b"ALPH", b"ANMF")


def picture_identity(content: bytes) -> bytes:
    """A hash of the picture without its metadata. Saving a JPEG's pixels again makes another picture."""
    if content.startswith(_JPEG_START):
        return content_hash(_coded_jpeg(content))
    with opened(content) as image:
        if image.format in ("HEIF", "AVIF"):
            return content_hash(coded_primary_image(content) or content)
        if image.format == "WEBP":
            return content_hash(_coded_webp(content))
        if content.startswith(TIFF_STARTS) or is_deep_png(image, content):
            samples = stored_samples(content)
            samples = np.ascontiguousarray(samples, samples.dtype.newbyteorder("<"))
            return content_hash(str(samples.shape).encode() + samples.tobytes())
        return content_hash(f"{image.mode} {image.size}".encode() + image.tobytes() + bytes(image.getpalette() or ()))


def _coded_jpeg(jpeg: bytes) -> bytes:
    """The tables and scans, without the metadata segments."""
    kept = []
    offset = len(_JPEG_START)
    while (marker := _MARKER.match(jpeg, offset)) and (kind := marker[1][0]) != _START_OF_SCAN:
        offset = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
        if kind not in _APPLICATION_SEGMENTS and kind != _COMMENT:
            kept.append(jpeg[marker.end() - 1 : offset])
    # Phones put previews and films after the end marker, and editors drop them.
    scans = np.frombuffer(jpeg, np.uint8)[offset:]
    ends = np.flatnonzero((scans[:-1] == 0xFF) & (scans[1:] == _END))  # far faster than bytes.find
    return b"".join([*kept, scans[: ends[0] if len(ends) else None].data])


def _coded_webp(webp: bytes) -> bytes:
    kept = []
    offset = len(b"RIFFsizeWEBP")
    while offset < len(webp):
        size = int.from_bytes(webp[offset + 4 : offset + 8], "little")
        if webp[offset : offset + 4] in _WEBP_PICTURE_CHUNKS:
            kept.append(webp[offset : offset + 8 + size])
        offset += 8 + size + size % 2
    return b"".join(kept)
