"""Keeping Python's cycle collector out of work that makes millions of small objects and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 100_000


@contextmanager
def collector_paused() -> Iterator[None]:
    """Otherwise it walks through a large survey again and again, which takes longer than the work."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
                # This moves them to the oldest generation at once. The collector would walk through them thrice.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
