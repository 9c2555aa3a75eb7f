"""Copies of FAISS indexes on the GPU. They outlive a commit, so that a new mark uploads only its own segment.

FAISS aborts when two threads use its GPU resources at once, even if only to free something. So no copy leaves this
module, and each is made, searched and dropped under one lock.
"""

import threading
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import faiss
import numpy as np

from retrieval.base.arrays import Floats, Ints
from retrieval.base.progress import log
from retrieval.index.gpu_trial import faiss_runs_on_gpu
from retrieval.index.inverted_lists import InvertedLists

CacheKey = tuple[Path, str]  # an index's folder, and the kind of transform
_PROBES = 32

_in_use = threading.Lock()
_copies: dict[CacheKey, dict[str, Any]] = {}  # by the derived file's name; None for one that the GPU can't search


def hold(key: CacheKey, wanted: Mapping[str, InvertedLists]) -> int:
    """Keep GPU copies of `wanted` under `key`, and drop its others. Returns how many are on the GPU."""
    if not faiss_runs_on_gpu():
        return 0
    with _in_use:
        held = {name: copy for name, copy in _copies.get(key, {}).items() if name in wanted}
        _copies[key] = held
        for name, lists in wanted.items():
            if name not in held:
                has_failed = None in held.values()
                held[name] = None if has_failed else _uploaded(lists)
        return sum(copy is not None for copy in held.values())


def search(
    key: CacheKey, name: str, lists: InvertedLists, queries: Floats, list_numbers: Ints, count: int
) -> tuple[Floats, Ints]:
    """As `lists.search`, but on the GPU if they are there."""
    with _in_use:
        if _copies.get(key, {}).get(name) is not None:
            return lists.search(queries, list_numbers, count, _copies[key][name])
    return lists.search(queries, list_numbers, count)


def _uploaded(lists: InvertedLists) -> Any:
    """None unless it fits, and answers as the processor does."""
    list_numbers = np.arange(min(lists.index.nlist, _PROBES))
    probes = np.stack([lists.vectors(number)[0] for number in list_numbers.tolist()]).astype(np.float32)
    try:
        copy = faiss.index_cpu_to_gpu(_resources(), 0, lists.index)
        on_gpu, _ = lists.search(probes, list_numbers, 2, copy)
        on_cpu, _ = lists.search(probes, list_numbers, 2)
        if np.allclose(on_gpu, on_cpu, atol=2e-3):
            return copy
    except RuntimeError as error:
        log.debug("%s", error)
    log.info("FAISS can't search this index on the GPU; using the processor.")
    return None


@cache
def _resources() -> Any:
    return faiss.StandardGpuResources()
