"""Relevés, which are visits with their species, as rows and columns."""

import io
import json
from collections.abc import Mapping, Sequence
from typing import Literal

import xlsxwriter

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.decisions.cover_scale import CLASS_PERCENTS
from retrieval.inputs.names import rank_of
from retrieval.outputs.positions import Position, Positions
from retrieval.survey.records import Record, Releve

Rows = list[list[object]]
Values = Literal["presence", "cover", "braun-blanquet"]
TRACE = CLASS_PERCENTS["r"]  # for a species that is present and has no cover to show, which must not read as absent

_VISIT_HEADINGS = ("plot", "date", *Position._fields, "area")
_RECORD_HEADINGS = (
    "species",
    "rank",
    "species_id",
    "genus",
    "family",
    "identified_by",
    "reviewer",
    "reviewed_at",
    "score",
    "cover",
)
_REVIEW_HEADINGS = ("review_finished", "reviewed_species", "machine_only_species")
_MOST_COLUMNS = 16_384
_PARTS_OF_CLASS_2 = ("2m", "2a", "2b")


def _visit_cells(releve: Releve, positions: Positions) -> list[object]:
    visit = releve.visit
    return [visit.plot, visit.date, *positions.of(visit), visit.area]


def _photo_ids(releve: Releve) -> str:
    return "; ".join(photo.quadrat_id for photo in releve.visit.photos if photo.is_scored)


def _record_cells(record: Record) -> list[object]:
    taxon = record.taxon
    naming = [taxon.name, rank_of(taxon.name), taxon.species_id, taxon.genus, taxon.family]
    review = [record.identified_by, record.reviewer, record.reviewed_at]
    return [*naming, *review, record.score, record.cover and record.cover.percent]


def long_table(releves: Sequence[Releve], positions: Positions) -> Rows:
    """A visit with no species keeps one row, so that it is not taken for one never made."""
    headings = ["quadrat_id", *_RECORD_HEADINGS, *_VISIT_HEADINGS, "cover_class", "cover_source", "photos"]
    rows: Rows = [[*headings, "field_estimate"]]
    for releve in releves:
        visit = _visit_cells(releve, positions)
        photos = _photo_ids(releve)
        for record in releve.records:
            cover = [record.cover.cover_class, record.cover.source] if record.cover else [None, None]
            rows.append(
                [releve.visit.id, *_record_cells(record), *visit, *cover, photos, releve.field_estimate(record)]
            )
        if not releve.records:
            rows.append([releve.visit.id, *[None] * len(_RECORD_HEADINGS), *visit, None, None, photos, None])
    has_estimates = any(row[-1] is not None for row in rows[1:])
    return rows if has_estimates else [row[:-1] for row in rows]


def plot_table(releves: Sequence[Releve], positions: Positions) -> Rows:
    """A row for each visit: its place, its review, its total cover, the sheet's columns and what is no species."""
    fixed = ["quadrat_id", *_VISIT_HEADINGS, *_REVIEW_HEADINGS, "region", "photos", "total_cover", "bare_ground"]
    from_sheet = list(dict.fromkeys(heading for releve in releves for heading in releve.visit.sheet_columns))
    other_covers = [releve.other_cover for releve in releves]
    other_names = sorted({name for cover in other_covers for name in cover})
    sheet_headings = [f"{heading} (sheet)" if heading.lower() in fixed else heading for heading in from_sheet]
    rows: Rows = [[*fixed, *sheet_headings, *(f"cover of {name}" for name in other_names)]]
    for releve, cover in zip(releves, other_covers, strict=True):
        visit = releve.visit
        reviewed = sum(record.is_reviewed for record in releve.records)
        row = [visit.id, *_visit_cells(releve, positions)]
        row += [releve.is_finished, reviewed, len(releve.records) - reviewed]
        row += [visit.region, _photo_ids(releve), releve.total_cover, releve.bare_ground]
        row += map(visit.sheet_columns.get, from_sheet)
        row += [None if releve.total_cover is None else cover.get(name, 0) for name in other_names]
        rows.append(row)
    return rows


