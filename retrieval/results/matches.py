"""What a search and `identify` return."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import overload

import pyarrow as pa
from pydantic import BaseModel, Field

from retrieval.base.errors import Skipped
from retrieval.base.results import Tabular, first_few
from retrieval.base.words import counted
from retrieval.results.photo import Guess, Reference

_MATCHES = pa.schema(
    [
        ("query", pa.int64()),
        ("rank", pa.int64()),
        ("species", pa.string()),
        ("likeness", pa.float64()),
        ("source", pa.string()),
        ("member", pa.string()),
        ("box", pa.list_(pa.int32())),
        *((name, pa.string()) for name in ("kind", "species_id", "hash", "author", "licence", "url")),
    ]
)
_GUESSES = pa.schema(
    [
        ("photo", pa.string()),
        ("rank", pa.int64()),
        ("species", pa.string()),
        ("score", pa.float64()),
        ("species_id", pa.string()),
        ("observation", pa.string()),
    ]
)


class Match(Reference):
    """A reference that a search found."""

    query: int  # which of the images or vectors it was found for, from 0
    rank: int  # from 1
    likeness: float  # the cosine between the model's vectors
    kind: str  # "photo", "crop" for a mark, or "background"
    species_id: str = ""

    def __repr__(self) -> str:
        return f"<Match {self.species} {self.likeness:.3f}: {self.name}>"

    __str__ = __repr__


class Matches(Sequence[Match], Tabular):
    """The nearest references of each query in turn, nearest first."""

    def __init__(self, matches: Iterable[Match]) -> None:
        self._matches = list(matches)

    def __len__(self) -> int:
        return len(self._matches)

    @overload
    def __getitem__(self, place: int) -> Match: ...

    @overload
    def __getitem__(self, place: slice) -> "Matches": ...

    def __getitem__(self, place: int | slice) -> "Match | Matches":
        return Matches(self._matches[place]) if isinstance(place, slice) else self._matches[place]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Matches | list) and self._matches == list(other)

    def to_arrow(self) -> pa.Table:
        """A row for each match."""
        return pa.Table.from_pylist([vars(match) for match in self._matches], _MATCHES)

    def __repr__(self) -> str:
        found = first_few([f"{match.species} {match.likeness:.3f}" for match in self._matches])
        return f"<Matches: {found or 'none'}>"


class Identification(BaseModel):
    photos: list[str]  # one, or all of an observation's
    observation: str | None = None
    guesses: list[Guess]
    references: list[Match] = Field(default_factory=list)  # the nearest, of whatever species

    def __repr__(self) -> str:
        guesses = first_few([f"{guess.species} {guess.score:.2f}" for guess in self.guesses])
        return f"<Identification of {self.observation or self.photos[0]}: {guesses}>"

    __str__ = __repr__


class Identifications(BaseModel, Tabular):
    results: list[Identification]
    skipped: list[Skipped]

    def to_arrow(self) -> pa.Table:
        """A row for each photo and guess."""
        rows = [
            {"photo": photo, "rank": rank, "observation": result.observation, **asdict(guess)}
            for result in self.results
            for photo in result.photos
            for rank, guess in enumerate(result.guesses, 1)
        ]
        return pa.Table.from_pylist(rows, _GUESSES)

    @property
    def references(self) -> Matches:
        """The nearest references of all results. A match's `query` is its result's place in `results`."""
        return Matches(match for result in self.results for match in result.references)

    def __repr__(self) -> str:
        best = first_few([guess.species for result in self.results for guess in result.guesses[:1]])
        skipped = f"; {len(self.skipped):,} skipped" if self.skipped else ""
        return f"<Identifications, {counted(len(self.results), 'result')}: {best}{skipped}>"

    __str__ = __repr__
