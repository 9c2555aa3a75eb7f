"""Keeping a survey's index in memory between searches."""

import threading
from collections.abc import Sequence
from pathlib import Path

from retrieval.results.photo import Photo
from retrieval.searching.survey_index import SurveyIndex
from retrieval.searching.survey_windows import SurveyWindows


class IndexKeeper:
    """Holds a survey's index in memory, and brings it up to date when it is asked for. Threads may share one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._index: SurveyIndex | None = None
        self._inputs: object = None

    def index_of(self, windows: SurveyWindows) -> SurveyIndex:
        inputs = windows.source, windows.settings, _searched_fields(windows.photos)
        with self._lock:
            if self._index is None or inputs != self._inputs or _may_be_back(self._index.unread):
                self._index = SurveyIndex(windows.photos, windows.of, windows.source, windows.settings, self._index)
                self._inputs = inputs
            return self._index


def _may_be_back(photos: Sequence[Photo]) -> bool:
    """As when their disk is plugged in again."""
    return any(Path(photo.path).exists() for photo in photos)


def _searched_fields(photos: Sequence[Photo]) -> list[tuple[object, ...]]:
    """Scoring again changes none of these. A new path may bring a photo back within reach."""
    return [(photo.quadrat_id, photo.hash, photo.path, photo.date) for photo in photos]
