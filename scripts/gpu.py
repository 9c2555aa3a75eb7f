"""Checks and times every GPU path, in under ten minutes. It needs no data, no network and no trained weights.

With --device cpu --tiny, the same checks run on a processor, but for those that only a card has.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import timm
import torch
from common import machine, show, timed, vector_table
from feeding import write_tar
from timm.models._hub import save_for_hf

from retrieval import Index
from retrieval.base.arrays import unit
from retrieval.demo.drawing import PLANTS, draw_ground
from retrieval.embedding.compiling import LEAST_COSINE, MEAN_COSINE
from retrieval.embedding.devices import choose_device
from retrieval.embedding.networks import load_network
from retrieval.embedding.torch_runtime import TorchRuntime
from retrieval.embedding.windows import PassLayout
from retrieval.index import gpu_copies
from retrieval.index.gpu_trial import faiss_runs_on_gpu
from retrieval.photos.decode import decode
from retrieval.scoring.scorers import Combined
from retrieval.tiling.layouts import owned_parts
from retrieval.tiling.patches import packed
from retrieval.tiling.settings import ONE_PASS

# Layer scales of 1, or the blocks of a fresh network would change nothing.
MODELS = {
    "PlantCLEF's ViT": ("vit_base_patch14_reg4_dinov2", {"init_values": 1.0}),
    "DINOv3": ("vit_small_patch16_dinov3", {"init_values": 1.0}),
    "ResNet": ("resnet18", {}),
}
TINY = {"depth": 2, "embed_dim": 32, "num_heads": 2, "patch_size": 14, "img_size": 56}
VIT, SIDE = next(iter(MODELS)), 3000
LAST_START = 480  # seconds, after which no further check begins


class NotHere(Exception):
    """A check that this machine can't run."""


def faithful(found, exact):
    cosines = (unit(found) * unit(exact)).sum(axis=-1)
    assert cosines.mean() >= MEAN_COSINE and cosines.min() >= LEAST_COSINE, f"cosines fall to {cosines.min():.4f}"
    return cosines.min()


