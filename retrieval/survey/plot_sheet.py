"""The sheet that says which plot, date, position, area and frame each photo has."""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.base.progress import log
from retrieval.inputs import tables
from retrieval.inputs.cells import parse_area, parse_place, parse_position
from retrieval.inputs.headings import heading_key
from retrieval.inputs.plots import (
    DATE_PARTS,
    LEVELS,
    PLACE_COLUMNS,
    PLOT_LEVELS,
    Place,
    nearest_dates,
    read_places,
    refuse_merged_visits,
)
from retrieval.photos.decode import opened, read_file
from retrieval.photos.exif import read_capture
from retrieval.photos.matching import PhotoFinder, match_photos
from retrieval.survey.plot_names import PlotFinder, date_in_path, sites_in_path
from retrieval.survey.results import Photo
from retrieval.survey.sheet_columns import OtherColumns

_AREA_HEADINGS = ("area", "plot area", "plot size", "quadrat area", "quadrat size", "size", "surface", "surf_area")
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


class _Entry(NamedTuple):
    """A row of the sheet, understood."""

    where: str
    file: str
    place: Place
    fields: dict[str, Any]  # attributes of a photo; those that the row leaves blank are left out
    text: dict[str, str]

    @property
    def plot(self) -> str:
        return self.fields.get("plot", "")

    @property
    def date(self) -> str:
        return self.fields.get("date", "")


def apply_plot_sheet(path: Path, photos: list[Photo]) -> list[str]:
    """Fill in the photos, and return the sheet's files, or its plots, that have no photo.

    If the sheet has position columns, every photo's `position_source` becomes "sheet", even one with no row.
    """
    rows = tables.read_rows(path, _COLUMNS, needs=[("file",), *((level,) for level in PLOT_LEVELS)])
    places, headings = read_places(rows), tables.known_headings(rows)
    visits = defaultdict(list)
    for row, place in zip(rows, places, strict=True):
        if place.plot:
            visits[place.region, place.plot, place.date].append(row)
    refuse_merged_visits(list(visits.values()))
    carried = _carried_columns(headings, places)
    rows = [row._replace(others=_carried_cells(row, carried) | row.others) for row in rows]
    others = OtherColumns(rows)
    _report_columns(path, headings, others)
    entries = [
        _Entry(row.where, file, place, _fields(row, place, others), others.text_of(row))
        for row, place in zip(rows, places, strict=True)
        for file in _files(row)
        if file or place.plot
    ]
    by_photo, without_photo = _match_files([entry for entry in entries if entry.file], photos)
    of_plots = [entry for entry in entries if not entry.file]
    by_photo |= _match_plots(of_plots, [photo for photo in photos if photo.path not in by_photo])
    if not by_photo:
        _refuse_other_folders(entries, photos)
        raise RetrievalError(
            f"No row of {path} names one of the photos, such as {Path(photos[0].path).name}. The column `file` "
            "takes a photo's name, and the column `plot` a plot that photos or their folders are named by"
            + (f", such as {of_plots[0].plot}." if of_plots else ".")
        )
    if "file" not in headings:
        seen = {entry.where for own in by_photo.values() for entry in own}
        shown = {entry.plot for entry in of_plots if entry.where in seen}
        without_photo = [entry.plot for entry in of_plots if entry.plot not in shown]
    if rowless := [photo.quadrat_id for photo in photos if photo.path not in by_photo]:
        log.warning("Photos that have no row in %s: %d, such as %s.", path, len(rowless), rowless[0])
    has_positions = bool(others.positions or others.grid or headings.keys() & {"latitude", "longitude", "position"})
    for photo in photos:
        if has_positions:
            photo.latitude, photo.longitude, photo.position_source = None, None, "sheet"
        _fill(photo, by_photo.get(photo.path, []), others.text)
    return list(dict.fromkeys(without_photo))


def _carried_columns(headings: dict[str, str], places: list[Place]) -> list[str]:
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


def _fields(row: tables.Row, place: Place, others: OtherColumns) -> dict[str, Any]:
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


def _match_files(entries: list[_Entry], photos: list[Photo]) -> tuple[dict[str, list[_Entry]], list[str]]:
    paths = match_photos([(entry.file, entry.where) for entry in entries], [photo.path for photo in photos])
    by_photo, without_photo = defaultdict(list), []
    for entry in entries:
        if (path := paths.get(entry.file)) is None:
            without_photo.append(entry.file)
        else:
            by_photo[path].append(entry)
    return dict(by_photo), without_photo


def _refuse_other_folders(entries: list[_Entry], photos: list[Photo]) -> None:
    finder = PhotoFinder(photo.path for photo in photos)
    for entry in entries:
        if namesakes := finder.namesakes(entry.file):
            raise RetrievalError(
                f"{entry.where}: {entry.file!r} has the name of {namesakes[0]}, but another folder. Give the photos' "
                "own folders, or their names alone."
            )


def _match_plots(entries: list[_Entry], photos: list[Photo]) -> dict[str, list[_Entry]]:
    rows: dict[str, list[_Entry]] = defaultdict(list)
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


def _rows_of_site(photo: Path, rows: list[_Entry]) -> list[_Entry]:
    sites = list(dict.fromkeys(row.fields["region"] for row in rows if "region" in row.fields))
    if len(sites) < 2:
        return rows
    if len(named := sites_in_path(photo, sites)) != 1:
        raise RetrievalError(
            f"{rows[0].where}: the sites {sites[0]} and {sites[1]} both have a plot {rows[0].plot}, and {photo} does "
            "not say which it shows. Put it in a folder named for its site, or give the sheet a `file` column."
        )
    return [row for row in rows if row.fields.get("region") in (None, *named)]


def _rows_of_visit(photo: Path, rows: list[_Entry], spans_years: bool) -> list[_Entry]:
    days = list(dict.fromkeys(row.date for row in rows if row.date))
    if not days or (len(days) == 1 and not spans_years):
        return rows
    filed = date_in_path(photo, rows[0].plot)
    fitting = nearest_dates(filed, days) if filed else days
    taken = _taken(photo) if len(fitting) > 1 else ""
    fitting = nearest_dates(taken, fitting) if taken else fitting
    if len(fitting) != 1:
        known = f"is of {taken or filed}" if taken or filed else "has no date of its own"
        raise RetrievalError(
            f"{rows[0].where}: the plot {rows[0].plot} has rows for {', '.join(days)}, and {photo} {known}. Give its "
            f"visit a row, put it in a folder named for its date, such as {days[-1]}, or add a `file` column."
        )
    return [row for row in rows if row.date in ("", *fitting)]


def _taken(photo: Path) -> str:
    try:
        with opened(read_file(photo)) as image:
            return read_capture(image).date or ""
    except PhotoError:
        return ""


def _fill(photo: Photo, rows: list[_Entry], headings: list[str]) -> None:
    fields: dict[str, Any] = {}
    for row in rows:
        for name, value in row.fields.items():
            if fields.setdefault(name, value) != value:
                raise RetrievalError(f"{row.where}: {row.file or row.plot} has an earlier row with another {name}.")
    # The camera knows the day where the sheet gives only the year.
    if 0 < len(fields.get("date", "")) < 10 and (taken := _taken(Path(photo.path))).startswith(fields["date"]):
        fields["date"] = taken
    for name, value in fields.items():
        setattr(photo, name, value)
    if rows:
        values = {heading: dict.fromkeys(row.text.get(heading, "") for row in rows) for heading in headings}
        photo.sheet_columns = {heading: "; ".join(filter(None, own)) for heading, own in values.items()}
