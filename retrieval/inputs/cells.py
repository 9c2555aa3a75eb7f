"""Numbers, positions, areas and dates as people type them. `where` names the cell in any error."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta

from retrieval.base.errors import RetrievalError
from retrieval.inputs.headings import heading_words

PLACE_LIMITS = {"latitude": (-90.0, 90.0), "longitude": (-180.0, 180.0), "altitude": (-500.0, 9000.0)}
_BLANKS = ("", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "?")
# What loggers and databases write for a number that nobody measured.
_NO_NUMBER = re.compile(r"(-999|-?9{4,})([.,][09]*)?")
_NUMBER = r"[+-]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][+-]?\d{1,2})?"
_DIGIT_GROUP = r"(?<=\d)[ '\u2019](?=\d{3})"
_SEXAGESIMAL = re.compile(
    rf"([NSEW]?) ?({_NUMBER})(?:[°º˚: ]+(?:({_NUMBER})(?:['\u2032\u2019\xb4: ]+"
    rf"(?:({_NUMBER})[\"'\u2032\u2019\u2033\u201d]*)?)?)?)? ?([NSEW]?)"
)
_WKT_POINT = re.compile(rf"(?i)(?:SRID=4326;)?POINT ?Z?M? ?\( ?({_NUMBER}) ({_NUMBER})(?: {_NUMBER}){{0,2}} ?\)")
# ODK follows the two with an altitude and an accuracy. Without decimals, they may be degrees and minutes.
_GEOPOINT = re.compile(rf"(-?\d+\.\d+ -?\d+\.\d+)(?: {_NUMBER}){{1,2}}")
_SIDES = {"north": "N", "south": "S", "east": "E", "west": "W", "n": "N", "s": "S", "e": "E", "w": "W"}
_METRES = {"m": 1.0, "mm": 0.001, "cm": 0.01, "dm": 0.1, "km": 1000.0, "ft": 0.3048, "feet": 0.3048}
_METRES |= dict.fromkeys(("metre", "metres", "meter", "meters"), 1.0)
_SQUARE_METRES = {"ha": 10_000.0, "sqm": 1.0, "qm": 1.0, "mq": 1.0, "sqft": 0.3048**2}
_ROMAN_MONTHS = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def is_blank(text: str) -> bool:
    return text.casefold() in _BLANKS


def whole_number(text: str) -> str:
    """An id as it was meant: pandas writes 1355868.0 in a column that has gaps."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", text)


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def plain_number(text: str) -> float | None:
    """With a decimal point or comma, or an exponent. None for any other text."""
    return _number(bare) if re.fullmatch(_NUMBER, bare := _plain(text)) else None


class Numbers:
    """Reads the numbers of some columns. The columns as a whole tell the decimal 1.500 from the thousands."""

    def __init__(self, cells: Iterable[str], what: str, most: float) -> None:
        self._what, self._most = what, most
        decimals = (cell for cell in cells if plain_number(cell) is not None and not self._may_be_thousands(cell))
        self._decimal_marks = set("".join(decimals)) & set(".,")

    def _may_be_thousands(self, text: str) -> bool:
        return bool(re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text)) and _number(text) * 1000 <= self._most

    def __call__(self, text: str, where: str) -> float:
        if self._may_be_thousands(text) and text[-4] not in self._decimal_marks:
            raise RetrievalError(f"{where}: {text!r} may be thousands or a decimal. Write it as 1500 or as 1.5.")
        if (number := plain_number(re.sub(_DIGIT_GROUP, "", _plain(text)))) is None:
            raise RetrievalError(f"{where}: {text!r} is not a number of {self._what}.")
        return number


def _plain(text: str) -> str:
    return " ".join(re.sub("[\N{MINUS SIGN}\N{EN DASH}]", "-", text).replace("\N{FULLWIDTH FULL STOP}", ".").split())


def _heading_unit(heading: str) -> str:
    return next((word for word in heading_words(heading) if word in _METRES or word in _SQUARE_METRES), "")


def _heading_side(heading: str, sides: str) -> str:
    """The S of `Latitude (S)`. `Longitude (W negative)` and `Latitude (N/S)` only explain the signs."""
    named = {_SIDES[word] for word in heading_words(heading) if word in _SIDES} & set(sides)
    explains = re.search(r"neg|minus|[(\[=\s]-|-[)\]]|\bm\W*s\b", heading.lower())
    return named.pop() if len(named) == 1 and not explains else ""