def geojson(releves: Sequence[Releve], positions: Positions) -> bytes:
    """A point for each visit, with its row of the plot table and each species' cover. Some may have no geometry."""
    headings, *rows = plot_table(releves, positions)
    names, covers = _by_species(releves, "cover")
    features = []
    for releve, row, cover in zip(releves, rows, covers, strict=True):
        latitude, longitude, _ = positions.of(releve.visit)
        geometry = None if latitude is None else {"type": "Point", "coordinates": [longitude, latitude]}
        properties = dict(zip(map(str, headings), row, strict=True))
        for name, value in zip(names, cover, strict=True):
            properties.setdefault(name, value or 0)
        features.append({"type": "Feature", "geometry": geometry, "properties": properties})
    return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False).encode()


def value_of(record: Record, values: Values) -> float | str:
    """A record's cell in a matrix: 1, its percent cover, or its Braun-Blanquet class."""
    if values == "presence":
        return 1
    if values == "cover":
        return max(record.cover.percent, TRACE) if record.cover else TRACE
    return record.cover.cover_class if record.cover else "+"


def _as_number(value: float | str) -> float:
    """vegan takes numbers only: the classes r and + become 0.1 and 0.5, and 2m, 2a and 2b become 2."""
    if isinstance(value, str):
        return int(value[0]) if value[0].isdigit() else CLASS_PERCENTS[value]
    return value


def _by_species(releves: Sequence[Releve], values: Values) -> tuple[list[str], list[list[float | str | None]]]:
    """The species' names, and each relevé's value for each of them."""
    names = {record.taxon.key: record.taxon.name for releve in releves for record in releve.records}
    by_visit = [{record.taxon.key: value_of(record, values) for record in releve.records} for releve in releves]
    keys = sorted(names)
    return [names[key] for key in keys], [list(map(values_by_key.get, keys)) for values_by_key in by_visit]


def matrix(releves: Sequence[Releve], values: Values) -> Rows:
    """Visits in rows and species in columns."""
    names, cells = _by_species(releves, values)
    rows: Rows = [["quadrat_id", *names]]
    for releve, row in zip(releves, cells, strict=True):
        rows.append([releve.visit.id, *(_as_number(cell or 0) for cell in row)])
    return rows


def turboveg_table(releves: Sequence[Releve], values: Values, positions: Positions) -> Rows:
    """Visits in columns. The plot data stands above the species, since Turboveg 3 takes both from one sheet.

    An absence is an empty cell, since Turboveg reads 0 as a cover.
    """
    names, cells = _by_species(releves, values)
    if values == "braun-blanquet":
        cells = _in_one_scale(cells)
    plot_data = zip(*plot_table(releves, positions), strict=True)
    heading = ["species", *(releve.visit.id for releve in releves)]
    return list(map(list, [*plot_data, heading, *zip(names, *cells, strict=True)]))


def _in_one_scale(cells: list[list[float | str | None]]) -> list[list[float | str | None]]:
    """Turboveg has an old Braun-Blanquet scale with a class 2, and a new one that has only its parts."""
    classes = {cell for row in cells for cell in row}
    is_new = "2" not in classes and not classes.isdisjoint(_PARTS_OF_CLASS_2)
    log.info("Import the table into Turboveg with the scale Braun/Blanquet (%s).", "new" if is_new else "old")
    return cells if is_new else [["2" if cell in _PARTS_OF_CLASS_2 else cell for cell in row] for row in cells]


def workbook(sheets: Mapping[str, Rows]) -> bytes:
    """An xlsx file with a sheet for each title. The first row of each is its headings."""
    content = io.BytesIO()
    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(content, options) as book:
        bold = book.add_format({"bold": True})
        for title, rows in sheets.items():
            if len(rows[0]) > _MOST_COLUMNS:
                raise RetrievalError(f"The sheet {title!r} is wider than xlsx allows. Export CSV instead.")
            sheet = book.add_worksheet(title)
            # Left to itself, the writer takes "{=...}" for a formula whatever its options say.
            sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row, None if number else bold)
            sheet.freeze_panes(1, 1)
            sheet.autofit()
    return content.getvalue()
