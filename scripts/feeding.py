"""What would starve a GPU: the product with a model that takes no time, at PlantCLEF's shape.

Each checkout is timed in processes of its own, in turns, by processor time. Imports are not counted.
"""

import argparse
import cProfile
import io
import json
import os
import pstats
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
from common import machine, parser, show
from PIL import Image

from retrieval import Index
from retrieval.embedding.embedder import Embedder
from retrieval.embedding.model import Model
from retrieval.embedding.windows import PassOutput, window_attention
from retrieval.tiling.cache import TileCache
from retrieval.tiling.sources import open_source

THIS_CHECKOUT = Path(__file__).resolve().parents[1]
SIZE, DIMENSIONS, PATCHES, REGISTERS = 518, 768, 37, 4
MODEL = Model("instant", "instant", "00" * 32, DIMENSIONS, SIZE, 1.0, "bicubic", (0.5,) * 3, (0.25,) * 3)
SPECIES, PLANTS_A_PHOTO = 50, 12


class Instant:
    """It answers from a table. Its patches are in the host's memory, so packing them counts, which a card would do."""

    name, passes = "instant", True

    def __init__(self):
        random = np.random.default_rng(0)
        self.species = random.standard_normal((SPECIES, DIMENSIONS), np.float32)
        self.noise = random.standard_normal((4096, DIMENSIONS), np.float32)
        self.patches = random.standard_normal((16, PATCHES, PATCHES, DIMENSIONS), np.float32)

    def __call__(self, pixels):
        """A photo's first pixel says which species it is."""
        corners = np.array([image[0, :8] for image in pixels], int)
        species = np.rint(corners[:, 0, 0] / 5).astype(int) % SPECIES
        return self.species[species] + self.noise[corners.sum(axis=(1, 2)) % len(self.noise)]

    def pass_over(self, pixels, layout):
        window_attention(layout, PATCHES, 1 + REGISTERS + PATCHES**2)  # the host's share of a real pass
        numbers = np.arange(len(layout.windows))
        windows = self.species[numbers * PLANTS_A_PHOTO // len(numbers)] + self.noise[numbers]
        return PassOutput(self(pixels), self.patches[: len(pixels)], windows)


def write_tar(path, quadrats, count):
    """Parts of real photos, 800 by 600 pixels and each one different, in a folder a species."""
    random, photos = np.random.default_rng(0), [Image.open(photo).convert("RGB") for photo in quadrats]
    with tarfile.open(path, "w") as archive:
        for number in range(count):
            photo, species = photos[number % len(photos)], number % SPECIES
            left, top = random.integers(photo.width - 800), random.integers(photo.height - 600)
            part = photo.crop((left, top, left + 800, top + 600))
            part.paste((5 * species,) * 3, (96, 0, 112, 16))
            part.save(content := io.BytesIO(), "JPEG", quality=90)
            member = tarfile.TarInfo(f"Species {species}/{number}.jpg")
            member.size = content.tell()
            archive.addfile(member, io.BytesIO(content.getvalue()))


def build(work, quadrats):
    shutil.rmtree(work / "index", ignore_errors=True)
    return Index.build(work.parent / "photos.tar", work / "index", model="instant").report.added


def observe(work, quadrats):
    """Decode, tile, resize, pack and cache, with the small picture that cover takes its colours from."""
    for photo in quadrats:
        source = open_source(Embedder(MODEL, "cpu"), photo.read_bytes(), cache=TileCache())
        source.grid()
        small = np.asarray(source.picture().resized((0, 0, source.width, source.height), (529, 529), "box"))
        source.kept("small", lambda small=small: {"pixels": small})
    return len(quadrats)


def query(work, quadrats):
    return len(Index.open(work / "index").query(quadrats, out=work / "survey.json").plots)


STEPS = {"build": build, "observe": observe, "query": query}


def measure(step, work, quadrats, profile):
    """In the process of one checkout."""
    instant = Instant()
    Embedder._start = lambda self, pixels: instant
    Embedder.named = staticmethod(lambda *arguments: Embedder(MODEL, "cpu"))
    Embedder.batch_size = 128
    # The first run imports what the step needs.
    for photos in (quadrats[:1], quadrats):
        shutil.rmtree(work / "cache", ignore_errors=True)
        (work / "survey.json").unlink(missing_ok=True)
        profiler, start = cProfile.Profile(), time.process_time()
        count = profiler.runcall(STEPS[step], work, photos) if profile else STEPS[step](work, photos)
        seconds = time.process_time() - start
    if profile:
        pstats.Stats(profiler, stream=sys.stderr).sort_stats("cumulative").print_stats(40)
    print(json.dumps(seconds / count))


def main():
    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("quadrats", type=Path, help="a folder of real quadrat photos")
    arguments.add_argument("--old", type=Path, help="another checkout, to time beside this one")
    arguments.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS), help="query needs build")
    arguments.add_argument("--photos", type=int, default=1000, help="in the tar")
    arguments.add_argument("--repeats", type=int, default=3, help="the median counts")
    arguments.add_argument("--profile", action="store_true", help="print where the main thread's time goes")
    arguments.add_argument("--measure", help=argparse.SUPPRESS)
    options = arguments.parse_args()
    work, quadrats = options.work.resolve(), sorted(options.quadrats.resolve().glob("*.jpg"))
    if options.measure:
        return measure(options.measure, work, quadrats, options.profile)

    def seconds(step, name, checkout):
        line = [sys.executable, __file__, options.quadrats, "--work", work / name, "--measure", step]
        # Idle threads of the maths libraries spin, which would count as work.
        settings = {"PYTHONPATH": os.pathsep.join([str(checkout), os.environ.get("PYTHONPATH", "")])}
        settings |= {"RETRIEVAL_CACHE": str(work / name / "cache"), "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        (work / name).mkdir(exist_ok=True)
        return json.loads(subprocess.check_output(line + ["--profile"] * options.profile, env=os.environ | settings))

    work.mkdir(parents=True, exist_ok=True)
    if "build" in options.steps:
        write_tar(work / "photos.tar", quadrats, options.photos)
    checkouts = {"this": THIS_CHECKOUT} | ({"old": options.old.resolve()} if options.old else {})
    rows = []
    for step in options.steps:
        runs = [[seconds(step, *checkout) for checkout in checkouts.items()] for _ in range(options.repeats)]
        own, *old = np.median(runs, axis=0)
        rows.append([step, f"{1000 * own:.1f}", f"{1 / own:.1f}", *(f"{one * 1000:.1f}" for one in old)])
        rows[-1] += [f"{one / own:.2f}" for one in old]
    print(f"{machine()}; {len(quadrats)} quadrats.")
    return show(
        rows, ["Step", "ms a photo", "Photos a second a core", "ms, other checkout", "Speed-up"][: len(rows[0])]
    )


if __name__ == "__main__":
    main()
