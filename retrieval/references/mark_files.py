"""From a file of marks to marks in the pixels of their upright photos."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from retrieval.base.errors import PhotoError, RetrievalError, Skipped
from retrieval.base.progress import log
from retrieval.inputs.labels import NO_ANSWER, usual_meaning
from retrieval.inputs.names import name_key
from retrieval.photos.archives import is_archive
from retrieval.photos.decode import read_file
from retrieval.photos.find import is_litter
from retrieval.photos.matching import list_photos, match_photos
from retrieval.photos.turning import Upright
from retrieval.references.mark_json import read_mark_json
from retrieval.references.mark_placing import UprightFile, overhang, upright_boxes
from retrieval.references.mark_tables import read_mark_table
from retrieval.references.marks import GivenMark, Mark

_OVERHANG = 0.05  # of a photo's side: how far a hand may draw beyond its edge


def read_marks(
    file: Path,
    sources: Sequence[Path],
    skipped: list[Skipped],
    are_backgrounds: bool = False,
    species: Iterable[str] = (),
) -> dict[Path, list[Mark]]:
    """The marks of a file, by the photo that each is on.

    Args:
        file: A table, a JSON file or a folder of JSON files.
        sources: The photos and folders in which to look for the photos.
        skipped: Gains the marks that can't be used.
        are_backgrounds: Take every label for a kind of ground.
        species: The names that are plants already, whatever they usually mean.
    """
    plants = set(map(name_key, species))
    if not (given := [_labelled(mark, are_backgrounds, plants) for mark in _given_marks(file)]):
        raise RetrievalError(f"{file} has no marks.")
    if archive := next((source for source in sources if source.is_file() and is_archive(source)), None):
        raise RetrievalError(f"Marks are read from photos and folders. Unpack {archive} first.")
    by_photo = _by_photo(given, sources, skipped)
    placed = [
        (photo, given.mark._replace(box=box))
        for photo, boxes in upright_boxes(file, by_photo).items()
        for given, box in zip(by_photo[photo], boxes, strict=True)
    ]
    return _within_photos(placed, skipped)


def _given_marks(file: Path) -> list[GivenMark]:
    if file.is_dir():
        files = sorted(path for path in file.rglob("*.[jJ][sS][oO][nN]") if not is_litter(path.name))
        return [mark for path in files for mark in read_mark_json(path)]
    return read_mark_json(file) if file.suffix.lower() == ".json" else read_mark_table(file)


def _labelled(given: GivenMark, is_background: bool, plants: set[str]) -> GivenMark:
    label, is_ground = given.mark.species, is_background or given.is_ground
    meaning = usual_meaning(label, is_ground)
    if given.is_machines:
        return given._replace(fault="no person has confirmed its label")
    if name_key(label) in plants and not is_ground:
        return given
    if label and meaning == NO_ANSWER:
        return given._replace(fault=f"{label!r} names no plant and no ground")
    mark = given.mark._replace(species=meaning.name, background=bool(is_ground) or meaning.is_ground)
    return given._replace(mark=mark)


def _by_photo(
    marks: list[GivenMark], sources: Sequence[Path], skipped: list[Skipped]
) -> dict[UprightFile, list[GivenMark]]:
    # Only the marked photos matter, so nothing is said of other files.
    paths = match_photos([(given.photo, given.mark.where) for given in marks], map(str, list_photos(sources, [])))
    by_path = defaultdict(list)
    for given in marks:
        if not given.fault and given.photo in paths:
            by_path[Path(paths[given.photo])].append(given)
        else:
            skipped.append(Skipped(given.mark.where, given.fault or f"no photo {given.photo!r} was found"))
    by_photo = {}
    for path, on_photo in by_path.items():
        try:
            by_photo[UprightFile(path, Upright.of(read_file(path)))] = on_photo
        except PhotoError as error:
            skipped.append(Skipped(str(path), str(error)))
    return by_photo


def _within_photos(marks: list[tuple[UprightFile, Mark]], skipped: list[Skipped]) -> dict[Path, list[Mark]]:
    """A stray mark is a slip. Several show that the others, which happen to fit, are in the wrong place too."""
    strays = [(photo, mark) for photo, mark in marks if overhang(mark.box, photo.upright) > _OVERHANG]
    if len(strays) > max(1, len(marks) / 10):
        photo, mark = strays[0]
        raise RetrievalError(
            f"{mark.where}: this and {len(strays) - 1:,} more of the marks lie outside their photos, and "
            f"{photo.path.name} is {photo.upright.width} x {photo.upright.height} pixels. If they were drawn at "
            "another size, give it in the columns `image width` and `image height`."
        )
    by_photo, clipped = defaultdict(list), []
    for photo, mark in marks:
        beyond, is_box = overhang(mark.box, photo.upright), mark.box[:2] != mark.box[2:]
        if is_box and beyond > _OVERHANG:
            size = f"{photo.upright.width} x {photo.upright.height}"
            skipped.append(Skipped(mark.where, f"the box reaches far outside the photo, which is {size} pixels"))
        else:
            by_photo[photo.path].append(mark)
            clipped += [mark.where] if is_box and beyond else []
    if clipped:
        log.warning("Boxes that were cut off at their photo's edge: %d, such as %s.", len(clipped), clipped[0])
    return by_photo
