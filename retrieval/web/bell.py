"""Waking the requests that wait for news."""

import threading


class Bell:
    """It counts its rings, so that whoever was not yet waiting misses none."""

    def __init__(self) -> None:
        self.rings = 0
        self._condition = threading.Condition()

    def ring(self) -> None:
        with self._condition:
            self.rings += 1
            self._condition.notify_all()

    def wait(self, after: int, seconds: float) -> None:
        """Until it has rung more often than `after`, or the time is up."""
        with self._condition:
            self._condition.wait_for(lambda: self.rings != after, seconds)
