"""The part of `Project` by which quadrats' frames are placed."""

from collections.abc import Iterable, Sequence

from retrieval.base.errors import RetrievalError
from retrieval.decisions.kinds import (
    Framed,
)
from retrieval.project.core import Decided, ProjectCore
from retrieval.project.wording import Step
from retrieval.tiling.frame import checked_corners, misses

_SHAPE_TOLERANCE = 0.02


class Framing(ProjectCore):
    def unframed_photos(self) -> list[str]:
        with self.files.lock:
            return [photo.quadrat_id for photo in self.files.survey.plots if not self.files.reviews[photo].frame]

    def set_frame(self, photo: str, corners: Sequence[Sequence[float]] | None, *, also: Iterable[str] = ()) -> Step:
        """None goes back to the sheet's corners. Photos in `also` get the frame too, if they have this shape."""

        def decided() -> Decided:
            first = self._scored(photo, may_be_hidden=True)
            checked = checked_corners(corners) if corners else None
            if checked and misses(checked, first.width, first.height):
                raise RetrievalError(
                    f"That frame lies outside the photo, which is {first.width} x {first.height} pixels."
                )
            for one in (first, *(self.files.photo(id) for id in also if id != photo)):
                if one.is_scored and abs(one.width * first.height / (one.height * first.width) - 1) <= _SHAPE_TOLERANCE:
                    scaled = [(x * one.width / first.width, y * one.width / first.width) for x, y in checked or ()]
                    yield one, Framed(corners=tuple(scaled), turn=one.turn if scaled else None)

        return self._record(decided)
