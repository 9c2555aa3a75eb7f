"""A placeholder model that knows plants by their colour, and photos for it to look at."""

import csv
import io
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import ExifTags, Image

from retrieval import Index
from retrieval.building.vectors import model_metadata
from retrieval.embedding.classifier import Classifier
from retrieval.embedding.embedder import Embedder
from retrieval.embedding.model import Model
from retrieval.embedding.windows import PassOutput, _shares_of_windows

COLOURS = {
    "Poa annua": (30, 220, 30),
    "Papaver rhoeas": (220, 30, 30),
    "Gentiana verna": (30, 30, 220),
    "Caltha palustris": (220, 220, 30),
    "Viola odorata": (220, 30, 220),
    "soil": (30, 30, 30),
    "snow": (220, 220, 220),
}
POA, POPPY, GENTIAN, CALTHA, VIOLA = list(COLOURS)[:5]
IDS = {name: str(1000 + number) for number, name in enumerate(COLOURS)}
SHEET = """file,plot,date,area,treatment,observer
a1.jpg,A,2025-06-30,1,mown,first
a2.jpg,A,2025-06-30,1,mown,second
b.jpg,B,2025-06-30,1,grazed,first
"""
# One draw of points in twenty misses its 95% margin, and one in a million misses this many margins. A seed is no
# safeguard, since any change to the map moves the points.
SURE_MARGINS = 2.5
MODEL = Model("colours", "colours", "c0" * 32, 64, 16, 1.0, "bicubic", (0.0,) * 3, (1.0,) * 3)
_real_named, _real_start, _real_classifier = Embedder.named, Embedder._start, Embedder.classifier


class ColourRuntime:
    name = "colour histogram"
    images = 0

    def __call__(self, pixels):
        ColourRuntime.images += len(pixels)
        bins = np.maximum(1 - abs(pixels.reshape(len(pixels), -1, 3, 1) / 85 - np.arange(4)), 0)
        counts = np.einsum("npa,npb,npc->nabc", bins[:, :, 0], bins[:, :, 1], bins[:, :, 2])
        return (counts.reshape(len(pixels), -1) / 16).astype(np.float32)

    def pass_over(self, pixels, layout, across=8):
        side, counted = pixels.shape[1] // across, ColourRuntime.images + len(pixels)
        cut = pixels.reshape(len(pixels), across, side, across, side, 3).swapaxes(2, 3).reshape(-1, side, side, 3)
        patches = self(cut).reshape(len(pixels), across, across, -1) * across**2
        ColourRuntime.images = counted
        columns, rows = _shares_of_windows(layout, across)
        windows = np.einsum("twr,twc,trcd->wd", rows, columns, patches, optimize=True)
        return PassOutput(patches.mean(axis=(1, 2)), patches, windows.astype(np.float32))


def colour_head():
    names = [POA, POPPY, GENTIAN]
    weights = ColourRuntime()(np.stack([np.full((16, 16, 3), COLOURS[name], np.uint8) for name in names]))
    return Classifier(weights / 2, np.array([0.3, 0, -0.2], np.float32), [(IDS[name], name) for name in names])


def use_colour_model(patch=setattr):
    def named(name, image_size=None, device="auto", precision="auto"):
        return (
            Embedder(MODEL, "cpu", precision) if name == "colours" else _real_named(name, image_size, device, precision)
        )

    def is_ours(embedder):
        return embedder.model.source == "colours"

    patch(Embedder, "named", staticmethod(named))
    patch(Embedder, "_start", lambda self, pixels: ColourRuntime() if is_ours(self) else _real_start(self, pixels))
    patch(Embedder, "classifier", lambda self: colour_head() if is_ours(self) else _real_classifier(self))


def patch_of(name, seed=0, size=(48, 48)):
    random = np.random.default_rng([seed, zlib.crc32(name.encode())])
    colour = COLOURS[name] + random.normal(0, 9, 3)
    return Image.fromarray((colour + random.normal(0, 12, (*size[::-1], 3))).clip(0, 255).astype(np.uint8))


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


def geotag(path, latitude=43.5):
    """Give a JPEG a position, and leave its picture as it is."""
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (latitude, 0, 0), 3: "E", 4: (3, 15, 0)})
    block, content = exif.tobytes(), path.read_bytes()
    path.write_bytes(content[:2] + b"\xff\xe1" + (len(block) + 2).to_bytes(2) + block + content[2:])
    return path


def add_photos(folder, name, count=3, first=0):
    return [save(patch_of(name, seed), folder / f"{IDS[name]}-{seed}.jpg") for seed in range(first, first + count)]


def make_references(folder, names=(POA, POPPY, GENTIAN), count=3):
    for name in names:
        add_photos(folder / name, name, count)
    return folder


def plot_image(*quarters, seed=100, size=(320, 320)):
    """Quarters from the top left, row by row. Those not given are soil."""
    image = patch_of("soil", seed, size)
    half = size[0] // 2, size[1] // 2
    for number, name in enumerate(quarters):
        image.paste(patch_of(name, seed, half), (number % 2 * half[0], number // 2 * half[1]))
    return image


def build(sources, path, **options):
    return Index.build(sources, path, **{"model": "colours"} | options)


def counts(index):
    return {species.name: species.photos for species in index.species()}


def rows_of(source):
    return list(csv.DictReader(io.StringIO(source.read_text("utf-8-sig") if isinstance(source, Path) else source)))


def write_vectors(path, vectors, names, model=MODEL, **columns):
    embedding = pa.FixedSizeListArray.from_arrays(np.asarray(vectors, np.float32).ravel(), vectors.shape[1])
    table = pa.table({"species": list(names), "embedding": embedding, **columns})
    with path.open("wb") as file:
        pq.write_table(table.replace_schema_metadata(model_metadata(model) if model else None), file)
    return path


def clustered_vectors(seed, species=12, most=9, noise=0.6):
    """Long-tailed clusters as they will be stored, their labels, and queries near them."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(species, 64))
    labels = np.repeat(np.arange(species), random.integers(1, most + 1, species))
    vectors = centres[labels] + noise * random.normal(size=(len(labels), 64))
    queries = centres[random.integers(species, size=20)] + noise * random.normal(size=(20, 64))
    return vectors.astype(np.float32), labels, queries.astype(np.float32)


def index_of_vectors(folder, vectors, labels, **columns):
    folder.mkdir(exist_ok=True)
    file = write_vectors(folder / "vectors.parquet", vectors, [f"S{label:03}" for label in labels], **columns)
    return Index.build(file, folder / "index")
