"""From a file of points to this project's points: their photos, places, ids and answers. Nothing is stored here."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from retrieval.base.arrays import Floats
from retrieval.base.errors import RetrievalError, Skipped
from retrieval.base.words import counted
from retrieval.decisions.points import Point
from retrieval.decisions.review import Review, Reviews
from retrieval.inputs.labels import NO_ANSWER, is_unlabelled, label_key
from retrieval.photos.decode import content_hash
from retrieval.photos.matching import match_photos
from retrieval.photos.turning import UNTURNED
from retrieval.references.mark_placing import UprightFile, boxes_on, overhang, upright_boxes
from retrieval.references.point_files import GivenPoint, PointFile
from retrieval.results.photo import Photo
from retrieval.sampling.codes import Code, codes_in_file, codes_text
from retrieval.sampling.points import drawn_places
from retrieval.sampling.spread import covers, in_shares, leaves_an_edge_bare
from retrieval.tiling.frame import Corners, checked_corners

PixelXY = tuple[int, int]
_GIVE_THE_SIZE = (
    "If they were placed on a copy of another size, give that in the columns `image width` and `image height`."
)


@dataclass
class Reading:
    """What a file of points brings. The dictionaries are by photo."""

    codes: list[Code]
    doubt: str  # why the file's program does not vouch for its points
    answers: dict[str, list[Point]] = field(default_factory=lambda: defaultdict(list))  # the new or changed ones
    placed_elsewhere: dict[str, list[Point]] = field(default_factory=lambda: defaultdict(list))  # blank ones too
    frames: dict[str, Corners] = field(default_factory=dict)  # from the borders that the points were placed in
    unknown_design: int = 0  # points that teach and don't measure
    chosen: int = 0  # the same, because they were drawn by hand
    beyond_border: list[str] = field(default_factory=list)  # the photos whose frames reach outside their borders
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def has_codes_to_show(self) -> bool:
        return any(code.is_new or not code.kind for code in self.codes)

    def summary(self) -> str:
        lines = [f"Took in {counted(sum(map(len, self.answers.values())), 'new answer')}."]
        if self.unknown_design:
            lines.append(
                f"{counted(self.unknown_design, 'point')} will teach the map but not measure it. "
                f"{self.doubt or 'Nothing shows how they were placed.'} If they lie at random or on a grid, and a "
                "person named each, read the file again and say so."
            )
        if self.chosen:
            lines.append(f"{counted(self.chosen, 'shape')} had been drawn by hand, and will teach but not measure.")
        if self.frames:
            lines.append(
                f"The points of {counted(len(self.frames), 'photo')}, such as {next(iter(self.frames))}, lie inside a "
                "border, which is now the frame."
            )
        if self.beyond_border:
            lines.append(
                f"The points of {counted(len(self.beyond_border), 'photo')}, such as {self.beyond_border[0]}, lie "
                "inside a border that leaves out part of the frame, so they will teach but not measure. Remove the "
                "frame, and read the file again."
            )
        unknown = [code.label for code in self.codes if not code.kind]
        sample = (point for points in self.placed_elsewhere.values() for point in points)
        if blank := sum(not point.name and point.code not in unknown for point in sample):
            lines.append(
                f"{counted(blank, 'point')} had no person's answer. They may be the hard ones or the easy ones, so "
                "they stay in the sample and widen the margins. Name them in their program, and read its file again."
            )
        if new := [code for code in self.codes if code.is_new]:
            lines.append(f"Check these labels, which are new to the project:\n{codes_text(new)}")
        if unknown:
            lines.append(f"These codes are no answer until you say what they mean: {', '.join(unknown)}.")
        return "\n".join(lines)


def sort_out(file: PointFile, photos: Sequence[Photo], reviews: Reviews, is_random: bool) -> Reading:
    """What is new in a file of points.

    Args:
        file: The points, as their file has them.
        photos: The survey's.
        reviews: The decisions so far.
        is_random: The user vouches for the points whose design the file does not show.
    """
    reading = Reading(codes_in_file(file, photos, reviews), file.doubt)
    codes = {label_key(code.label): code for code in reading.codes}
    by_path = {photo.path: photo for photo in photos}
    on_photos = _by_photo(file, by_path, reading.skipped)
    boxes = upright_boxes(
        file.path, {picture: [point.given for point in points] for picture, points in on_photos.items()}
    )
    spreads = {}
    for picture, points in on_photos.items():
        review = reviews[by_path[str(picture.path)]]
        sorter = _PhotoSorter(reading, review, codes)
        by_place = defaultdict(list)
        for point, box in zip(points, boxes[picture], strict=True):
            if overhang(box, picture.upright):
                raise RetrievalError(
                    f"{point.given.mark.where}: the points of {picture.path.name} don't fit it, as it is "
                    f"{picture.upright.width} x {picture.upright.height} pixels. {_GIVE_THE_SIZE}"
                )
            by_place[round(box[0]), round(box[1])].append(point)
        if corners := file.borders.get(points[0].given.photo):
            border = boxes_on(picture, corners)
            sorter.take_border([(round(x), round(y)) for x, y, *_ in border])
        elif is_random or file.program:
            spreads[picture] = in_shares(sorter.placed_evenly(by_place), picture.upright, review.frame)
        sorter.take(by_place, is_random)
    _refuse_bare_edges(file.path, spreads)
    if not any(code.name or not code.kind for code in reading.codes) and not file.program:
        reading.placed_elsewhere.clear()  # a table that nobody has filled in yet
    return reading


def _by_photo(
    file: PointFile, photos: Mapping[str, Photo], skipped: list[Skipped]
) -> dict[UprightFile, list[GivenPoint]]:
    paths = match_photos([(point.given.photo, point.given.mark.where) for point in file.points], photos)
    by_cell = defaultdict(list)
    for point in file.points:
        by_cell[point.given.photo].append(point)
    by_photo: dict[UprightFile, list[GivenPoint]] = defaultdict(list)
    for cell, points in by_cell.items():
        if cell in paths and (photo := photos[paths[cell]]).is_scored:
            by_photo[UprightFile(Path(photo.path), photo.upright)] += points
        else:
            skipped.append(Skipped(points[0].given.mark.where, f"the survey has no scored photo {cell!r}"))
    if not by_photo:
        raise RetrievalError(
            f"No point is on a photo of this survey. The first is on {next(iter(by_cell))!r}, and the survey's first "
            f"photo is {next(iter(photos))}. Both the name and the folder must fit."
        )
    return by_photo


def _refuse_bare_edges(file: Path, spreads: Mapping[UprightFile, Floats]) -> None:
    """A photo with few points can't show it alone, so all are also taken together."""
    groups = {picture.path.name: shares for picture, shares in spreads.items()}
    if spreads:
        groups["the photos"] = np.concatenate(list(spreads.values()))
    for name, shares in groups.items():
        if leaves_an_edge_bare(shares):
            (left, top), (right, bottom) = shares.min(axis=0), shares.max(axis=0)
            raise RetrievalError(
                f"{file}: the points lie only from {left:.0%} to {right:.0%} of the way across {name}, and from "
                f"{top:.0%} to {bottom:.0%} of the way down. {_GIVE_THE_SIZE} If they were placed inside a frame, "
                "set that frame first."
            )


