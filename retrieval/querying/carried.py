"""What a project has learned beyond its marks, as arrays in its index, where it teaches other projects."""

import json
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass

import numpy as np

from retrieval.base.arrays import Mask
from retrieval.cover.sheet_model import SheetModel
from retrieval.index.manifest import LESSONS
from retrieval.index.search_index import SearchIndex
from retrieval.index.storage import Arrays
from retrieval.recognition.labelled import Marks, Texts, Verdicts
from retrieval.tiling.surface import Features

ELSEWHERE = "in another project"  # stands for the photo or the visit of what was carried


@dataclass(frozen=True)
class Carried:
    """One project's. Species go by their names."""

    photos: Sequence[str]  # their keys, by which a project knows its own
    points: Marks
    verdicts: Verdicts
    outcomes: Sequence[tuple[str, float, bool, float]]  # a species, and the rest as for `Outcome`
    sheets: SheetModel | None

    def as_arrays(self) -> Arrays:
        texts = {
            "photos": list(self.photos),
            "points": list(zip(self.points.names.tolist(), self.points.is_plant.tolist(), strict=True)),
            "verdicts": list(zip(self.verdicts.names.tolist(), self.verdicts.is_rejected.tolist(), strict=True)),
            "outcomes": self.outcomes,
        }
        sheets = {f"sheets {name}": array for name, array in (self.sheets.as_arrays() if self.sheets else {}).items()}
        features = {**self.points.features._asdict(), "verdict contexts": self.verdicts.contexts}
        return {"texts": np.frombuffer(json.dumps(texts).encode(), np.uint8), **features, **sheets}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Carried":
        texts = json.loads(arrays["texts"].tobytes())
        features = Features(*(arrays[name] for name in Features._fields))
        points = Marks(features, *_columns(texts["points"]), is_stored=np.zeros(len(features.patches), bool))
        verdicts = Verdicts(arrays["verdict contexts"], *_columns(texts["verdicts"]))
        sheets = {name.removeprefix("sheets "): array for name, array in arrays.items() if name.startswith("sheets ")}
        model = SheetModel.from_arrays(sheets) if sheets else None
        return cls(texts["photos"], points, verdicts, texts["outcomes"], model)


def _columns(rows: Sequence[tuple[str, bool]]) -> tuple[Texts, Mask, Texts]:
    """The names, the flags, and where they are."""
    names, flags = [name for name, _ in rows], [flag for _, flag in rows]
    return np.array(names, str), np.array(flags, bool), np.full(len(rows), ELSEWHERE)


def kept_in(index: SearchIndex) -> Iterator[tuple[str, Carried]]:
    """Each with its kind."""
    for kind in index.snapshot.manifest.learned:
        if kind.startswith(LESSONS):
            yield kind, Carried.from_arrays(index.learned(kind))


def from_other_projects(index: SearchIndex, photos: Set[str]) -> list[Carried]:
    """`photos` are the keys of this project's. Its own decisions teach it already."""
    return [carried for _, carried in kept_in(index) if photos.isdisjoint(carried.photos)]
