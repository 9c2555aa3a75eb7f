"""The writers of a project's marks and answered points, as a table and as COCO. `add --marks` reads both back."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.exports.request import ExportRequest
from retrieval.inputs.names import is_another_plant
from retrieval.inputs.tables import csv_bytes
from retrieval.project.project import Project
from retrieval.results.photo import Photo
from retrieval.tiling.layouts import Square

_HEADINGS = (
    *("file", "species", "background", "left (px)", "top (px)", "right (px)", "bottom (px)"),
    *("image width", "image height", "origin"),
)


class _Label(NamedTuple):
    name: str
    is_background: bool
    box: Square  # in pixels of the upright photo; a point is a box of no size
    origin: str  # "mark", "random point" or "chosen point"


class _LabelledPhoto(NamedTuple):
    file: str
    photo: Photo
    labels: list[_Label]


def write_mark_table(request: ExportRequest) -> list[Path]:
    rows = [
        (file, label.name, "yes" if label.is_background else "no", *label.box, photo.width, photo.height, label.origin)
        for file, photo, labels in _labelled_photos(request)
        for label in labels
    ]
    return request.write(csv_bytes([_HEADINGS, *rows]))


def write_coco(request: ExportRequest) -> list[Path]:
    category_ids: dict[tuple[str, bool], int] = {}
    images = []
    annotations: list[dict[str, object]] = []
    for image_id, (file, photo, labels) in enumerate(_labelled_photos(request), 1):
        images.append({"id": image_id, "file_name": file, "width": photo.width, "height": photo.height})
        for label in labels:
            left, top, right, bottom = label.box
            width, height = right - left, bottom - top
            annotation = {
                "id": len(annotations) + 1,
                "image_id": image_id,
                "category_id": category_ids.setdefault((label.name, label.is_background), len(category_ids) + 1),
                "bbox": [left, top, width, height],
                "area": width * height,
                "iscrowd": 0,
                "origin": label.origin,
            }
            annotations.append(annotation)
    categories = [
        {"id": id, "name": name, "supercategory": "background" if is_background else "plant"}
        for (name, is_background), id in category_ids.items()
    ]
    document = {"info": {}, "licenses": [], "images": images, "categories": categories, "annotations": annotations}
    return request.write(json.dumps(document).encode())


def _labelled_photos(request: ExportRequest) -> list[_LabelledPhoto]:
    photos = [photo for photo in request.survey.plots if photo.is_scored]
    labelled = [
        _LabelledPhoto(file, photo, labels)
        for file, photo in zip(_file_names(photos), photos, strict=True)
        if (labels := _labels_on(request.project, photo.quadrat_id))
    ]
    if not labelled:
        raise RetrievalError("This project has no marks and no answered points yet, so there is nothing to export.")
    points = (point for photo in photos for point in request.project.review(photo.quadrat_id).points)
    if unplaced := sum(1 for point in points if point.name and not point.box):
        log.warning("Points left out because their file did not say where they lie: %d.", unplaced)
    return labelled


def _labels_on(project: Project, photo: str) -> list[_Label]:
    """One for each place. The first point of a new species is a mark too, and goes out as the point."""
    marks = [_Label(mark.name, mark.background, mark.box, "mark") for mark in project.marks(photo)]
    by_place = {label.box: label for label in (*marks, *_answered_points(project, photo))}
    return list(by_place.values())


def _answered_points(project: Project, photo: str) -> Iterator[_Label]:
    for point in project.review(photo).points:
        if point.name and point.box:
            is_background = point.background or is_another_plant(point.name)
            yield _Label(point.name, is_background, point.box, "random point" if point.is_random else "chosen point")


def _file_names(photos: Sequence[Photo]) -> list[str]:
    """Paths that start with the folder which holds them all, so that two seasons' namesakes are told apart."""
    paths = [Path(photo.path) for photo in photos]
    try:
        root = Path(os.path.commonpath([path.parent for path in paths])).parent
    except ValueError:  # photos on several drives
        return [path.as_posix() for path in paths]
    return [path.relative_to(root).as_posix() for path in paths]
