"""Which photos of a survey a plot sheet is about.

Seasons repeat the names of plots and files, so names alone would give last year's photos this year's rows.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from retrieval.base.errors import PhotoError
from retrieval.inputs.plots import nearest_dates
from retrieval.photos.decode import opened, read_file
from retrieval.photos.exif import read_capture
from retrieval.plot_sheets.plot_names import date_in_path
from retrieval.results.photo import Photo


class EarlierPhoto(NamedTuple):
    """How a photo that the survey had already stands in a new query."""

    folder: str  # the photo folder that it came with
    is_given: bool  # whether the query names it again


class SheetScope:
    """Tells a survey's seasons apart by their dates. A season is the photos of one folder and one year.

    Args:
        photos: All of the survey's photos. The earlier ones have the dates that they had.
        earlier: By path, those that the survey had before this query.
    """

    def __init__(self, photos: Sequence[Photo], earlier: Mapping[str, EarlierPhoto]) -> None:
        self._photos = photos
        self._earlier = earlier

    def photos_for(self, dates: Collection[str], other_dates: Collection[str], names_files: bool) -> list[Photo]:
        """The photos that a sheet's rows may describe.

        Args:
            dates: The dates in the sheet.
            other_dates: The dates in the query's other sheets.
            names_files: Whether its rows name files, and not only plots.
        """
        if not dates:
            return [photo for photo in self._photos if self._is_given(photo) or not names_files]
        years = {date[:4] for date in dates}
        seasons = {season for season, known in self._dates_by_season.items() if _share_a_date(known, dates)}
        if not seasons and not any(map(self.is_new, self._photos)):
            # It can only be a first sheet, or one that corrects all the dates.
            given = filter(self._is_given, self._photos)
            return [photo for photo in given if not self._is_surely_of_other_year(photo, years)]
        other_years = {date[:4] for date in other_dates} - years

        def is_about(photo: Photo) -> bool:
            if photo.date:
                return self._season(photo) in seasons
            if not self.is_new(photo) or not (other_years or seasons):
                return self._is_given(photo)
            year = evident_date(photo)[:4]
            is_later_season = bool(seasons) and year > max(years)
            return year not in other_years and not is_later_season

        return list(filter(is_about, self._photos))

    def choose(self, namesakes: Sequence[Photo], date: str) -> list[Photo]:
        """Of photos with the same file name, those that a row of this date most likely means."""
        if not date:
            return [photo for photo in namesakes if self.is_new(photo)]
        of_that_day = [photo for photo in namesakes if photo.date and dates_agree(photo.date, date)]
        of_that_year = [photo for photo in namesakes if (photo.date or evident_date(photo))[:4] == date[:4]]
        undated = [photo for photo in namesakes if not (photo.date or evident_date(photo))]
        if of_that_day:
            return of_that_day
        return [photo for photo in of_that_year if self.is_new(photo)] or undated or of_that_year

    def is_new(self, photo: Photo) -> bool:
        return photo.path not in self._earlier

    def _is_given(self, photo: Photo) -> bool:
        return self.is_new(photo) or self._earlier[photo.path].is_given

    def _season(self, photo: Photo) -> tuple[str, str]:
        return self._earlier[photo.path].folder, (photo.date or "")[:4]

    @cached_property
    def _dates_by_season(self) -> dict[tuple[str, str], set[str]]:
        dates = defaultdict(set)
        for photo in self._photos:
            if photo.date:
                dates[self._season(photo)].add(photo.date)
        return dates

    @staticmethod
    def _is_surely_of_other_year(photo: Photo, years: Collection[str]) -> bool:
        year = (photo.date or "")[:4]
        return photo.has_sheet_row and year not in ("", *years) and evident_date(photo)[:4] == year


def dates_agree(first: str, second: str) -> bool:
    """Whether two ISO dates are the same as far as both go, as `2025` and `2025-06-30` are."""
    return first.startswith(second) or second.startswith(first)


def is_of_another_visit(photo: Photo, date: str) -> bool:
    """Whether the photo's camera or folder bears out the date that it has, and not this one."""
    evident = evident_date(photo)
    return bool(evident and photo.date and nearest_dates(evident, [photo.date]) and not nearest_dates(evident, [date]))


def evident_date(photo: Photo) -> str:
    """The date that the photo's name, folder or camera gives, or ""."""
    filed = date_in_path(Path(photo.path), photo.plot or "")
    taken = camera_date(Path(photo.path))
    return taken if taken.startswith(filed) else filed


def camera_date(path: Path) -> str:
    try:
        with opened(read_file(path)) as image:
            return read_capture(image).date or ""
    except PhotoError:
        return ""


def _share_a_date(first: Collection[str], second: Collection[str]) -> bool:
    return any(dates_agree(date, other) for date in first for other in second)
