"""When, where and which way up a photo was taken, from its EXIF or XMP."""

import re
import struct
from contextlib import suppress
from datetime import date
from math import isfinite
from typing import Any, NamedTuple

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base, Interop

_UNREADABLE = (LookupError, TypeError, ValueError, ArithmeticError, OSError, SyntaxError, struct.error)
_SRGB = 1
_DATE = re.compile(r"\s*((?:19|20)\d\d)[-:/. ]?(\d\d)[-:/. ]?(\d\d)")
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?(?:/\d+)?")

Position = tuple[float, float, float | None]  # latitude, longitude and altitude


class Capture(NamedTuple):
    date: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    altitude: float | None = None


def read_capture(image: Image.Image) -> Capture:
    """Missing or nonsensical values stay empty."""
    exif, xmp = _tags(image, IFD.Exif), _text(image.info.get("xmp"))
    # The moment of the shot comes first, and the file's last change only if nothing else is known.
    times = [
        exif.get(Base.DateTimeOriginal),
        _property(xmp, "DateTimeOriginal|DateCreated"),
        exif.get(Base.DateTimeDigitized),
        _property(xmp, "CreateDate"),
        _tags(image).get(Base.DateTime),
    ]
    taken = next(filter(None, map(_date, times)), None)
    position = _exif_position(_tags(image, IFD.GPSInfo)) or _xmp_position(xmp)
    return Capture(taken, *position) if position else Capture(taken)


def time_taken(image: Image.Image) -> str:
    """The digits of the date and time, to the second, or "" if the camera's clock was not set."""
    text = _text(_tags(image, IFD.Exif).get(Base.DateTimeOriginal))
    digits = re.sub(r"\D", "", text)[:14]
    return digits if _date(text) and len(digits) == 14 else ""


def says_adobe_rgb(image: Image.Image) -> bool:
    """A camera that is set to Adobe RGB embeds no profile. It calls its colours uncalibrated, under the rule R03."""
    is_uncalibrated = _tags(image, IFD.Exif).get(Base.ColorSpace) not in (None, _SRGB)
    return is_uncalibrated and _text(_tags(image, IFD.Interop).get(Interop.InteropIndex)).startswith("R03")


def orientation(image: Image.Image) -> int:
    """EXIF's code, from 1 for upright to 8."""
    value = _tags(image).get(Base.Orientation, 1)
    with suppress(*_UNREADABLE):
        return int(value[0] if isinstance(value, tuple | bytes) else value)
    return 1


def _tags(image: Image.Image, group: IFD | None = None) -> Any:
    """Each group is read apart, so that a damaged one does not cost the others."""
    with suppress(*_UNREADABLE):
        return image.getexif().get_ifd(group) if group else image.getexif()
    return {}


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value or "")


def _property(xmp: str, names: str) -> str:
    """A simple XMP property, written as an attribute or as an element, under any prefix."""
    found = re.search(rf""":(?:{names})(?:\s*=\s*["']|>)\s*([^"'<\s][^"'<]*)""", xmp, re.IGNORECASE)
    return found[1].strip() if found else ""


def _date(value: object) -> str | None:
    with suppress(ValueError):
        if found := _DATE.match(_text(value)):
            return date(*map(int, found.groups())).isoformat()
    return None


def _exif_position(gps: dict[int, Any]) -> Position | None:
    # With no hemisphere, a position could be in four places.
    with suppress(*_UNREADABLE):
        latitude = _degrees(gps[GPS.GPSLatitude], _text(gps[GPS.GPSLatitudeRef])[0], "NS")
        longitude = _degrees(gps[GPS.GPSLongitude], _text(gps[GPS.GPSLongitudeRef])[0], "EW")
        return _position(latitude, longitude, gps.get(GPS.GPSAltitude), gps.get(GPS.GPSAltitudeRef))
    return None


def _xmp_position(xmp: str) -> Position | None:
    """Editors write `45,30.0N`. Drones write signed degrees, and some misspell the longitude."""
    with suppress(*_UNREADABLE):
        north, east = _property(xmp, "GPSLatitude"), _property(xmp, "GPSLongt?itude")
        latitude = _degrees(north, north[-1] if north[-1].isalpha() else "N", "NS")
        longitude = _degrees(east, east[-1] if east[-1].isalpha() else "E", "EW")
        return _position(latitude, longitude, _property(xmp, "GPSAltitude"), _property(xmp, "GPSAltitudeRef"))
    return None


def _position(latitude: float, longitude: float, altitude: object, below_sea: object) -> Position | None:
    # A camera with no fix writes 0/0, which reads as NaN or as the Gulf of Guinea.
    if not (abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)):
        return None
    metres = None
    with suppress(*_UNREADABLE):
        if isfinite(number := _numbers(altitude)[0]):
            metres = -abs(number) if below_sea in (1, b"\x01", "1") else number
    return round(latitude, 7), round(longitude, 7), metres


def _degrees(value: object, hemisphere: str, hemispheres: str) -> float:
    """From degrees, with or without minutes and seconds. Unused ones are sometimes written as 0/0."""
    degrees, *parts = _numbers(value)
    size = abs(degrees) + sum(abs(part) / 60**place for place, part in enumerate(parts, 1) if isfinite(part))
    is_negative = hemispheres.index(hemisphere.upper()) == 1 or degrees < 0
    return -size if is_negative else size


def _numbers(value: Any) -> list[float]:
    if isinstance(value, str | bytes):
        fractions = (number.partition("/") for number in _NUMBER.findall(_text(value)))
        return [float(above) / float(below or 1) for above, _, below in fractions]
    return [float(part) for part in (value if isinstance(value, tuple) else [value])]
