"""What a plot sheet's other columns hold: a frame's corners, a position on a grid or in disguise, or plain text."""

import re
from collections.abc import Iterable, Sequence

from retrieval.base.errors import RetrievalError
from retrieval.inputs.cells import Numbers, is_blank, parse_place
from retrieval.inputs.grids import WGS84, epsg_code, in_degrees, is_in_degrees, system_code
from retrieval.inputs.headings import heading_key, heading_words
from retrieval.inputs.tables import Row
from retrieval.tiling.frame import Corners, checked_corners

_CORNERS = ("topleft", "topright", "bottomright", "bottomleft")
_CORNER_HEADING = re.compile(r"(?:frame|corner|framecorner)?(?:([xy])([1-4])|([1-4])([xy]))")
_FRAME_HEADINGS = ("frame", "corners", "framecorners")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_MOST_PIXELS = 100_000  # a larger corner is on a map's grid
_MOST_METRES = 10**8
_SYSTEM_HEADINGS = ("crs", "epsg", "epsgcode", "srid", "srs", "coordinatesystem", "coordinatereferencesystem")
_SYSTEM_IN_HEADING = re.compile(r"(?i)EPSG\W*\d{4,5}|UTM ?(zone ?)?\d\d? ?(north|south|[a-z])\b")
_AXIS_WORDS = {
    "easting": {"x", "e", "east", "easting", "eastings", "rechtswert", "xcoord", "utmx", "utme"},
    "northing": {"y", "n", "north", "northing", "northings", "hochwert", "ycoord", "utmy", "utmn"},
}

_POSITION_WORD = re.compile(
    r"xy|ns|ew|lat|lon|lng|utm\w*|mgrs|usng|osgb|osgr|ngr|bng|itm|lv|wgs|etrs|epsg|wkt|geom|gps|gnss"
    r"|latitud\w*|longitud[eo]?|longitudine|lat(?:lon|lng)\w*|lon\w?lat|\w*coord(?!inator)\w*|\w*koord\w*|easting\w*"
    r"|northing\w*|hemisphere|geometry|geohash|geolocation|geopoint|georef\w*|gridref\w*|lambert|monad|tetrad"
    r"|rechtswert|hochwert|breitengrad|langengrad"
)
_POSITION_PHRASE = re.compile(r"grid(ref|square|cell)|osgrid|pluscode|what3words|w3w|kmhok")
# Either of a pair is innocent alone: R calls its row numbers X, and N is nitrogen.
_PAIRED_WORDS = (("x", "y"), ("e", "n"), ("east", "north"), ("long", "lat"), ("breite", "lange"))
_WORDS_BESIDE_A_POSITION = {"accuracy", "precision", "error", "uncertainty", "device", "model"}
_POSITION_IN_TEXT = re.compile(
    r"\d\.\d{3,}\W{0,2}[NS]?[,;/ ]+[EW-]?\d{1,3}\.\d{3,}"  # 45.0351, 6.4012
    r"|\d,\d{3,}\W{0,2}[NS]?[;/ ]+[EW-]?\d{1,3},\d{3,}"
    r"|\d ?[°º] ?\d[\d.,]{0,9} ?['\u2032\u2019]"  # 45°02'
    r"|\d[.,]\d{3,} ?°? ?[NSEW]\b|\b[NSEW] ?\d{1,3}[.,]\d{3}"
    r"|\b\d{6,7}(\.\d+)? ?m?[EN]?[,;/ ]+[EN]? ?\d{6,7}\b"  # an easting and a northing
    r"|\b[HNOST][A-Z] ?(\d{3,5} \d{3,5}|\d{6}|\d{8}|\d{10})\b"  # the British grid
    r"|\b\d{1,2}[C-X] ?[A-Z]{2} ?\d{2,5} ?\d{2,5}\b"  # MGRS
    r"|\b[2-9CFGHJMPQRVWX]{4,8}\+[2-9CFGHJMPQRVWX]{2}|///\w+\.\w+\.\w|(?i:\b(POINT|POLYGON) ?Z? ?\()"
    r"|maps\.app\.goo|goo\.gl/maps|google\.[a-z.]{2,6}/maps|openstreetmap\.org"
)


