"""The photos of a query, joined to those that its survey has already. A query adds photos, and never takes one out."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from retrieval.base.errors import Advised, RetrievalError, Skipped
from retrieval.base.progress import log
from retrieval.inputs.plots import nearest_dates
from retrieval.photos.matching import find_photos, photo_order, quadrat_ids
from retrieval.plot_sheets.applying import apply_plot_sheets
from retrieval.plot_sheets.scope import EarlierPhoto
from retrieval.results.photo import Photo, PhotoFacts
from retrieval.survey.contents import SurveyContents
from retrieval.survey.relinking import fingerprints

_SHEET_FIELDS = ("plot", "region", "date", "area", "frame", "sheet_columns")
_POSITION_FIELDS = ("latitude", "longitude", "altitude", "position_source")


@dataclass(frozen=True)
class Gathered:
    """A survey's photos and sheets, once those of a query have joined them."""

    photos: list[Photo]
    new: list[Photo]  # those of `photos` that the survey did not have
    folders: list[Path]  # the latest last
    sheets: list[Path]  # the latest last
    without_photo: list[str]  # rows of the query's sheets that match no photo
    unread: list[Skipped]


def gather(
    sources: Sequence[Path], sheets: Sequence[Path], earlier: SurveyContents | None = None, force: bool = False
) -> Gathered:
    """Find the photos, give each an id, and describe them by the sheets. Nothing is written.

    Args:
        sources: Photos and folders. With none, the sheets are applied to the earlier survey's photos.
        sheets: Plot sheets.
        earlier: The survey that the photos join. Its photos keep their ids, and whatever the sheets don't contradict.
        force: Let a picture take the place of an earlier visit's that had the same path.
    """
    unread: list[Skipped] = []
    paths = find_photos(sources, unread) if sources or not earlier else []
    given = [Photo(quadrat_id="", path=str(path.absolute())) for path in paths]
    facts = _read_files(given) if earlier else {}
    before = earlier.plots if earlier else []
    earlier_folders = photo_folders(earlier) if earlier else []

    pairs = _pair(given, before)
    taken_later = [old for photo, old in pairs if _is_later_visit(photo, _camera_date(photo, facts), old)]
    _refuse_overwritten(taken_later, force)
    replaced_ids = {old.quadrat_id for old in taken_later}
    pairs = [(photo, old) for photo, old in pairs if old.quadrat_id not in replaced_ids]
    kept = _kept(before, pairs, sources, given)
    for photo, old in pairs:
        _carry_over(old, photo)
        if earlier and not (earlier.sheets or old.has_sheet_row):
            photo.date = _camera_date(photo, facts)  # it may have been corrected in the file
    photos = sorted([*given, *kept], key=lambda photo: photo_order(Path(photo.path)))
    _give_ids(photos)

    standing = {photo.path: EarlierPhoto(_folder_of(old, earlier_folders), True) for photo, old in pairs}
    standing |= {photo.path: EarlierPhoto(_folder_of(photo, earlier_folders), not sources) for photo in kept}
    new = [photo for photo in photos if photo.path not in standing]
    if any(photo.position_source == "sheet" for photo in before):
        # A position that a sheet left blank may protect a site, which a new photo's camera would give away.
        for photo in new:
            photo.position_source = "sheet"
    sheets = list(dict.fromkeys(sheet.resolve() for sheet in sheets))
    other_sheets = [sheet for sheet in (earlier.sheets if earlier else ()) if sheet not in sheets and sheet.exists()]
    without_photo = apply_plot_sheets(sheets, photos, standing, are_all_sheets=not other_sheets)
    _refuse_overwritten([old for photo, old in pairs if _is_later_visit(photo, photo.date, old)], force)
    if new and not sheets and any(photo.has_sheet_row for photo in before):
        log.warning("New photos that have no plot, since no plot sheet was given: %d.", len(new))
    for photo in given:
        if photo.path in facts:
            photo.read_from(facts[photo.path])

    given_folders = [source.resolve() for source in sources if source.is_dir()]
    folders = [*(folder for folder in earlier_folders if folder not in given_folders), *given_folders]
    return Gathered(photos, new, _holding(folders, photos), [*other_sheets, *sheets], without_photo, unread)


def photo_folders(survey: SurveyContents) -> list[Path]:
    """The folders that the survey's photos came with, the latest last.

    Photos that were given singly, or have moved, count under the folder that holds them all.
    """
    folders = _holding(map(Path, survey.folders), survey.plots)
    others = sorted({_real_path(photo).parent for photo in survey.plots if not is_within(photo, folders)})
    try:
        return [Path(os.path.commonpath(others)), *folders] if others else folders
    except ValueError:  # photos on several drives
        return [*others, *folders]


def is_within(photo: Photo, places: Iterable[Path]) -> bool:
    """Whether the photo is one of these files, or lies in one of these folders. They are resolved paths."""
    path, real_path = Path(photo.path), _real_path(photo)
    return not {path, *path.parents, real_path, *real_path.parents}.isdisjoint(places)


def _real_path(photo: Photo) -> Path:
    return Path(photo_order(Path(photo.path)))


