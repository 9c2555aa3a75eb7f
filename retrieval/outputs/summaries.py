"""A summary as tables, in files and in the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from retrieval.base.overwriting import Output
from retrieval.estimation.summary import MEANINGS, Row, Summary
from retrieval.inputs.tables import csv_bytes
from retrieval.outputs.chart import chart_svg
from retrieval.outputs.sheets import workbook

CONTRASTS_TITLE = "How much more one group changed than another"


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[object]]

    @classmethod
    def of(cls, rows: Sequence[Row], measure: str = "cover") -> "Table":
        """`measure` is what the rows' `cover` is."""
        renamed = {"cover": measure, "map_cover": f"map_{measure}"}
        return cls([renamed.get(key, key) for key in rows[0]], [list(row.values()) for row in rows])

    def as_text(self) -> "Table":
        """With one decimal."""
        return Table(self.headings, [list(map(_cell_text, row)) for row in self.rows])


def tables_of(summary: Summary) -> dict[str, Table]:
    """The means or changes, and any differences in changes, by the names of their sheets."""
    tables = {"Summary": Table.of(summary.rows, "change" if summary.is_change else "cover")}
    return tables | ({"Contrasts": Table.of(summary.contrasts, "difference")} if summary.contrasts else {})


def write_summary(summary: Summary, out: Path | None, chart: Path | None = None, force: bool = False) -> list[Path]:
    """A workbook has a sheet for each table and one for the notes. Beside `NAME.csv` they are files of their own."""
    files = {Output(chart, "chart", force): chart_svg(summary).encode()} if chart else {}
    if out:
        tables = tables_of(summary) | ({"Plots": Table.of(summary.changes)} if summary.changes else {})
        sheets = {name: [list[object](table.headings), *table.rows] for name, table in tables.items()}
        sheets["Notes"] = [[note] for note in ("notes", MEANINGS, *summary.notes, f"Methods: {summary.methods}")]
        if out.suffix.lower() == ".xlsx":
            files[Output(out, "summary", force)] = workbook(sheets)
        else:
            files[Output(out, "summary", force)] = csv_bytes(sheets.pop("Summary"))
            kinds = {"Plots": "table of changes", "Contrasts": "table of contrasts", "Notes": "table of notes"}
            for name, rows in sheets.items():
                files[Output(out.with_stem(f"{out.stem}-{name.lower()}"), kinds[name], force)] = csv_bytes(rows)
    for file in files:
        file.check()
    for file, content in files.items():
        file.write(content)
    return [file.path for file in files]


def summary_text(summary: Summary) -> str:
    first, *contrasts = map(_aligned, tables_of(summary).values())
    return "\n".join([first, *(f"\n{CONTRASTS_TITLE}:\n{table}\n" for table in contrasts), MEANINGS, *summary.notes])


def _aligned(table: Table) -> str:
    """`tabulate` would take many seconds over a summary by plot."""
    columns = [list(map(_cell_text, column)) for column in zip(table.headings, *table.rows, strict=True)]
    widths = [max(map(len, column)) for column in columns]
    line = "  ".join(f"{{:{width}}}" for width in widths)
    headings, *rows = (line.format(*cells).rstrip() for cells in zip(*columns, strict=True))
    return "\n".join([headings, "  ".join("-" * width for width in widths), *rows])


def _cell_text(cell: object) -> str:
    return f"{cell:z.1f}" if isinstance(cell, float) else "" if cell is None else str(cell)
