"""Long work, each on a thread of its own, with progress that the page can follow and a way to stop."""

import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import asdict
from itertools import count
from typing import Any, Literal

from retrieval.base.errors import Advised, RetrievalError
from retrieval.base.progress import Progress, listening, log
from retrieval.web.bell import Bell

_MOST_NOTES = 100
_numbers = count(1)
_current: ContextVar["Job | None"] = ContextVar("job", default=None)


class Stopped(BaseException):
    """Like Ctrl-C, it passes through code that catches errors."""


class Job:
    def __init__(self, title: str, work: Callable[["Job"], Any], bell: Bell) -> None:
        self.number, self.title = next(_numbers), title
        self.state: Literal["running", "done", "stopped", "failed"] = "running"
        self.failure = {"error": "", "code": ""}
        self.result: Any = None
        self.notes: list[str] = []  # what the terminal would have been told
        self.progress: Progress | None = None
        self.is_stopping = False
        self.thread = threading.Thread(target=self._run, args=[work, bell], daemon=True)

    def begin(self, title: str) -> None:
        """Go on to the next stage."""
        self.title = title
        self.report(None)

    def report(self, progress: Progress | None) -> None:
        self.progress = progress
        if self.is_stopping:
            raise Stopped

    def status(self) -> dict[str, Any]:
        return {
            "number": self.number,
            "state": self.state,
            "title": self.title,
            "stopping": self.is_stopping,
            **self.failure,
            "progress": self.progress and asdict(self.progress),
        }

    def _run(self, work: Callable[["Job"], Any], bell: Bell) -> None:
        _current.set(self)
        give_way()
        try:
            with listening(self.report):
                self.result = work(self)
            self.state = "done"
        except Stopped:
            self.state = "stopped"
        except Exception as error:  # a thread's error would otherwise reach nobody
            if not isinstance(error, RetrievalError | OSError | MemoryError):
                log.exception("%s failed.", self.title)
            self.failure = failure_view(error)
            self.state = "failed"
        bell.ring()


class Jobs:
    """The latest job of each kind."""

    def __init__(self, bell: Bell) -> None:
        """The bell is rung when one starts and when it ends."""
        self._bell = bell
        self.latest: dict[str, Job] = {}
        self._started: list[Job] = []
        self._lock = threading.Lock()
        log.addFilter(_keep_note)

    def start(self, kind: str, title: str, work: Callable[[Job], Any], *, takes_over: bool = False) -> Job:
        """With `takes_over`, a job of that kind which is still running is stopped, and is no reason to refuse."""
        with self._lock:
            if (earlier := self.latest.get(kind)) and earlier.state == "running":
                if not takes_over:
                    raise RetrievalError(f"{earlier.title} is still under way. Wait for it, or stop it.")
                earlier.is_stopping = True
            job = Job(title, work, self._bell)
            self.latest = self.latest | {kind: job}  # a new dictionary, since readers take no lock
            self._started = [*(other for other in self._started if other.thread.is_alive()), job]
            job.thread.start()
        self._bell.ring()
        return job

    @property
    def is_busy(self) -> bool:
        return any(job.state == "running" for job in self.latest.values())

    def stop(self, kind: str) -> None:
        if job := self.latest.get(kind):
            job.is_stopping = True

    def stop_all(self) -> None:
        """Returns once each has saved what it had."""
        while running := self.alive():
            for job in running:
                job.is_stopping = True
            running[0].thread.join()

    def alive(self) -> list[Job]:
        """Those whose threads have not ended, even if a later one has taken over."""
        with self._lock:
            return [job for job in self._started if job.thread.is_alive()]


def give_way() -> None:
    """Let requests go before this thread and those that it starts. Only on Linux has a thread its own priority."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(10)


def failure_view(error: Exception) -> dict[str, str]:
    """What the page is told of an error, whether a request or a job met it."""
    return {"error": explained(error), "code": error.code if isinstance(error, RetrievalError) else "failed"}


def explained(error: Exception) -> str:
    """For the page, and so with no advice for the terminal."""
    if isinstance(error, RetrievalError):
        return error.cause
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. What was committed or cached is kept."
    return str(error) or type(error).__name__


def _keep_note(record: logging.LogRecord) -> bool:
    """A job's notices go to the page, not to the terminal."""
    if (job := _current.get()) is None or record.exc_info:
        return True
    record.msg = _cause(record.msg)
    if isinstance(record.args, tuple):
        record.args = tuple(map(_cause, record.args))
    if (note := record.getMessage()) not in job.notes and len(job.notes) < _MOST_NOTES:
        job.notes.append(note)
    return False


def _cause(part: object) -> object:
    return part.cause if isinstance(part, Advised | RetrievalError) else part
