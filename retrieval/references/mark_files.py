"""From a file of marks to marks in the pixels of their upright photos."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from retrieval.base.errors import PhotoError, RetrievalError, Skipped
from retrieval.base.progress import log
from retrieval.photos.archives import is_archive
from retrieval.photos.decode import opened, read_file, upright_size
from retrieval.photos.find import is_litter
from retrieval.photos.matching import PhotoFinder, list_photos
from retrieval.references.mark_json import read_mark_json
from retrieval.references.mark_tables import read_mark_table
from retrieval.references.marks import GivenMark, Mark

_OVERHANG = 0.05  # of a photo's side: how far a hand may draw beyond its edge
_SHAPE_TOLERANCE = 0.01  # what rounding does to the shape of a resized copy
_UNTURNED = (
    "the marks fit {photo} as it is stored, before its EXIF orientation turns it upright. Mark it in a program that "
    "shows it upright, or give the marks with a copy that has no orientation tag."
)


class _Photo(NamedTuple):
    path: Path
    upright: tuple[int, int]
    stored: tuple[int, int]


def read_marks(file: Path, sources: Sequence[Path], skipped: list[Skipped]) -> dict[Path, list[Mark]]:
    """The marks of a table, a JSON file or a folder of JSON files, by the photo among `sources` that each is on."""
    if not (given := _given_marks(file)):
        raise RetrievalError(f"{file} has no marks.")
    if archive := next((source for source in sources if source.is_file() and is_archive(source)), None):
        raise RetrievalError(f"Marks are read from photos and folders. Unpack {archive} first.")
    placed = [(photo, one) for photo, marks in _by_photo(given, sources, skipped).items() for one in marks]
    _refuse_unstated_percent(file, placed)
    if resized := [photo for photo, one in placed if one.size not in (None, photo.upright) and not _is_relative(one)]:
        log.info(
            "%s: the marks were drawn at another size, and are scaled to %s and the like.",
            file.name,
            resized[0].path.name,
        )
    return _within_photos([(photo, _in_pixels(one, photo)) for photo, one in placed], skipped)


def _given_marks(file: Path) -> list[GivenMark]:
    if file.is_dir():
        files = sorted(one for one in file.rglob("*.[jJ][sS][oO][nN]") if not is_litter(one.name))
        return [mark for one in files for mark in read_mark_json(one)]
    return read_mark_json(file) if file.suffix.lower() == ".json" else read_mark_table(file)


def _by_photo(given: list[GivenMark], sources: Sequence[Path], skipped: list[Skipped]) -> dict[_Photo, list[GivenMark]]:
    # Only the marked photos matter, so nothing is said of other files.
    finder = PhotoFinder(map(str, list_photos(sources, [])))
    by_path = defaultdict(list)
    for one in given:
        if not one.fault and (found := finder.find(one.photo, one.mark.where)):
            by_path[Path(found)].append(one)
        else:
            skipped.append(Skipped(one.mark.where, one.fault or f"no photo {one.photo!r} was found"))
    by_photo = {}
    for path, marks in by_path.items():
        try:
            with opened(read_file(path)) as image:
                by_photo[_Photo(path, upright_size(image), image.size)] = marks
        except PhotoError as error:
            skipped.append(Skipped(str(path), str(error)))
    return by_photo


def _is_relative(given: GivenMark) -> bool:
    return given.unit in ("percent", "shares")


def _refuse_unstated_percent(file: Path, placed: list[tuple[_Photo, GivenMark]]) -> None:
    boxes = {one.mark.box for _, one in placed}
    numbers = [number for box in boxes for number in box]
    are_in_a_corner = all(not one.unit and max(photo.upright) > 200 for photo, one in placed)
    if placed and are_in_a_corner and max(numbers) <= 100 and (len(boxes) > 4 or any(n % 1 for n in numbers)):
        raise RetrievalError(
            f"{file}: no coordinate is above 100, so they may be percent or pixels. Say which in the headings, as "
            "in `x (%)` or `x (px)`."
        )


def _has_shape(size: Sequence[float], other: Sequence[float]) -> bool:
    return min(size) > 0 and abs(size[0] * other[1] / (size[1] * other[0]) - 1) <= _SHAPE_TOLERANCE


def _in_pixels(given: GivenMark, photo: _Photo) -> Mark:
    where, (width, height) = given.mark.where, photo.upright
    if given.size and not _has_shape(given.size, photo.upright):
        if _has_shape(given.size, photo.stored):
            raise RetrievalError(f"{where}: {_UNTURNED.format(photo=photo.path.name)}")
        raise RetrievalError(
            f"{where}: the mark was drawn on a picture of {given.size[0]:g} x {given.size[1]:g} pixels, and "
            f"{photo.path.name} has another shape, {width} x {height}. Give the photo that was marked."
        )
    across, down = {"percent": (100, 100), "shares": (1, 1)}.get(given.unit) or given.size or photo.upright
    left, top, right, bottom = given.mark.box
    box = left * width / across, top * height / down, right * width / across, bottom * height / down
    return given.mark._replace(box=box)


def _overhang(mark: Mark, size: tuple[int, int]) -> float:
    """How far it reaches beyond a picture, as a share of that side."""
    left, top, right, bottom = map(round, mark.box)
    return max(0, -left / size[0], -top / size[1], right / size[0] - 1, bottom / size[1] - 1)


def _within_photos(marks: list[tuple[_Photo, Mark]], skipped: list[Skipped]) -> dict[Path, list[Mark]]:
    """A stray mark is a slip. Several show that the others, which happen to fit, are in the wrong place too."""
    for photo in dict.fromkeys(photo for photo, mark in marks if _overhang(mark, photo.upright)):
        own = [mark for other, mark in marks if other == photo]
        if photo.stored != photo.upright and not any(_overhang(mark, photo.stored) for mark in own):
            raise RetrievalError(f"{own[0].where}: {_UNTURNED.format(photo=photo.path.name)}")
    strays = [(photo, mark) for photo, mark in marks if _overhang(mark, photo.upright) > _OVERHANG]
    if len(strays) > max(1, len(marks) / 10):
        photo, mark = strays[0]
        raise RetrievalError(
            f"{mark.where}: this and {len(strays) - 1:,} more of the marks lie outside their photos, and "
            f"{photo.path.name} is {photo.upright[0]} x {photo.upright[1]} pixels. If they were drawn at another "
            "size, give it in the columns `image width` and `image height`."
        )
    by_photo, clipped = defaultdict(list), []
    for photo, mark in marks:
        overhang, is_box = _overhang(mark, photo.upright), mark.box[:2] != mark.box[2:]
        if is_box and overhang > _OVERHANG:
            size = f"{photo.upright[0]} x {photo.upright[1]}"
            skipped.append(Skipped(mark.where, f"the box reaches far outside the photo, which is {size} pixels"))
        else:
            by_photo[photo.path].append(mark)
            clipped += [mark.where] if is_box and overhang else []
    if clipped:
        log.warning("Boxes that were cut off at their photo's edge: %d, such as %s.", len(clipped), clipped[0])
    return by_photo
