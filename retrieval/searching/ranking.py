"""From the nearest windows to a list of places that lie apart, inside the frames."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from retrieval.base.arrays import Floats, Ints, Mask
from retrieval.decisions.review import Review
from retrieval.searching.boxes import crowding, fitted_into
from retrieval.searching.places import PhotoBox, SimilarPlace, SimilarPlaces
from retrieval.searching.survey_index import SurveyIndex

_WINDOWS_A_PLACE = 32  # fetched at first. Each place rules out up to 24, and frames and ticks rule out more
_GROWTH = 8
ReviewOf = Callable[[str], Review]


def likest_places(
    index: SurveyIndex,
    query: Floats,
    count: int,
    review_of: ReviewOf,
    found: Sequence[PhotoBox],
    refused: Sequence[PhotoBox],
    one_per_photo: bool,
) -> SimilarPlaces:
    """Greedy non-maximum suppression over the windows, nearest first.

    Args:
        index: The survey's windows.
        query: A unit vector in the index's space, of shape (dimensions,).
        count: How many places are wanted. Fewer come back only if the survey has no more.
        review_of: Gives a photo's review by its id, for its frame and whether it is in the blind sample.
        found: Places that are known to show what is sought. No result lies on or beside them.
        refused: Places that are known not to. The same holds for these.
        one_per_photo: Give only the best place of each photo, and none of a photo that has one of `found`.
    """
    closed_photos = {place.photo for place in found if one_per_photo}
    taken = defaultdict(list)
    for place in (*found, *refused):
        taken[place.photo].append(place.box)

    @cache  # only the photos that come up are looked at, which are few of many
    def candidates(photo: int) -> tuple[Ints, Mask]:
        """The photo's boxes, and which of them may still become results."""
        id = index.photos[photo].quadrat_id
        review = review_of(id)
        boxes, is_free = fitted_into(review.frame, index.boxes_of(photo))
        is_free &= not (review.sampled or id in closed_photos)
        for box in taken[id]:
            is_free &= ~crowding(boxes, box)
        return boxes, is_free

    places = []
    for cosine, photo, window in _nearest_first(index, query, count * _WINDOWS_A_PLACE):
        boxes, is_free = candidates(photo)
        if is_free[window]:
            box = tuple(boxes[window].tolist())
            likeness = round(min(cosine, 1.0), 4)  # quantising can lift it a little over 1
            places.append(SimilarPlace(index.photos[photo].quadrat_id, box, likeness))
            is_free &= False if one_per_photo else ~crowding(boxes, box)
        if len(places) == count:
            break
    return SimilarPlaces(places, (photo.quadrat_id for photo in index.unread))


def _nearest_first(index: SurveyIndex, query: Floats, batch: int) -> Iterator[tuple[float, int, int]]:
    """Every window's cosine, photo and number. A batch starts from the top again, so windows may repeat."""
    while True:
        yield from zip(*(column.tolist() for column in index.search(query, batch)), strict=True)
        if batch >= index.window_count:
            return
        batch *= _GROWTH
