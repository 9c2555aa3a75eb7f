"""Stages that a program brings as functions or objects. A file can hold only their names, and so can run nothing."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

import numpy as np
from pydantic import PrivateAttr, field_serializer, field_validator

from retrieval.base.arrays import Floats, Ints
from retrieval.base.errors import RetrievalError
from retrieval.base.stage import Stage
from retrieval.photos.decode import MIN_SIDE
from retrieval.tiling.layouts import Square

if TYPE_CHECKING:
    from retrieval.index.search_index import SearchIndex

AnyStage = TypeVar("AnyStage")
_ONLY_A_NAME = "{} was a program's own stage, which a file can't hold; run that program again"


@dataclass(frozen=True)
class StagePhoto:
    """What an own stage is told if it has a parameter `photo`. An array is None until it has been worked out."""

    id: str
    width: int
    height: int
    species: list[str]  # the columns' names
    boxes: Ints | None = None  # tiles by left, top, right and bottom
    vectors: Floats | None = None  # tiles by dimensions
    scores: Floats | None = None  # tiles by species


class _Own(Stage):
    method: Literal["own"] = "own"
    function: Callable[..., Any]
    key: ClassVar[str]  # in a recipe
    takes: ClassVar[str] = "one array"
    _photo: StagePhoto | None = PrivateAttr(None)

    @field_validator("function", mode="before")
    @classmethod
    def _is_no_name(cls, function: object) -> object:
        if not callable(function):
            raise ValueError(_ONLY_A_NAME.format(function))
        return function

    @field_serializer("function", when_used="json")
    def _name(self, function: object) -> str:
        return getattr(function, "__name__", type(function).__name__)

    @property
    def wants_photo(self) -> bool:
        with suppress(ValueError):  # some built-in functions have no signature
            return "photo" in inspect.signature(self.function).parameters
        return False

    def _called(self, *given: object) -> Any:
        named = {"photo": self._photo} if self.wants_photo else {}
        try:
            with suppress(ValueError):
                inspect.signature(self.function).bind(*given, **named)
        except TypeError as error:
            raise RetrievalError(f"{self._title} must take {self.takes}, and may then take `photo`.") from error
        if (result := self.function(*given, **named)) is None:
            raise self._fault("a result, and gave None")
        return np.asarray(list(result) if isinstance(result, Iterator) else result)

    @property
    def _title(self) -> str:
        return f"Your `{self.key}` stage, {self._name(self.function)},"

    def _result(self, given: Floats, shape: tuple[int, ...]) -> Any:
        if (result := self._called(given)).shape != shape:
            raise self._fault(f"an array of shape {shape}, and gave {result.shape}")
        return result

    def _scores(self, given: Floats, shape: tuple[int, ...]) -> Floats:
        scores = self._result(given, shape).astype(np.float32)
        if not (np.isfinite(scores) & (scores >= 0)).all():
            raise self._fault("finite scores of 0 or more, since 0 means absent")
        return scores

    def _fault(self, wanted: str) -> RetrievalError:
        return RetrievalError(f"{self._title} must give {wanted}.")


def bind_context(stage: AnyStage, context: StagePhoto) -> AnyStage:
    """Give a user's stage its photo. Built-in stages are returned unchanged."""
    if isinstance(stage, _Own):
        stage = stage.model_copy()
        stage._photo = context
    return stage


class OwnTiling(_Own):
    """From a photo's width and height to the boxes that take the place of the grid."""

    key = "tiles"
    takes = "a width and a height"

    def __call__(self, width: int, height: int) -> list[Square]:
        boxes = self._called(width, height)
        if boxes.ndim != 2 or boxes.shape[1] != 4 or not len(boxes) or not np.isfinite(boxes).all():
            raise self._fault("at least one box, each as left, top, right and bottom")
        boxes = boxes.round().astype(int)
        if boxes.min() < 0 or (boxes[:, 2:] > (width, height)).any() or (boxes[:, 2:] - boxes[:, :2]).min() < MIN_SIDE:
            raise self._fault(f"boxes of at least {MIN_SIDE} pixels a side, inside the photo's {width} x {height}")
        return list(dict.fromkeys(map(tuple, boxes.tolist())))


class OwnScorer(_Own):
    """From tiles by dimensions to tiles by species."""

    key = "score"

    def __call__(self, index: "SearchIndex", vectors: Floats) -> Floats:
        return self._scores(vectors, (len(vectors), len(index.species)))


class OwnPooling(_Own):
    """From tiles by species to one score a species."""

    key = "pool"

    def __call__(self, scores: Floats) -> Floats:
        return self._scores(scores, scores.shape[1:])


class OwnVisits(_Own):
    """From a plot's photos by species, this photo's first, to one score a species."""

    key = "visits"

    def __call__(self, visits: Floats) -> Floats:
        return self._scores(visits, visits.shape[1:])


class OwnStep(_Own):
    """From one score a species to whether each is kept."""

    key = "select"

    def __call__(self, chosen: Ints, scores: Any) -> Ints:
        if (is_kept := self._result(scores.pooled, scores.pooled.shape)).dtype != bool:
            raise self._fault("True or False for each species")
        return chosen[is_kept[chosen]]


class OwnClassifier(_Own):
    """An object with scikit-learn's `fit` and `predict_proba`, which names the map's patches. Each fit gets a copy."""

    key = "classifier"
    function: Any
    _label_count: int = PrivateAttr(0)

    @field_validator("function", mode="before")
    @classmethod
    def _is_no_name(cls, function: object) -> object:
        if isinstance(function, str):
            raise ValueError(_ONLY_A_NAME.format(function))
        if isinstance(function, type) or not (hasattr(function, "fit") and hasattr(function, "predict_proba")):
            raise ValueError("it must be an object with the methods fit and predict_proba")
        return function

    def __call__(self) -> "OwnClassifier":
        return OwnClassifier(function=deepcopy(self.function))

    def fit(self, features: Floats, labels: Ints, /, sample_weight: Floats) -> None:
        parameters = inspect.signature(self.function.fit).parameters
        self.function.fit(
            features, labels, **({"sample_weight": sample_weight} if "sample_weight" in parameters else {})
        )
        self._label_count = int(labels.max()) + 1

    def predict_proba(self, features: Floats, /) -> Floats:
        probabilities = np.asarray(self.function.predict_proba(features), np.float32)
        if probabilities.shape != (shape := (len(features), self._label_count)):
            raise self._fault(f"an array of shape {shape}, and gave {probabilities.shape}")
        if not ((probabilities >= 0).all() and np.allclose(probabilities.sum(axis=1), 1, atol=1e-3)):
            raise self._fault("probabilities that add up to 1 in each row")
        return probabilities


def as_stage(given: object) -> object:
    """A recipe's setting as it is, or a function as a stage."""
    if isinstance(given, list | tuple):
        return list(map(as_stage, given))
    return {"method": "own", "function": given} if callable(given) and not isinstance(given, Stage) else given