def parse_place(name: str, text: str, heading: str, where: str) -> float | None:
    """A latitude or longitude in degrees, or an altitude in metres."""
    text = _plain(text)
    if is_blank(text) or _NO_NUMBER.fullmatch(text):
        return None
    if name == "altitude":
        return _altitude(text, heading, where)
    sides = "NS" if name == "latitude" else "EW"
    if parts := _SEXAGESIMAL.fullmatch(re.sub(r"([NSEW])(ORTH|OUTH|AST|EST)", r"\1", text.upper())):
        side, is_negative = parts[1] + parts[5], parts[2].startswith("-")
        given = [abs(_number(part)) for part in parts.group(2, 3, 4) if part]
        degrees = round(sum(part / 60**at for at, part in enumerate(given)), 9)
        is_sound = all(part.is_integer() for part in given[:-1]) and all(part < 60 for part in given[1:])
        if is_negative and side == sides[0]:
            raise RetrievalError(f"{where}: {text!r} has a minus sign and also says {side}. Keep the right one.")
        if is_sound and side in ("", *sides) and degrees <= PLACE_LIMITS[name][1] and "-" not in text[3:]:
            return -degrees if is_negative or (side or _heading_side(heading, sides)) == sides[1] else degrees
    raise RetrievalError(f"{where}: {text!r} is not a {name} in degrees, such as 43.6.")


def parse_position(text: str, heading: str, where: str) -> tuple[float | None, float | None]:
    """The latitude and longitude in one cell. The latitude is first, unless letters or the heading say otherwise."""
    if is_blank(text):
        return None, None
    if wkt := _WKT_POINT.fullmatch(_plain(text)):
        return parse_place("latitude", wkt[2], "", where), parse_place("longitude", wkt[1], "", where)
    bare = _plain(text).strip("()[] ")
    if geopoint := _GEOPOINT.fullmatch(bare):
        bare = geopoint[1]
    separators = (r" ?[;/] ?", r", ", r"(?<=[NSEW]),? ?(?=[\d-])", r",? (?=[NSEW] ?\d)", r" ", r",")
    halves = next((parts for mark in separators if len(parts := re.split(mark, bare)) == 2 and all(parts)), [])
    if not halves or all(half.lstrip("-").isdigit() for half in halves):
        raise RetrievalError(f"{where}: {text!r} is not a position, such as 43.6, 3.9.")
    axis = re.search(r"\b(?:(lon|lng|x\b)|lat|y\b)", " ".join(heading_words(heading)))
    side = re.search(r"[NSEW]", halves[0].upper())
    latitude, longitude = halves[::-1] if (side[0] in "EW" if side else axis and axis[1]) else halves
    return parse_place("latitude", latitude, heading, where), parse_place("longitude", longitude, heading, where)


def _altitude(text: str, heading: str, where: str) -> float:
    bare = re.sub(rf"{_DIGIT_GROUP}| ?a\.?s\.?l\.?$", "", text.lower())
    if (parts := re.fullmatch(rf"({_NUMBER}) ?([a-z]*)", bare)) and parts[2] in ("", *_METRES):
        unit = parts[2] or _heading_unit(heading)
        metres = round(_number(parts[1]) * _METRES.get(unit, 1), 6)
        may_be_thousands = unit != "km" and re.fullmatch(r"[1-8][.,]\d{3}", parts[1])
        if not may_be_thousands and PLACE_LIMITS["altitude"][0] <= metres <= PLACE_LIMITS["altitude"][1]:
            return metres
    raise RetrievalError(f"{where}: {text!r} is not clear as an altitude. Write plain metres, such as 1200.")


def parse_area(text: str, heading: str, where: str) -> float | None:
    """In square metres, from `0.25`, `2500 cm2` or `50 x 50 cm`."""
    # Turboveg writes 0 or -1 for an area that was not recorded.
    if is_blank(text) or _NO_NUMBER.fullmatch(text) or re.fullmatch(r"(0|-1)([.,]0*)?", text):
        return None
    bare = re.sub(r"sq\.? ", "sq", _plain(text).lower())
    parts = re.fullmatch(rf"({_NUMBER})(?: ?([a-z]*m)? ?[x×*] ?({_NUMBER}))? ?([a-z]*)\^?([2²]?)", bare)
    unit = (parts[4] if parts else "") or _heading_unit(heading)
    if not parts or unit not in ("", *_METRES, *_SQUARE_METRES) or _number(parts[1]) <= 0:
        raise RetrievalError(f"{where}: {text!r} is not clear as an area. Write square metres, such as 0.25.")
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", parts[1]):
        raise RetrievalError(f"{where}: {text!r} may be thousands or a decimal. Write it as 2500 or as 2.5.")
    number = _number(parts[1])
    if parts[3]:
        if unit not in _METRES or (parts[2] or unit) not in _METRES or _number(parts[3]) <= 0:
            raise RetrievalError(f"{where}: {text!r} is not clear as an area. Give its unit, as in 50 x 50 cm.")
        return round(number * _METRES[parts[2] or unit] * _number(parts[3]) * _METRES[unit], 9)
    if unit not in _METRES:
        return round(number * _SQUARE_METRES.get(unit, 1), 9)
    words = set(heading_words(heading))
    is_squared = parts[5] if parts[4] else words & {"2", "sq", "square"}
    if not is_squared and not (_METRES[unit] == 1 and (number == 1 or words & {"area", "surface"})):
        raise RetrievalError(
            f"{where}: {text!r} in {unit} may be a side or an area. Write both sides, as in 50 x 50 cm, or "
            "square metres with the unit m2."
        )
    return round(number * _METRES[unit] ** 2, 9)


