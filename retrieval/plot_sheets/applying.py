"""The sheets that say which plot, date, position, area and frame each photo has."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.inputs import tables
from retrieval.inputs.cells import parse_area, parse_place, parse_position
from retrieval.inputs.headings import heading_key
from retrieval.inputs.plots import (
    DATE_PARTS,
    LEVELS,
    PLACE_COLUMNS,
    PLOT_LEVELS,
    PlotPlace,
    nearest_dates,
    read_places,
    refuse_merged_visits,
)
from retrieval.photos.matching import PhotoFinder, ends_with_cell, match_photos
from retrieval.plot_sheets.columns import OtherColumns
from retrieval.plot_sheets.plot_names import PlotFinder, date_in_path, sites_in_path
from retrieval.plot_sheets.scope import EarlierPhoto, SheetScope, camera_date, dates_agree, is_of_another_visit
from retrieval.plot_sheets.spellings import shared_spellings
from retrieval.results.photo import Photo

_AREA_HEADINGS = ("area", "plot area", "plot size", "quadrat area", "quadrat size", "size", "surface", "surf_area")
_POSITION_COLUMNS = {"latitude", "longitude", "position"}
_COLUMNS = {
    "file": ("file", *tables.PHOTO_HEADINGS, "quadrat_id"),
    **PLACE_COLUMNS,
    "latitude": tables.LATITUDE_HEADINGS,
    "longitude": tables.LONGITUDE_HEADINGS,
    "position": (
        *("position", "coordinates", "gps", "geopoint"),
        *("lat lon", "lat long", "lon lat", "long lat", "gps coordinates"),
    ),
    "altitude": tables.ALTITUDE_HEADINGS,
    "area": tuple(f"{heading} {unit}" for unit in ("", "m2", "cm2") for heading in _AREA_HEADINGS),
}


class _SheetRow(NamedTuple):
    """A row of the sheet, understood."""

    where: str
    file: str
    place: PlotPlace
    fields: dict[str, Any]  # attributes of a photo; those that the row leaves blank are left out
    text: dict[str, str]

    @property
    def plot(self) -> str:
        return self.fields.get("plot", "")

    @property
    def date(self) -> str:
        return self.fields.get("date", "")


class _PlotSheet:
    """A plot sheet, read and understood."""

    def __init__(self, path: Path) -> None:
        self.path = path
        rows = tables.read_rows(path, _COLUMNS, needs=[("file",), *((level,) for level in PLOT_LEVELS)])
        places = read_places(rows)
        headings = tables.known_headings(rows)
        visits = defaultdict(list)
        for row, place in zip(rows, places, strict=True):
            if place.plot:
                visits[place.region, place.plot, place.date].append(row)
        refuse_merged_visits(list(visits.values()))
        carried = _carried_columns(headings, places)
        rows = [row._replace(others=_carried_cells(row, carried) | row.others) for row in rows]
        others = OtherColumns(rows)
        _report_columns(path, headings, others)
        self.entries = [
            _SheetRow(row.where, file, place, _fields(row, place, others), others.text_of(row))
            for row, place in zip(rows, places, strict=True)
            for file in _files(row)
            if file or place.plot
        ]
        self.names_files = "file" in headings
        self.text_headings = others.text
        self.dates = {entry.date for entry in self.entries} - {""}
        self.has_positions = bool(others.positions or others.grid or headings.keys() & _POSITION_COLUMNS)
        # The attributes of a photo that it has a column for. A blank cell there says that there is none.
        self.fields = {name for entry in self.entries for name in entry.fields} | (
            headings.keys() & {"altitude", "area"}
        )
        if self.has_positions:
            self.fields |= {"latitude", "longitude"}


def apply_plot_sheets(
    paths: Sequence[Path],
    photos: Sequence[Photo],
    earlier: Mapping[str, EarlierPhoto] | None = None,
    are_all_sheets: bool = True,
) -> list[str]:
    """Fill in the photos from the sheets. A photo keeps what it has, unless its row says otherwise.

    If a sheet has position columns, the `position_source` of every photo that it is about becomes "sheet", even with
    no row.

    Args:
        paths: The sheets.
        photos: The photos, which are changed.
        earlier: By path, the photos that the survey had before.
        are_all_sheets: No other sheet has described these photos, so a column that these lack has been deleted.

    Returns:
        The sheets' files, or their plots, that have no photo.
    """
    sheets = [_PlotSheet(path) for path in paths]
    _respell_headings(sheets, photos, are_all_sheets)
    scope = SheetScope(photos, earlier or {})
    rows_by_photo: dict[str, list[tuple[_PlotSheet, list[_SheetRow]]]] = defaultdict(list)
    with_sheet_positions: set[str] = set()
    without_photo: list[str] = []
    for sheet in sheets:
        other_dates = {date for other in sheets if other is not sheet for date in other.dates}
        candidates = scope.photos_for(sheet.dates, other_dates, sheet.names_files)
        matched, unmatched = _match(sheet, candidates, photos, scope)
        for path, entries in matched.items():
            rows_by_photo[path].append((sheet, entries))
        if sheet.has_positions:
            with_sheet_positions.update(matched, (photo.path for photo in candidates))
        if unmatched:
            log.warning("Rows of %s that match no photo: %d, such as %s.", sheet.path, len(unmatched), unmatched[0])
        without_photo += unmatched
    rowless = [photo for photo in photos if photo.path not in rows_by_photo and not photo.plot]
    if sheets and rowless:
        names = " or ".join(map(str, paths))
        log.warning("Photos that have no row in %s: %d, such as %s.", names, len(rowless), rowless[0].quadrat_id)
    for photo in photos:
        if photo.path in with_sheet_positions and photo.position_source != "sheet":
            if photo.position_source == "exif":
                photo.latitude = photo.longitude = photo.altitude = None
            photo.position_source = "sheet"
        if photo.path in rows_by_photo:
            _fill(photo, rows_by_photo[photo.path], are_all_sheets)
    return without_photo


def _respell_headings(sheets: Sequence[_PlotSheet], photos: Sequence[Photo], are_all_sheets: bool) -> None:
    """A further sheet takes the survey's spellings. Sheets that are all there is may correct them."""
    given, known = [sheet.text_headings for sheet in sheets], [list(photo.sheet_columns) for photo in photos]
    spellings = shared_spellings([*given, *known] if are_all_sheets else [*known, *given])

    def respelt(cells: dict[str, str]) -> dict[str, str]:
        return {spellings[heading]: cell for heading, cell in cells.items()}

    for photo in photos:
        photo.sheet_columns = respelt(photo.sheet_columns)
    for sheet in sheets:
        sheet.text_headings = [spellings[heading] for heading in sheet.text_headings]
        sheet.entries = [entry._replace(text=respelt(entry.text)) for entry in sheet.entries]


