"""Suggesting the frames of a survey's photos, from the patches that its query cached."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from retrieval.base.arrays import one_blas_thread
from retrieval.base.errors import PhotoError
from retrieval.base.progress import log, progress_bar
from retrieval.frames.finder import FrameFinder
from retrieval.results.photo import Photo
from retrieval.tiling.frame import Corners
from retrieval.tiling.surface import Surface

_MOST_OTHERS = 24


class FrameSuggestion(NamedTuple):
    photo: str
    corners: Corners | None  # None where no frame was found
    confidence: float  # from 0 to 1; it orders the photos, and is no probability


def suggest_frames(
    placed: Sequence[tuple[Photo, Corners]], unframed: Sequence[Photo], surface_of: Callable[[Photo], Surface]
) -> list[FrameSuggestion]:
    """One for each of `unframed`, the least sure first. A photo that is neither cached nor in reach is left out."""

    def surfaces(photos: Sequence[Photo]) -> Iterator[Surface]:
        for photo in photos:
            with suppress(PhotoError):
                yield surface_of(photo)

    suggestions = []
    with one_blas_thread(), progress_bar(len(unframed), "Finding frames") as bar:
        examples = [(surface, corners) for photo, corners in placed for surface in surfaces([photo])]
        spacing = len(unframed) // _MOST_OTHERS + 1
        finder = FrameFinder().fit(examples, surfaces(unframed[::spacing]))
        for photo in unframed:
            try:
                suggestions.append(FrameSuggestion(photo.quadrat_id, *finder.predict(surface_of(photo))))
            except PhotoError as error:
                log.warning("No frame is suggested for %s: %s.", photo.quadrat_id, error.cause)
            bar.update(1)
    return sorted(suggestions, key=lambda suggestion: (suggestion.corners is not None, suggestion.confidence))
