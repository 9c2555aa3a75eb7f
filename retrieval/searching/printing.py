"""A search's places as text, CSV and JSON."""

import json

from retrieval.inputs.tables import csv_bytes
from retrieval.outputs.tables import text_table
from retrieval.searching.places import SimilarPlaces

_HEADINGS = ("rank", "photo", "box", "likeness")


def places_text(places: SimilarPlaces) -> bytes:
    rows = [(rank, photo, box, f"{likeness:.3f}") for rank, photo, box, likeness in _rows(places)]
    return text_table(rows, _HEADINGS).encode()


def places_csv(places: SimilarPlaces) -> bytes:
    return csv_bytes([_HEADINGS, *_rows(places)])


def places_json(places: SimilarPlaces) -> bytes:
    return json.dumps({"places": places.to_arrow().to_pylist()}).encode()


def _rows(places: SimilarPlaces) -> list[tuple[int, str, str, float]]:
    return [(rank, place.photo, ",".join(map(str, place.box)), place.likeness) for rank, place in enumerate(places, 1)]
