"""The months of a field season, as people write them."""

import re
from collections.abc import Iterable

from retrieval.base.errors import RetrievalError

# Not the calendar module's, which follow the computer's language.
_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)


def parse_months(season: str | int | Iterable[int] | None) -> frozenset[int]:
    """From `May-Aug`, `11-2` or `4, 6, 9`. A range may run over New Year. No months means the whole year."""
    if season is None:
        return frozenset()
    text = str(season) if isinstance(season, str | int) else ",".join(map(str, season))
    months: set[int] = set()
    for part in re.findall(r"[^\s,;]+", re.sub(r"\s*[-\u2013\u2014]\s*|\s+to\s+", "-", text.lower())):
        ends = [_month(word) for word in part.split("-")]
        if len(ends) > 2 or not all(ends):
            raise RetrievalError(f"The field season {text!r} is not clear. Give months, as in May-Aug, 11-2 or 4,6,9.")
        first, last = ends[0], ends[-1]
        months.update((first - 1 + step) % 12 + 1 for step in range((last - first) % 12 + 1))
    return frozenset(months if len(months) < len(_NAMES) else ())


def _month(word: str) -> int:
    """0 for a word that is no month."""
    word = word.rstrip(".")
    for number, name in enumerate(_NAMES, 1):
        if word in (str(number), f"{number:02}") or (len(word) >= 3 and name.startswith(word)):
            return number
    return 0
