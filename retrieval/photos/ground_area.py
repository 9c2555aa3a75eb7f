"""How much ground a georeferenced image shows, by its GeoTIFF tags or its world file."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

MOST_SQUARE_METRES = 25
_METRES_A_DEGREE = 111_320
_LARGEST_PIXEL_IN_DEGREES = 1e-5  # about a metre, and far less than any pixel in metres
_GEOGRAPHIC = 2  # GeoTIFF's model type
_METRES_A_UNIT = {9002: 0.3048, 9003: 1200 / 3937}  # its codes for feet


def why_no_quadrat(path: Path) -> str:
    """The reason, for an image that is known to show too much ground. For any other, nothing."""
    area = None
    # A damaged file is reported when it is decoded, and its readers raise nearly every type.
    with suppress(Exception):
        area = _area_by_tags(path) if path.suffix.lower() in (".tif", ".tiff") else None
        area = area or _area_by_world_file(path)
    if area is None or round(area, 1) <= MOST_SQUARE_METRES:
        return ""
    return (
        f"a georeferenced image of {area:,.0f} square metres, where a quadrat has at most {MOST_SQUARE_METRES}; cut "
        "out the plots in a GIS, and save each as an image"
    )


def _area_by_tags(path: Path) -> float | None:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        keys: dict[str, Any] = page.geotiff_tags or {}
        pixel_count = page.imagewidth * page.imagelength
    if matrix := keys.get("ModelTransformation"):
        pixel_area = abs(matrix[0][0] * matrix[1][1] - matrix[0][1] * matrix[1][0])
        x, y = matrix[0][3], matrix[1][3]
    elif (scale := keys.get("ModelPixelScale")) and (tie := keys.get("ModelTiepoint")):
        pixel_area = abs(scale[0] * scale[1])
        x, y = tie[3:5]
    else:
        return None
    if keys.get("GTModelTypeGeoKey") == _GEOGRAPHIC:
        return pixel_count * pixel_area * _square_degree(y)
    if (ground := _square_unit(keys.get("ProjectedCSTypeGeoKey", 0), x, y)) is None:
        ground = _METRES_A_UNIT.get(keys.get("ProjLinearUnitsGeoKey", 0), 1) ** 2
    return pixel_count * pixel_area * ground


def _square_degree(latitude: float) -> float:
    return _METRES_A_DEGREE**2 * math.cos(math.radians(latitude))


def _square_unit(code: int, x: float, y: float) -> float | None:
    """The ground under one square unit of a map. Web Mercator, for one, stretches it severalfold."""
    from pyproj import Proj
    from pyproj.exceptions import ProjError

    with suppress(ProjError):
        projection = Proj(f"EPSG:{int(code)}")
        stretch = projection.get_factors(*projection(x, y, inverse=True), errcheck=True).areal_scale
        return projection.crs.axis_info[0].unit_conversion_factor ** 2 / stretch
    return None


def _area_by_world_file(path: Path) -> float | None:
    ending = path.suffix
    endings = [f"{ending[:2]}{ending[-1:]}w", f"{ending}w", ".wld"]
    files = (path.with_suffix(cased) for suffix in endings for cased in (suffix.lower(), suffix.upper()))
    if (file := next(filter(Path.is_file, files), None)) is None:
        return None
    across, skew_y, skew_x, down, x, y = (float(line.replace(b",", b".")) for line in file.read_bytes().split())
    pixel_area = abs(across * down - skew_x * skew_y)
    # A world file names no unit.
    is_in_degrees = abs(x) <= 180 and abs(y) <= 90 and pixel_area < _LARGEST_PIXEL_IN_DEGREES**2
    with Image.open(path) as image:
        return image.width * image.height * pixel_area * (_square_degree(y) if is_in_degrees else 1)
