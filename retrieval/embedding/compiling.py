"""Compiling a network for OpenVINO, and keeping the fastest variant that is faithful to float32."""

import io
import json
import logging
import shutil
import tempfile
import time
import warnings
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import openvino
import torch

from retrieval.base.arrays import Floats, Pixels, unit
from retrieval.base.progress import log
from retrieval.embedding.graphs import Graph, TileGraph, pass_graphs
from retrieval.embedding.networks import Network
from retrieval.embedding.openvino_runtime import CHOICE_FILE, PASS_FILE, VARIANTS, WINDOW_FILE, OpenVinoRuntime
from retrieval.embedding.torch_runtime import TorchRuntime
from retrieval.embedding.windows import PassLayout, window_attention

MEAN_COSINE, LEAST_COSINE = 0.995, 0.97
_PROBES = 8
_ABANDONED_SECONDS = 3600
_WORTHWHILE_SPEEDUP = 1.15


@dataclass(frozen=True)
class Trial:
    variant: str
    cpu_seconds: float
    mean_cosine: float
    least_cosine: float


def choose_variant(trials: list[Trial]) -> str | None:
    """The fastest whose vectors agree with float32. A reduced precision must be clearly faster to be chosen."""
    costs = {}
    for trial in trials:
        if trial.mean_cosine >= MEAN_COSINE and trial.least_cosine >= LEAST_COSINE:
            handicap = 1 if trial.variant == "float32" else _WORTHWHILE_SPEEDUP
            costs[trial.variant] = trial.cpu_seconds * handicap
    return min(costs, key=costs.__getitem__, default=None)


def compile_network(network: Network, precision: str, pixels: Pixels, folder: Path) -> bool:
    """Fill `folder` in one step. False means that the cache can't be written."""
    log.info("Compiling %s for this processor. This happens once, and can take a few minutes.", network.model.name)
    probes = np.stack([np.rot90(pixels[n % len(pixels)], n // len(pixels)) for n in range(_PROBES)])
    probes = np.ascontiguousarray(probes)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        for killed in folder.parent.glob("draft-*"):
            if time.time() - killed.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(killed, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix="draft-", dir=folder.parent, ignore_cleanup_errors=True) as scratch:
            draft = Path(scratch) / "model"
            draft.mkdir()
            variants = write_variants(network, precision, draft)
            exact = TorchRuntime(network, "cpu", half=False)(probes)
            trials = [_run_trial(draft, variant, probes, exact) for variant in variants]
            remaining = trials
            chosen = choose_variant(remaining)
            while chosen and not _write_pass(network, chosen, draft, probes[:2], exact[:2]):
                remaining = [trial for trial in remaining if trial.variant != chosen]
                chosen = choose_variant(remaining)
            kept = [VARIANTS[chosen][0], Path(PASS_FILE).stem, Path(WINDOW_FILE).stem] if chosen else []
            for unused in [file for file in draft.iterdir() if file.stem not in kept]:
                unused.unlink()
            choice = {"variant": chosen, "trials": list(map(asdict, trials))}
            (draft / CHOICE_FILE).write_text(json.dumps(choice))
            draft.rename(folder)
    except (OSError, RuntimeError) as error:
        # Another process may have compiled the same network first.
        if not (folder / CHOICE_FILE).exists():
            log.info("The compiled model could not be saved in %s (%s); using torch.", folder.parent, error)
            return False
    return True


def write_variants(network: Network, precision: str, folder: Path) -> list[str]:
    """Save the tile graph in each precision that is worth trying here, and return their names."""
    size = network.model.image_size
    graph = _converted(TileGraph(network), [torch.zeros((1, size, size, 3), dtype=torch.uint8)])
    if graph is None:
        log.info("OpenVINO can't convert this model; using torch.")
        return []
    openvino.save_model(graph, folder / "float32.xml", compress_to_fp16=False)
    if precision == "fp32":
        return ["float32"]
    openvino.save_model(_with_int8_weights(graph), folder / "int8.xml", compress_to_fp16=False)
    has_bfloat16 = "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return ["float32", "int8", *(["bfloat16"] if has_bfloat16 else [])]


def _write_pass(network: Network, variant: str, folder: Path, probes: Pixels, exact: Floats) -> bool:
    """Whether there is now a pass whose tiles, and windows that are tiles, give the tiles' true vectors."""
    in_a_row = np.array([(number, 0, number + 1, 1) for number in range(len(probes))])
    layout = PassLayout(in_a_row, in_a_row.astype(float), in_a_row)
    modules = pass_graphs(network)
    graphs = {PASS_FILE: _converted(modules["pass"], [torch.from_numpy(probes[:1])])}
    if "window" in modules:
        _, patches, *kv_cache = modules["pass"](torch.from_numpy(probes))
        attention = window_attention(layout, patches.shape[1], kv_cache[0].shape[2])
        shapes = [[-1, -1], [-1, 1, -1, kv_cache[0].shape[2]], [-1, -1], *([-1, *part.shape[1:]] for part in kv_cache)]
        graphs[WINDOW_FILE] = _converted(modules["window"], [*map(torch.from_numpy, attention), *kv_cache], shapes)
    for name, graph in graphs.items():
        if graph is None:
            return False
        graph = _with_int8_weights(graph) if variant == "int8" else graph
        openvino.save_model(graph, folder / name, compress_to_fp16=variant == "bfloat16")
    passed = OpenVinoRuntime(folder, variant).pass_over(probes, layout)
    return all(_cosines(vectors, exact).min() >= LEAST_COSINE for vectors in (passed.tiles, passed.windows))


def _converted(graph: Graph, example: list[Any], shapes: list[list[int]] | None = None) -> Any:
    """None if OpenVINO can't convert it. In `shapes`, -1 marks a size that varies."""
    root = logging.getLogger()
    logging_before = root.level, [*root.filters], [*root.handlers]
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        try:
            shapes = shapes or [[*tensor.shape] for tensor in example]
            return openvino.convert_model(graph, example_input=tuple(example), input=shapes)
        except Exception as error:  # the converter has no one error type for an unknown operation
            # The converter silences the root logger, and restores it only when it succeeds.
            level, root.filters, root.handlers = logging_before
            root.setLevel(level)
            log.debug("%s", error)
            return None


def _with_int8_weights(graph: Any) -> Any:
    """Activations are scaled as they come, which spares the outlying channels that ruin a fixed calibration."""
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
        logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
        import nncf

        logging.getLogger("nncf").setLevel(logging.ERROR)
        return nncf.compress_weights(graph, mode=nncf.CompressWeightsMode.INT8_ASYM)


def _cosines(vectors: Floats, exact: Floats) -> Floats:
    return (unit(vectors) * unit(exact)).sum(axis=1)


def _run_trial(folder: Path, variant: str, probes: Pixels, exact: Floats) -> Trial:
    runtime = OpenVinoRuntime(folder, variant, passes=False)
    runtime(probes[:2])
    # Processor time, so that other work on the machine does not sway the choice.
    start = time.process_time()
    vectors = runtime(probes)
    seconds = time.process_time() - start
    cosines = _cosines(vectors, exact)
    return Trial(variant, seconds, float(cosines.mean()), float(cosines.min()))
