"""Which key of the keyboard stands for which name, where places are named by one key.

Keys are dealt in the order in which names first appear in the decisions. That record only grows, so a key keeps its
meaning, and nothing more has to be stored.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from retrieval.decisions.file import Entry, Rename, undone_steps
from retrieval.decisions.kinds import CodeMapped, Marked, PointNamed, PointsDrawn
from retrieval.decisions.review import Reviews
from retrieval.decisions.taxonomy import Taxon
from retrieval.inputs.labels import label_key
from retrieval.inputs.names import is_another_plant, name_key
from retrieval.project.index_contents import IndexContents
from retrieval.project.working_names import working_number
from retrieval.results.cover import UNNAMED_GROUND, UNNAMED_PLANT

_LETTERS = "abcdefghijklmopqrstvwxz"  # N, U and Y have their own uses
_DIGITS = "1234567890"
_PLAIN_KEYS = _LETTERS + _DIGITS
_SHIFTED_KEYS = _LETTERS.upper() + ",;=/*:"
_SOIL = "Soil"
_MOST_FROM_THE_MAP = 15  # its rarer names may be wrong, and would use up the good keys


class NameKey(NamedTuple):
    name: str
    background: bool
    key: str  # a capital is that letter with Shift; empty once all keys are taken


class _Use(NamedTuple):
    clock: int
    name: str  # as it was written then
    background: bool
    is_offered: bool  # one that was undone still holds its key, or the later names' keys would move


def name_keys(entries: Sequence[Entry], reviews: Reviews, contents: IndexContents) -> list[NameKey]:
    """Today's names: the plants in alphabetical order, then the working names, and then the grounds."""
    uses = [_Use(0, _SOIL, True, _offers_soil(contents)), *_uses(sorted(entries))]
    keys = _deal(uses, reviews.log.renames)
    offered: dict[str, NameKey] = {}
    for use in dict.fromkeys(use._replace(clock=0) for use in uses if use.is_offered):
        taxon = reviews.taxonomy.current(Taxon(use.name))
        species = contents.species.find(taxon.name)
        meaning = reviews.taxonomy.meanings.get(label_key(use.name))
        is_removed = species and species.removed and not species.present
        if is_removed or (meaning and not _needs_a_key(meaning.name)):
            continue
        if species and species.present:
            background = species.background
        else:
            background = meaning.is_ground if meaning else use.background
        key = keys.get(taxon.key, keys[name_key(use.name)])  # of two that were merged, the one that kept its name
        offered.setdefault(taxon.key, NameKey(taxon.name, background, key))
    return sorted(offered.values(), key=_place_in_list)


def _place_in_list(offer: NameKey) -> tuple[bool, int, str]:
    return offer.background, working_number(offer.name) or 0, offer.name.casefold()


def _offers_soil(contents: IndexContents) -> bool:
    """Not where the reference photos bring grounds of their own. A mark of another ground does not take it away."""
    mark_counts = Counter(mark.species for mark in contents.marks.values())
    backgrounds = (species for species in contents.species.present() if species.background)
    grounds = {name_key(species.name) for species in backgrounds if species.photos > mark_counts[species.code]}
    return not grounds or name_key(_SOIL) in grounds


def _uses(entries: Sequence[Entry]) -> Iterator[_Use]:
    """The names of marks, answers and codes, and those that covered most on the maps when points were first drawn."""
    undone = undone_steps(entries)
    first_draw = next((entry for entry in entries if isinstance(entry.decision, PointsDrawn)), None)
    for entry in entries:
        decision = entry.decision
        if entry is first_draw:
            drawn_with_it = [other for other in entries if other.step == entry.step]
            yield from (_Use(entry.clock, name, False, True) for name in _commonest_on_maps(drawn_with_it))
        elif isinstance(decision, Marked | PointNamed | CodeMapped) and _needs_a_key(decision.name):
            yield _Use(entry.clock, decision.name, decision.background, entry.step not in undone)


def _commonest_on_maps(entries: Sequence[Entry]) -> list[str]:
    totals = Counter[str]()
    for entry in entries:
        if isinstance(entry.decision, PointsDrawn):
            totals.update(entry.decision.draw.means)
    names = sorted(filter(_needs_a_key, totals), key=lambda name: (-totals[name], name))
    return names[:_MOST_FROM_THE_MAP]


def _needs_a_key(name: str) -> bool:
    return name not in ("", UNNAMED_PLANT, UNNAMED_GROUND) and not is_another_plant(name)


def _deal(uses: Sequence[_Use], renames: Sequence[Rename]) -> dict[str, str]:
    """Each name's key, by `name_key`. A new name of a species takes over the key of its old one."""
    keys: dict[str, str] = {}
    waiting = list(renames)
    for use in uses:
        while waiting and waiting[0].clock < use.clock:
            rename = waiting.pop(0)
            if name_key(rename.old) in keys:
                keys.setdefault(name_key(rename.new), keys[name_key(rename.old)])
        if name_key(use.name) not in keys:
            keys[name_key(use.name)] = _free_key(use.name, set(keys.values()))
    return keys


def _free_key(name: str, taken: set[str]) -> str:
    """An initial if one is free, or else another of its letters. Shift is needed only when no plain key is left."""
    if (number := working_number(name)) is not None:
        # Its own digit is the easiest to remember, and the letters are left for the names that begin with them.
        preferred = [str(number)[-1], *_DIGITS, *reversed(_LETTERS), *_SHIFTED_KEYS]
        return next((key for key in preferred if key not in taken), "")
    words = name.lower().split()
    letters = [letter for letter in (*(word[0] for word in words), *"".join(words)) if letter in _LETTERS]
    preferred = [*letters, *_PLAIN_KEYS, *(letter.upper() for letter in letters), *_SHIFTED_KEYS]
    return next((key for key in preferred if key not in taken), "")