class OtherColumns:
    def __init__(self, rows: Sequence[Row]) -> None:
        cells: dict[str, list[str]] = {}
        for row in rows:
            for heading, cell in row.others.items():
                cells.setdefault(heading, []).extend([] if is_blank(cell) else [cell])
        self.frame = _frame_headings(cells)
        self._pixels = Numbers((cell for heading in self.frame for cell in cells[heading]), "pixels", _MOST_PIXELS)
        rest = [heading for heading in cells if heading not in self.frame]
        paired = _paired_headings(rest)
        positions = [heading for heading in rest if heading in paired or _holds_positions(heading, cells[heading])]
        self.grid = _grid_headings(rest, positions)
        self.positions = [heading for heading in positions if heading not in self.grid.values()]
        self.text = [heading for heading in rest if heading not in (*positions, *self.grid.values())]
        axes = [self.grid[axis] for axis in _AXIS_WORDS if axis in self.grid]
        self._metres = Numbers((cell for heading in axes for cell in cells[heading]), "metres", _MOST_METRES)
        named = [found[0] for heading in axes if (found := _SYSTEM_IN_HEADING.search(heading))]
        # One cell may name the system for the whole sheet.
        systems = set(cells.get(self.grid.get("coordinate system", ""), ())) or set(named)
        self._only_system = systems.pop() if len(systems) == 1 else ""

    def position_of(self, row: Row, latitude: float | None, longitude: float | None) -> tuple[float | None, ...]:
        """In WGS 84: from the row's own degrees if it has them, or else from its grid."""
        east, north, system = (
            "" if is_blank(cell := row.others.get(self.grid.get(column, ""), "")) else cell
            for column in (*_AXIS_WORDS, "coordinate system")
        )
        system = system or self._only_system
        if latitude is not None and longitude is not None:
            code = epsg_code(system) or WGS84
            is_on_another_datum = code != WGS84 and (latitude or longitude) and is_in_degrees(code)
            return in_degrees(longitude, latitude, code, row.where) if is_on_another_datum else (latitude, longitude)
        if not (east or north):
            return None, None
        if not (east and north and system):
            raise RetrievalError(f"{row.where}: give the easting, the northing and their system, or no position.")
        if is_in_degrees(system_code(system, 0, row.where)):
            x, y = (parse_place(*axis, "", row.where) for axis in (("longitude", east), ("latitude", north)))
        else:
            x, y = self._metres(east, row.where), self._metres(north, row.where)
        if x is None or y is None or not (x or y):
            return None, None
        return in_degrees(x, y, system_code(system, y, row.where), row.where)

    def text_of(self, row: Row) -> dict[str, str]:
        """A note that gives the position away is left out too."""
        cells = {heading: row.others[heading] for heading in self.text if heading in row.others}
        return {heading: "" if _POSITION_IN_TEXT.search(cell) else cell for heading, cell in cells.items()}

    def frame_of(self, row: Row) -> Corners | None:
        cells = [cell for heading in self.frame if not is_blank(cell := row.others.get(heading, ""))]
        if not cells:
            return None
        texts = cells if len(self.frame) > 1 else _split_corners(cells[0])
        numbers = [self._pixels(text, row.where) for text in texts]
        if len(numbers) != 8:
            raise RetrievalError(f"{row.where}: a frame needs eight numbers, the x and y of four corners in pixels.")
        try:
            return checked_corners(list(zip(numbers[::2], numbers[1::2], strict=True)))
        except RetrievalError as error:
            raise RetrievalError(f"{row.where}: {error}") from error


def _split_corners(cell: str) -> list[str]:
    texts = re.findall(r"[^\s,;|()\[\]{}]+", cell)
    # More than eight have decimal commas.
    return re.findall(r"[^\s,;|()\[\]{}]+(?:,\d+)?", cell) if len(texts) > 8 else texts


def _grid_headings(headings: list[str], positions: list[str]) -> dict[str, str]:
    """The headings of a coordinate system, and of the easting and northing that it is named for."""
    systems = [heading for heading in headings if heading_key(heading) in _SYSTEM_HEADINGS]
    system = {"coordinate system": systems[0]} if systems else {}
    words = {heading: set(heading_words(_SYSTEM_IN_HEADING.sub("", heading))) for heading in positions}
    axes = {
        axis: [heading for heading in positions if words[heading] & axis_words]
        for axis, axis_words in _AXIS_WORDS.items()
    }
    named = {axis: list(filter(_SYSTEM_IN_HEADING.search, candidates)) for axis, candidates in axes.items()}
    if not (system or any(named.values())):
        return {}
    axes = {axis: named[axis] or candidates for axis, candidates in axes.items()}
    if several := next((candidates for candidates in axes.values() if len(candidates) > 1), None):
        raise RetrievalError(
            f"The plot sheet has both {several[0]!r} and {several[1]!r}. Keep one pair of coordinates."
        )
    return system | ({axis: candidates[0] for axis, candidates in axes.items()} if all(axes.values()) else {})


def _frame_headings(cells: dict[str, list[str]]) -> list[str]:
    """The one column of corners, or the eight in the order x1, y1, x2 and so on."""
    corners = {}
    for heading, column in cells.items():
        key = heading_key(heading)
        # `Frame` may also say which frame was used.
        if key in _FRAME_HEADINGS and any(len(_NUMBER.findall(cell)) > 3 for cell in column):
            return [heading] if _are_pixels(column) else []
        for number, corner in enumerate(_CORNERS, 1):
            key = key.replace(corner, str(number))
        if (match := _CORNER_HEADING.fullmatch(key)) and _are_pixels(column):
            corners[match[2] or match[3], match[1] or match[4]] = heading
    return [corners[key] for key in sorted(corners)] if len(corners) > 4 else []


def _are_pixels(cells: Iterable[str]) -> bool:
    return all(abs(float(number)) < _MOST_PIXELS for cell in cells for number in _NUMBER.findall(cell))


def _paired_headings(headings: list[str]) -> set[str]:
    """Those that differ from another only as `plot_x` does from `plot_y`."""
    by_words = {tuple(heading_words(_SYSTEM_IN_HEADING.sub("", heading))): heading for heading in headings}
    paired = set()
    for words, heading in by_words.items():
        for first, other in _PAIRED_WORDS:
            if first in words and (twin := by_words.get(tuple(other if word == first else word for word in words))):
                paired |= {heading, twin}
    return paired


def _holds_positions(heading: str, cells: list[str]) -> bool:
    words = heading_words(heading)
    is_named = any(map(_POSITION_WORD.fullmatch, words)) or _POSITION_PHRASE.search(heading_key(heading))
    if is_named and not _WORDS_BESIDE_A_POSITION.intersection(words):
        return True
    return sum(bool(_POSITION_IN_TEXT.search(cell)) for cell in cells) > len(cells) / 2
