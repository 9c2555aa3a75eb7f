"""The decisions that drawing points and naming them come to, and their tables. Nothing here is stored."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePath

from retrieval.decisions.kinds import Decision, PointNamed
from retrieval.decisions.points import Point
from retrieval.decisions.review import Review, Reviews
from retrieval.estimation.tally import Waiting
from retrieval.inputs.labels import label_key
from retrieval.inputs.names import ANOTHER_PLANT, NOT_THE_PLOT, is_another_plant, name_key, tidy_name
from retrieval.inputs.tables import csv_bytes
from retrieval.results.photo import Photo

MOST_IN_A_ROUND = 10_000
_ROUND_SIZES = (40, 60, 100)  # the first are short, since the map learns most from them


def round_size(drawn: int) -> int:
    """How many points to draw next, after so many."""
    return next((size for size in _ROUND_SIZES if drawn < size), _ROUND_SIZES[-1])


def points_table(points: Sequence[Waiting], photos: Sequence[Photo]) -> bytes:
    """In the order in which they are to be named. A file goes by its name, with its folders where names repeat."""
    names = file_names([PurePath(photo.path) for photo in photos])
    files = {photo.quadrat_id: name for photo, name in zip(photos, names, strict=True)}
    return csv_bytes([("file", "x", "y", "species"), *((files[point.photo], point.x, point.y, "") for point in points)])


def file_names(paths: Sequence[PurePath]) -> list[str]:
    """The ends of the paths, all as long as it takes to tell them apart. They may lie on different drives."""
    longest = max(len(path.parts) for path in paths)
    for depth in range(1, longest + 1):
        names = [type(path)(*path.parts[-depth:]).as_posix() for path in paths]
        if max(Counter(map(str.casefold, names)).values()) == 1:
            break
    return names


class AnswerNormaliser:
    """Gives an answer the spelling and the kind that its name has already."""

    def __init__(self, reviews: Reviews, photos: Iterable[Photo]) -> None:
        self._taxonomy = reviews.taxonomy
        photo_reviews = [reviews[photo] for photo in photos if photo in reviews]
        used = {(mark.name, mark.background) for review in photo_reviews for mark in review.marks}
        used |= {(point.name, point.background) for review in photo_reviews for point in review.points}
        self._known = {self._taxonomy.key(name): (name, background) for name, background in sorted(used) if name}

    def knows(self, name: str) -> bool:
        """Whether the index, a mark or a point has this name."""
        taxon = self._taxonomy.typed(name)
        known = self._taxonomy.species.find(taxon.name)
        return bool(known and known.present) or taxon.key in self._known or is_another_plant(name)

    def __call__(self, name: str, background: bool) -> tuple[str, bool]:
        if meaning := self._taxonomy.meanings.get(label_key(name)):
            return self._taxonomy.renamed(meaning.name), meaning.is_ground
        if name_key(name) == name_key(NOT_THE_PLOT):  # what lies under it is not known
            return "", False
        if not (name := tidy_name(name)) or is_another_plant(name):
            return name and ANOTHER_PLANT, False
        taxon = self._taxonomy.typed(name)
        if (known := self._taxonomy.species.find(taxon.name)) and known.present:
            return known.name, known.background
        return self._known.setdefault(taxon.key, (taxon.name, background))


def answer(review: Review, point: Point) -> Decision:
    turn = review.latest.turn if point.box else None
    return PointNamed(
        name=point.name, reference=point.hash, box=point.box, turn=turn, background=point.background, code=point.code
    )


def drawn_places(review: Review) -> dict[str, tuple[int, int] | None]:
    """By id, in the photo as it is turned now."""
    return {
        point.id: point.place and review.latest.upright.box((*point.place, *point.place), draw.turn)[:2]
        for draw in review.draws
        for point in draw.points
    }


def first_of_new_species(
    answers: Mapping[str, Sequence[Point]], reviews: Mapping[str, Review], is_known: set[str]
) -> list[tuple[str, Point]]:
    """For each species that neither the index nor a mark knows, a point that can become its mark."""
    first: dict[str, tuple[str, Point]] = {}
    for id, points in answers.items():
        for point in () if reviews[id].sampled else points:
            if point.name and point.box and not (point.background or is_another_plant(point.name)):
                first.setdefault(point.name, (id, point))
    return [found for name, found in first.items() if name not in is_known]
