"""Small photos of white frames, with plants on both sides of the bars and over them."""

import numpy as np
import shapely
from PIL import Image, ImageDraw

from tests.support import COLOURS, POA, POPPY, build, make_references, plot_image, save

SIZE = (320, 240)
FRAMES = {
    "placed": [(50, 30), (270, 36), (266, 210), (46, 204)],
    "slanted": [(80, 40), (240, 30), (285, 200), (40, 215)],
    "turned": [(120, 20), (270, 85), (205, 220), (55, 155)],
    "cut": [(90, 35), (320, 35), (320, 205), (90, 205)],  # its right bar is beyond the photo
}


def framed_image(corners, seed=0, colour=COLOURS["snow"]):
    image = plot_image(POA, POPPY, POA, seed=seed, size=SIZE)
    if corners:
        bars = Image.new("1", SIZE)
        outer = shapely.Polygon(corners).buffer(12, join_style="mitre")
        pen = ImageDraw.Draw(bars)
        pen.polygon(list(outer.exterior.coords), fill=1)
        pen.polygon(corners, fill=0)
        x, y = np.mean(corners[:2], axis=0)
        pen.ellipse((x - 20, y - 20, x + 20, y + 20), fill=0)
        image.paste(colour, mask=bars)
    return image


def framed_survey(parent):
    """The plot sheet gives one frame, a little off its bars. The photo "bare" has none."""
    folder = parent / "framed"
    index = build(make_references(folder / "references"), folder / "index" / "default")
    for seed, (name, corners) in enumerate({**FRAMES, "bare": None}.items()):
        save(framed_image(corners, seed), folder / "photos" / f"{name}.png")
    (folder / "sheet.csv").write_text('file,frame\nplaced,"53,32 268,34 268,207 44,201"\n')
    index.query(folder / "photos", plots=folder / "sheet.csv", out=folder / "survey.json")


def overlap(corners, others):
    first, second = shapely.Polygon(corners), shapely.Polygon(others)
    return first.intersection(second).area / first.union(second).area