class Checks:
    """Each returns what it measured, or raises."""

    def __init__(self, device, tiny, work):
        self.device, self.tiny, self.work = device, tiny, work
        self.quadrats = [work / f"quadrat-{seed}.jpg" for seed in range(2 if tiny else 16)]
        drawing = draw_ground([(name, 150 * at, 150 * at, 300) for at, name in enumerate(PLANTS)], SIDE // 3, 0)
        for number, path in enumerate(self.quadrats):
            drawing.rotate(number).resize((SIDE, SIDE)).save(path, quality=90)
        boxes = ONE_PASS.boxes(SIDE, SIDE)
        self.layout = PassLayout(
            np.array(boxes), owned_parts(boxes), np.array(ONE_PASS.confirm.window_boxes(SIDE, SIDE))
        )
        self.folder, self.tiles, self.index = map(cache, (self.folder, self.tiles, self.index))

    def folder(self, name):
        architecture, settings = MODELS[name]
        settings = settings | TINY if self.tiny and settings else settings
        torch.manual_seed(0)
        network = timm.create_model(architecture, num_classes=0, **settings)
        save_for_hf(network, self.work / architecture, model_args=settings, safe_serialization=True)
        return self.work / architecture

    def network(self, name):
        return load_network(str(self.folder(name)), 56 if self.tiny else None)

    def tiles(self, size):
        picture = decode(self.quadrats[0].read_bytes(), SIDE)
        return np.stack([picture.cut(tuple(box), size) for box in self.layout.tiles])

    def runtime(self, network, half=True):
        return TorchRuntime(network, self.device, half)

    def model(self, name):
        """Tiles and a pass in half precision, against float32 on the device and on the processor."""
        network = self.network(name)
        pixels, half, full = self.tiles(network.model.image_size), self.runtime(network), self.runtime(network, False)
        exact, passed = (runtime.pass_over(pixels, self.layout) for runtime in (full, half))
        codes = [packed(one, self.layout)["codes"] for one in (passed, exact)]
        on_host = replace(exact, patches=exact.patches.cpu().numpy(), library=np)
        many = list(pixels) * (2 if self.tiny else 16)
        least = min(
            faithful(exact.tiles[:2], TorchRuntime(network, "cpu", half=False)(pixels[:2])),
            faithful(half(many), np.resize(exact.tiles, (len(many), network.model.dimensions))),
            faithful(passed.windows, exact.windows),
            faithful(*codes),
            faithful(codes[1], packed(on_host, self.layout)["codes"]),
        )
        images = timed(lambda: half(many))[0]
        photo = timed(lambda: [packed(half.pass_over(pixels, self.layout), self.layout) for _ in range(4)])[0] / 4
        speeds = f"{len(many) / images:,.0f} images a second; {1000 * photo:.0f} ms a packed pass"
        return f"{half.name}; least cosine {least:.4f}; {speeds}"

    def overflow(self):
        network = self.network("DINOv3")
        network.module.reg_token[0, 0, 0] = 1e5
        runtime, pixels = self.runtime(network), self.tiles(network.model.image_size)
        least = faithful(runtime(pixels), self.runtime(network, False)(pixels))
        assert "torch float16" not in runtime.name
        return f"{runtime.name}; least cosine {least:.4f}"

    def full_memory(self):
        if self.device != "cuda":
            raise NotHere("only CUDA's memory can be limited")
        network = self.network(VIT)
        runtime, pixels = self.runtime(network), list(self.tiles(network.model.image_size)) * 2
        torch.cuda.empty_cache()
        held = torch.cuda.memory_reserved()
        exact = runtime(pixels)
        room = held + (torch.cuda.memory_reserved() - held) // 2
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(room / torch.cuda.get_device_properties(0).total_memory)
        try:
            faithful(runtime(pixels), exact)
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)
        assert runtime._most_images < len(pixels), "memory never ran out"
        return f"went on with batches of {runtime._most_images}"

    def index(self):
        write_tar(self.work / "photos.tar", self.quadrats[:2], 100 if self.tiny else 6000)
        index = Index.create(self.work / "index", model=self.folder(VIT), device=self.device)
        # On a processor too, it is torch's runtime that is to be tried.
        index._embedder.runtime = self.runtime(self.network(VIT))
        return index

    def build(self):
        index = self.index()
        seconds, _ = timed(lambda: index.add(self.work / "photos.tar"))
        assert not index.report.skipped
        return f"{index.report.added / seconds:,.0f} photos a second from a tar"

    def query(self):
        """From two threads at once, as in the app."""
        index, halves = self.index(), [self.quadrats[::2], self.quadrats[1::2]]
        seconds, alone = timed(lambda: index.query(self.quadrats, cache=False).plots)
        with ThreadPoolExecutor(2) as pool:
            surveys = list(pool.map(lambda photos: index.query(photos, cache=False), halves))
        covers = {photo.quadrat_id: photo.cover.total_cover for photo in alone}
        for photo in (photo for survey in surveys for photo in survey.plots):
            assert abs(photo.cover.total_cover - covers[photo.quadrat_id]) < 1
        return f"{seconds / len(alone):.2f} s a photo"

    def search(self):
        """FAISS against the processor, from several threads, and after an addition."""
        if self.device != "cuda":
            raise NotHere("FAISS has only CUDA")
        assert faiss_runs_on_gpu(), "FAISS's trial failed"
        return compare_searches(self.work, self.network(VIT).model, 200_000)

    def training(self):
        if not find_spec("accelerate"):
            raise NotHere("the extra `train` is not installed")
        command = ["train", "backbone", "--objective", "taxonomy", "--steps", 4, "--blocks", 2, "--batch-size", 8]
        write_tar(self.work / "few.tar", self.quadrats[:1], 100)
        few = Index.create(self.work / "few", model=self.folder(VIT), device=self.device)
        few._embedder.runtime = self.index()._embedder.runtime
        few.add(self.work / "few.tar")
        self.command(*command, "--out", self.work / "trained", "--index", few.path)
        network = load_network(str(self.work / "trained"))
        assert np.isfinite(self.runtime(network)(self.tiles(network.model.image_size))).all()
        return "4 steps, and the model embeds"

    def ray(self):
        if not find_spec("ray") or self.device == "mps":
            raise NotHere("it needs the extra `ray`, and cuda or cpu")
        write_tar(self.work / "ray.tar", self.quadrats[:1], 100)
        options = ["--model", self.folder(VIT), "--ray", "local", "--index", self.work / "ray"]
        self.command("build-index", self.work / "ray.tar", *options)
        assert Index.open(self.work / "ray").info()["photos"] == 100
        return "100 photos"

    def command(self, *arguments):
        line = [sys.executable, "-m", "retrieval", *map(str, arguments), "--device", self.device]
        done = subprocess.run(line, capture_output=True, text=True, timeout=110, check=False)
        assert not done.returncode, done.stderr[-500:]


