"""An uncached `retrieval query`, beside a timm loop over 145 tiles."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from common import machine, show, timed
from PIL import Image

from retrieval import Index, Survey
from retrieval.base.streams import batches
from retrieval.tiling.settings import Tiles

THIS_CHECKOUT = Path(__file__).resolve().parents[1]
ALL_TILES = Tiles(grids=["5h", "8"])


def command(work, *arguments):
    """Its seconds from the start of the process: by the clock, and of processor time."""
    environment = os.environ | {"PYTHONPATH": str(THIS_CHECKOUT), "RETRIEVAL_CACHE": str(work / "cache")}
    line = [sys.executable, "-m", "retrieval", *map(str, arguments)]
    before = os.times()
    seconds, _ = timed(
        lambda: subprocess.run(line, cwd=THIS_CHECKOUT, env=environment, check=True, capture_output=True)
    )
    after = os.times()
    return np.array(
        [seconds, after.children_user + after.children_system - before.children_user - before.children_system]
    )


def timm_loop(model, photo, tiles):
    """Seconds a photo and the precision, scaled up from `tiles` tiles, in whichever precision is faster."""
    network = timm.create_model(model.source, pretrained=True, num_classes=0, img_size=model.image_size).eval()
    config = timm.data.resolve_model_data_config(network) | {"input_size": (3, model.image_size, model.image_size)}
    transform = timm.data.create_transform(**config)
    decoding, image = timed(lambda: Image.open(photo).convert("RGB"))
    boxes = ALL_TILES.boxes(*image.size)

    @torch.inference_mode()
    def run(precision, count):
        network.to(precision)
        spread = batches(boxes[:: len(boxes) // count][:count], 16)
        images = (torch.stack([transform(image.crop(box)) for box in batch]).to(precision) for batch in spread)
        return timed(lambda: [network(batch) for batch in images])[0] / count

    fastest = min((torch.float32, torch.bfloat16), key=lambda precision: min(run(precision, 1) for _ in range(2)))
    return decoding + run(fastest, min(tiles, len(boxes))) * len(boxes), str(fastest).removeprefix("torch.")


def from_the_cache(name, work, photos, count):
    """A season made of copies of the photos that were just queried."""
    shutil.rmtree(season := work / "season", ignore_errors=True)
    season.mkdir()
    for number in range(count):
        shutil.copy(photos[number % len(photos)].path, season / f"{number}.jpg")
    seconds = command(work, "query", season, "--index", work / "index", "--out", season / "survey.json")
    shutil.rmtree(season)
    megabytes = sum(entry.stat().st_size for entry in (work / "cache" / "tiles").iterdir()) / 1e6
    print(f"{name}: {count} cached photos take {seconds[0]:.1f} s, and {megabytes / len(photos):.2f} MB a photo.")


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("photos", type=Path, nargs="+", help="photos, or folders of them")
    arguments.add_argument("--references", type=Path, required=True, help="a folder of species folders")
    arguments.add_argument("--work", type=Path, required=True, help="a folder for the index and the compiled model")
    arguments.add_argument("--model", default="dinov2-small")
    arguments.add_argument("--image-size", type=int, default=224)
    arguments.add_argument("--recipes", nargs="+", default=["default", "fast"])
    arguments.add_argument(
        "--loop-tiles", type=int, default=145, help="how many of its tiles the timm loop is timed on"
    )
    arguments.add_argument("--cached", type=int, default=600, help="how many photos to query from the cache")
    arguments.add_argument("--prepare", action="store_true", help="only build the index and compile the model")
    options = arguments.parse_args()
    work = options.work.resolve() / f"{options.model}-{options.image_size}"
    photos = [path.resolve() for path in options.photos]
    if not (work / "ready").exists():
        model, references = ["--model", options.model, "--image-size", options.image_size], options.references.resolve()
        command(work, "build-index", references, *model, "--index", work / "index")
        (work / "ready").touch()
    if options.prepare:
        return

    runs = {}
    for recipe in options.recipes:
        name = f"`{recipe}`"
        shutil.rmtree(work / "cache" / "tiles", ignore_errors=True)
        (out := work / "survey.json").unlink(missing_ok=True)
        seconds = command(work, "query", *photos, "--recipe", recipe, "--index", work / "index", "--out", out)
        done = Survey.load(out).plots
        runs[name] = seconds / len(done), sum(photo.tile_count for photo in done) / len(done)
        if options.cached and recipe == "default":
            from_the_cache(name, work, done, options.cached)
    model = Index.open(work / "index").search_index.model
    loop, precision = timm_loop(model, done[0].path, options.loop_tiles)
    print(f"{model}; {machine()}; {len(done)} photos. The timm loop, in {precision}, takes {loop:.2f} s a photo.")
    rows = []
    for name, (seconds, tiles) in runs.items():
        rows.append([name, f"{tiles:.1f}", f"{seconds[0]:.2f}", f"{seconds[1]:.2f}", f"{loop / seconds[0]:.1f}"])
    show(rows, ["", "Tiles a photo", "Seconds a photo", "Of processor time", "Over the timm loop"])


if __name__ == "__main__":
    main()
