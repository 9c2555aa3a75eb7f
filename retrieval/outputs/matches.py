"""A search's matches as text, CSV and JSON."""

import json

from retrieval.inputs.tables import csv_bytes
from retrieval.outputs.tables import text_table
from retrieval.results.matches import Identifications, Match, Matches


def matches_text(matches: Matches) -> str:
    rows = [(match.rank, match.species, f"{match.likeness:.3f}", _where(match)) for match in matches]
    return text_table(rows, ("rank", "species", "likeness", "source"))


def matches_csv(matches: Matches) -> bytes:
    table = matches.to_arrow()
    rows = [(row | {"box": _box_text(row["box"])}).values() for row in table.to_pylist()]
    return csv_bytes([table.column_names, *map(list, rows)])


def matches_json(matches: Matches) -> bytes:
    return json.dumps({"matches": matches.to_arrow().to_pylist()}).encode()


def nearest_references_text(identifications: Identifications) -> str:
    rows = [
        (
            "" if match.rank > 1 else result.observation or result.photos[0],
            match.species,
            f"{match.likeness:.3f}",
            _where(match),
        )
        for result in identifications.results
        for match in result.references
    ]
    return text_table(rows, ("photo", "nearest references", "likeness", "source")) if rows else ""


def _where(match: Match) -> str:
    return f"{match.source} at {_box_text(match.box)}" if match.box else match.location


def _box_text(box: tuple[int, ...] | None) -> str:
    return ",".join(map(str, box or ()))
