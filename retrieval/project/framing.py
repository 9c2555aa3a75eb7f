"""The part of `Project` by which quadrats' frames are placed and suggested."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from retrieval.base.errors import RetrievalError
from retrieval.decisions.file import Log
from retrieval.decisions.kinds import Framed
from retrieval.decisions.review import Review
from retrieval.frames.suggesting import FrameSuggestion, suggest_frames
from retrieval.project.core import Decided, ProjectCore
from retrieval.project.wording import Step
from retrieval.querying.observing import Observer
from retrieval.results.photo import Photo
from retrieval.tiling.frame import Corners, checked_corners, misses
from retrieval.tiling.surface import Surface

_SHAPE_TOLERANCE = 0.02
_MOST_EXAMPLES = 16


class Framing(ProjectCore):
    def unframed_photos(self) -> list[str]:
        with self.files.lock:
            return [photo.quadrat_id for photo in self.files.survey.plots if not self.files.reviews[photo].frame]

    def set_frame(self, photo: str, corners: Sequence[Sequence[float]] | None, *, also: Iterable[str] = ()) -> Step:
        """None goes back to the sheet's corners. Photos in `also` get the frame too, if they have this shape."""

        def decided() -> Decided:
            first = self._scored(photo, may_be_hidden=True)
            checked = _checked_frame(first, corners) if corners else ()
            for other in (first, *(self.files.photo(id) for id in also if id != photo)):
                if other.is_scored and _has_same_shape(other, first):
                    scaled = tuple((x * other.width / first.width, y * other.width / first.width) for x, y in checked)
                    yield other, Framed(corners=scaled, turn=other.turn if scaled else None)

        return self._record(decided)

    def suggested_frames(self) -> dict[str, Corners]:
        """The corners found in the photos that have no frame yet, the least sure first. Nothing is stored.

        They are learned from the frames that were placed, of which there must be one. A photo in which no frame is
        found is left out.
        """
        return {found.photo: found.corners for found in self.frame_suggestions() if found.corners}

    def frame_suggestions(self) -> list[FrameSuggestion]:
        """As `suggested_frames`, with a `confidence`. Photos in which no frame is found come first, with no corners."""
        self.files.catch_up()
        survey, reviews = self.files.snapshot(), self.files.reviews_now()
        scored = [reviews[photo] for photo in survey.plots if photo.is_scored]
        unframed = [review.latest for review in scored if not review.frame]
        if not unframed:
            return []
        observer = Observer(self.index().ensemble().embedders, survey.plots)
        tiles = survey.checked_recipe().tiling

        def surface_of(photo: Photo) -> Surface:
            return observer.recall(photo).surface(tiles, 0, None)

        return suggest_frames(_examples(scored, reviews.log), unframed, surface_of)

    def accept_frames(self, frames: Mapping[str, Sequence[Sequence[float]] | None]) -> Step:
        """Give many photos their frames, as one step that one `undo` takes back.

        Args:
            frames: Each photo's four corners, as from `suggested_frames`. None says that the photo shows no frame, and
                its own corners are then stored, so that it is not asked about again.

        A photo that has a frame already is refused, since someone placed that one after the suggestion was made.
        """

        def decided() -> Decided:
            for id, corners in frames.items():
                photo = self._scored(id, may_be_hidden=True)
                if self.files.reviews[photo].frame:
                    raise RetrievalError(f"{id} has a frame already, so none of these frames was saved.")
                try:
                    checked = _whole(photo) if corners is None else _checked_frame(photo, corners)
                except RetrievalError as error:
                    raise RetrievalError(f"{id}: {error.cause}") from error
                yield photo, Framed(corners=checked, turn=photo.turn)

        return self._record(decided)


def _checked_frame(photo: Photo, corners: Sequence[Sequence[float]]) -> Corners:
    checked = checked_corners(corners)
    if misses(checked, photo.width, photo.height):
        raise RetrievalError(f"That frame lies outside the photo, which is {photo.width} x {photo.height} pixels.")
    return checked


def _has_same_shape(photo: Photo, other: Photo) -> bool:
    return abs(photo.width * other.height / (photo.height * other.width) - 1) <= _SHAPE_TOLERANCE


def _whole(photo: Photo) -> Corners:
    return (0, 0), (photo.width, 0), (photo.width, photo.height), (0, photo.height)


def _examples(reviews: Sequence[Review], log: Log) -> list[tuple[Photo, Corners]]:
    """The frames to learn from. Half are kept for those placed singly, and the rest are the latest."""

    def placed_at(review: Review) -> int:
        return max((entry.clock for entry in log.of(review.latest) if entry.step == review.frame_step), default=0)

    framed = [review for review in reviews if review.frame not in (None, _whole(review.latest))]
    framed.sort(key=placed_at, reverse=True)
    step_sizes = Counter(review.frame_step for review in framed)
    singles = [review for review in framed if not review.frame_step or step_sizes[review.frame_step] == 1]
    chosen = {review.latest.quadrat_id: review for review in (*singles[: _MOST_EXAMPLES // 2], *framed)}
    return [(review.latest, review.frame) for review in islice(chosen.values(), _MOST_EXAMPLES) if review.frame]