def _match(
    sheet: _PlotSheet, candidates: Sequence[Photo], photos: Sequence[Photo], scope: SheetScope
) -> tuple[dict[str, list[_SheetRow]], list[str]]:
    """The rows of each photo by its path, and the files or plots that have no photo."""
    of_files = [entry for entry in sheet.entries if entry.file]
    of_plots = [entry for entry in sheet.entries if not entry.file]
    by_photo, without_photo = _match_files(of_files, candidates, photos, scope)
    left = [photo for photo in candidates if photo.path not in by_photo]
    by_photo |= _without_other_visits(_match_plots(of_plots, left), left)
    if not by_photo:
        _refuse_other_folders(sheet.entries, candidates)
        example = Path((candidates or photos)[0].path).name
        if not candidates:
            raise RetrievalError(
                f"{sheet.path} is of another year than the photos, such as {example}. Add its photos too."
            )
        raise RetrievalError(
            f"No row of {sheet.path} names one of the photos, such as {example}. The column `file` "
            "takes a photo's name, and the column `plot` a plot that photos or their folders are named by"
            + (f", such as {of_plots[0].plot}." if of_plots else ".")
        )
    if not sheet.names_files:
        used_rows = {entry.where for entries in by_photo.values() for entry in entries}
        photographed = {entry.plot for entry in of_plots if entry.where in used_rows}
        without_photo = [entry.plot for entry in of_plots if entry.plot not in photographed]
    return by_photo, list(dict.fromkeys(without_photo))


def _carried_columns(headings: dict[str, str], places: list[PlotPlace]) -> list[str]:
    """Of the columns that gave the plot and the date, those that say more than the name and the date do."""
    levels = [level for level in LEVELS if any(place.named_by([level]) not in ("", place.plot) for place in places)]
    return [column for column in (*levels, *DATE_PARTS) if column in headings]


def _carried_cells(row: tables.Row, columns: list[str]) -> dict[str, str]:
    return {row.headings[column]: row.cells[column] for column in columns if column in row.headings}


