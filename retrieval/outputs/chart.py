"""A summary as a chart, narrow enough to be read on a phone."""

from math import ceil, floor, log10
from textwrap import wrap
from typing import NamedTuple

from retrieval.estimation.summary import Row, Summary
from retrieval.outputs.html import rendered

_CHARTED_NAMES = 14
_WIDTH, _PADDING, _TEXT_LINE, _DOT_LINE = 380, 16, 17, 12
_LETTERS_A_LINE = 50
# Told apart with any kind of colour vision. The legend and the bars keep one order, for more groups than colours.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
_MOST_GROUPS = 2 * len(_COLOURS)


class _Dot(NamedTuple):
    x: float
    left: float
    right: float
    y: float
    colour: str
    is_margin: bool


def chart_svg(summary: Summary) -> str:
    """A dot for each mean, and a line from low to high. Where there is no interval, a dotted line shows the margin."""

    def group_of(row: Row) -> str:
        return ", ".join(str(row[column]) or "(blank)" for column in summary.columns)

    def ends(row: Row) -> tuple[float, float]:
        if row["low"] is not None:
            return row["low"], row["high"]
        margin = row["margin"] or 0
        least = -100 if summary.is_change else 0
        return max(row["cover"] - margin, least), min(row["cover"] + margin, 100)

    all_groups = list(dict.fromkeys(map(group_of, summary.rows)))
    groups = all_groups[:_MOST_GROUPS]
    sizes: dict[str, float] = {}  # each name's largest figure
    for row in summary.rows:
        sizes[row["species"]] = max(sizes.get(row["species"], 0), abs(row["cover"]))
    largest = sorted(sizes, key=lambda name: -sizes[name])[:_CHARTED_NAMES]
    names = [name for name in sizes if name in largest]
    rows = [row for row in summary.rows if row["species"] in names and group_of(row) in groups]
    ticks = _ticks(min(0, *(ends(row)[0] for row in rows)), max(1, *(ends(row)[1] for row in rows)))
    legend = groups if summary.columns else []
    top = 8 + _TEXT_LINE * len(legend)
    band = _TEXT_LINE + _DOT_LINE * len(groups) + 8

    def x_of(value: float) -> float:
        return round(_PADDING + (_WIDTH - 2 * _PADDING) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    def colour_of(group: str) -> str:
        return _COLOURS[groups.index(group) % len(_COLOURS)]

    def dot_of(row: Row) -> _Dot:
        group = group_of(row)
        low, high = ends(row)
        y = top + band * names.index(row["species"]) + _TEXT_LINE + _DOT_LINE * (groups.index(group) + 0.8)
        return _Dot(x_of(row["cover"]), x_of(low), x_of(high), round(y, 1), colour_of(group), row["low"] is None)

    measure = "Change in cover, percentage points" if summary.is_change else "Cover, %"
    remarks = {
        "Lines are 95% intervals.": any(row["low"] is not None for row in rows),
        "A dotted line is only the error of measuring.": any(row["low"] is None and row["margin"] for row in rows),
        f"It shows {len(groups)} of {len(all_groups):,} groups.": len(groups) < len(all_groups),
        f"It shows the largest {len(names)} of {len(sizes):,} rows.": len(names) < len(sizes),
    }
    caption = " ".join([*(remark for remark, applies in remarks.items() if applies), *summary.notes])
    return rendered(
        "chart.svg",
        width=_WIDTH,
        padding=_PADDING,
        line=_TEXT_LINE,
        top=top,
        bottom=top + band * len(names),
        band=band,
        names=list(map(_shortened, names)),
        legend=[(_shortened(group), colour_of(group)) for group in legend],
        ticks=[(f"{value:g}", x_of(value)) for value in ticks],
        dots=list(map(dot_of, rows)),
        title=measure,
        caption=wrap(caption, _LETTERS_A_LINE),
    )


def _ticks(least: float, most: float) -> list[float]:
    unit = 10 ** floor(log10((most - least) / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (most - least) / (unit * factor) <= 7)
    return [step * number for number in range(floor(least / step), ceil(most / step) + 1)]


def _shortened(text: str) -> str:
    return text if len(text) <= _LETTERS_A_LINE else f"{text[: _LETTERS_A_LINE - 1]}…"
