"""A summary as tables, in files and in the terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from retrieval.base.overwriting import Output
from retrieval.estimation.summary import CHANGE_COLUMNS, FIRST_RECORD_COLUMNS, MEANINGS, Community, Row, Summary
from retrieval.inputs.tables import csv_bytes
from retrieval.outputs.chart import chart_svg
from retrieval.outputs.sheets import workbook

CONTRASTS_TITLE = "How much more one group changed than another"
_PRINTED_ROWS = 20  # of a list of species
_KINDS = {
    "Plots": "table of changes",
    "Contrasts": "table of contrasts",
    "Notes": "table of notes",
    "Diversity": "table of diversity",
    "Turnover": "table of turnover",
    "Visits": "table of visits",
    "Gains and losses": "table of gains and losses",
    "First records": "table of first records",
}


class SummaryTable(NamedTuple):
    headings: list[str]
    rows: list[list[object]]

    @classmethod
    def of(cls, rows: Sequence[Row], measure: str = "cover") -> "SummaryTable":
        """`measure` is what the rows' `cover` is."""
        renamed = {"cover": measure, "map_cover": f"map_{measure}"}
        return cls([renamed.get(key, key) for key in rows[0]], [list(row.values()) for row in rows])

    @classmethod
    def under(cls, headings: Sequence[str], rows: Sequence[Row]) -> "SummaryTable":
        """These columns alone, of any number of rows. A list of photos becomes one cell."""
        cells = ([row[heading] for heading in headings] for row in rows)
        return cls(
            list(headings), [["; ".join(cell) if isinstance(cell, list) else cell for cell in row] for row in cells]
        )

    def as_text(self, decimals: int = 1) -> "SummaryTable":
        return SummaryTable(self.headings, [[_cell_text(cell, decimals) for cell in row] for row in self.rows])


def tables_of(summary: Summary) -> dict[str, SummaryTable]:
    """The means or changes, and any differences in changes, by the names of their sheets."""
    tables = {"Summary": SummaryTable.of(summary.rows, "change" if summary.is_change else "cover")}
    return tables | ({"Contrasts": SummaryTable.of(summary.contrasts, "difference")} if summary.contrasts else {})


def diversity_tables(summary: Summary) -> dict[str, SummaryTable]:
    """The groups' richness and diversity, and their turnover, by the names of their sheets."""
    rows = {"Diversity": summary.diversity, "Turnover": summary.turnover}
    return {name: SummaryTable.of(found) for name, found in rows.items() if found}


def diversity_title(name: str, summary: Summary) -> str:
    """For one of `diversity_tables`."""
    if name == "Turnover":
        return "Turnover between years"
    return "Change in richness and diversity" if summary.is_change else "Mean richness and diversity"


def _community_tables(community: Community) -> dict[str, SummaryTable]:
    """An empty list is written too, so that it takes the place of one that has since been checked."""
    tables = {"Visits": SummaryTable.of(community.visits)} if community.visits else {}
    if community.has_several_years:
        tables["Gains and losses"] = SummaryTable.under(CHANGE_COLUMNS, community.gains_and_losses)
        tables["First records"] = SummaryTable.under(FIRST_RECORD_COLUMNS, community.first_records)
    return tables


def write_summary(summary: Summary, out: Path | None, chart: Path | None = None, force: bool = False) -> list[Path]:
    """A workbook has a sheet for each table and one for the notes. Beside `NAME.csv` they are files of their own."""
    files = {Output(chart, "chart", force): chart_svg(summary).encode()} if chart else {}
    if out:
        tables = tables_of(summary) | ({"Plots": SummaryTable.of(summary.changes)} if summary.changes else {})
        tables |= diversity_tables(summary) | _community_tables(summary.community)
        sheets = {name: [list[object](table.headings), *table.rows] for name, table in tables.items()}
        notes = [MEANINGS, *summary.notes, *summary.community.notes, f"Methods: {summary.methods}"]
        sheets["Notes"] = [[note] for note in ("notes", *notes)]
        if out.suffix.lower() == ".xlsx":
            files[Output(out, "summary", force)] = workbook(sheets)
        else:
            files[Output(out, "summary", force)] = csv_bytes(sheets.pop("Summary"))
            for name, rows in sheets.items():
                path = out.with_stem(f"{out.stem}-{name.lower().replace(' ', '-')}")
                files[Output(path, _KINDS[name], force)] = csv_bytes(rows)
    for file in files:
        file.check()
    for file, content in files.items():
        file.write(content)
    return [file.path for file in files]


def summary_text(summary: Summary) -> str:
    first, *contrasts = map(_aligned, tables_of(summary).values())
    lines = [first, *(f"\n{CONTRASTS_TITLE}:\n{table}\n" for table in contrasts), MEANINGS, *summary.notes]
    for name, table in diversity_tables(summary).items():
        lines.append(f"\n{diversity_title(name, summary)}:\n{_aligned(table, decimals=2)}")
    community = summary.community
    lines += _first_rows("First records", ["species", "plot", "date", "status"], community.first_records)
    change_columns = ["plot", "earlier_date", "date", "species", "change", "status"]
    lines += _first_rows("Gains and losses", change_columns, community.gains_and_losses)
    return "\n".join([*lines, *community.notes])


def _first_rows(title: str, headings: Sequence[str], rows: Sequence[Row]) -> list[str]:
    """The sure ones first."""
    if not rows:
        return []
    shown = sorted(rows, key=lambda row: row["status"] != "sure")[:_PRINTED_ROWS]
    rest = [f"There are {len(rows):,} in all, and --out writes every one."] if len(rows) > len(shown) else []
    return [f"\n{title}:\n{_aligned(SummaryTable.under(headings, shown))}", *rest]


def _aligned(table: SummaryTable, decimals: int = 1) -> str:
    """`tabulate` would take many seconds over a summary by plot."""
    columns = [
        [_cell_text(cell, decimals) for cell in column] for column in zip(table.headings, *table.rows, strict=True)
    ]
    widths = [max(map(len, column)) for column in columns]
    line = "  ".join(f"{{:{width}}}" for width in widths)
    headings, *rows = (line.format(*cells).rstrip() for cells in zip(*columns, strict=True))
    return "\n".join([headings, "  ".join("-" * width for width in widths), *rows])


def _cell_text(cell: object, decimals: int) -> str:
    return f"{cell:z.{decimals}f}" if isinstance(cell, float) else "" if cell is None else str(cell)
