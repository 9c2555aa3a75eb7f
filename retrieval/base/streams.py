"""Iterating in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import islice
from math import ceil
from pathlib import Path, PurePosixPath
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cores() -> int:
    """The cores that this process may use, which a cluster's scheduler or a container often limits."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_quotas(_CGROUPS, _OWN_CGROUPS)])


@cache
def _quotas(mount: Path, memberships: Path) -> list[int]:
    """In whole cores, for this process's control group and each one above it, under cgroup 2 or 1."""
    groups = {PurePosixPath("/")}
    with suppress(OSError, ValueError):
        for line in memberships.read_text().splitlines():
            _, controllers, group_path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                groups |= {PurePosixPath(group_path), *PurePosixPath(group_path).parents}
    quotas = []
    for group in groups:
        new, old = mount / group.relative_to("/"), mount / "cpu" / group.relative_to("/")
        for files in ([new / "cpu.max"], [old / "cpu.cfs_quota_us", old / "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # no limit is written as "max" or -1
                quota, period = (int(word) for file in files for word in file.read_text().split())
                if quota > 0:
                    quotas.append(ceil(quota / period))
    return quotas


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item], ahead: int) -> Iterator[Result]:
    """`map` in order, with threads working at most `ahead` items in front of the consumer."""
    pool = ThreadPoolExecutor(min(cores(), ahead))
    waiting: deque[Future[Result]] = deque()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
