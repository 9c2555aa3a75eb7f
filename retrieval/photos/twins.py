"""One shot that was saved twice: as RAW or HEIC and as JPEG, or as it was taken and as it was edited."""

import re
from pathlib import Path

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import PhotoError
from retrieval.base.progress import log
from retrieval.photos.decode import decode, opened, read_file
from retrieval.photos.exif import time_taken

JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo")
HEIF_SUFFIXES = (".heic", ".heif", ".hif")
# What Pixel phones add to each file of a RAW pair, and the RAW ending that some converters leave in a name.
_OF_A_RAW_PAIR = re.compile(r"\.raw-\d+(\.\w+)*$|\.(dng|cr[23]|nef|arw|raf|orf|rw2)$")
# What Google Photos, Lightroom and Android add to an edited copy, and the E of an iPhone's.
_OF_AN_EDIT = re.compile(
    r"([-_ ](edit|edited|bearbeitet|modifié|editado|modificato|bewerkt)(-\d+)?|~\d+)$|(?<=img_)e(?=\d{4}$)"
)
_THUMBNAIL = 32
_MOST_DIFFERENCE = 3  # of 255, on average: what two encoders do to one thumbnail


def shot_of(path: str) -> str:
    """What the files of one shot share: the folder, and the name without its ending."""
    return _OF_A_RAW_PAIR.sub("", path.rpartition(".")[0].casefold())


def without_edited_twins(paths: list[Path]) -> list[Path]:
    """The original is the one kept, as its colours are the camera's."""
    shots = {shot_of(str(path)): path for path in paths}
    originals = {path: shots.get(_OF_AN_EDIT.sub("", shot)) for shot, path in shots.items() if _OF_AN_EDIT.search(shot)}
    twins = {path: original for path, original in originals.items() if original and _same_shot(path, original)}
    for path, original in list(twins.items())[:1]:
        log.warning(
            "Edited copies that are left out, since the same shot lies beside them: %d, such as %s beside %s. To "
            "use a copy, move its original away.",
            len(twins),
            path.name,
            original.name,
        )
    return [path for path in paths if path not in twins]


def without_heif_twins(paths: list[str]) -> list[str]:
    """The JPEG is the one kept, as it decodes many times faster."""
    jpegs = {shot_of(path): path for path in paths if path.lower().endswith(JPEG_SUFFIXES)}

    def is_twin(path: str) -> bool:
        jpeg = jpegs.get(shot_of(path))
        return jpeg is not None and path.lower().endswith(HEIF_SUFFIXES) and _same_shot(Path(path), Path(jpeg))

    return [path for path in paths if not is_twin(path)]


def _same_shot(*paths: Path) -> bool:
    """Names alone don't settle it, since two cameras can both write IMG_0001."""
    try:
        first, second = map(read_file, paths)
        with opened(first) as first_image, opened(second) as second_image:
            times = time_taken(first_image), time_taken(second_image)
        if all(times):
            return times[0] == times[1]
        return bool(abs(_thumbnail(first) - _thumbnail(second)).mean() <= _MOST_DIFFERENCE)
    except PhotoError:
        return False  # both are then read, and the damaged one is listed


def _thumbnail(content: bytes) -> Floats:
    picture = decode(content, 8 * _THUMBNAIL)
    return picture.cut((0, 0, picture.width, picture.height), _THUMBNAIL).astype(np.float32)
