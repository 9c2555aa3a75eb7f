"""Points that a person names, and what the map said of them beforehand."""

from dataclasses import dataclass

from pydantic import BaseModel, Field

from retrieval.tiling.frame import Corners
from retrieval.tiling.layouts import Square

CANT_TELL = "Can't tell"


@dataclass(frozen=True)
class Point:
    """One that has an answer, on a photo as that is turned now."""

    hash: str
    box: Square | None  # of no size; another program may not have kept it
    name: str  # empty for "can't tell"
    background: bool
    is_random: bool  # or else a person chose the place, and it only teaches
    code: str = ""  # its label in the file that it was read from

    @property
    def label(self) -> str:
        return self.code or self.name


class DrawnPoint(BaseModel):
    id: str
    place: tuple[int, int] | None  # another program may not have kept it
    order: int  # in its round, which is random, so that the first few are a fair sample too
    density: float  # its chance, over that of a place that is drawn evenly from this photo's ground
    said: dict[str, float]  # the map's chance of each name here


class Draw(BaseModel):
    """One photo's part in a round. All of it is fixed before any of the round's points is named."""

    round: str
    turn: int | None
    frame: Corners | None
    chance: float  # that a point of the round falls on this photo
    weight: float  # how much each named point of the round counts toward this photo's figure, beside other rounds'
    means: dict[str, float]  # the map's chance of each name, over this photo's ground
    points: list[DrawnPoint] = Field(default_factory=list)
    is_imported: bool = False  # another program placed its points
