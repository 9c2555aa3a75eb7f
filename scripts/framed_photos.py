"""Draws quadrat frames over real photos of vegetation, so that their corners are known.

A frame is turned and slanted, casts a shadow, lies partly under the photo's own leaves, and has plants beyond it.
"""

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

SIZE = (1024, 768)
# Each bar's width as a share of the photo's height, and its colour.
BARS = {
    "wood": (0.045, (196, 160, 115)),
    "tape": (0.02, (230, 200, 40)),
    "tube": (0.028, (232, 232, 226)),
    "steel": (0.012, (140, 145, 150)),
    "pole": (0.03, (200, 45, 40)),
    "green": (0.025, (40, 110, 70)),
}
MOST_HIDDEN = 0.45  # of the bars, by leaves


def smooth_noise(random, spread):
    """Rows by columns, with a standard deviation of 1."""
    cells = random.normal(size=(SIZE[1] // spread + 2, SIZE[0] // spread + 2)).astype(np.float32)
    noise = np.asarray(Image.fromarray(cells).resize(SIZE, Image.Resampling.BICUBIC))
    return noise / noise.std()


def random_corners(random):
    """The inner corners, clockwise. A bar may be cut off by the photo's edge."""
    while True:
        half_height = random.uniform(0.3, 0.45) * SIZE[1]
        square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (random.uniform(1, 1.25), 1)
        slanted = square / (1 + square @ random.normal(0, 0.045, 2))[:, None]
        angle = np.radians(random.normal(0, 7))
        rotation = np.array([(np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))])
        corners = half_height * slanted @ rotation + SIZE * random.normal(0.5, 0.04, 2)
        if (corners > 0).all() and (corners < SIZE).all():
            return corners


def filled(polygon):
    """The share of each pixel that lies in it."""
    canvas = Image.new("L", (2 * SIZE[0], 2 * SIZE[1]))
    ImageDraw.Draw(canvas).polygon([(2 * x, 2 * y) for x, y in polygon.exterior.coords], fill=255)
    return np.asarray(canvas.reduce(2)) / 255


def bar_pixels(bar, corners, width, random):
    """The bars' colours, as rows by columns by bands."""
    places = np.stack(np.meshgrid(np.arange(SIZE[0]), np.arange(SIZE[1])), axis=-1)
    directions = np.roll(corners, -1, axis=0) - corners
    directions /= np.hypot(*directions.T)[:, None]
    normals = directions[:, ::-1] * (1, -1)
    distances = places @ normals.T - (corners * normals).sum(axis=1)
    side = distances.argmax(axis=-1)
    across = (distances.max(axis=-1) / width).clip(0, 1)
    along = (places * directions[side]).sum(axis=-1)
    colours = np.broadcast_to(BARS[bar][1] * random.normal(1, 0.04, 3), (*side.shape, 3))
    shade = random.uniform(0.8, 1.05, 4)[side] + 0.06 * smooth_noise(random, 60)
    if bar == "wood":
        shade += 0.06 * np.sin(25 * across + 2 * smooth_noise(random, 80))
    elif bar == "tape":
        is_tick = (along % 8 < 1.5) & (across < 0.4) | (along % 40 < 6) & (abs(across - 0.65) < 0.2)
        shade *= np.where(is_tick, 0.25, 1)
    else:
        shade *= 0.55 + 0.45 * np.sin(np.pi * across)
    if bar == "pole":
        colours = np.where((along % 160 < 80)[..., None], colours, 235)
    return colours * shade[..., None] + random.normal(0, 4, colours.shape)


def leaves_over(ground, is_bar, random):
    """Where the photo's greenest parts stand above the bars. They come in clumps, so some sides are mostly hidden."""
    red, green, blue = np.moveaxis(ground, 2, 0)
    greenness = ndimage.gaussian_filter(2 * green - red - blue, 2)
    height = greenness / greenness.std() + smooth_noise(random, 120)
    is_above = height > np.quantile(height[is_bar], 1 - random.uniform(0.05, MOST_HIDDEN))
    return ndimage.gaussian_filter(is_above.astype(float), 0.7)


def draw(ground_path, bar, random):
    """The photo and its frame's inner corners. With no `bar` it has no frame, and the corners are None."""
    ground = np.asarray(ImageOps.fit(Image.open(ground_path).convert("RGB"), SIZE), float)
    pixels, corners = ground, None
    if bar:
        corners = random_corners(random)
        width = BARS[bar][0] * SIZE[1] * random.uniform(0.8, 1.2)
        inner = shapely.Polygon(corners)
        opacity = filled(inner.buffer(width, join_style="mitre")) - filled(inner)
        shadow = ndimage.gaussian_filter(ndimage.shift(opacity, random.normal(0, width / 3, 2), order=0), 3)
        uncovered = 1 - leaves_over(ground, opacity > 0.5, random)
        shaded = ground * (1 - 0.5 * shadow * uncovered)[..., None]
        opacity = (opacity * uncovered)[..., None]
        pixels = opacity * bar_pixels(bar, corners, width, random) + (1 - opacity) * shaded
    light = random.uniform(0.65, 1.15) * random.normal(1, 0.04, 3)
    return Image.fromarray((pixels * light).clip(0, 255).astype(np.uint8)), corners
