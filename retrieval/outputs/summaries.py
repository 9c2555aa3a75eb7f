"""A summary as a table, as text for the terminal and as a chart."""

from collections.abc import Sequence
from math import ceil, floor, log10
from pathlib import Path

from retrieval.base.overwriting import Output
from retrieval.estimation.summary import Row, Summary
from retrieval.inputs.tables import csv_bytes
from retrieval.outputs.html import rendered
from retrieval.outputs.sheets import workbook
from retrieval.outputs.tables import text_table

MEANINGS = (
    "The margin is the 95% error of measuring these photos. Low and high take the plots as a sample, and are what a "
    "paper quotes."
)
_CHARTED_NAMES, _LEFT, _WIDTH, _LINE, _NAME_LETTERS = 14, 190, 500, 12, 28
# Told apart with any kind of colour vision. The legend and the bars keep one order, for more groups than colours.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
_MOST_GROUPS = 2 * len(_COLOURS)


def _table(rows: Sequence[Row]) -> list[list[object]]:
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def write_summary(summary: Summary, out: Path | None, chart: Path | None = None, force: bool = False) -> list[Path]:
    """Each plot's change goes on a second sheet, or beside a CSV file as `NAME-plots.csv`."""
    files = {Output(chart, "chart", force): chart_svg(summary).encode()} if chart else {}
    if out and out.suffix.lower() == ".xlsx":
        sheets = {"Summary": _table(summary.rows)} | ({"Plots": _table(summary.changes)} if summary.changes else {})
        notes: list[list[object]] = [[note] for note in ("notes", MEANINGS, *summary.notes)]
        files[Output(out, "summary", force)] = workbook(sheets | {"Notes": notes})
    elif out:
        files[Output(out, "summary", force)] = csv_bytes(_table(summary.rows))
        if summary.changes:
            companion = Output(out.with_stem(f"{out.stem}-plots"), "table of changes", force)
            files[companion] = csv_bytes(_table(summary.changes))
    for file in files:
        file.check()
    for file, content in files.items():
        file.write(content)
    return [file.path for file in files]


def summary_text(summary: Summary) -> str:
    headings, *rows = _table(summary.rows)
    cells = [
        [f"{cell:.1f}" if isinstance(cell, float) else "" if cell is None else cell for cell in row] for row in rows
    ]
    names = {"cover": "change", "map_cover": "map's change"} if summary.is_change else {"map_cover": "map's cover"}
    return "\n".join([text_table(cells, [names.get(str(one), str(one)) for one in headings]), MEANINGS, *summary.notes])


def chart_svg(summary: Summary) -> str:
    """A dot for each mean, and a line from low to high. A group of one plot shows its margin instead."""

    def group_of(row: Row) -> str:
        return ", ".join(str(row[column]) or "(blank)" for column in summary.columns)

    def ends(row: Row) -> tuple[float, float]:
        margin = row["margin"] or 0
        return (row["cover"] - margin, row["cover"] + margin) if row["low"] is None else (row["low"], row["high"])

    all_groups, sizes = list(dict.fromkeys(map(group_of, summary.rows))), dict[str, float]()
    groups = all_groups[:_MOST_GROUPS]
    for row in summary.rows:
        sizes[row["species"]] = max(sizes.get(row["species"], 0), abs(row["cover"]))
    largest = sorted(sizes, key=lambda name: -sizes[name])[:_CHARTED_NAMES]
    names = [name for name in sizes if name in largest]
    rows = [row for row in summary.rows if row["species"] in names and group_of(row) in groups]
    least, most = min(0, *(ends(row)[0] for row in rows)), max(1, *(ends(row)[1] for row in rows))
    unit = 10 ** floor(log10((most - least) / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (most - least) / (unit * factor) <= 8)
    ticks = [step * number for number in range(floor(least / step), ceil(most / step) + 1)]
    top, band = 16 + 18 * len(groups) * bool(summary.columns), _LINE * len(groups) + 12

    def x_of(value: float) -> float:
        return round(_LEFT + _WIDTH * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    def colour_of(group: str) -> str:
        return _COLOURS[groups.index(group) % len(_COLOURS)]

    dots = [
        (
            *map(x_of, (row["cover"], *ends(row))),
            top + band * names.index(row["species"]) + _LINE * (groups.index(group_of(row)) + 1),
            colour_of(group_of(row)),
        )
        for row in rows
    ]
    measure = "Change in cover, percentage points" if summary.is_change else "Cover, %"
    remarks = ["error of the map unmeasured"] * any(
        row["margin"] is None and row["map_cover"] is not None for row in rows
    )
    remarks += [f"{len(groups)} of {len(all_groups)} groups"] * (len(groups) < len(all_groups))
    return rendered(
        "chart.svg",
        left=_LEFT,
        right=_LEFT + _WIDTH,
        top=top,
        bottom=top + band * len(names),
        band=band,
        names=[name if len(name) <= _NAME_LETTERS else f"{name[: _NAME_LETTERS - 1]}…" for name in names],
        legend=[(group, colour_of(group)) for group in groups if summary.columns],
        ticks=[(f"{value:g}", x_of(value)) for value in ticks],
        dots=dots,
        title="; ".join([f"{measure}, with 95% intervals", *remarks]),
    )
