"""The marks and answers that a click or a named point comes to, given the whole project. Nothing here is stored."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.decisions.kinds import Decision, Unmarked
from retrieval.decisions.points import Point
from retrieval.decisions.review import PlacedMark, Review
from retrieval.inputs.names import ANOTHER_PLANT, NOT_THE_PLOT, is_another_plant, name_key, tidy_name
from retrieval.photos.decode import Box
from retrieval.photos.identity import picture_identity
from retrieval.project import steps
from retrieval.project.files import ProjectFiles
from retrieval.references.marks import box_within, mark_hash
from retrieval.results.photo import Photo
from retrieval.sampling import points
from retrieval.survey.relinking import content_of


def marks_on(files: ProjectFiles, review: Review) -> list[PlacedMark]:
    return review.marks_with(files.contents.marks_on(review.latest))


def new_mark(
    files: ProjectFiles, review: Review, box: Box, name: str, background: bool, reviewer: str, may_replace: bool = False
) -> PlacedMark:
    photo, contents = review.latest, files.contents
    if contents.snapshot is None:
        raise RetrievalError("A mark goes into the index, which is out of reach. Find that again first.")
    if review.sampled:
        raise RetrievalError("This photo is in the sample that measures the machine, so it must not teach it.")
    try:
        square = box_within(box, photo.width, photo.height)
        Path(photo.path).stat()
        identity = bytes.fromhex(photo.identity) or picture_identity(content_of(photo))
    except (PhotoError, OSError) as error:
        reason = "its photo is out of reach" if isinstance(error, OSError) else error
        raise RetrievalError(f"The mark was not saved: {reason}.") from error
    if earlier := next((mark for mark in marks_on(files, review) if mark.box == square and not may_replace), None):
        raise RetrievalError(f"That place is marked already, as {earlier.name}. Remove that mark first.")
    mark = PlacedMark(mark_hash(identity, square, photo.upright).hex(), tidy_name(name), square, background, reviewer)
    if is_another_plant(name):
        return replace(mark, name=ANOTHER_PLANT, background=True)
    if name_key(name) == name_key(NOT_THE_PLOT):
        return replace(mark, name=NOT_THE_PLOT, background=True)
    if (known := contents.species.find(name)) and known.present:
        return replace(mark, name=known.name, background=known.background)
    # The index may not have heard yet of the marks that made this name a background or a species.
    key, reviews = review.taxonomy.key(name), files.reviews
    marks = (placed_mark for other in files.survey.plots for placed_mark in reviews[other].marks)
    if namesake := next((placed_mark for placed_mark in marks if review.taxonomy.key(placed_mark.name) == key), None):
        return replace(mark, name=namesake.name, background=namesake.background)
    return replace(mark, name=mark.name or ("Background" if background else ""))


def answered(
    files: ProjectFiles, answers: Mapping[str, Sequence[Point]], reviewer: str
) -> Iterator[tuple[Photo, Decision]]:
    """The decisions for these answers, which are given by photo."""
    for id, on_photo in answers.items():
        review = files.reviews[files.photo(id)]
        yield from ((review.latest, points.answer(review, point)) for point in on_photo)
    yield from marks_following(files, answers, reviewer)


def marks_following(
    files: ProjectFiles, answers: Mapping[str, Sequence[Point]], reviewer: str
) -> Iterator[tuple[Photo, Decision]]:
    """The first point of a new species is a mark too, by which the index comes to know it. It goes with its answer."""
    reviews = {id: files.reviews[files.photo(id)] for id in answers}
    mistaken = [(review, mark) for id, review in reviews.items() for mark in _mistaken_marks(review, answers[id])]
    yield from ((review.latest, steps.about_mark(Unmarked, review, mark)) for review, mark in mistaken)
    removed = {mark for _, mark in mistaken}
    known = {species.name for species in files.contents.species.present()} - {mark.name for mark in removed}
    known |= {mark.name for photo in files.survey.plots for mark in files.reviews[photo].marks if mark not in removed}
    for id, point in points.first_of_new_species(answers, reviews, known):
        with suppress(RetrievalError):  # a later point will serve
            box = point.box or (0, 0, 0, 0)
            mark = new_mark(files, reviews[id], box, point.name, background=False, reviewer=reviewer, may_replace=True)
            yield from ((reviews[id].latest, decision) for decision in steps.marking(reviews[id], mark))


def _mistaken_marks(review: Review, answers: Sequence[Point]) -> list[PlacedMark]:
    """Those on the places of these points that say something else, or that a point has moved away from."""
    answered_ids = {point.hash for point in answers}
    left = {point.box for point in review.points if point.hash in answered_ids}
    now = {point.box: (point.name, point.background or is_another_plant(point.name)) for point in answers}
    return [
        mark
        for mark in review.marks
        if (mark.box in now or mark.box in left) and now.get(mark.box) != (mark.name, mark.background)
    ]
