"""Telling a photo's plot, site and date from its own name and its folders."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from retrieval.base.errors import RetrievalError

_NEAREST_FOLDERS = 3
_WORD_FOR_PLOT = re.compile(r"^(plot|quadrat|relev[eé])(?![a-z])[-_ ]*", re.IGNORECASE)
_DATE = re.compile(r"(?<![\da-z])((?:19|20)\d\d)(?:[-_. ]?(0[1-9]|1[0-2])(?:[-_. ]?([0-3]\d))?)?(?!\d)", re.IGNORECASE)
_DATE_WITH_YEAR_LAST = re.compile(r"(?<!\d)([0-3]\d)\.([01]\d)\.(20\d\d)(?!\d)")
_CAMERA_COUNTER = re.compile(r"(img|dsc[a-z]?|dji|pic|photo|image)[-_ ]?\d{4}(?!\d|[-_.]\d\d[-_.]\d\d)", re.IGNORECASE)

Words = tuple[str, ...]


def _words(name: str) -> Words:
    """Runs of letters and of digits, so that P1 is no start of P10. 1.10 is one run."""
    words = re.findall(r"^\d+(?:\.\d+)+|\d+|[^\W\d_]+", unicodedata.normalize("NFC", name).casefold())
    return tuple(words)


def _unpadded(words: Words) -> Words:
    return tuple(word.lstrip("0") or "0" for word in words)


def _names(photo: Path) -> list[str]:
    """The photo's own name, and then its folders outwards."""
    return [photo.stem, *(folder.name for folder in photo.parents[:_NEAREST_FOLDERS])]


class PlotFinder:
    """Finds which of a sheet's plots, or sites, a photo is named or foldered by."""

    def __init__(self, plots: Iterable[str]) -> None:
        self._by_words: dict[Words, list[str]] = defaultdict(list)
        for plot in dict.fromkeys(plots):
            self._by_words[_unpadded(_words(plot))].append(plot)

    def find(self, photo: Path) -> str | None:
        stem, *folders = _names(photo)
        by_name = self._in(stem, is_folder=False)
        by_folder = next(filter(None, (self._in(folder, is_folder=True) for folder in folders)), [])
        plots = [plot for plot in by_name if plot in by_folder or not by_folder]
        # A/A1.jpg is the plot A1 where the sheet has both.
        plots = plots or [plot for plot in by_name if _words(plot)[:-1] == _words(by_folder[0])]
        # In P01/2.jpg the number only counts the photos.
        if not plots and by_folder and stem.isdigit():
            plots = by_folder
        plots = plots or by_name + by_folder
        if len(plots) > 1:
            raise RetrievalError(
                f"{photo} may show the plot {plots[0]} or {plots[1]}. Rename it, or give the sheet a `file` column."
            )
        return next(iter(plots), None)

    def find_nested(self, photo: Path) -> str | None:
        """For names such as T1_2, whose parts may be spread over the photo's folders and its own name."""
        names = _names(photo)
        found = [self._in("_".join(reversed(names[:depth])), is_folder=True) for depth in range(1, len(names) + 1)]
        longest = max(found, key=lambda plots: len(_words(plots[0])) if plots else 0)
        return longest[0] if len(longest) == 1 and "_" in longest[0] else self.find(photo)

    def _in(self, name: str, is_folder: bool) -> list[str]:
        """The plots that fit the longest run of the name's words, the earliest such run."""
        words = _words(name)
        for length in range(len(words), 0, -1):
            for start in range(len(words) - length + 1):
                run = words[start : start + length]
                if (plots := self._by_words.get(_unpadded(run))) and _stands_out(run, start, words, name, is_folder):
                    exact = [plot for plot in plots if name.startswith(plot)]
                    return exact or [plot for plot in plots if _words(plot) == run] or plots
        bare = _WORD_FOR_PLOT.sub("", name)
        return self._in(bare, is_folder) if bare != name else []


def _stands_out(run: Words, start: int, words: Words, name: str, is_folder: bool) -> bool:
    """Whether these words of a name can only be a plot's. The 1 of IMG_1 or of 1st visit is not."""
    has_letters, has_digits = (any(test(word[0]) for word in run) for test in (str.isalpha, str.isdigit))
    if run == words or (has_letters and has_digits):
        return True
    starts_with_date = (date := _DATE.match(name)) and date[2]
    return start == 0 and not starts_with_date and (has_letters or not is_folder)


def date_in_path(photo: Path, plot: str) -> str:
    """The year, month or day that the photo's name or its nearest dated folder gives, or ""."""
    for name in _names(photo):
        # Neither the plot 2019 nor IMG_2019 is a year.
        if plot:
            name = re.sub(rf"(?<!\d){re.escape(plot)}(?!\d)", " ", name, count=1)
        name = _CAMERA_COUNTER.sub(" ", name)
        if match := _DATE_WITH_YEAR_LAST.search(name):
            return "-".join(reversed(match.groups()))
        if match := _DATE.search(name):
            return "-".join(filter(None, match.groups()))
    return ""


def sites_in_path(photo: Path, sites: Iterable[str]) -> list[str]:
    names = [f" {' '.join(_words(name))} " for name in _names(photo)]
    return [site for site in sites if any(f" {' '.join(_words(site))} " in name for name in names)]
