"""When and where a photo was taken."""

from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

_UNREADABLE = (KeyError, TypeError, ValueError, ZeroDivisionError, OSError, SyntaxError)


class Capture(NamedTuple):
    date: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    altitude: float | None = None


def read_capture(image: Image.Image) -> Capture:
    """What the EXIF block says. Missing or nonsensical values stay empty."""
    capture = Capture()
    with suppress(*_UNREADABLE):
        taken = str(image.getexif().get_ifd(IFD.Exif)[Base.DateTimeOriginal])
        capture = Capture(datetime.strptime(taken[:10], "%Y:%m:%d").date().isoformat())
    with suppress(*_UNREADABLE):
        gps = image.getexif().get_ifd(IFD.GPSInfo)
        latitude = _degrees(gps[GPS.GPSLatitude]) * (-1 if gps[GPS.GPSLatitudeRef][:1] == "S" else 1)
        longitude = _degrees(gps[GPS.GPSLongitude]) * (-1 if gps[GPS.GPSLongitudeRef][:1] == "W" else 1)
        # A camera with no fix writes 0/0, which reads as NaN or as the Gulf of Guinea.
        if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):
            capture = capture._replace(latitude=round(latitude, 7), longitude=round(longitude, 7))
            if (metres := float(gps[GPS.GPSAltitude])) >= 0:
                below_sea = gps.get(GPS.GPSAltitudeRef) in (1, b"\x01")
                capture = capture._replace(altitude=-metres if below_sea else metres)
    return capture


def _degrees(parts: tuple[float, float, float]) -> float:
    degrees, minutes, seconds = map(float, parts)
    return degrees + minutes / 60 + seconds / 3600
