"""JPEG files to vectors, beside a plain timm loop. With --device cuda, this is the GPU benchmark."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
from common import machine, show, timed
from PIL import Image

from retrieval.base.arrays import unit
from retrieval.base.streams import batches
from retrieval.demo.drawing import PLANTS, draw_ground
from retrieval.embedding.embedder import Embedder
from retrieval.photos.find import walk_photos
from retrieval.references.embed import embed_rows


def drawn_photos(folder):
    for seed, name in enumerate([*PLANTS] * 8):
        draw_ground([(name, 100, 100, 600)], 800, seed).save(folder / f"{seed}.jpg", quality=90)
    return folder


def plain_loop(model, device, precision):
    network = (
        timm.create_model(model.source, pretrained=True, num_classes=0, img_size=model.image_size)
        .eval()
        .to(device, precision)
    )
    config = timm.data.resolve_model_data_config(network) | {"input_size": (3, model.image_size, model.image_size)}
    transform = timm.data.create_transform(**config)

    @torch.inference_mode()
    def run(paths):
        images = (
            torch.stack([transform(Image.open(path).convert("RGB")) for path in batch]) for batch in batches(paths, 16)
        )
        return np.concatenate([network(batch.to(device, precision)).float().cpu().numpy() for batch in images])

    return run


def product(embedder):
    def run(paths):
        rows = ({"source": path, "member": "", "view": "centre"} for path in paths)
        return np.concatenate([part.vectors for part in embed_rows(rows, embedder)])

    return run


def forced_int8(model, folder):
    from retrieval.embedding.compiling import write_variants
    from retrieval.embedding.openvino_runtime import OpenVinoRuntime

    embedder = Embedder(model, "cpu")
    write_variants(embedder.network(), "auto", folder)
    embedder.runtime = OpenVinoRuntime(folder, "int8", passes=False)
    return embedder


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--photos", type=Path, help="a folder of JPEGs; by default, drawings of 800 px")
    arguments.add_argument("--model", default="dinov2-small")
    arguments.add_argument("--image-size", type=int)
    arguments.add_argument("--device", default="cpu")
    arguments.add_argument("--count", type=int, default=96, help="photos to time; the plain loop takes at most 512")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        found = [entry.path for entry in walk_photos(options.photos or drawn_photos(Path(scratch)), [])]
        paths = np.resize(np.random.default_rng(0).permutation(found), options.count).tolist()
        default = Embedder.named(options.model, options.image_size, options.device)
        model, warm_up = default.model, paths[: 2 if options.device == "cpu" else default.batch_size]
        embedders = {"Default": default, "`--precision fp32`": Embedder(model, options.device, "fp32")}
        if options.device == "cpu":
            embedders["int8, forced"] = forced_int8(model, Path(scratch))
        half = torch.bfloat16 if options.device == "cpu" else torch.float16
        loops = {f"timm loop, {kind}": plain_loop(model, options.device, kind) for kind in (torch.float32, half)}
        runs = loops | {name: product(embedder) for name, embedder in embedders.items()}
        rates, vectors = {}, {}
        for name, run in runs.items():
            run(warm_up)
            own = paths if name == "Default" else paths[:512]
            seconds, found = timed(lambda run=run, own=own: run(own))
            rates[name], vectors[name] = len(own) / seconds, unit(found[:512])
    rows = []
    for name, rate in rates.items():
        cosines = (vectors[name] * vectors["`--precision fp32`"]).sum(axis=1)
        runtime = embedders[name].runtime.name if name in embedders else "torch"
        speedup = rate / max(rates[loop] for loop in loops)
        rows.append([name, runtime, f"{rate:.2f}", f"{speedup:.2f}", f"{cosines.mean():.4f} / {cosines.min():.4f}"])
    print(f"{model}; {machine()}; {torch.cuda.get_device_name() if options.device == 'cuda' else options.device}")
    show(rows, ["Path", "Runtime", "Photos a second", "Over the faster loop", "Cosine to fp32, mean / least"])


if __name__ == "__main__":
    main()
