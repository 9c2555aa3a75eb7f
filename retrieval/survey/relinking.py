"""Finding a survey's photos again, by their content."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from retrieval.base.errors import PhotoError
from retrieval.base.relocation import stored_path
from retrieval.base.streams import map_ahead
from retrieval.photos.decode import content_hash, read_file
from retrieval.photos.identity import picture_identity
from retrieval.photos.matching import list_photos
from retrieval.results.photo import Photo, PhotoFacts


def fingerprints(paths: Iterable[Path]) -> Iterator[tuple[Path, PhotoFacts | None]]:
    """None for a file that can't be read."""

    def read(path: Path) -> tuple[Path, PhotoFacts | None]:
        try:
            return path, PhotoFacts.of(read_file(path))
        except PhotoError:
            return path, None

    yield from map_ahead(read, paths, ahead=4)


def content_of(photo: Photo) -> bytes:
    """The photo's file, unless another picture has taken its place."""
    content = read_file(Path(photo.path))
    if content_hash(content).hex() != photo.hash and picture_identity(content).hex() != photo.identity:
        raise PhotoError("it has changed since the query")
    return content


def find_again(photos: Sequence[Photo], folders: Sequence[Path]) -> list[Photo]:
    """Point each photo at its picture in `folders`. Returns those that are neither there nor where they were."""
    wanted: dict[str, list[Photo]] = defaultdict(list)
    for photo in photos:
        if photo.key:
            wanted[photo.key].append(photo)
    # Files that kept their names come first, so that a big folder is seldom read to its end.
    names = {stored_path(photo.path).name for photo in photos}
    for path, facts in fingerprints(
        sorted(list_photos(folders, []) if folders else [], key=lambda path: path.name not in names)
    ):
        for photo in (*wanted.pop(facts.hash, ()), *wanted.pop(facts.identity, ())) if facts else ():
            photo.path, photo.identity = str(path.absolute()), facts.identity if facts else ""
        if not wanted:
            break
    return [photo for group in wanted.values() for photo in group if not Path(photo.path).exists()]
