"""Results that are worth keeping between two scorings by one program. They change the time, and never a result."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Value = TypeVar("Value")
_MOST = 100_000


class Memory:
    """The least recently used go first."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, tuple[object, Any]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Value], version: object = None) -> Value:
        """With no `version`, what was kept under any will do."""
        kept = self._kept.get(key)
        if kept is None or version not in (None, kept[0]):
            kept = version, make()
        with self._lock:
            self._kept[key] = kept
            self._kept.move_to_end(key)
            if len(self._kept) > _MOST:
                self._kept.popitem(last=False)
        return kept[1]
