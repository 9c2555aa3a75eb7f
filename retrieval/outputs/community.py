"""First records, gains and losses as people see them: each with its picture, and with what is in doubt."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from retrieval.base.words import counted
from retrieval.estimation.columns import listed
from retrieval.estimation.summary import Row
from retrieval.outputs import pictures
from retrieval.outputs.html import THUMBNAIL, data_url
from retrieval.results.photo import Photo
from retrieval.tiling.layouts import Square

_AROUND_A_POINT = 1 / 8  # of the photo's longer side
_DECODED_SIDE = 600
_MOST_PHOTOS = 3


class Pictured(NamedTuple):
    row: Row
    picture: str | None  # None if the photo is out of reach


def shown_box(row: Row, photo: Photo) -> Square:
    """The part of the photo that shows a row's plant: its box, the ground round its point, or else all of it."""
    if row["left"] is None:
        return 0, 0, photo.width, photo.height
    left, top, right, bottom = (round(row[edge]) for edge in ("left", "top", "right", "bottom"))
    is_point = left == right or top == bottom
    reach = max(round(_AROUND_A_POINT * max(photo.width, photo.height) / 2), 1) if is_point else 0
    return max(left - reach, 0), max(top - reach, 0), min(right + reach, photo.width), min(bottom + reach, photo.height)


def doubt(row: Row) -> str:
    """What a gain, a loss or a first record still needs. It is empty for one that is sure."""
    needs = []
    if row["check_presence"]:
        needs.append(f"Not confirmed in {listed(row['check_presence'], _MOST_PHOTOS)}.")
    if row.get("check_absence"):
        needs.append(f"Not ruled out in {listed(row['check_absence'], _MOST_PHOTOS)}.")
    if row.get("unchecked_visits"):
        needs.append(f"Not ruled out in {counted(row['unchecked_visits'], 'earlier visit')}.")
    return " ".join(needs)


def with_pictures(rows: Sequence[Row], photos: Mapping[str, Photo]) -> list[Pictured]:
    """Each photo is decoded once. `photos` are by their ids."""
    by_photo = defaultdict(list)
    for at, row in enumerate(rows):
        by_photo[row["photo"]].append(at)
    urls = {}
    for photo_id, numbers in by_photo.items():
        photo = photos[photo_id]
        if picture := pictures.plot_photo(photo, _DECODED_SIDE):
            for at in numbers:
                urls[at] = data_url(pictures.square_picture(picture, shown_box(rows[at], photo), THUMBNAIL))
    return [Pictured(row, urls.get(at)) for at, row in enumerate(rows)]
