"""Cover maps as palette PNGs with a legend, for other programs."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageColor, PngImagePlugin

from retrieval.base.errors import RetrievalError
from retrieval.base.files import write_whole
from retrieval.inputs.tables import csv_bytes, open_table
from retrieval.outputs.colours import FIXED_COLOURS, Palette
from retrieval.results.cover import OUTSIDE

if TYPE_CHECKING:
    from retrieval.survey.survey import Survey

LEGEND = "legend.csv"
_SOFTWARE = "quadrat-retrieval cover map"


def check_maps_folder(folder: Path, photo_ids: Iterable[str], force: bool = False) -> None:
    """Refuse a folder in which maps would replace anything but earlier maps."""
    if folder.exists() and not folder.is_dir():
        raise RetrievalError(f"{folder} is a file. Maps need a folder.")
    paths = [_map_path(folder, photo_id) for photo_id in photo_ids]
    others = [path for path in paths if path.exists() and not _is_map(path)]
    if (folder / LEGEND).exists() and _earlier_legend(folder) is None:
        others.append(folder / LEGEND)
    if others and not force:
        raise RetrievalError(
            f"{others[0]} exists, and is not from an earlier run of maps.",
            terminal_advice="Choose another folder, or use --force.",
        )


def write_maps(survey: "Survey", folder: Path, force: bool = False) -> list[Path]:
    """A PNG of each photo's own size, named for its id, and one legend. A photo with no cover gets none.

    An earlier legend keeps its values, so the maps that are already in the folder stay true.
    """
    reviews = survey.reviews()
    covers = [(photo, cover) for photo in survey.plots if (cover := reviews[photo].cover)]
    if not covers:
        raise RetrievalError("No photo has a cover map to write. A recipe of few tiles and no pass makes none.")
    check_maps_folder(folder, [photo.quadrat_id for photo, _ in covers], force)
    all_names = [[OUTSIDE, *(share.name for share in cover.by_region())] for _, cover in covers]
    named = sorted({name for names in all_names for name in names})
    legend = list(dict.fromkeys([*(_earlier_legend(folder) or FIXED_COLOURS), *named]))
    values = {name: value for value, name in enumerate(legend)}
    write_whole(folder / LEGEND, _legend_bytes(legend))
    palette = Palette(survey, reviews.taxonomy)
    colours = [channel for name in legend for channel in ImageColor.getrgb(palette.colour(name))]
    paths = []
    for (photo, cover), names in zip(covers, all_names, strict=True):
        # A palette holds 256 colours. Beyond that the same values go into 16-bit grey.
        has_palette = len(legend) <= 256
        lookup = np.array([values[name] for name in names], np.uint8 if has_palette else np.uint16)
        small = Image.fromarray(lookup[cover.pixels()])
        image = small.resize((photo.width, photo.height), Image.Resampling.NEAREST)
        if has_palette:
            image.putpalette(colours)
        paths.append(_map_path(folder, photo.quadrat_id))
        write_whole(paths[-1], _png(image))
    return paths


def _map_path(folder: Path, photo_id: str) -> Path:
    path = folder / f"{photo_id}.png"
    if ".." in Path(photo_id).parts or not path.is_relative_to(folder):
        raise RetrievalError(f"The photo id {photo_id!r} would put its map outside {folder}.")
    return path


def _png(image: Image.Image) -> bytes:
    content = io.BytesIO()
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", _SOFTWARE)
    # Eight bits a pixel whatever the palette's size, since GIS programs read packed pixels badly.
    image.save(content, "PNG", pnginfo=notes, compress_level=3, bits=8)
    return content.getvalue()


def _is_map(path: Path) -> bool:
    try:
        with Image.open(path, formats=["PNG"]) as image:
            return image.info.get("Software") == _SOFTWARE
    except OSError:
        return False


def _legend_bytes(legend: list[str]) -> bytes:
    return csv_bytes([("value", "species"), *enumerate(legend)])


def _earlier_legend(folder: Path) -> list[str] | None:
    """None unless the folder holds a legend just as it was written."""
    try:
        with open_table(folder / LEGEND, {"value": ("value",), "species": ("species",)}, [["species"]]) as table:
            legend = [record["species"] for _, record in table.records()]
    except RetrievalError:
        return None
    is_ours = legend[: len(FIXED_COLOURS)] == list(FIXED_COLOURS)
    return legend if is_ours and (folder / LEGEND).read_bytes() == _legend_bytes(legend) else None
