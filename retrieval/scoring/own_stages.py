"""Stages that a program brings as functions or objects. A file can hold only their names, and so can run nothing."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import field_serializer, field_validator

from retrieval.base.arrays import Floats, Ints
from retrieval.base.errors import RetrievalError
from retrieval.base.stage import Stage

if TYPE_CHECKING:
    from retrieval.index.search_index import SearchIndex


class _Own(Stage):
    method: Literal["own"] = "own"
    function: Callable[[Floats], Any]

    @field_validator("function", mode="before")
    @classmethod
    def _is_no_name(cls, function: object) -> object:
        if not callable(function):
            raise ValueError(f"{function} was a program's own stage, which a file can't hold; run that program again")
        return function

    @field_serializer("function", when_used="json")
    def _name(self, function: object) -> str:
        return getattr(function, "__name__", type(function).__name__)

    def _result(self, given: Floats, shape: tuple[int, ...]) -> Any:
        if (result := np.asarray(self.function(given))).shape != shape:
            raise self._fault(f"an array of shape {shape}, and gave {result.shape}")
        return result

    def _scores(self, given: Floats, shape: tuple[int, ...]) -> Floats:
        scores = self._result(given, shape).astype(np.float32)
        if not (np.isfinite(scores) & (scores >= 0)).all():
            raise self._fault("finite scores of 0 or more, since 0 means absent")
        return scores

    def _fault(self, wanted: str) -> RetrievalError:
        return RetrievalError(f"{self._name(self.function)} must give {wanted}.")


class OwnScorer(_Own):
    """From tiles by dimensions to tiles by species."""

    def __call__(self, index: "SearchIndex", vectors: Floats) -> Floats:
        return self._scores(vectors, (len(vectors), len(index.species)))


class OwnPooling(_Own):
    """From tiles by species to one score a species."""

    def __call__(self, scores: Floats) -> Floats:
        return self._scores(scores, scores.shape[1:])


class OwnStep(_Own):
    """From one score a species to whether each is kept."""

    def __call__(self, chosen: Ints, scores: Any) -> Ints:
        if (is_kept := self._result(scores.pooled, scores.pooled.shape)).dtype != bool:
            raise self._fault("True or False for each species")
        return chosen[is_kept[chosen]]


def as_stage(given: object) -> object:
    """A recipe's setting as it is, or a function as a stage."""
    if isinstance(given, list | tuple):
        return list(map(as_stage, given))
    return {"method": "own", "function": given} if callable(given) and not isinstance(given, Stage) else given
