"""What a user may ask of a training run, and the settings that the run then has. This imports no torch."""

from dataclasses import asdict, dataclass
from math import isfinite
from typing import Literal

from retrieval.base.errors import RetrievalError

Objective = Literal["triplet", "taxonomy"]
OBJECTIVES = ("triplet", "taxonomy")
PHOTOS_A_SPECIES = 2  # in a batch of triplets, which then sees as many species as it can
_LEAST = {"steps": 1, "batch_size": 8, "blocks": 1, "composites": 0, "seed": 0}


@dataclass(frozen=True)
class TrainingSettings:
    objective: Objective
    steps: int
    batch_size: int  # over all processes
    learning_rate: float
    blocks: int  # how many are trained, counted from the last
    composites: int  # a species and epoch
    seed: int
    crop_size: int  # the side of a training image


@dataclass(frozen=True)
class Request:
    """None leaves the choice to the run, or to the run that is being resumed."""

    objective: Objective
    steps: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    blocks: int | None = None
    composites: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        if self.objective not in OBJECTIVES:
            raise RetrievalError(f"The objective is {' or '.join(OBJECTIVES)}, not {self.objective!r}.")
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise RetrievalError(f"{_option(name)} must be at least {least}.")
        if self.learning_rate is not None and not (isfinite(self.learning_rate) and self.learning_rate > 0):
            raise RetrievalError("--learning-rate must be a number above 0.")
        if self.composites and self.objective == "triplet":
            raise RetrievalError("A composite shows several species, so it has no place in a triplet. Use taxonomy.")

    def departures(self, settings: TrainingSettings) -> list[str]:
        """The options of an earlier run that were not asked for this time."""
        earlier = asdict(settings)
        return [
            f"{_option(name)} {earlier[name]}"
            for name, value in asdict(self).items()
            if value not in (None, earlier[name])
        ]


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")
