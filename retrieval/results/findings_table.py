"""What the machine found in a survey's photos, as an Arrow table."""

from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from retrieval.results.photo import Photo

_SCHEMA = pa.schema(
    [
        ("quadrat_id", pa.string()),
        ("species", pa.string()),
        ("score", pa.float64()),
        ("cover", pa.float64()),
        ("box", pa.list_(pa.int32())),
        *((name, pa.string()) for name in ("species_id", "genus", "family", "status", "plot", "date", "path")),
    ]
)


def findings_table(photos: Iterable[Photo]) -> pa.Table:
    return pa.Table.from_pylist([row for photo in photos for row in _rows(photo)], _SCHEMA)


def _rows(photo: Photo) -> Iterator[dict[str, Any]]:
    of_photo = {name: getattr(photo, name) for name in ("quadrat_id", "status", "plot", "date", "path")}
    cover = photo.cover.percentages() if photo.cover else {}
    for finding in photo.findings:
        yield of_photo | {
            "species": finding.name,
            "score": finding.score,
            "cover": cover.get(finding.name),
            "box": finding.tiles[0].box if finding.tiles else None,
            "species_id": finding.species_id,
            "genus": finding.genus,
            "family": finding.family,
        }
    if not photo.findings:
        yield of_photo
