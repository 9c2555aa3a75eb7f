"""A quick look at whether photos can be read, before the long work on them begins."""

from collections.abc import Sequence
from pathlib import Path

from retrieval.base.errors import PhotoError, Skipped
from retrieval.base.progress import progress_bar
from retrieval.base.streams import map_ahead
from retrieval.photos.decode import MIN_SIDE, decode, opened, read_file

_END_MARKERS = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND"}
_TAIL_BYTES = 12


def unreadable(paths: Sequence[Path]) -> list[Skipped]:
    """Those with a bad header, and JPEGs and PNGs that are cut short. Other damage shows only on decoding."""
    skipped = []
    with progress_bar(len(paths), "Opening the photos") as bar:
        for path, reason in zip(paths, map_ahead(_why_unreadable, paths, ahead=4), strict=True):
            if reason:
                skipped.append(Skipped(str(path), reason))
            bar.update()
    return skipped


def _why_unreadable(path: Path) -> str:
    try:
        content = read_file(path)
        with opened(content) as image:
            end_marker = _END_MARKERS.get(image.format or "", b"")
        if end_marker not in content[-_TAIL_BYTES:]:
            decode(content, MIN_SIDE)  # it may be whole all the same, since phones add their own data at the end
    except PhotoError as error:
        return error.cause
    return ""
