"""Each kind of decision that a person can make. `replay.py` says what each does to a photo."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from retrieval.decisions.cover_scale import TypedCover
from retrieval.decisions.points import Draw
from retrieval.decisions.taxonomy import Taxon

Coordinate = int | float  # in pixels of the photo, as its `turn` showed it then
StoredBox = tuple[Coordinate, Coordinate, Coordinate, Coordinate]


@dataclass(frozen=True, kw_only=True)
class Decision:
    """These fields are columns of the decisions file. Those of each kind are stored together, as JSON."""

    kind: ClassVar[str]  # as it is stored
    teaches: ClassVar[bool] = False  # whether photos must be scored again
    shows_findings: ClassVar[bool] = True  # whether its author has seen them, so that the visit can't be drawn blind
    is_final: ClassVar[bool] = False  # whoever undid it would see, or would have seen, the answers of a blind sample
    is_project_wide: ClassVar[bool] = False  # it holds for all photos, whichever it is filed under
    whole_value: ClassVar[str] = ""  # the field that is the JSON by itself, if one is

    name: str = ""
    species_id: str = ""
    genus: str = ""
    family: str = ""
    instead_of: str = ""  # the name that this corrects
    reference: str = ""  # the hash of a mark, the id of a point, or the step that is undone or redone
    reviewer: str = ""
    time: str = ""

    @classmethod
    def about(cls, taxon: Taxon, **details: Any) -> Self:
        return cls(name=taxon.name, species_id=taxon.species_id, genus=taxon.genus, family=taxon.family, **details)

    @cached_property
    def taxon(self) -> Taxon:
        return Taxon(self.name, self.species_id, self.genus, self.family)


# Verdicts


@dataclass(frozen=True, kw_only=True)
class Verdict(Decision):
    teaches = True

    places: tuple[StoredBox, ...] = ()  # where the plant was seen, which tells whether a later frame leaves it out
    tile: StoredBox | None = None  # the one that was on screen, which teaches
    turn: int | None = None


class Accepted(Verdict):
    """It was the machine's finding at the time."""

    kind = "accepted"


class Added(Verdict):
    """It was not the machine's finding, even if it has become one since."""

    kind = "added"


@dataclass(frozen=True, kw_only=True)
class Rejected(Verdict):
    kind = "rejected"

    beside: tuple[str, ...] | None = None  # the photo's other species; None where the machine had not found this one


Presence = Accepted | Added


@dataclass(frozen=True, kw_only=True)
class CoverTyped(Decision):
    kind = "cover"
    whole_value = "cover"

    cover: TypedCover | None = None  # None goes back to the machine's


@dataclass(frozen=True, kw_only=True)
class Framed(Decision):
    kind = "frame"
    teaches = True
    shows_findings = False

    corners: tuple[tuple[Coordinate, Coordinate], ...] = ()  # none goes back to the plot sheet's
    turn: int | None = None


@dataclass(frozen=True, kw_only=True)
class Finished(Decision):
    kind = "finished"
    teaches = True

    figures: str = ""  # their id in the decisions file
    digest: int | None = None
    is_update: bool = False  # newer figures were taken for a photo that was finished before


# Marks


@dataclass(frozen=True, kw_only=True)
class AboutMark(Decision):
    teaches = True

    box: StoredBox | None = None  # the first release did not record it
    turn: int | None = None
    background: bool = False


class Marked(AboutMark):
    kind = "reference"


class Unmarked(AboutMark):
    """The mark is taken back, and with it the verdict that it made."""

    kind = "unmarked"


class MarkWithdrawn(AboutMark):
    """The mark goes, and its verdict stays."""

    kind = "withdrawn"


class MarkRemoved(AboutMark):
    """The same, because someone removed it from the index."""

    kind = "removed"


Reason = Literal["change", "newcomer", "doubt", "novelty"]  # why a question is asked


@dataclass(frozen=True, kw_only=True)
class Answered(Decision):
    """A question was put about this place. The answer is the mark in `reference`, and "can't tell" has none."""

    kind = "answered"

    box: StoredBox  # of no size
    turn: int | None = None
    reason: Reason
    guess: str = ""
    score: float | None = None  # of the guess, with no offset, if this was its best place in the photo


# The blind sample, and lists


@dataclass(frozen=True, kw_only=True)
class Sampled(Decision):
    """Drawn to be listed blind."""

    kind = "sampled"
    is_final = True

    among: int | None = None  # how many visits could have been drawn


class Noted(Decision):
    """A name on a blind list that is not yet saved."""

    kind = "noted"


class Unnoted(Decision):
    kind = "unnoted"


@dataclass(frozen=True, kw_only=True)
class ListedBlind(Decision):
    kind = "listed"
    is_final = True

    names: tuple[str, ...]


class SampleGivenUp(Decision):
    kind = "unsampled"
    is_final = True


@dataclass(frozen=True, kw_only=True)
class ListedInField(Decision):
    kind = "field list"
    teaches = True

    names: tuple[str, ...]
    covers: tuple[tuple[str, float], ...] | None = None  # in percent, if the sheet has a figure for every plant


# Points


@dataclass(frozen=True, kw_only=True)
class PointsDrawn(Decision):
    kind = "drawn"
    shows_findings = False
    whole_value = "draw"

    draw: Draw


@dataclass(frozen=True, kw_only=True)
class PointNamed(Decision):
    """An empty name is "can't tell"."""

    kind = "named"
    teaches = True

    box: StoredBox | None = None  # another program may not have kept it
    turn: int | None = None
    background: bool = False
    code: str = ""  # its label in the file that it was read from


@dataclass(frozen=True, kw_only=True)
class CodeMapped(Decision):
    """What a label of points means, on every photo."""

    kind = "code"
    is_project_wide = True
    teaches = True
    shows_findings = False

    code: str
    background: bool = False


# Species


class AboutSpecies(Decision):
    """The index follows these."""

    teaches = True
    shows_findings = False
    is_project_wide = True


@dataclass(frozen=True, kw_only=True)
class SpeciesRenamed(AboutSpecies):
    """From `instead_of` to `name`."""

    kind = "renamed"

    is_merge: bool = False


class SpeciesRemoved(AboutSpecies):
    kind = "species removed"


class SpeciesRestored(AboutSpecies):
    kind = "species restored"


# Undoing


class Undone(Decision):
    kind = "undone"
    shows_findings = False


class Redone(Decision):
    kind = "redone"
    shows_findings = False


AnyDecision = (
    Accepted | Added | Rejected | CoverTyped | Framed | Finished
    | Marked | Unmarked | MarkWithdrawn | MarkRemoved | Answered
    | Sampled | Noted | Unnoted | ListedBlind | SampleGivenUp | ListedInField
    | PointsDrawn | PointNamed | CodeMapped
    | SpeciesRenamed | SpeciesRemoved | SpeciesRestored
    | Undone | Redone
)  # fmt: skip
