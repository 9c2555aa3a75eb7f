"""Positions on a map's grid, such as UTM or a national one, as WGS 84 degrees."""

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from retrieval.base.errors import RetrievalError

if TYPE_CHECKING:
    from pyproj import Transformer

WGS84 = 4326
_UTM = re.compile(r"(?:WGS ?84\W*)?UTM\W*(?:ZONE)? ?([1-9]|[1-5]\d|60) ?(NORTH|SOUTH|[C-HJ-NP-X])")
_NORTHINGS_OF_BAND_S = (3_500_000, 4_450_000)
_DEGREES_BEYOND_ITS_AREA = 5  # a country often stretches one zone over all its land


def epsg_code(text: str) -> int | None:
    """A number alone, or the one that follows EPSG anywhere, as in QGIS's `EPSG:32632 - WGS 84 / UTM zone 32N`."""
    if bare := re.fullmatch(r"(\d{4,5})(?:[.,]0+)?", text):
        return int(bare[1])
    codes = set(re.findall(r"EPSG\W*(\d{4,5})(?!\d)", text.upper()))
    return int(codes.pop()) if len(codes) == 1 else None


def system_code(text: str, northing: float, where: str) -> int:
    """The EPSG code of `EPSG:27700`, `27700` or `UTM 32N`. PROJ's own search by name would take a near miss."""
    if code := epsg_code(text):
        return code
    if not (utm := _UTM.fullmatch(text.upper())):
        raise RetrievalError(f"{where}: {text!r} names no coordinate system. Write its code, as in EPSG:27700.")
    zone, letter = int(utm[1]), utm[2]
    if letter == "S" and _NORTHINGS_OF_BAND_S[0] < northing < _NORTHINGS_OF_BAND_S[1]:
        raise RetrievalError(
            f"{where}: in {text!r} the S may mean south, or the band S, which is north of the equator. Write "
            f"UTM {zone} north or UTM {zone} south."
        )
    return (32700 if letter in ("S", "SOUTH") or letter < "N" else 32600) + zone


@lru_cache(maxsize=64)
def _transformer(code: int) -> "Transformer":
    from pyproj import Transformer

    return Transformer.from_crs(code, WGS84, always_xy=True)


def in_degrees(east: float, north: float, code: int, where: str) -> tuple[float, float]:
    """The latitude and the longitude."""
    from pyproj import CRS
    from pyproj.exceptions import ProjError

    try:
        system = CRS.from_epsg(code)
        longitude, latitude = _transformer(code).transform(east, north)
    except ProjError as error:
        raise RetrievalError(f"{where}: EPSG:{code} is not a coordinate system that is known here.") from error
    area, margin = system.area_of_use, _DEGREES_BEYOND_ITS_AREA
    width = ((area.east - area.west) % 360 or 360) if area else 0  # an area may cross the date line
    if not (
        area
        and (system.is_projected or system.is_geographic)
        and abs(longitude) <= 180
        and max(area.south - margin, -90) <= latitude <= min(area.north + margin, 90)
        and (longitude - area.west + margin) % 360 <= width + 2 * margin
    ):
        raise RetrievalError(
            f"{where}: this position lies far outside the area of {system.name} (EPSG:{code}). Check the system, and "
            "that x is the easting and y the northing."
        )
    return round(latitude, 7), round(longitude, 7)


def is_in_degrees(code: int) -> bool:
    from pyproj import CRS
    from pyproj.exceptions import ProjError

    try:
        return CRS.from_epsg(code).is_geographic
    except ProjError:
        return False
