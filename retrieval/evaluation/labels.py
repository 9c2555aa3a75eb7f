"""Predictions and truth in one form: a list of species for each item, which is a photo, a plot or an observation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from retrieval.inputs.labels import Meaning
from retrieval.inputs.names import name_key
from retrieval.inputs.plots import PlotPlace

# "review" started from the machine's own list, so comparing the machine with it gives agreement, not accuracy.
Source = Literal["table", "folders", "review", "blind"]


class Label(NamedTuple):
    name: str
    id: str = ""


@dataclass
class Labels:
    items: dict[str, list[Label]] = field(default_factory=dict)  # best first, where `ranked`
    ranked: bool = False
    by_observation: bool = False
    by_photo: bool = False  # its items are known to be photos, and not plots
    source: Source = "table"
    places: dict[str, PlotPlace] = field(default_factory=dict)
    visit_ids: dict[str, str] = field(default_factory=dict)  # the visit that each photo of a survey belongs to
    cover: dict[str, dict[Label, float]] = field(default_factory=dict)  # in percent, for the items that have it
    backgrounds: set[Label] = field(default_factory=set)
    transects: dict[str, str] = field(default_factory=dict)
    keys: dict[str, set[str]] = field(default_factory=dict)  # each photo's hash and identity, where they are known
    hidden: int = 0  # photos that are still to be listed blind
    gave_references: set[str] = field(default_factory=set)
    synonyms: dict[str, str] = field(default_factory=dict)
    taught: set[str] = field(default_factory=set)  # the index's species, whether or not they were found
    codes: Mapping[str, Meaning] = field(default_factory=dict)  # what the labels of points mean in its project

    @property
    def names(self) -> set[str]:
        return self.taught | {label.name for labels in self.items.values() for label in labels}


class LabelNormaliser:
    """Gives a species one name, whether a file has its id, another spelling or an earlier name."""

    def __init__(self, *sources: Labels) -> None:
        self._names: dict[str, str] = {}
        self._aliases: dict[str, str] = {}
        for source in sources:
            for earlier, name in source.synonyms.items():
                self.join(earlier, name)
        for source in sources:
            for label in {label for labels in source.items.values() for label in labels if all(label)}:
                self._names.setdefault(name_key(label.id), self(label))

    def join(self, earlier: str, name: str) -> None:
        old, new = self(Label(earlier)), self(Label(name))
        if old != new:
            self._aliases[old] = new

    def __call__(self, label: Label) -> str:
        text = label.name or label.id
        name = self._names.setdefault(name_key(text), text)
        while name in self._aliases:
            name = self._aliases[name]
        return name
