"""The photos to name, and the ids that they go by."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq
from pathlib import Path

from retrieval.base.errors import RetrievalError, Skipped, nothing_usable
from retrieval.base.progress import log
from retrieval.photos.find import is_litter, is_photo_name, one_file_a_shot, readable_name, walk_photos, why_unread
from retrieval.photos.ground_area import why_no_quadrat
from retrieval.photos.twins import without_edited_twins

_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_LIKENESS_OF_SIBLINGS = 0.6


def find_photos(sources: Sequence[Path], skipped: list[Skipped]) -> list[Path]:
    """The photos to name: one for each shot, and no map of a whole field."""
    reasons = {path: why_no_quadrat(path) for path in without_edited_twins(list_photos(sources, skipped))}
    skipped += [Skipped(str(path), reason) for path, reason in reasons.items() if reason]
    if all(reasons.values()):
        raise nothing_usable(skipped)
    return [path for path, reason in reasons.items() if not reason]


def list_photos(sources: Sequence[Path], skipped: list[Skipped]) -> list[Path]:
    """Each photo once, sorted, under the path by which it was reached."""
    found: dict[str, Path] = {}
    # A shell's `photos/*` names RAW and HEIC twins too.
    files = [str(source) for source in sources if not source.is_dir() and not is_litter(source.name)]
    to_read = set(one_file_a_shot(files, skipped))
    for source in sources:
        if not source.exists():
            raise RetrievalError(f"{source}: no such file or folder.")
        if readable_name(str(source)) != str(source):
            raise RetrievalError(f"{readable_name(str(source))}: the name is not valid UTF-8. Rename it.")
        if source.is_dir():
            paths = [Path(entry) for entry in walk_photos(source, skipped)]
        else:
            paths = [source] if str(source) in to_read else []
        for path in paths:
            found.setdefault(photo_order(path), path)
    if not found:
        raise nothing_usable(skipped)
    return [found[key] for key in sorted(found)]


def photo_order(path: Path) -> str:
    """What photos are sorted by. It is the same however the photo's folder was reached."""
    return str(path.parent.resolve() / path.name)


def quadrat_ids(paths: Sequence[Path], taken: Collection[str] = ()) -> list[str]:
    """An id for each photo, which is its file's stem.

    Stems that collide gain as many folders as it takes, or within one folder their endings.

    Args:
        paths: The photos.
        taken: The ids of other photos, which keep them.
    """
    absolute = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100
    twins = Counter(path.with_suffix("") for path in absolute)
    all_parts = [[*path.parts[1:-1], path.name if twins[path.with_suffix("")] > 1 else path.stem] for path in absolute]
    depths = [1] * len(paths)
    while True:
        ids = ["/".join(parts[-depth:]) for parts, depth in zip(all_parts, depths, strict=True)]
        counts = Counter([*ids, *taken])
        growing = [at for at, id in enumerate(ids) if counts[id] > 1 and depths[at] < len(all_parts[at])]
        if not growing:
            return ids
        for at in growing:
            depths[at] += 1


def ends_with_cell(path: str, cell: str) -> bool:
    """Whether a table's cell names this photo together with its folder."""
    *folders, name = _parts(cell) or [""]
    *photo_folders, photo_name = _parts(path)
    return bool(folders) and photo_folders[-len(folders) :] == folders and _stem(name) == _stem(photo_name)


def _parts(path: str) -> list[str]:
    text = unicodedata.normalize("NFC", path).casefold().replace("\\", "/")
    return [part for part in text.split("/") if part not in ("", ".", "..")]


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if is_photo_name(name) or why_unread(name) else name


class PhotoFinder:
    """Finds the photo that a table's cell means: by path, name or stem, in any case."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_stem: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        for path in paths:
            parts = _parts(path) or [""]
            self._by_stem[_stem(parts[-1])].append((path, parts))

    def best_fits(self, cell: str) -> list[str]:
        """The photos that fit the cell best, and equally well."""
        *folders, name = _parts(cell) or [""]
        fits = {}
        for path, (*photo_folders, photo_name) in self._by_stem.get(_stem(name), ()):
            shared = sum(takewhile(bool, map(eq, reversed(folders), reversed(photo_folders))))
            # A path may start elsewhere, as on another machine, but its own folder must agree.
            if shared or not folders or not photo_folders:
                fits[path] = (shared, photo_name == name, path == cell)
        return [path for path, fit in fits.items() if fit == max(fits.values())]

    def find(self, cell: str, where: str) -> str | None:
        """The photo that the cell means, if any. `where` is the cell's place, for the error if two fit."""
        best = self.best_fits(cell)
        if len(best) > 1:
            missing = "ending" if _parts(best[0])[:-1] == _parts(best[1])[:-1] else "folder"
            raise RetrievalError(f"{where}: {cell!r} may be {best[0]} or {best[1]}. Give its {missing} too.")
        return next(iter(best), None)

    def namesakes(self, cell: str) -> list[str]:
        """The photos of that name, in whatever folder."""
        *_, name = _parts(cell) or [""]
        return [path for path, _ in self._by_stem.get(_stem(name), ())]


def match_photos(cells: Iterable[tuple[str, str]], paths: Iterable[str]) -> dict[str, str]:
    """The photo that each cell of one table means. A cell with no photo is left out.

    Where none of the table's folders is a photo's, they are a camera's or another computer's, and the names decide.
    Another year's or site's folder never does for a photo's own.

    Args:
        cells: Each cell, with where it stands for messages.
        paths: The photos.
    """
    finder, found, unmatched = PhotoFinder(paths), {}, []
    first_places: dict[str, str] = {}
    for cell, where in cells:
        first_places.setdefault(cell, where)
    for cell, where in first_places.items():
        if (path := finder.find(cell, where)) and not _are_in_sibling_folders(cell, path):
            found[cell] = path
        else:
            unmatched.append(cell)
    if any(len(_parts(cell)) > 1 for cell in found):
        return found
    claims = defaultdict(list)
    for cell in unmatched:
        if len(namesakes := finder.namesakes(cell)) == 1:
            claims[namesakes[0]].append(cell)
    by_name = {
        cell: path for path, (cell, *rivals) in claims.items() if not (rivals or _are_in_sibling_folders(cell, path))
    }
    if by_name:
        log.info(
            "The table's folders are not the photos', so %s is taken for %s, and so on.", *next(iter(by_name.items()))
        )
    return found | by_name


def _are_in_sibling_folders(cell: str, path: str) -> bool:
    """As `2024` and `2025` are, or `Site A` and `Site B`. Above a folder that both share, only years count."""
    folders = zip(reversed(_parts(cell)[:-1]), reversed(_parts(path)[:-1]), strict=False)
    for depth, (theirs, ours) in enumerate(folders):
        if theirs != ours:
            their_years, our_years = set(_YEAR.findall(theirs)), set(_YEAR.findall(ours))
            if their_years and our_years and their_years != our_years:
                return True
            shorter, longer = sorted((theirs, ours), key=len)
            is_renamed = shorter in longer and not shorter[-1].isdigit()
            is_alike = SequenceMatcher(None, theirs, ours).ratio() >= _LIKENESS_OF_SIBLINGS or len(longer) <= 2
            return depth == 0 and is_alike and not is_renamed
    return False
