"""What a search of a survey returns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import overload

import pyarrow as pa

from retrieval.base.results import Tabular, first_few
from retrieval.tiling.layouts import Square

_SCHEMA = pa.schema(
    [("rank", pa.int64()), ("photo", pa.string()), ("box", pa.list_(pa.int32())), ("likeness", pa.float64())]
)


@dataclass(frozen=True)
class PhotoBox:
    photo: str  # its `quadrat_id`
    box: Square  # left, top, right and bottom, in the upright photo's pixels


@dataclass(frozen=True, repr=False)
class SimilarPlace(PhotoBox):
    likeness: float  # the cosine to the query, once what the survey's photos share is taken out

    def __repr__(self) -> str:
        return f"<SimilarPlace {self.photo} {self.likeness:.3f}: {','.join(map(str, self.box))}>"


class SimilarPlaces(Sequence[SimilarPlace], Tabular):
    """The likest first."""

    def __init__(self, places: Iterable[SimilarPlace], unread: Iterable[str] = ()) -> None:
        self._places = list(places)
        self.unread = list(unread)  # the photos that were not searched, since they are out of reach and not cached

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, at: int) -> SimilarPlace: ...

    @overload
    def __getitem__(self, at: slice) -> "SimilarPlaces": ...

    def __getitem__(self, at: int | slice) -> "SimilarPlace | SimilarPlaces":
        return SimilarPlaces(self._places[at], self.unread) if isinstance(at, slice) else self._places[at]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SimilarPlaces | list) and self._places == list(other)

    def to_arrow(self) -> pa.Table:
        """A row for each place."""
        rows = [{"rank": rank, **vars(place)} for rank, place in enumerate(self._places, 1)]
        return pa.Table.from_pylist(rows, _SCHEMA)

    def __repr__(self) -> str:
        found = first_few([f"{place.photo} {place.likeness:.3f}" for place in self._places])
        return f"<SimilarPlaces: {found or 'none'}>"