def _holding(folders: Iterable[Path], photos: Sequence[Photo]) -> list[Path]:
    return [folder for folder in dict.fromkeys(folders) if any(is_within(photo, [folder]) for photo in photos)]


def _folder_of(photo: Photo, folders: Sequence[Path]) -> str:
    return max((str(folder) for folder in folders if is_within(photo, [folder])), key=len, default="")


def _read_files(photos: Sequence[Photo]) -> dict[str, PhotoFacts]:
    """What each readable file says, by path. The photos gain their hashes."""
    files = fingerprints(Path(photo.path) for photo in photos)
    by_path = {}
    for photo, (_, facts) in zip(photos, files, strict=True):
        if facts:
            photo.hash, photo.identity = facts.hash, facts.identity
            by_path[photo.path] = facts
    return by_path


def _pair(given: Sequence[Photo], before: Sequence[Photo]) -> list[tuple[Photo, Photo]]:
    """Each given photo that the survey had already, with the photo that it was."""
    by_path = {_real_path(old): old for old in before}
    by_picture = defaultdict(list)
    for old in before:
        by_picture[old.key].append(old)
    given_paths = set(map(_real_path, given))

    def same_picture(photo: Photo) -> list[Photo]:
        return [old for key in (photo.identity, photo.hash) if key for old in by_picture[key]]

    def unchanged(photo: Photo) -> list[Photo]:
        return [old for old in same_picture(photo) if _real_path(old) == _real_path(photo)]

    def copied(photo: Photo) -> list[Photo]:
        return [old for old in same_picture(photo) if Path(old.path).name == Path(photo.path).name]

    def renamed(photo: Photo) -> list[Photo]:
        return [old for old in same_picture(photo) if _real_path(old) in given_paths or not Path(old.path).exists()]

    def edited(photo: Photo) -> list[Photo]:
        return [old] if (old := by_path.get(_real_path(photo))) else []

    pairs: dict[str, tuple[Photo, Photo]] = {}
    taken: set[str] = set()
    searches: tuple[Callable[[Photo], list[Photo]], ...] = (unchanged, copied, renamed, edited)
    for search in searches:
        for photo in given:
            free = [] if photo.path in pairs else [old for old in search(photo) if old.quadrat_id not in taken]
            if free:
                pairs[photo.path] = (photo, free[0])
                taken.add(free[0].quadrat_id)
    return list(pairs.values())


def _camera_date(photo: Photo, facts: dict[str, PhotoFacts]) -> str | None:
    return facts[photo.path].capture.date if photo.path in facts else None


def _is_later_visit(photo: Photo, date: str | None, old: Photo) -> bool:
    """A changed file is taken for an edit of its photo, unless it is of a later visit."""
    is_other_picture = old.key not in ("", photo.identity, photo.hash)
    return bool(is_other_picture and date and old.date and date > old.date and not nearest_dates(date, [old.date]))


def _refuse_overwritten(overwritten: Sequence[Photo], force: bool) -> None:
    if overwritten and not force:
        raise RetrievalError(
            f"Photos of a later date have taken the place of the survey's: {len(overwritten):,}, such as "
            f"{overwritten[0].path}. Put the earlier ones back, and give the new season a folder of its own.",
            terminal_advice="If the earlier ones are no longer wanted, add --force.",
            code="would_replace",
        )


def _kept(
    before: Sequence[Photo], pairs: Sequence[tuple[Photo, Photo]], sources: Sequence[Path], given: Sequence[Photo]
) -> list[Photo]:
    """Copies of the earlier photos that stay, though the query does not name them."""
    paired = {old.quadrat_id for _, old in pairs}
    searched = [source.resolve() if source.is_dir() else Path(photo_order(source)) for source in sources]
    kept, missing = [], []
    for old in before:
        if old.quadrat_id in paired:
            continue
        if not is_within(old, searched):
            kept.append(old)
        # A file that is still there has given way to its twin, as a HEIC does to a JPEG of the same shot.
        elif old.is_scored and not Path(old.path).exists():
            missing.append(old)
    if kept and given:
        log.warning("The survey also keeps the photos that it had: %d, such as %s.", len(kept), kept[0].path)
    if missing:
        cause = (
            f"Photos whose files have gone, and which stay in the survey: {len(missing):,}, such as {missing[0].path}."
        )
        log.warning("%s", Advised(cause, terminal_advice="`retrieval take-out SURVEY --missing` takes them out."))
    return [photo.model_copy() for photo in (*kept, *missing)]


def _carry_over(old: Photo, photo: Photo) -> None:
    """Give a photo what the survey knew of it. Its id follows only a new name."""
    if Path(old.path).name == Path(photo.path).name:
        photo.quadrat_id = old.quadrat_id
    # A camera's position is read again, since someone may have removed it from the file.
    for name in _SHEET_FIELDS if old.position_source == "exif" else (*_SHEET_FIELDS, *_POSITION_FIELDS):
        setattr(photo, name, getattr(old, name))


def _give_ids(photos: Sequence[Photo]) -> None:
    unnamed = [photo for photo in photos if not photo.quadrat_id]
    ids = quadrat_ids([Path(photo.path) for photo in unnamed], taken={photo.quadrat_id for photo in photos})
    for photo, id in zip(unnamed, ids, strict=True):
        photo.quadrat_id = id