def compare_searches(work, model, rows):
    random = np.random.default_rng(0)
    centres, labels = random.standard_normal((500, model.dimensions), np.float32), random.integers(500, size=rows)
    vectors = centres[labels] + random.standard_normal((rows, model.dimensions), np.float32)
    for name, part in {"most": slice(10, None), "more": slice(10)}.items():
        pq.write_table(vector_table(vectors[part], map("S{}".format, labels[part]), model), work / f"{name}.parquet")
    index = Index.build(work / "most.parquet", work / "vectors")
    queries = centres[:145] + random.standard_normal((145, model.dimensions), np.float32)

    def scores(device):
        opened = Index.open(index.path, device=device).search_index
        opened.prepare()
        return timed(lambda: Combined()(opened, queries))

    uploading = timed(lambda: scores("cuda"))[0]
    (on_host, expected), (on_card, _) = scores("cpu"), scores("cuda")
    with ThreadPoolExecutor(4) as pool:
        for _, found in pool.map(scores, ["cuda"] * 16):
            np.testing.assert_allclose(found, expected, atol=0.01)
    [before] = map(dict, gpu_copies._copies.values())
    assert None not in before.values(), "the card did not answer as the processor does"
    index.add(work / "more.parquet")
    again = timed(lambda: scores("cuda"))[0]
    [after] = gpu_copies._copies.values()
    assert sum(copy is not before.get(name) for name, copy in after.items()) == 1, "old segments were uploaded again"
    speeds = f"145 tiles in {1000 * on_card:.0f} ms, or {1000 * on_host:.0f} on the processor"
    return f"{speeds}; opens in {uploading:.1f} s, and in {again:.1f} after an addition"


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--device", choices=["cuda", "mps", "cpu"], default="cuda")
    arguments.add_argument("--tiny", action="store_true", help="with tiny networks and few photos")
    arguments.add_argument("--skip", nargs="+", default=[], metavar="CHECK", help="by the names in the table")
    options = arguments.parse_args()
    device, start, rows = choose_device(options.device), time.monotonic(), []
    with tempfile.TemporaryDirectory() as work:
        os.environ["RETRIEVAL_CACHE"] = str(Path(work, "cache"))
        checks = Checks(device, options.tiny, Path(work))
        planned = {name: partial(checks.model, name) for name in MODELS}
        for name in ("overflow", "full_memory", "build", "query", "search", "training", "ray"):
            planned[name] = getattr(checks, name)
        for name, check in planned.items():
            began = time.monotonic()
            try:
                if name in options.skip:
                    raise NotHere("skipped")
                if began - start > LAST_START:
                    raise TimeoutError("no time was left")
                outcome = "passed", check()
            except NotHere as reason:
                outcome = "not run", str(reason)
            except Exception as error:  # the other checks still have their say
                traceback.print_exc()
                outcome = "FAILED", repr(error)[:200]
            rows.append([name, outcome[0], f"{time.monotonic() - began:.0f}", outcome[1]])
            print(*rows[-1], sep=", ", file=sys.stderr)  # at once, since a driver may abort the process
    print(f"{torch.cuda.get_device_name() if device == 'cuda' else device}; {machine()}; torch {torch.__version__}")
    show(rows, ["Check", "Result", "Seconds", "Measured"])
    sys.exit(any(row[1] == "FAILED" for row in rows))


if __name__ == "__main__":
    main()
