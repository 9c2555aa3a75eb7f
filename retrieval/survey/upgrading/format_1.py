"""Working out what a survey of format 1 did not record."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.base.relocation import possible_moves
from retrieval.decisions.file import Log
from retrieval.decisions.identifiers import Identifiers, urn
from retrieval.decisions.taxonomy import Taxon
from retrieval.index.manifest import read_manifest
from retrieval.photos.decode import content_hash, opened, read_file
from retrieval.photos.exif import read_capture
from retrieval.results.photo import Photo
from retrieval.results.visits import visits_of
from retrieval.survey.upgrading.format_1_names import format_1_key

_PHOTOS_TRIED = 5


def former_path(path: Path, index: str, model: Mapping[str, Any], photos: Sequence[Photo]) -> PurePath:
    """Where the survey at `path` was written, judging by where its index or its photos lie now."""
    for old_folder, below in _former_folders(path.parent, index, model, photos):
        former = old_folder.joinpath(*below, path.name)
        # A moved project leaves no folder behind, and a copied one leaves its survey.
        if Path(former).exists() or not Path(former.parent).exists():
            return former
    return path


def _former_folders(
    folder: Path, index: str, model: Mapping[str, Any], photos: Sequence[Photo]
) -> Iterable[tuple[PurePath, tuple[str, ...]]]:
    for project in (folder, folder.parent):
        below = folder.relative_to(project).parts
        for old_folder, now in possible_moves(index, project):
            with suppress(RetrievalError):
                if read_manifest(now).model.weights_hash == model["weights_hash"]:
                    yield old_folder, below
        for photo in photos[:_PHOTOS_TRIED]:
            moves = possible_moves(photo.path, project)
            yield from ((old_folder, below) for old_folder, now in moves if _content(photo, now))


def _content(photo: Photo, path: Path) -> bytes | None:
    with suppress(PhotoError):
        if content_hash(content := read_file(path)).hex() == photo.hash:
            return content
    return None


def trace_positions(photos: Sequence[Photo], had_tables: bool) -> None:
    """A position is the sheet's if the file shows that it is not its own. In doubt it is not, and stays unpublished."""
    placed = [photo for photo in photos if photo.latitude is not None]
    from_exif = []
    for photo in placed:
        photo.position_source = "exif"
        if had_tables and (content := _content(photo, Path(photo.path))):
            with opened(content) as image:
                capture = read_capture(image)
            if (capture.latitude, capture.longitude) == (photo.latitude, photo.longitude):
                from_exif.append(photo)
            else:
                photo.position_source = "sheet"
    if any(photo.position_source == "sheet" for photo in placed):
        for photo in (*from_exif, *(photo for photo in photos if photo.latitude is None)):
            photo.latitude, photo.longitude, photo.position_source = None, None, "sheet"
        for photo in from_exif:
            photo.altitude = None


def keep_ids(
    photos: Sequence[Photo],
    log: Log,
    synonyms: Mapping[str, str],
    accepted: Mapping[str, str],
    ids: Identifiers,
) -> None:
    """Enter the ids that format 1 derived from each photo's file, its id and each species' name."""
    renamed = {format_1_key(old): new for old, new in synonyms.items()}
    for visit in visits_of((photo for photo in photos if photo.is_scored), by="photo"):
        [photo] = visit.photos
        event = ids.event(visit, photo.quadrat_id)
        decided = (renamed.get(format_1_key(entry.decision.name), entry.decision.name) for entry in log.of(photo))
        for name in filter(None, [*(finding.name for finding in photo.findings + photo.unsure), *decided]):
            id = urn(photo.hash, photo.quadrat_id, format_1_key(accepted.get(name, name)))
            ids.occurrence(visit, event, Taxon(name), id)