class _PhotoSorter:
    """Adds one photo's points to a reading."""

    def __init__(self, reading: Reading, review: Review, codes: Mapping[str, Code]) -> None:
        self._reading, self._review, self._codes = reading, review, codes
        self._photo = review.latest
        self._drawn = drawn_places(review)
        self._answers = {point.hash: point for point in review.points}
        self._drawn_here = {point.id for draw in review.draws if not draw.is_imported for point in draw.points}
        places = self._drawn | {point.hash: point.box[:2] for point in review.points if point.box}
        self._ids_at: dict[PixelXY | None, list[str]] = defaultdict(list)
        for id, place in places.items():
            self._ids_at[place].append(id)
        self._can_measure = True

    def take_border(self, border: Sequence[PixelXY]) -> None:
        """Points say nothing of the ground outside their border."""
        if len(set(border)) < 4 or covers(border, self._photo.upright, self._review.frame):
            return
        if self._review.frame:
            self._reading.beyond_border.append(self._photo.quadrat_id)
            self._can_measure = False
        else:
            self._reading.frames[self._photo.quadrat_id] = checked_corners(border)

    def placed_evenly(self, by_place: Mapping[PixelXY, Sequence[GivenPoint]]) -> list[PixelXY]:
        """The places that nobody chose, and that were not drawn here."""
        return [
            place
            for place, rows in by_place.items()
            if not _are_chosen(rows) and self._drawn_here.isdisjoint(self._ids_at.get(place, ()))
        ]

    def take(self, by_place: Mapping[PixelXY, Sequence[GivenPoint]], is_random: bool) -> None:
        """A place is one point, however many rows it has."""
        misplaced = self._misplaced_ids(by_place)
        for place, rows in by_place.items():
            self._take_point(place, rows, [misplaced[place]] if place in misplaced else self._ids_of(place), is_random)

    def _take_point(self, place: PixelXY, rows: Sequence[GivenPoint], ids: Sequence[str], is_random: bool) -> None:
        reading, photo_id = self._reading, self._photo.quadrat_id
        is_chosen = _are_chosen(rows)
        is_even = not is_chosen and (is_random or any(row.design == "random" for row in rows))
        measures = is_even and self._can_measure
        code = self._code_of(rows)
        meaning = code.meaning if code else NO_ANSWER
        for id in ids:
            is_sampled = measures or id in self._drawn
            point = Point(id, (*place, *place), meaning.name, meaning.is_ground, is_sampled, code.label if code else "")
            if measures and id not in self._drawn:
                reading.placed_elsewhere[photo_id].append(point)
            if self._is_new_answer(point, rows):
                reading.answers[photo_id].append(point)
            if point.name and not is_sampled:
                reading.chosen += is_chosen
                reading.unknown_design += not (is_chosen or is_even)

    def _ids_of(self, place: PixelXY) -> list[str]:
        """An id comes from the picture and the stored pixel, so every copy of a project gives a point the same."""
        id = self._id_of(self._stored_pixel(place))
        here = self._ids_at.get(place, [])
        if self._is_stored(id):
            return [id, *(other for other in here if other in self._drawn_here)]
        return here or [id]

    def _misplaced_ids(self, by_place: Mapping[PixelXY, Sequence[GivenPoint]]) -> dict[PixelXY, str]:
        """Those under which the points are stored, if their file's numbers were once taken for pixels and are not."""
        numbers = {place: rows[0].given.mark.box for place, rows in by_place.items()}
        as_pixels = {place: (round(x), round(y)) for place, (x, y, *_) in numbers.items()}
        ids = {
            place: self._id_of(pixel)
            for place, pixel in as_pixels.items()
            if pixel not in (place, self._stored_pixel(place))
        }
        stored = {place: id for place, id in ids.items() if self._is_stored(id)}
        is_this_file = len(set(stored.values())) == len(stored) > len(by_place) / 2
        return stored if is_this_file else {}

    def _stored_pixel(self, place: PixelXY) -> PixelXY:
        upright = self._photo.upright
        return upright.at(UNTURNED).box((*place, *place), upright.turn)[:2]

    def _id_of(self, pixel: PixelXY) -> str:
        return content_hash(repr((self._photo.key, pixel, 1)).encode()).hex()

    def _is_stored(self, id: str) -> bool:
        return id in self._drawn or id in self._answers

    def _code_of(self, rows: Sequence[GivenPoint]) -> Code | None:
        """None where no person gave a label, or the rows disagree."""
        labels = (row.given.mark.species for row in rows if not row.given.is_machines)
        codes = [self._codes[label_key(label)] for label in labels if label]
        codes = [code for code in codes if code.name or not is_unlabelled(code.label)] or codes[:1]
        if len({code.meaning for code in codes}) > 1:
            reason = f"this point is given as both {codes[0].label} and {codes[-1].label}"
            self._reading.skipped.append(Skipped(rows[-1].given.mark.where, reason))
            return None
        return codes[0] if codes else None

    def _is_new_answer(self, point: Point, rows: Sequence[GivenPoint]) -> bool:
        before = self._answers.get(point.hash)
        if not point.code:
            # An earlier export of the same points may not have said that this label was a machine's.
            guesses = {label_key(row.given.mark.species) for row in rows if row.given.is_machines}
            return before is not None and label_key(before.label) in guesses - {""}
        if not point.name and is_unlabelled(point.code):
            # It takes no answer away, and a point that was drawn here goes on waiting.
            return not before and point.hash not in self._drawn_here
        if not before or (before.name, before.background, before.box) != (point.name, point.background, point.box):
            return True
        return bool(before.code) and label_key(before.code) != label_key(point.code)


def _are_chosen(rows: Sequence[GivenPoint]) -> bool:
    return all(row.design == "chosen" for row in rows)