def parse_dates(cells: Mapping[str, str], day_matters: bool = True) -> dict[str, str]:
    """ISO dates for a column's cells, keyed by `where`. A year or a month alone stays so: 2024, 2024-06.

    The column as a whole tells 01/02 from 02/01. Where it can't, and the day does not matter, the year serves.
    """
    by_text = {text: _readings(text) for text in set(cells.values()) if not is_blank(text)}
    readings = {where: by_text[text] for where, text in cells.items() if text in by_text}
    for where, reading in readings.items():
        if not reading:
            raise RetrievalError(f"{where}: {cells[where]!r} is not a date. Write it as 2024-06-30.")
    orders = {"dmy", "mdy", "ymd"}.intersection(*(reading for reading in readings.values() if "" not in reading))
    dates = {}
    for where, reading in readings.items():
        possible = {day for order, day in reading.items() if order in ("", *orders) or not orders}
        if len(possible) != 1 and not day_matters:
            possible = {day[:4] for day in reading.values()}
        if len(possible) != 1:
            raise RetrievalError(
                f"{where}: in {cells[where]!r} it is not clear which is the day."
                f"{'' if orders else _rows_in_two_orders(cells, readings)} Write dates as 2024-06-30."
            )
        dates[where] = possible.pop()
    return dates


def _rows_in_two_orders(cells: Mapping[str, str], readings: Mapping[str, Mapping[str, str]]) -> str:
    examples = {tuple(reading): where for where, reading in reversed(list(readings.items())) if "" not in reading}
    first, second = (examples[orders] for orders in sorted(examples, key=len)[:2])
    return f" The column has both {cells[first]!r} ({first}) and {cells[second]!r} ({second})."


def _readings(text: str) -> dict[str, str]:
    """The date in each order of day, month and year that fits. One that leaves no doubt has the order ""."""
    bare = re.sub(r"(T|\s+)\d{1,2}:\d\d(?!:?\d{3}).*", "", text.strip("' "))
    if re.fullmatch(r"[345]\d{4}([.,]\d+)?", bare):  # a spreadsheet's count of days
        return {"": str(date(1899, 12, 30) + timedelta(int(_number(bare))))}
    if packed := re.fullmatch(r"((?:19|20)\d\d)(\d\d)?(\d\d)?", whole_number(bare)):
        bare = "-".join(filter(None, packed.groups()))
    words = re.findall(r"\d+|[^\W\d]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", bare.lower()))
    words = [word for word in words if word[:3] not in _WEEKDAYS]
    words = [_MONTHS[_ROMAN_MONTHS.index(word)] if word in _ROMAN_MONTHS else word for word in words]
    names_month = any(word.isalpha() for word in words)
    spaced, month = " ".join(word[:3] if word.isalpha() else word for word in words), "%b" if names_month else "%m"
    for layout, length in ((f"%Y {month} %d", 10), (f"%Y {month}", 7), (f"{month} %Y", 7), ("%Y", 4)):
        if day := _fit(spaced, layout):
            return {"": day[:length]}
    layouts = {"dmy": f"%d {month} %Y", "mdy": f"{month} %d %Y"}
    if "." in bare and not names_month:  # nobody writes the month first with dots
        del layouts["mdy"]
    readings = {order: day for order, layout in layouts.items() if (day := _fit(spaced, layout))}
    if readings and (names_month or "." in bare):
        return {"": next(iter(readings.values()))}
    return readings or _short_year_readings(spaced, layouts, month, has_dashes="-" in bare and not names_month)


def _short_year_readings(spaced: str, layouts: dict[str, str], month: str, has_dashes: bool) -> dict[str, str]:
    def past(layout: str) -> str:
        day = _fit(spaced, layout.replace("%Y", "%y"))
        return day if day[:4] <= str(date.today().year) else ""

    readings = {order: day for order, layout in layouts.items() if (day := past(layout))}
    # The year often comes first between dashes, and seldom otherwise.
    if (has_dashes or not readings) and (day := past(f"%Y {month} %d")):
        readings["ymd"] = day
    return readings


def _fit(text: str, layout: str) -> str:
    with suppress(ValueError):
        if len(text.split()) == len(layout.split()) and 1800 <= (day := datetime.strptime(text, layout)).year < 2200:
            return str(day.date())
    return ""
