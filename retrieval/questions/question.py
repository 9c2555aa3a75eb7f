"""A question, as a program or a page gets it."""

from dataclasses import dataclass

from retrieval.decisions.kinds import Reason
from retrieval.tiling.layouts import Square


@dataclass(frozen=True)
class Question:
    """What grows at this place?

    Attributes:
        photo: The photo's `quadrat_id`.
        x, y: The place, in the pixels of the upright photo.
        box: A square around it, as left, top, right and bottom.
        guess: The species that it may be, or None.
        reason: "doubt" about that species' record, the "novelty" of a plant that is unlike anything named, an
            unconfirmed "change" in the plot's species, or a "newcomer" that is unlike anything at its last visit.
    """

    photo: str
    x: int
    y: int
    box: Square
    guess: str | None
    reason: Reason
