"""The one result that the screen, the tables, the chart, the methods paragraph and the report all show."""

from dataclasses import dataclass, field
from typing import Any

from retrieval.inputs.headings import heading_key

Row = dict[str, Any]
FIGURES = (
    *("species", "plots", "replicates", "cover", "margin", "low", "high"),
    *("map_cover", "points", "unanswered", "note"),
)
MEASURE_FIGURES = ("measure", "plots", "replicates", "estimate", "low", "high", "percent_checked", "note")
TURNOVER_FIGURES = ("turnover", "sure_turnover", "gains", "sure_gains", "losses", "sure_losses")
CHANGE_COLUMNS = (
    *("visit", "plot", "date", "earlier_visit", "earlier_date", "species", "change", "status"),
    *("check_presence", "check_absence", "photo", "left", "top", "right", "bottom"),
)
FIRST_RECORD_COLUMNS = (
    *("species", "visit", "plot", "date", "status", "check_presence", "unchecked_visits"),
    *("photo", "left", "top", "right", "bottom"),
)
BETWEEN = "between"  # the column that names the two years of a turnover
PLOT_FIGURES = ("plot", "species", "before", "after", "change", "unbiased_change", "map_change")
MEANINGS = (
    "The margin is the 95% error of measuring these photos. Low and high take the replicates as a sample, and are "
    "what a paper quotes."
)


@dataclass
class Community:
    """The species of each visit, and those that came and went. The manual's page on turnover explains the keys."""

    visits: list[Row] = field(default_factory=list)  # richness, diversity, and turnover since the earlier visit
    gains_and_losses: list[Row] = field(default_factory=list)  # with the keys CHANGE_COLUMNS
    first_records: list[Row] = field(default_factory=list)  # with the keys FIRST_RECORD_COLUMNS
    notes: list[str] = field(default_factory=list)
    photos_of: dict[str, list[str]] = field(default_factory=dict)  # each visit's, by their ids

    @property
    def has_several_years(self) -> bool:
        return len({row["date"][:4] for row in self.visits if row["date"]}) > 1


@dataclass
class Summary:
    """Cover is in percent, and a change in percentage points. A figure that can't be given is None."""

    columns: list[str]  # those that name a row's group; with a change, its column is the last
    unit: str  # what a replicate is
    is_change: bool = False
    rows: list[Row] = field(default_factory=list)  # with the keys `columns` and FIGURES
    contrasts: list[Row] = field(default_factory=list)  # how much more one group changed than another; the same keys
    changes: list[Row] = field(default_factory=list)  # each replicate's own; with the keys `columns` and PLOT_FIGURES
    diversity: list[Row] = field(default_factory=list)  # means or changes; with the keys `columns` and MEASURE_FIGURES
    turnover: list[Row] = field(default_factory=list)  # means; with the keys `turnover_columns` and MEASURE_FIGURES
    community: Community = field(default_factory=Community)
    notes: list[str] = field(default_factory=list)  # on cover and the design
    methods: str = ""  # how these figures were made, for a paper

    @property
    def turnover_columns(self) -> list[str]:
        """Those that name a group in `turnover`."""
        return [*(column for column in self.columns if heading_key(column) != "year"), BETWEEN]
