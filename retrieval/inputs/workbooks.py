"""Spreadsheets and dBase files as sheets of text."""

import struct
from datetime import datetime, time
from pathlib import Path
from typing import Any

from retrieval.base.errors import RetrievalError
from retrieval.base.files import text_encoding

Grid = list[list[str]]


def read_workbook(path: Path) -> dict[str, Grid]:
    """Each sheet that a person sees on opening the file, by name."""
    if path.suffix.lower() == ".dbf":
        return {path.stem: _read_dbase(path)}
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        can_merge = path.suffix.lower() != ".ods"
        return {
            sheet.name: _sheet_rows(book.get_sheet_by_name(sheet.name, load_merged_cells=can_merge))
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        }
    except CalamineError as error:
        raise RetrievalError(f"{path} can't be read as a spreadsheet: {error}.") from error


def _sheet_rows(sheet: Any) -> Grid:
    rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    # A plot's name is often one cell merged down all of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _read_dbase(path: Path) -> Grid:
    from dbfread import DBF

    try:
        table = DBF(str(path), ignorecase=False, ignore_missing_memofile=True, char_decode_errors="replace")
        if table.encoding == "ascii":  # the file names no code page
            table.encoding = text_encoding(path.read_bytes()[table.header.headerlen :])
        if path.stat().st_size < table.header.headerlen + table.header.numrecords * table.header.recordlen:
            raise ValueError("it is cut short, or is another kind of file")
        return [table.field_names, *([_cell_text(cell) for cell in record.values()] for record in table)]
    except (ValueError, struct.error) as error:
        raise RetrievalError(f"{path} can't be read as a dBase table: {error}.") from error


def _cell_text(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell)
