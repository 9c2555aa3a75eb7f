"""How many Ray workers a cluster has room for. A worker lives on one node, so totals say little."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from retrieval.base.errors import RetrievalError

_CORES_A_CPU_WORKER = 8
_MOST_CORES_A_WORKER = 16
_LEAST_SHARE_AT_WORK = 0.75
_APPLE_CHIP = re.compile(r"accelerator_type:M\d(-\w+)?")  # Ray counts it as a GPU, but it has no CUDA


class Workers(NamedTuple):
    number: int
    cores: int  # of each
    device: str


def size_workers(nodes: Sequence[Mapping[str, float]], wanted_device: str) -> Workers:
    """`nodes` holds the resources of each live node."""
    cores = [int(node.get("CPU", 0)) for node in nodes]
    gpus = [0 if any(map(_APPLE_CHIP.fullmatch, node)) else int(node.get("GPU", 0)) for node in nodes]
    if wanted_device == "mps":
        raise RetrievalError("Ray's workers run on cuda or cpu. For mps, leave out --ray.")
    if wanted_device == "cuda" and not any(gpus):
        raise RetrievalError("No node of the Ray cluster has a CUDA GPU. Add one that has, or use --device cpu.")
    if wanted_device != "cpu" and any(gpus):
        device, workers_per_node = "cuda", gpus
    elif any(cores):
        size = _cpu_worker_size(cores)
        device, workers_per_node = "cpu", [node_cores // size for node_cores in cores]
    else:
        raise RetrievalError("No node of the Ray cluster offers a core. Start its worker nodes first.")
    cores_each = min(
        node_cores // workers for node_cores, workers in zip(cores, workers_per_node, strict=True) if workers
    )
    if cores_each > 1:
        cores_each -= 1  # one is left for Ray's own tasks
    return Workers(sum(workers_per_node), min(cores_each, _MOST_CORES_A_WORKER), device)


def _cpu_worker_size(cores: list[int]) -> int:
    """The largest that fits on the nodes that hold most of the cores. Each worker loads the model anew."""
    sizes = sorted({min(node_cores, _CORES_A_CPU_WORKER) for node_cores in cores if node_cores}, reverse=True)
    enough = _LEAST_SHARE_AT_WORK * sum(cores)
    return next(size for size in sizes if sum(node_cores for node_cores in cores if node_cores >= size) >= enough)
