"""The marks in COCO's and labelme's JSON files."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from retrieval.base.errors import RetrievalError
from retrieval.base.terminal import printable
from retrieval.inputs.tables import open_text
from retrieval.photos.decode import Box
from retrieval.references.mark_masks import LEAST_FILL, box_of_mask
from retrieval.references.marks import GivenMark, Mark

Vertex = tuple[float, float]


class _JsonModel(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _CocoImage(_JsonModel):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None


class _CocoCategory(_JsonModel):
    id: str
    name: str
    supercategory: Any = None


class _CocoMask(_JsonModel):
    counts: list[int] | str
    size: tuple[int, int]  # the height first


class _CocoAnnotation(_JsonModel):
    image_id: str
    category_id: str
    bbox: tuple[float, float, float, float] | tuple[()] | None = None
    segmentation: list[list[float]] | _CocoMask | dict[str, Any] | None = Field(None, union_mode="left_to_right")


class _Coco(_JsonModel):
    images: list[_CocoImage]
    categories: list[_CocoCategory]
    annotations: list[_CocoAnnotation]


class _LabelmeShape(_JsonModel):
    label: str
    points: list[Vertex] = Field(min_length=1)
    shape_type: str | None = None


class _Labelme(_JsonModel):
    shapes: list[_LabelmeShape]
    path: str = Field(alias="imagePath")
    width: float | None = Field(None, alias="imageWidth")
    height: float | None = Field(None, alias="imageHeight")


def read_mark_json(path: Path) -> list[GivenMark]:
    with open_text(path) as text:
        content = text.read()
    try:
        document = TypeAdapter(dict[str, Any]).validate_json(content)
        if "shapes" in document:
            return list(_labelme_marks(path, _Labelme.model_validate(document)))
        return list(_coco_marks(path, _Coco.model_validate(document)))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][:3])) or "the file"
        raise RetrievalError(f"{path} is not a COCO or labelme file. At {place}: {fault['msg']}.") from error


def _coco_marks(path: Path, coco: _Coco) -> Iterator[GivenMark]:
    images, names = (
        {coco_image.id: coco_image for coco_image in coco.images},
        {category.id: category.name for category in coco.categories},
    )
    if len(images) < len(coco.images) or len(names) < len(coco.categories):
        raise RetrievalError(f"{path} gives two images, or two categories, the same id.")
    backgrounds = {category.id for category in coco.categories if category.supercategory == "background"}
    for number, note in enumerate(coco.annotations, 1):
        where = f"{path}, annotation {number}"
        if note.image_id not in images or note.category_id not in names:
            raise RetrievalError(f"{where}: the file does not list its image or its category.")
        image, name = images[note.image_id], names[note.category_id]
        is_ground = True if note.category_id in backgrounds else None
        if isinstance(mask := note.segmentation, _CocoMask):
            box = box_of_mask(mask.counts, *mask.size)
            given = _given(image.file_name, image, name, box, where)._replace(is_ground=is_ground)
            yield given._replace(size=mask.size[::-1]) if box else given._replace(fault="its mask is empty or damaged")
            continue
        flat = note.segmentation if isinstance(note.segmentation, list) else []
        box = None
        if outlines := [list(zip(polygon[::2], polygon[1::2], strict=False)) for polygon in flat if len(polygon) >= 6]:
            box = _box_of_outlines(outlines)
        elif note.bbox:
            x, y, width, height = note.bbox
            box = _bounds([(x, y), (x + width, y + height)])
        yield _given(image.file_name, image, name, box, where)._replace(is_ground=is_ground)


def _labelme_marks(path: Path, labelme: _Labelme) -> Iterator[GivenMark]:
    # The photo's path starts at the file's own folder.
    photo = labelme.path if ".." in labelme.path or ":" in labelme.path else str(path.parent / labelme.path)
    for number, shape in enumerate(labelme.shapes, 1):
        box, points = None, shape.points
        if shape.shape_type in ("rectangle", "point"):
            box = _bounds(points)
        elif shape.shape_type == "circle" and len(points) == 2:
            (x, y), radius = points[0], math.dist(*points)
            box = x - radius, y - radius, x + radius, y + radius
        elif shape.shape_type in ("polygon", "oriented_rectangle", None) and len(points) > 2:
            box = _box_of_outlines([points])
        yield _given(photo, labelme, shape.label, box, f"{path}, shape {number}")


def _given(photo: str, image: _CocoImage | _Labelme, name: str, box: Box | None, where: str) -> GivenMark:
    size = (image.width, image.height) if image.width and image.height else None
    fault = "" if box else "only boxes, points, circles and outlines are read"
    return GivenMark(printable(photo), Mark(box or (0, 0, 0, 0), name, where=where), "pixels", size, fault)


def _bounds(points: Sequence[Vertex]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _box_of_outlines(outlines: Sequence[Sequence[Vertex]]) -> Box:
    """Its box, or a point inside it where that box would be mostly other plants."""
    import shapely

    shape = shapely.union_all([shapely.make_valid(shapely.Polygon(outline)) for outline in outlines])
    if shape.area > LEAST_FILL * shape.envelope.area:
        return _bounds([point for outline in outlines for point in outline])
    inside = shape.representative_point()
    return inside.x, inside.y, inside.x, inside.y
