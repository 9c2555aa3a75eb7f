"""What the cells of a field list's cover column mean. The column as a whole tells 3% from class 3."""

import re
from collections.abc import Mapping
from functools import lru_cache

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.decisions.cover_scale import CLASS_PERCENTS, SCALES, Scale
from retrieval.inputs.cells import is_blank, plain_number
from retrieval.inputs.headings import heading_words

_WORDS_OF_ABSENCE = {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "\N{MIDDLE DOT}", "no", "n", "false", "absent"}
_WORDS_OF_PRESENCE = {"x", "yes", "y", "true", "present", "p", "*", "\N{CHECK MARK}"}
_TRACES = {"r": CLASS_PERCENTS["r"], **dict.fromkeys(("+", "t", "tr", "trace"), CLASS_PERCENTS["+"])}
_SCALE_WORDS = {"braun": "braun-blanquet", "bb": "braun-blanquet", "bl": "braun-blanquet"}
_SCALE_WORDS |= {"braunblanquet": "braun-blanquet", **{name: name for name in SCALES}}
_SAYS_PERCENT = re.compile(r"%|perc|pct|prozent|pourcent", re.IGNORECASE)


@lru_cache(maxsize=4096)  # a matrix has millions of cells, and few different ones
def is_absence(cell: str) -> bool:
    return cell.casefold() in _WORDS_OF_ABSENCE or _percent(cell) == 0


def could_be_cover(cell: str) -> bool:
    """Or a sign of presence or absence."""
    is_class = any(scale.class_named(cell) for scale in SCALES.values())
    is_sign = cell.casefold() in _WORDS_OF_ABSENCE | _WORDS_OF_PRESENCE | _TRACES.keys()
    return is_class or is_sign or ((percent := _percent(cell)) is not None and 0 <= percent <= 100)


def names_a_scale(text: str) -> bool:
    return bool(_scale_named(text) or _SAYS_PERCENT.search(text))


def _scale_named(text: str) -> Scale | None:
    return next((SCALES[_SCALE_WORDS[word]] for word in heading_words(text) if word in _SCALE_WORDS), None)


def _percent(cell: str) -> float | None:
    """`<1` is half of that, and `5-10` the middle."""
    bare = cell.replace("%", "").strip()
    if bare.startswith("<") and (most := plain_number(bare[1:])) is not None:
        return most / 2
    low, _, high = (plain_number(part) for part in bare.replace("\N{EN DASH}", "-").partition("-"))
    return (low + high) / 2 if low is not None and high is not None and low < high else plain_number(bare)


def read_covers(cells: Mapping[str, str], heading: str) -> tuple[dict[str, float], str]:
    """The percentage that each text means, and the scale in words. `cells` has each text, and where it first is.

    `heading` is whatever may name the scale. Where nothing does and the cells leave it open, there are no percentages.
    """
    absences = {cell: 0.0 for cell in cells if is_absence(cell)}
    given = [cell for cell in cells if not (is_blank(cell) or cell in absences)]
    given = [cell for cell in given if cell.casefold() not in _WORDS_OF_PRESENCE]
    if scale := _scale_named(heading):
        return absences | _classes(given, scale, cells), scale.title
    if unread := [cell for cell in given if _percent(cell) is None and not could_be_cover(cell)]:
        log.warning("%s: %r is no percentage or class, so only presence counts there.", cells[unread[0]], unread[0])
    given = [cell for cell in given if cell not in unread]
    numbers = {cell: percent for cell in given if (percent := _percent(cell)) is not None}
    if not _SAYS_PERCENT.search(" ".join([heading, *given])):
        if set(numbers.values()) <= {1} and len(numbers) == len(given):
            return {}, "presence"
        scales = [scale for scale in SCALES.values() if all(map(scale.class_named, given))]
        if scale := _evident_scale(scales, {cell.casefold() for cell in given if cell not in numbers}):
            return absences | _classes(given, scale, cells), scale.title
        if scales or max(numbers.values(), default=0) <= 1 or {"class", "code"} & set(heading_words(heading)):
            log.warning(
                "%s: the cover may be percent, shares or classes, so only presence is scored. Name its scale in the "
                "heading, as in `cover (%%)` or `cover (Domin)`, or in a matrix's top left cell.",
                cells[given[0]],
            )
            return {}, "presence"
    if impossible := [cell for cell, percent in numbers.items() if not 0 <= percent <= 100]:
        raise RetrievalError(f"{cells[impossible[0]]}: a cover of {impossible[0]} is not from 0 to 100 percent.")
    traces = {cell: _TRACES[cell.casefold()] for cell in given if cell.casefold() in _TRACES}
    if classes := [cell for cell in given if cell not in numbers and cell not in traces]:
        raise RetrievalError(
            f"{cells[classes[0]]}: {classes[0]!r} is a class, but other covers are percentages. Use one scale, or add "
            "a column `scale` that names each row's."
        )
    return absences | traces | numbers, "percent"


def _evident_scale(scales: list[Scale], symbols: set[str]) -> Scale | None:
    """Numbers fit many scales, and a sign for a trace also stands among percentages."""
    if symbols and SCALES["braun-blanquet"] in scales:
        return SCALES["braun-blanquet"]
    return scales[0] if len(scales) == 1 and symbols - _TRACES.keys() else None


def _classes(given: list[str], scale: Scale, cells: Mapping[str, str]) -> dict[str, float]:
    percents = {}
    for cell in given:
        if (name := scale.class_named(cell)) is None:
            raise RetrievalError(f"{cells[cell]}: {cell!r} is not a {scale.title} class: {', '.join(scale.classes)}.")
        percents[cell] = scale.classes[name]
    return percents
