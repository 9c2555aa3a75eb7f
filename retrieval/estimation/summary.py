"""The one result that the screen, the tables, the chart, the methods paragraph and the report all show."""

from dataclasses import dataclass, field
from typing import Any

Row = dict[str, Any]
FIGURES = ("species", "plots", "cover", "margin", "low", "high", "map_cover", "points", "unanswered", "note")
PLOT_FIGURES = ("plot", "species", "before", "after", "change", "unbiased_change", "map_change")
MEANINGS = (
    "The margin is the 95% error of measuring these photos. Low and high take the replicates as a sample, and are "
    "what a paper quotes."
)


@dataclass
class Summary:
    """Cover is in percent, and a change in percentage points. A figure that can't be given is None."""

    columns: list[str]  # those that name a row's group; with a change, its column is the last
    unit: str  # what a replicate is
    is_change: bool = False
    rows: list[Row] = field(default_factory=list)  # with the keys `columns` and FIGURES
    contrasts: list[Row] = field(default_factory=list)  # how much more one group changed than another; the same keys
    changes: list[Row] = field(default_factory=list)  # each replicate's own; with the keys `columns` and PLOT_FIGURES
    notes: list[str] = field(default_factory=list)
    methods: str = ""  # how these figures were made, for a paper