def _files(row: tables.Row) -> list[str]:
    """An exported plot table names a visit by its `quadrat_id`, and lists its `photos`."""
    is_exported = heading_key(row.headings.get("file", "")) == "quadratid" and "photos" in row.others
    return row.others["photos"].split("; ") if is_exported else [row.cells["file"]]


def _report_columns(path: Path, headings: dict[str, str], others: OtherColumns) -> None:
    frame = {"frame": ", ".join(others.frame)}
    text = {"text": ", ".join(heading for heading in others.text if heading not in headings.values())}
    tables.report_columns(path, headings | frame | others.grid | text)
    if others.positions:
        log.warning(
            "%s: left out %s, as they may give a position away. Positions are read from `latitude` and `longitude`, "
            "or from `easting` and `northing` beside a column `crs` that names their system, such as EPSG:27700.",
            path.name,
            ", ".join(others.positions),
        )


def _fields(row: tables.Row, place: PlotPlace, others: OtherColumns) -> dict[str, Any]:
    cells, where, headings = row.cells, row.where, defaultdict(str, row.headings)
    latitude, longitude, altitude = (
        parse_place(name, cells[name], headings[name], where) for name in ("latitude", "longitude", "altitude")
    )
    if latitude is None and longitude is None:
        latitude, longitude = parse_position(cells["position"], headings["position"], where)
    if (latitude is None) != (longitude is None):
        raise RetrievalError(f"{where}: give both the latitude and the longitude, or neither.")
    latitude, longitude = others.position_of(row, latitude, longitude)
    fields = {
        "plot": place.plot or None,
        "region": place.region or None,
        "date": place.date or None,
        "altitude": altitude,
        "area": parse_area(cells["area"], headings["area"], where),
        "frame": others.frame_of(row),
    }
    if latitude or longitude:
        fields |= {"latitude": latitude, "longitude": longitude}
    return {name: value for name, value in fields.items() if value is not None}


def _match_files(
    entries: list[_SheetRow], candidates: Sequence[Photo], photos: Sequence[Photo], scope: SheetScope
) -> tuple[dict[str, list[_SheetRow]], list[str]]:
    by_path = {photo.path: photo for photo in photos}
    finder, finder_of_all = PhotoFinder(photo.path for photo in candidates), PhotoFinder(by_path)

    def among_namesakes(entry: _SheetRow) -> str | None:
        fits = [by_path[path] for path in finder.best_fits(entry.file)]
        chosen = scope.choose(fits, entry.date) if len(fits) > 1 else []
        return chosen[0].path if len(chosen) == 1 else None

    def by_its_folder(entry: _SheetRow) -> str | None:
        """A row that gives a photo's folder reaches it in any season, unless their years differ."""
        fits = [by_path[path] for path in finder_of_all.namesakes(entry.file) if ends_with_cell(path, entry.file)]
        fits = [photo for photo in fits if dates_agree((photo.date or "")[:4], entry.date)]
        return fits[0].path if len(fits) == 1 else None

    chosen_paths = list(map(among_namesakes, entries))
    plain = [(entry.file, entry.where) for entry, path in zip(entries, chosen_paths, strict=True) if not path]
    paths = match_photos(plain, [photo.path for photo in candidates])
    by_photo, without_photo = defaultdict(list), []
    for entry, chosen_path in zip(entries, chosen_paths, strict=True):
        if path := chosen_path or by_its_folder(entry) or paths.get(entry.file):
            by_photo[path].append(entry)
        else:
            without_photo.append(entry.file)
    return dict(by_photo), without_photo


def _without_other_visits(by_photo: dict[str, list[_SheetRow]], photos: Sequence[Photo]) -> dict[str, list[_SheetRow]]:
    """A plot's row with a new date corrects a visit's, unless it is the row of another visit to that plot."""
    redated = {
        photo.path: (photo, entry)
        for photo in photos
        for entry in by_photo.get(photo.path, ())
        if photo.plot and not dates_agree(photo.date or "", entry.date)
    }
    rows_in_use = {entry.where for path, entries in by_photo.items() if path not in redated for entry in entries}
    of_other_visits = {
        path
        for path, (photo, entry) in redated.items()
        if entry.where in rows_in_use or is_of_another_visit(photo, entry.date)
    }
    return {path: entries for path, entries in by_photo.items() if path not in of_other_visits}


def _refuse_other_folders(entries: list[_SheetRow], photos: Sequence[Photo]) -> None:
    finder = PhotoFinder(photo.path for photo in photos)
    for entry in entries:
        if namesakes := finder.namesakes(entry.file):
            raise RetrievalError(
                f"{entry.where}: {entry.file!r} has the name of {namesakes[0]}, but another folder. Give the photos' "
                "own folders, or their names alone."
            )


