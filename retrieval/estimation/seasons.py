"""Which visits of two years are of the same season."""

from collections.abc import Set
from datetime import date
from functools import lru_cache

SEASON_DAYS = 45
DAYS_OF_A_VISIT = 7


def same_season(first: Set[str], second: Set[str], only_nearest: bool) -> tuple[set[str], set[str]]:
    """The dates of each side that have a partner on the other, at most `SEASON_DAYS` apart in the calendar.

    With `only_nearest`, a date whose partner has a nearer one is left out too.
    """
    gaps = {(before, after): calendar_gap(before, after) for before in first for after in second}
    pairs = [pair for pair, gap in gaps.items() if gap <= SEASON_DAYS]
    if only_nearest:
        nearest_after = {before: min(gaps[before, after] for after in second) for before in first}
        nearest_before = {after: min(gaps[before, after] for before in first) for after in second}
        pairs = [
            (before, after)
            for before, after in pairs
            if gaps[before, after] <= min(nearest_after[before], nearest_before[after]) + DAYS_OF_A_VISIT
        ]
    return {before for before, _ in pairs}, {after for _, after in pairs}


def calendar_gap(first: str, second: str) -> int:
    """In days, whatever the years. A date with no month fits any season."""
    if min(len(first), len(second)) < len("2025-06"):
        return 0
    days = abs(_day_of_year(first) - _day_of_year(second))
    return min(days, 366 - days)


@lru_cache(maxsize=4096)
def _day_of_year(text: str) -> int:
    return date(2000, int(text[5:7]), int(text[8:10] or 15)).timetuple().tm_yday
