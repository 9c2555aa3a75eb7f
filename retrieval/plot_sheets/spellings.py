"""One spelling for a heading that several plot sheets share."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence


def shared_spellings(tables: Iterable[Sequence[str]]) -> dict[str, str]:
    """Each heading of these tables, with the spelling of the first table that has it.

    Headings that stand side by side in one table, as `N` and `n` may, are different columns everywhere.
    """
    distinct = list(dict.fromkeys(map(tuple, tables)))
    repeated = {key for headings in distinct for key, count in Counter(map(_key, headings)).items() if count > 1}
    first: dict[str, str] = {}
    return {
        heading: heading if _key(heading) in repeated else first.setdefault(_key(heading), heading)
        for headings in distinct
        for heading in headings
    }


def _key(heading: str) -> str:
    """Units and signs stay, since a height in cm and one in mm must not share a column."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", heading).casefold())