def _match_plots(entries: list[_SheetRow], photos: Sequence[Photo]) -> dict[str, list[_SheetRow]]:
    rows: dict[str, list[_SheetRow]] = defaultdict(list)
    for entry in entries:
        rows[entry.plot].append(entry)
    is_nested = any(entry.plot not in dict(entry.place.levels).values() for entry in entries)
    # A photo may show a whole plot where the sheet has a row for each of its quadrats.
    for entry in entries:
        if entry.place.whole != entry.plot:
            rows[entry.place.whole].append(entry._replace(fields=entry.fields | {"plot": entry.place.whole}))
    finder = PlotFinder(rows)
    by_plot = defaultdict(list)
    for photo in photos if rows else ():
        if plot := (finder.find_nested if is_nested else finder.find)(Path(photo.path)):
            by_plot[plot].append(Path(photo.path))
    by_photo = {}
    for plot, paths in by_plot.items():
        # Photos filed under several years can't all belong to a plot's only row.
        spans_years = len({date_in_path(path, plot)[:4] for path in paths} - {""}) > 1
        for path in paths:
            by_photo[str(path)] = _rows_of_visit(path, _rows_of_site(path, rows[plot]), spans_years)
    return by_photo


def _rows_of_site(photo: Path, rows: list[_SheetRow]) -> list[_SheetRow]:
    sites = list(dict.fromkeys(row.fields["region"] for row in rows if "region" in row.fields))
    if len(sites) < 2:
        return rows
    if len(named := sites_in_path(photo, sites)) != 1:
        raise RetrievalError(
            f"{rows[0].where}: the sites {sites[0]} and {sites[1]} both have a plot {rows[0].plot}, and {photo} does "
            "not say which it shows. Put it in a folder named for its site, or give the sheet a `file` column."
        )
    return [row for row in rows if row.fields.get("region") in (None, *named)]


def _rows_of_visit(photo: Path, rows: list[_SheetRow], spans_years: bool) -> list[_SheetRow]:
    days = list(dict.fromkeys(row.date for row in rows if row.date))
    if not days or (len(days) == 1 and not spans_years):
        return rows
    filed = date_in_path(photo, rows[0].plot)
    fitting = nearest_dates(filed, days) if filed else days
    taken = camera_date(photo) if len(fitting) > 1 else ""
    fitting = nearest_dates(taken, fitting) if taken else fitting
    if len(fitting) != 1:
        known = f"is of {taken or filed}" if taken or filed else "has no date of its own"
        raise RetrievalError(
            f"{rows[0].where}: the plot {rows[0].plot} has rows for {', '.join(days)}, and {photo} {known}. Give its "
            f"visit a row, put it in a folder named for its date, such as {days[-1]}, or add a `file` column."
        )
    return [row for row in rows if row.date in ("", *fitting)]


def _fill(photo: Photo, rows: Sequence[tuple[_PlotSheet, list[_SheetRow]]], are_all_sheets: bool) -> None:
    entries = [entry for _, sheet_entries in rows for entry in sheet_entries]
    fields: dict[str, Any] = {}
    for entry in entries:
        for name, value in entry.fields.items():
            if fields.setdefault(name, value) != value:
                raise RetrievalError(
                    f"{entry.where}: {entry.file or entry.plot} has an earlier row with another {name}."
                )
    # Where the sheet gives only the year, an earlier sheet or the camera may know the day.
    if 0 < len(date := fields.get("date", "")) < 10:
        known_dates = (camera_date(Path(photo.path)), photo.date or "")
        fields["date"] = next((known for known in known_dates if known.startswith(date)), date)
    stated = {name for sheet, _ in rows for name in sheet.fields} - {"date"}
    if are_all_sheets:
        stated |= {"region", "area", "frame"}
    if "frame" in stated and fields.get("frame") != photo.frame:
        photo.frame_turn = photo.turn if "frame" in fields else None
    for name, value in (dict.fromkeys(stated) | fields).items():
        setattr(photo, name, value)

    columns = {} if are_all_sheets else dict(photo.sheet_columns)
    for heading in dict.fromkeys(heading for sheet, _ in rows for heading in sheet.text_headings):
        cells = dict.fromkeys(entry.text.get(heading, "") for entry in entries)
        columns[heading] = "; ".join(filter(None, cells))
    photo.sheet_columns = columns
