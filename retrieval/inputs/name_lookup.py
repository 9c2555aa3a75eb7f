"""Finding things by a plant's name, however it is spelt."""

from collections import defaultdict
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import Generic, TypeVar

from retrieval.inputs.names import name_key, parse_name, tidy_name

Thing = TypeVar("Thing")


class NameLookup(Generic[Thing]):
    """Several things may bear names of one taxon: an index may have `Salix fragilis` and `Salix × fragilis`."""

    def __init__(self, named: Iterable[tuple[str, Thing]] = ()) -> None:
        self._by_key: dict[str, dict[str, Thing]] = defaultdict(dict)
        self._by_letters: dict[str, dict[str, Thing]] = defaultdict(dict)
        for name, thing in named:
            self.add(name, thing)

    def add(self, name: str, thing: Thing) -> None:
        self._by_key[name_key(name)][name] = thing
        self._by_letters[tidy_name(name).casefold()][name] = thing

    def all(self, name: str) -> dict[str, Thing]:
        """Everything that bears a name of this taxon, by that name."""
        # In `ammi crinitum savi` only a known spelling shows that the last word is an author.
        return self._by_key.get(name_key(name)) or self._by_letters.get(tidy_name(name).casefold(), {})

    def closest(self, name: str) -> Thing | None:
        found = self.all(name)
        if len(found) < 2 or name in found:
            return found.get(name, next(iter(found.values()), None))
        return found[max(found, key=lambda other: _likeness(name, other))]


def _likeness(name: str, other: str) -> tuple[bool, bool, float]:
    """Of two spellings of one taxon: the hybrid sign tells most, then the words before the authors, then the rest."""
    words, other_words = (tidy_name(spelling).casefold().split() for spelling in (name, other))
    return (
        parse_name(name).is_hybrid == parse_name(other).is_hybrid,
        words[:2] == other_words[:2],
        SequenceMatcher(None, " ".join(words), " ".join(other_words)).ratio(),
    )
