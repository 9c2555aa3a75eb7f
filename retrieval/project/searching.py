"""The part of `Project` by which the survey is searched for places that are like a place, a reference or an image."""

import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress
from numbers import Integral
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from retrieval.base.arrays import Floats, one_blas_thread, unit
from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.photos.decode import content_hash
from retrieval.photos.in_memory import ImageInput, ImageLike, as_inputs, loaded
from retrieval.project import steps
from retrieval.project.core import Decided, ProjectCore
from retrieval.project.files import ProjectFiles
from retrieval.project.marking import marks_on, new_mark
from retrieval.project.wording import Step
from retrieval.results.photo import Photo
from retrieval.searching.boxes import as_box, box_on, lying_within
from retrieval.searching.feedback import rocchio
from retrieval.searching.keeper import IndexKeeper
from retrieval.searching.places import PhotoBox, SimilarPlaces
from retrieval.searching.ranking import likest_places
from retrieval.searching.survey_windows import SurveyWindows
from retrieval.tiling.patches import narrowed

Places = Iterable[PhotoBox | tuple[str, Sequence[float]]]  # results of a search, or pairs of a photo and a box


class Searching(ProjectCore):
    def __init__(self, files: ProjectFiles, reviewer: str = "", device: str = "auto") -> None:
        super().__init__(files, reviewer, device)
        self._index_keeper = IndexKeeper()

    def similar(
        self,
        photo: str,
        box: Sequence[float],
        count: int = 20,
        *,
        right: Places = (),
        wrong: Places = (),
        one_per_photo: bool = False,
    ) -> SimilarPlaces:
        """The places of the survey that are most like this one. Nothing is stored in the project.

        Args:
            photo: The photo that the place is on.
            box: Left, top, right and bottom in its pixels, such as a mark's or a tile's `box`, or a point's x and y.
            count: How many places to return, if the survey has that many.
            right: Places that show what is sought. They steer the ranking, by Rocchio's relevance feedback.
            wrong: Places that do not.
            one_per_photo: Return only each photo's best place, and none from the photos of the query and of `right`.

        Returns:
            The likest first, each with its `photo`, `box` and `likeness`. `to_arrow()` gives them as a table. They lie
            inside the frames, are never from the blind sample, and lie apart from each other and from those given.
        """
        self.files.catch_up()
        return self._search(self._place(photo, box), count, right, wrong, one_per_photo)

    def similar_to_image(
        self,
        image: ImageLike,
        count: int = 20,
        *,
        box: Sequence[float] | None = None,
        right: Places = (),
        wrong: Places = (),
        one_per_photo: bool = False,
    ) -> SimilarPlaces:
        """As `similar`, for one image or a `box` of it: a path, a file's bytes, a PIL image or an array of pixels."""
        self.files.catch_up()
        inputs = list(itertools.islice(as_inputs(image, itertools.count(1)), 2))
        if len(inputs) != 1:
            raise RetrievalError("A survey is searched for one image at a time.")
        query: PhotoBox | Floats
        if photo := self._photo_that_is(inputs[0]):
            query = self._place(photo.quadrat_id, (0, 0, photo.width, photo.height) if box is None else box)
        else:
            source = inputs[0] if isinstance(inputs[0], Path) else inputs[0].data
            [query] = self.index().embed(source, box=None if box is None else as_box(box))
        return self._search(query, count, right, wrong, one_per_photo)

    def similar_to_reference(
        self, reference: str, count: int = 20, *, right: Places = (), wrong: Places = (), one_per_photo: bool = False
    ) -> SimilarPlaces:
        """As `similar`, for the reference photo or the mark that has this `hash`. Its file is not needed."""
        self.files.catch_up()
        query = self._place_of_mark(reference) or self._reference_vector(reference)
        return self._search(query, count, right, wrong, one_per_photo)

    def mark_places(self, places: Places, name: str, *, background: bool = False) -> Step:
        """Mark the plant that these places have in common, as one step. Those with such a mark are passed over.

        Each mark is a point on the plant, since most of a place is often something else.
        """
        self.files.catch_up()
        wanted, spots = self._places(places), []
        if wanted:
            windows = SurveyWindows(self.files.snapshot(), self.index().ensemble().embedders[0])
            shared = np.mean([windows.context(self.files.photo(place.photo), place.box) for place in wanted], axis=0)
            for place in wanted:
                review = self._review(place.photo)
                spots.append(windows.point_like(review.latest, review.frame, place.box, shared))

        def decided() -> Decided:
            marked = set()
            for place, spot in zip(wanted, spots, strict=True):
                photo = self._scored(place.photo)
                review = self.files.reviews[photo]
                key = review.taxonomy.key
                namesakes = [mark.box for mark in marks_on(self.files, review) if key(mark.name) == key(name)]
                is_marked = lying_within(np.array(namesakes, int).reshape(-1, 4), place.box).any()
                if not is_marked and (place.photo, spot) not in marked:
                    marked.add((place.photo, spot))
                    mark = new_mark(self.files, review, (*spot, *spot), name, background, self.reviewer)
                    yield from ((photo, decision) for decision in steps.marking(review, mark))

        return self._record(decided)

    def _search(
        self, query: PhotoBox | Floats, count: int, right: Places, wrong: Places, one_per_photo: bool
    ) -> SimilarPlaces:
        """`query` is a place of the survey, or the model's vector of any other picture."""
        if not isinstance(count, Integral) or count < 1:
            raise RetrievalError(f"The number of places must be a whole number of at least 1, not {count!r}.")
        relevant, irrelevant = self._places(right), self._places(wrong)
        if both := next((place for place in relevant if place in irrelevant), None):
            raise RetrievalError(f"The place {both.box} on {both.photo} is given as both right and wrong.")
        windows = SurveyWindows(self.files.snapshot(), self.index().ensemble().embedders[0])
        if not windows.photos:
            raise RetrievalError("No photo has been scored yet, so there is nothing to search.")
        index = self._index_keeper.index_of(windows)

        def context_of(place: PhotoBox) -> Floats:
            return windows.context(self.files.photo(place.photo), place.box)

        with one_blas_thread():
            first = context_of(query) if isinstance(query, PhotoBox) else unit(narrowed(query))
            vectors = index.transform(np.stack([first, *map(context_of, relevant + irrelevant)]))
        moved = rocchio(vectors[0], *np.split(vectors[1:], [len(relevant)]))
        found = [query, *relevant] if isinstance(query, PhotoBox) else relevant
        return likest_places(index, moved, int(count), self._review, found, irrelevant, one_per_photo)

    def _place(self, id: str, box: Sequence[float]) -> PhotoBox:
        with self.files.lock:
            if not self.files.photo(id).is_scored:
                raise RetrievalError(f"{id} has not been scored, so it has no places yet.")
            return PhotoBox(id, box_on(self._scored(id), box))

    def _places(self, places: Places) -> list[PhotoBox]:
        try:
            pairs = [(place.photo, place.box) if isinstance(place, PhotoBox) else place for place in places]
            return list(dict.fromkeys(self._place(photo, box) for photo, box in pairs))
        except (TypeError, ValueError):
            raise RetrievalError("Give places as a list of a search's results, or of (photo, box) pairs.") from None

    def _photo_that_is(self, image: ImageInput) -> Photo | None:
        """A file of the survey is searched for as a place, so that it does not find itself."""
        with suppress(PhotoError):  # embedding it says what is wrong
            if isinstance(content := loaded(image), bytes):
                hash = content_hash(content).hex()
                scored = (photo for photo in self.files.survey.plots if photo.is_scored)
                return next((photo for photo in scored if photo.hash == hash), None)
        return None

    def _place_of_mark(self, hash: str) -> PhotoBox | None:
        """None for a reference photo, and for a mark on another survey's photo."""
        with self.files.lock:
            for photo in self.files.survey.plots:
                review = self.files.reviews[photo]
                if photo.is_scored and not review.is_hidden:
                    for mark in marks_on(self.files, review):
                        if mark.hash == hash:
                            return PhotoBox(photo.quadrat_id, mark.box)
        return None

    def _reference_vector(self, hash: str) -> Floats:
        with suppress(TypeError, ValueError):  # what is no hash is in no index
            for segment in self.index().search_index.segments:
                hashes = segment.catalogue(["hash"])["hash"]
                row = pc.index(hashes, pa.scalar(bytes.fromhex(hash), hashes.type)).as_py()
                if row >= 0:
                    return segment.arrays()["vectors"][row].astype(np.float32)
        raise RetrievalError(f"The index has no reference with the hash {hash!r}.")
