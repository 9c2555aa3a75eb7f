"""Cover as a percentage and as a class of one of the field's scales."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from retrieval.base.errors import RetrievalError
from retrieval.inputs.cells import plain_number


@dataclass(frozen=True)
class Scale:
    title: str
    bounds: Mapping[str, float]  # the classes that divide 0 to 100 percent, each with its upper end
    finer: Mapping[str, float] = field(default_factory=dict)  # the percent of further classes, or in place of a middle
    spellings: Mapping[str, str] = field(default_factory=dict)  # other ways to write a class

    @cached_property
    def classes(self) -> dict[str, float]:
        """The percentage that stands for each class, which is the middle of its range. The smallest is first."""
        ends = [0, *self.bounds.values()]
        middles = {name: (ends[at] + ends[at + 1]) / 2 for at, name in enumerate(self.bounds)}
        return dict(sorted({**middles, **self.finer}.items(), key=lambda item: item[1]))

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        meanings = {name: name for name in self.classes} | dict(self.spellings)
        return {_spelling_key(text): name for text, name in meanings.items()}

    def class_named(self, text: str) -> str | None:
        """The class that a person or a spreadsheet wrote, as `classes` spells it."""
        return self._by_spelling.get(_spelling_key(text))

    def class_of(self, percent: float) -> str:
        """A class includes its upper end, but for one that means "under 1%"."""
        fitting = (name for name, most in self.bounds.items() if percent < most or percent == most != 1)
        return next(fitting, list(self.bounds)[-1])


def _spelling_key(text: str) -> str:
    return re.sub(r"\s", "", text).casefold() if (number := plain_number(text)) is None else f"{number:g}"


SCALES = {
    "braun-blanquet": Scale(
        "Braun-Blanquet",
        {"+": 1, "1": 5, "2": 25, "3": 50, "4": 75, "5": 100},
        {"r": 0.1, "2m": 4, "2a": 10, "2b": 20},
        {"0.1": "r", "0.5": "+"},  # in a matrix that takes only numbers
    ),
    "domin": Scale(
        "Domin",
        {"1": 0.4, "2": 1, "3": 4, "4": 10, "5": 25, "6": 33, "7": 50, "8": 75, "9": 90, "10": 100},
        # Below 4% the classes go by the number of plants. These are the percentages that RMAVIS gives them.
        {"+": 0.1, "1": 0.3, "2": 0.5, "3": 3},
    ),
    "londo": Scale(
        "Londo",
        {".1": 1, ".2": 3, ".4": 5, **{str(tens): 10 * tens + 5 for tens in range(1, 10)}, "10": 100},
        {f"{tens}{sign}": 10 * tens + half for tens in range(1, 10) for sign, half in (("-", -2.5), ("+", 2.5))},
        # Below 5%, a letter may say how many plants there are. Turboveg's * says nothing of that.
        {
            spelling: f".{digit}"
            for digit in "124"
            for sign in "rpam*"
            for spelling in (f"{sign}{digit}", f"{sign}.{digit}", f".{digit}{sign}")
        },
    ),
    "daubenmire": Scale("Daubenmire", {"1": 5, "2": 25, "3": 50, "4": 75, "5": 95, "6": 100}, {"T": 0.5}),
    "dafor": Scale(
        "DAFOR",
        {"R": 10, "O": 25, "F": 50, "A": 75, "D": 100},
        spellings={word: word[0] for word in ("Rare", "Occasional", "Frequent", "Abundant", "Dominant")},
    ),
}
CLASS_PERCENTS = SCALES["braun-blanquet"].classes
braun_blanquet = SCALES["braun-blanquet"].class_of


@dataclass(frozen=True)
class TypedCover:
    """A person's own figure."""

    percent: int | float  # a whole number is exported as it was typed
    cover_class: str = ""  # if that is what they typed
    scale: str = "braun-blanquet"  # of that class: a key of `SCALES`

    @classmethod
    def of_percent(cls, percent: float) -> "TypedCover":
        if not 0 < percent <= 100:
            raise RetrievalError("Cover is more than 0 and at most 100 percent. Reject a species that is not there.")
        return cls(percent)

    @classmethod
    def of_class(cls, text: str, scale: str = "braun-blanquet") -> "TypedCover":
        if (known := SCALES.get(scale)) is None:
            raise RetrievalError(f"{scale!r} is not a scale of cover: {', '.join(SCALES)}.")
        if (name := known.class_named(text)) is None:
            raise RetrievalError(f"{text.strip()!r} is not a {known.title} class: {', '.join(known.classes)}.")
        return cls(known.classes[name], name, scale)

    def class_in(self, scale: str) -> str:
        """The class as it was typed, or else that of its percentage."""
        return self.cover_class if self.cover_class and scale == self.scale else SCALES[scale].class_of(self.percent)

    def plus(self, other: "TypedCover") -> "TypedCover":
        return TypedCover(min(self.percent + other.percent, 100))
