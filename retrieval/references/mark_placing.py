"""From the coordinates that a file gives its marks or points to the pixels of the upright photo."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.photos.decode import Box
from retrieval.photos.turning import UNTURNED, Upright
from retrieval.references.marks import GivenMark

_SHAPE_TOLERANCE = 0.01  # what rounding does to the shape of a resized copy
_FULL_SIZES = {"percent": (100, 100), "shares": (1, 1)}
_FITS_UNTURNED = (
    "the places fit {photo} as it is stored, before its EXIF orientation turns it upright. Mark it in a program that "
    "shows it upright, or give them with a copy that has no orientation tag."
)
_FITS_UPRIGHT = (
    "the places fit {photo} only once its EXIF orientation has turned it, which CoralNet does not do. If they were "
    "placed on upright copies, head the columns Column and Row `x` and `y`."
)


class UprightFile(NamedTuple):
    path: Path
    upright: Upright


def upright_boxes(file: Path, given: Mapping[UprightFile, Sequence[GivenMark]]) -> dict[UprightFile, list[Box]]:
    """Each mark's box in its upright photo, in the same order. A box may reach beyond the photo.

    Args:
        file: Where the marks came from, for messages.
        given: The marks on each photo, in the unit, size and orientation of their file.
    """
    _refuse_unstated_percent(file, given)
    if resized := [photo for photo, marks in given.items() if any(_is_on_a_copy(mark, photo) for mark in marks)]:
        log.info(
            "%s was made on copies of another size, and is scaled to %s and the like.", file.name, resized[0].path.name
        )
    return {photo: boxes_on(photo, marks) for photo, marks in given.items()}


def overhang(box: Box, picture: Upright) -> float:
    """How far a box reaches beyond a picture, as a share of that side."""
    left, top, right, bottom = map(round, box)
    return max(0, -left / picture.width, -top / picture.height, right / picture.width - 1, bottom / picture.height - 1)


def _is_on_a_copy(given: GivenMark, photo: UprightFile) -> bool:
    if given.size is None or given.unit in _FULL_SIZES:
        return False
    return sorted(map(round, given.size)) != sorted(photo.upright[:2])


def _refuse_unstated_percent(file: Path, given: Mapping[UprightFile, Sequence[GivenMark]]) -> None:
    if any(max(photo.upright[:2]) <= 200 for photo in given):
        return
    marks = [mark for on_photo in given.values() for mark in on_photo]
    if not marks or any(mark.unit for mark in marks):
        return
    boxes = {given.mark.box for given in marks}
    numbers = [number for box in boxes for number in box]
    if max(numbers) <= 100 and (len(boxes) > 4 or any(number % 1 for number in numbers)):
        raise RetrievalError(
            f"{file}: no coordinate is above 100, so they may be percent or pixels. Say which in the headings, as "
            "in `x (%)` or `x (px)`."
        )


def boxes_on(photo: UprightFile, marks: Sequence[GivenMark]) -> list[Box]:
    """As `upright_boxes`, for one photo and with no check of the file as a whole."""
    first, stored = marks[0], photo.upright.at(UNTURNED)
    shown, other = (stored, photo.upright) if first.ignores_orientation else (photo.upright, stored)
    if first.ignores_orientation and first.size and not _has_shape(first.size, stored):
        shown, other = other, shown  # that program was given a copy whose pixels were turned
    if not _all_fit(marks, shown) and _all_fit(marks, other):
        cause = _FITS_UPRIGHT if first.ignores_orientation else _FITS_UNTURNED
        raise RetrievalError(f"{first.mark.where}: {cause.format(photo=photo.path.name)}")
    for given in marks:
        if given.size and not _has_shape(given.size, shown):
            raise RetrievalError(
                f"{given.mark.where}: this was placed on a picture of {given.size[0]:g} x {given.size[1]:g} pixels, "
                f"and {photo.path.name} has another shape, {photo.upright.width} x {photo.upright.height}. Give the "
                "photo that was marked."
            )
    return [photo.upright.box(_in_pixels(given, shown), shown.turn) for given in marks]


def _all_fit(marks: Sequence[GivenMark], picture: Upright) -> bool:
    """A stated size settles it. Without one, only the coordinates can."""
    return all(
        _has_shape(given.size, picture) if given.size else not overhang(_in_pixels(given, picture), picture)
        for given in marks
    )


def _has_shape(size: Sequence[float], picture: Upright) -> bool:
    width, height = size
    return min(size) > 0 and abs(width * picture.height / (height * picture.width) - 1) <= _SHAPE_TOLERANCE


def _in_pixels(given: GivenMark, picture: Upright) -> Box:
    across, down = _FULL_SIZES.get(given.unit) or given.size or picture[:2]
    left, top, right, bottom = given.mark.box
    return (
        round(left * picture.width / across),
        round(top * picture.height / down),
        round(right * picture.width / across),
        round(bottom * picture.height / down),
    )
