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

Owner = tuple[Path, str]  # an index's folder, and the kind of transform
_PROBES = 32

_in_use = threading.Lock()
_copies: dict[Owner, dict[str, Any]] = {}  # by the derived file's name; None for one that the card can't search


def hold(owner: Owner, wanted: Mapping[str, InvertedLists]) -> int:
    """Let these take the place of the owner's earlier lists. Returns how many of them are on the card."""
    if not faiss_runs_on_gpu():
        return 0
    with _in_use:
        held = _copies[owner] = {name: copy for name, copy in _copies.get(owner, {}).items() if name in wanted}
        for name, lists in wanted.items():
            if name not in held:
                held[name] = _uploaded(lists) if None not in held.values() else None
        return sum(copy is not None for copy in held.values())


def search(
    owner: Owner, name: str, lists: InvertedLists, queries: Floats, numbers: Ints, count: int
) -> tuple[Floats, Ints]:
    """As `lists.search`, but on the card if they are there."""
    with _in_use:
        if _copies.get(owner, {}).get(name) is not None:
            return lists.search(queries, numbers, count, _copies[owner][name])
    return lists.search(queries, numbers, count)


def _uploaded(lists: InvertedLists) -> Any:
    """None unless it fits, and answers as the processor does."""
    numbers = np.arange(min(lists.index.nlist, _PROBES))
    probes = np.stack([lists.vectors(number)[0] for number in numbers.tolist()]).astype(np.float32)
    try:
        copy = faiss.index_cpu_to_gpu(_resources(), 0, lists.index)
        if np.allclose(lists.search(probes, numbers, 2, copy)[0], lists.search(probes, numbers, 2)[0], atol=2e-3):
            return copy
    except RuntimeError as error:
        log.debug("%s", error)
    log.info("FAISS can't search this index on the GPU; using the processor.")
    return None


@cache
def _resources() -> Any:
    return faiss.StandardGpuResources()
