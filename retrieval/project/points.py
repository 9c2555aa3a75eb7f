"""The decisions that drawing points and naming them come to, and their tables. Nothing here is stored."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import RetrievalError, Skipped
from retrieval.base.words import counted
from retrieval.estimation.summary import cells_of, plot_weights
from retrieval.estimation.tally import Waiting
from retrieval.inputs.names import ANOTHER_PLANT, is_another_plant, near_matches, tidy_name
from retrieval.inputs.point_files import GivenPoint, PointFile
from retrieval.inputs.tables import csv_bytes
from retrieval.photos.decode import content_hash
from retrieval.photos.matching import PhotoFinder
from retrieval.photos.turning import UNTURNED
from retrieval.survey.decisions import Decision
from retrieval.survey.points import Point
from retrieval.survey.results import Photo
from retrieval.survey.review import Review, Reviews

MOST_IN_A_ROUND = 10_000
_ROUND_SIZES = (40, 60, 100)  # the first are short, since the map learns most from them
_SHAPE_TOLERANCE = 0.01


def dues(photos: Sequence[Photo], by: Sequence[str]) -> Floats:
    """How much each photo matters, if each group of these columns matters alike, and each plot within its group."""
    groups = defaultdict(list)
    for number, cells in enumerate(cells_of(photos, by)[1]):
        groups[cells].append(number)
    return np.sum([plot_weights(photos, numbers).weights.mean(axis=0) for numbers in groups.values()], axis=0)


def round_size(drawn: int) -> int:
    """How many points to draw next, after so many."""
    return next((size for size in _ROUND_SIZES if drawn < size), _ROUND_SIZES[-1])


def points_table(points: Sequence[Waiting], photos: Sequence[Photo]) -> bytes:
    """In the order in which they are to be named. A file goes by its name, with its folders where names repeat."""
    paths, names = {one.quadrat_id: Path(one.path) for one in photos}, Counter(Path(one.path).name for one in photos)
    root = os.path.commonpath([path.parent for path in paths.values()]) if max(names.values()) > 1 else None
    files = {id: path.relative_to(root).as_posix() if root else path.name for id, path in paths.items()}
    return csv_bytes([("file", "x", "y", "species"), *((files[one.photo], one.x, one.y, "") for one in points)])


class Namer:
    """Gives an answer the spelling and the kind that its name has already."""

    def __init__(self, reviews: Reviews, photos: Iterable[Photo]) -> None:
        self._taxonomy = reviews.taxonomy
        own = [reviews[photo] for photo in photos if photo in reviews]
        used = {(one.name, one.background) for review in own for one in review.marks}
        used |= {(one.name, one.background) for review in own for one in review.points}
        self._known = {self._taxonomy.key(name): (name, background) for name, background in sorted(used)}
        self.new: list[str] = []

    def __call__(self, name: str, background: bool) -> tuple[str, bool]:
        if not (name := tidy_name(name)) or is_another_plant(name):
            return name and ANOTHER_PLANT, False
        taxon = self._taxonomy.typed(name)
        if (known := self._taxonomy.species.find(taxon.name)) and known.present:
            return known.name, known.background
        if taxon.key not in self._known:
            self._known[taxon.key] = taxon.name, background
            self.new.append(taxon.name)
        return self._known[taxon.key]


def answer(review: Review, point: Point) -> Decision:
    place = {"box": point.box, "turn": review.latest.turn} if point.box else {}
    return Decision("named", point.name, reference=point.hash, value=place | {"background": point.background})


def drawn_places(review: Review) -> dict[str, tuple[int, int] | None]:
    """By id, in the photo as it is turned now."""
    return {
        one.id: one.place and review.latest.upright.box((*one.place, *one.place), draw.turn)[:2]
        for draw in review.draws
        for one in draw.points
    }


@dataclass
class Reading:
    """A file of points, sorted by photo."""

    answers: dict[str, list[Point]] = field(default_factory=lambda: defaultdict(list))  # the new or changed ones
    placed_elsewhere: dict[str, list[Point]] = field(default_factory=lambda: defaultdict(list))  # blank ones too
    chosen: int = 0  # places that nobody drew, which teach and don't measure
    without_place: int = 0
    unanswered: set[str] = field(default_factory=set)
    new_names: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def summary(self) -> str:
        lines = [f"Took in {counted(sum(map(len, self.answers.values())), 'new answer')}."]
        if self.chosen:
            lines.append(
                f"{counted(self.chosen, 'point')} had not been drawn here, and will teach the map but not measure it. "
                "If points were placed at random or on a grid, say so when you first read them."
            )
        if blank := sum(one.hash in self.unanswered for own in self.placed_elsewhere.values() for one in own):
            lines.append(
                f"{counted(blank, 'point')} had no person's answer. They may be the hard ones or the easy ones, so "
                "they widen the margins. Name them in that program, and read its file again."
            )
        if self.without_place:
            lines.append(f"{counted(self.without_place, 'point')} had no place, and will measure but not teach.")
        return "\n".join([*lines, *([f"New names: {'; '.join(self.new_names)}."] if self.new_names else [])])


def sort_out(file: PointFile, photos: Sequence[Photo], reviews: Reviews, is_random: bool) -> Reading:
    reading, by_path, namer = Reading(), {photo.path: photo for photo in photos}, Namer(reviews, photos)
    finder, by_photo, found = PhotoFinder(by_path), defaultdict(list), dict[str, str | None]()
    for given in file.points:
        if given.photo not in found:
            # Another program may give the folders of another computer.
            names = (given.photo, PureWindowsPath(given.photo).name)
            found[given.photo] = next(filter(None, (finder.find(name, given.where) for name in names)), None)
            if not (path := found[given.photo]) or not by_path[path].is_scored:
                reading.skipped.append(Skipped(given.where, f"the survey has no scored photo {given.photo!r}"))
        if (path := found[given.photo]) and by_path[path].is_scored:
            by_photo[path].append(given)
    if not by_photo:
        raise RetrievalError(f"No point is on a photo of this survey. The first is on {file.points[0].photo!r}.")
    grounds = {given.name for given in file.points if given.background}
    for path, own in by_photo.items():
        photo, review = by_path[path], reviews[by_path[path]]
        drawn, before = drawn_places(review), {one.hash: one.name for one in review.points}
        ids = defaultdict(list)
        for id, place in drawn.items():
            ids[place].append(id)
        seen = Counter[object]()
        for given, place in zip(own, _places(own, photo), strict=True):
            seen[place] += 1
            name, background = namer(given.name or "", given.name in grounds)
            new_id = content_hash(repr((photo.key, place, seen[place])).encode()).hex()
            for id in (place and ids[place]) or [new_id]:
                is_drawn = id in drawn or is_random or bool(file.program)
                point = Point(id, place and (*place, *place), name, background, is_drawn)
                if id not in drawn and is_drawn:
                    reading.placed_elsewhere[photo.quadrat_id].append(point)
                if given.name is None:
                    reading.unanswered.add(id)
                elif before.get(id) != name:
                    reading.answers[photo.quadrat_id].append(point)
                    reading.chosen += not is_drawn
                    reading.without_place += not place
    # A photo whose points nobody has named says nothing.
    reading.placed_elsewhere = {id: own for id, own in reading.placed_elsewhere.items() if any(one.name for one in own)}
    known = [one.name for one in reviews.taxonomy.species.present()]
    reading.new_names = [
        name + "".join(f" (or {near}?)" for near in near_matches(name, known)[:1]) for name in namer.new
    ]
    return reading


def _places(points: Sequence[GivenPoint], photo: Photo) -> list[tuple[int, int] | None]:
    """In the upright photo. Other programs may have shown it as it is stored, before its tag turns it."""
    for shown in (photo.upright, photo.upright.at(UNTURNED)):
        sizes = [one.size or shown[:2] for one in points]
        if all(
            abs(width * shown.height - height * shown.width) <= _SHAPE_TOLERANCE * height * shown.width
            for width, height in sizes
        ):
            places = [
                one.place and (one.place[0] * shown.width / width, one.place[1] * shown.height / height)
                for one, (width, height) in zip(points, sizes, strict=True)
            ]
            if all(0 <= x <= shown.width and 0 <= y <= shown.height for x, y in filter(None, places)):
                boxes = [place and photo.upright.box((*map(round, place),) * 2, shown.turn) for place in places]
                return [box and box[:2] for box in boxes]
    raise RetrievalError(
        f"{points[0].where}: the points of {Path(photo.path).name} don't fit it, as it is {photo.width} x "
        f"{photo.height} pixels. They may have been placed on a copy of another size."
    )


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
