"""Playing one photo's entries in order, to find the decisions that stand.

A decision overrules only those that its author could see. Two that were made apart both stand until one more
settles the matter.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Generic, TypeVar, assert_never, cast

from retrieval.decisions.file import Entry, Rename, undone_steps
from retrieval.decisions.kinds import (
    AboutMark,
    Accepted,
    Added,
    Answered,
    AnyDecision,
    CodeMapped,
    CoverTyped,
    Decision,
    Finished,
    Framed,
    ListedBlind,
    ListedInField,
    Marked,
    MarkRemoved,
    MarkWithdrawn,
    Noted,
    PointNamed,
    PointsDrawn,
    Presence,
    Redone,
    Rejected,
    Sampled,
    SampleGivenUp,
    SpeciesRemoved,
    SpeciesRenamed,
    SpeciesRestored,
    Undone,
    Unmarked,
    Unnoted,
    Verdict,
)
from retrieval.decisions.points import Draw
from retrieval.decisions.taxonomy import Taxon, Taxonomy
from retrieval.inputs.labels import label_key
from retrieval.inputs.names import name_key

Kind = TypeVar("Kind", bound=Decision, covariant=True)


@dataclass(frozen=True)
class Said(Generic[Kind]):
    """A decision, and what its author could see when making it."""

    decision: Kind
    step: str
    clock: int
    bit: int  # its step's place in the sets below
    saw: int  # the set of its own step and those before it

    @cached_property
    def key(self) -> str:
        return self.decision.taxon.key

    @cached_property
    def corrects(self) -> str:
        return name_key(self.decision.instead_of)

    def has_seen(self, other: "Said[Any]") -> bool:
        return bool(self.saw & other.bit)

    def changed(self, **changes: Any) -> "Said[Kind]":
        return replace(self, decision=replace(self.decision, **changes))


class Replay:
    """Each list holds what stands, oldest first. Names are today's."""

    def __init__(self, entries: Sequence[Entry], renames: Sequence[Rename], taxonomy: Taxonomy) -> None:
        self.rejected: list[Said[Rejected]] = []
        self.covers: dict[str, list[list[Said[CoverTyped]]]] = defaultdict(list)  # a list for each merged species
        self.marks: dict[str, list[Said[AboutMark]]] = defaultdict(list)  # by hash, with their removals
        self.questions: list[Said[Answered]] = []
        self.frames: list[Said[Framed]] = []
        self.finishes: list[Said[Finished]] = []
        self.field_lists: list[Said[ListedInField]] = []
        self.draws: list[Draw] = []
        self.answers: dict[str, list[Said[PointNamed]]] = defaultdict(list)  # by point
        self.noted: dict[str, Said[Noted]] = {}
        self.sampled: Sampled | None = None  # the first, as for the next
        self.blind_list: ListedBlind | None = None
        self.has_given_up_sample = False
        self._stood_for: dict[str, str] = {}  # a correction that was itself rejected, and the name that it corrected
        self._present: dict[int, Said[Presence]] = {}  # by place in the replay
        # Each mark brings a verdict, so a photo may have thousands. These are their places by the mark that they
        # rest on, and under "" those of corrections and of verdicts on no mark.
        self._places: dict[str, list[int]] = defaultdict(list)
        waiting = list(renames)
        for place, said in enumerate(self._live(entries)):
            while waiting and waiting[0].clock < said.clock:
                _, old, new, _ = waiting.pop(0)
                self._rename(name_key(old), Taxon(new))
            self._apply(_decoded(said, taxonomy), place)
        for rename in waiting:
            if not rename.times:  # those that were made in the index itself follow from the taxonomy
                self._rename(name_key(rename.old), Taxon(rename.new))
        for taxon in dict.fromkeys(self._taxa()):
            if (now := taxonomy.current(taxon)) != taxon:
                self._rename(taxon.key, now)

    @property
    def present(self) -> list[Said[Presence]]:
        return list(self._present.values())

    def _live(self, entries: Sequence[Entry]) -> list[Said[Decision]]:
        undone, bits, sights = undone_steps(entries), dict[str, int](), dict[str, int]()
        live: list[Said[Decision]] = []
        for clock, step, _, after, _, decision in entries:
            if step not in bits:
                sights[step] = bits[step] = 1 << len(bits)
                for earlier in after:
                    sights[step] |= sights.get(earlier, 0)
            said = Said(decision, step, clock, bits[step], sights[step])
            if isinstance(decision, AboutMark) and decision.reference not in self.marks:
                # Before its story begins a mark is absent, unless it begins with a removal: then it came from a table.
                opposite = MarkWithdrawn if isinstance(decision, Marked) else Marked
                origin = opposite(**{field.name: getattr(decision, field.name) for field in fields(decision)})
                self.marks[decision.reference] = [Said(origin, step, clock, bits[step], 0)]
            if step not in undone:
                if isinstance(decision, Unmarked):
                    live = [old for old in live if not (_rests_on(old, decision.reference) and said.has_seen(old))]
                live.append(said)
        return live

    def _apply(self, said: Said[Any], place: int) -> None:
        decision, key = cast(AnyDecision, said.decision), said.key
        match decision:
            case Rejected():
                self._reject(said)
            case Accepted() | Added():
                self._accept(said, place)
            case CoverTyped():
                self.covers[key] = [_overruled_by(said, [old for part in self.covers[key] for old in part])]
            case Marked() | Unmarked() | MarkWithdrawn() | MarkRemoved():
                self.marks[decision.reference] = _overruled_by(said, self.marks[decision.reference])
            case Answered():
                self.questions.append(said)
            case Framed():
                self.frames = _overruled_by(said, self.frames)
            case Finished():
                self.finishes = _overruled_by(said, self.finishes)
            case ListedInField():
                self.field_lists = _overruled_by(said, self.field_lists)
            case PointsDrawn():
                self.draws.append(decision.draw)
            case PointNamed():
                self.answers[decision.reference] = _overruled_by(said, self.answers[decision.reference])
            case Noted():
                self.noted.setdefault(key, said)
            case Unnoted():
                self.noted.pop(key, None)
            case Sampled():
                self.sampled = self.sampled or decision
            case ListedBlind():
                self.blind_list = self.blind_list or decision
            case SampleGivenUp():
                self.has_given_up_sample = True
            case CodeMapped() | SpeciesRenamed() | SpeciesRemoved() | SpeciesRestored() | Undone() | Redone():
                pass  # these act before the replay: through the taxonomy, the renames or the index, and in `_live`
            case _:
                assert_never(decision)

    def _reject(self, said: Said[Rejected]) -> None:
        key = said.key
        if wrong := [old.decision.instead_of for old in self.present if old.key == key and old.corrects]:
            self._stood_for[key] = wrong[-1]
        self._overrule_present(said, list(self._present), lambda old: old.key == key)
        self.rejected = [*(old for old in self.rejected if not (old.key == key and said.has_seen(old))), said]

    def _accept(self, said: Said[Presence], place: int) -> None:
        corrected = self._stood_for.get(said.corrects, said.decision.instead_of)
        said = said.changed(instead_of="" if name_key(corrected) == said.key else corrected)
        self._stood_for.pop(said.key, None)
        rivals = [*self._places[""], *self._places[said.decision.reference]]
        self._overrule_present(said, rivals, lambda old: _gives_way(old, said))
        self._present[place] = said
        self._places["" if said.corrects else said.decision.reference].append(place)

    def _overrule_present(
        self, said: Said[Verdict], places: Iterable[int], applies: Callable[[Said[Presence]], bool]
    ) -> None:
        for place in places:
            if (old := self._present.get(place)) and applies(old) and said.has_seen(old):
                del self._present[place]

    def _taxa(self) -> Iterator[Taxon]:
        covers = (said for parts in self.covers.values() for part in parts for said in part)
        marks = [said for standing in self.marks.values() for said in standing]
        answers = [said for standing in self.answers.values() for said in standing]
        yield from (
            said.decision.taxon
            for said in (*self.present, *self.rejected, *covers, *marks, *answers, *self.noted.values())
        )
        yield from (Taxon(name) for said in self.rejected for name in _beside(said))

    def _rename(self, old: str, new: Taxon) -> None:
        known = {name: value for name, value in vars(new).items() if value}

        def renamed(said: Said[Kind]) -> Said[Kind]:
            if said.corrects == old:
                said = said.changed(instead_of=new.name)
            if said.key == old:
                said = said.changed(**known)
            if old in map(name_key, _beside(said)):
                beside = [new.name if name_key(name) == old else name for name in _beside(said)]
                said = said.changed(beside=tuple(beside))
            return said.changed(instead_of="") if said.corrects == said.key != "" else said

        if old != new.key:
            self._merge_rejections(old, new.key)
            if old in self.covers:
                self.covers[new.key] += self.covers.pop(old)
        self._present = {place: renamed(said) for place, said in self._present.items()}
        self.rejected = list(map(renamed, self.rejected))
        self.noted = {said.key: said for said in map(renamed, self.noted.values())}
        about_places: list[list[Said[Any]]] = [*self.marks.values(), *self.answers.values()]
        for standing in about_places:
            if any(said.key == old for said in standing):
                standing[:] = map(renamed, standing)
        if new.key in self.covers:
            self.covers[new.key] = [list(map(renamed, part)) for part in self.covers[new.key]]

    def _merge_rejections(self, first: str, second: str) -> None:
        """Where two names become one, a plant that stood under either is there, and the other was only its double."""
        present, rejected = {said.key for said in self.present}, {said.key for said in self.rejected}

        def is_void(said: Said[Rejected]) -> bool:
            other = {first: second, second: first}.get(said.key)
            return other in present or (other in set(map(name_key, _beside(said))) and other not in rejected)

        self.rejected = [said for said in self.rejected if not is_void(said)]


def _overruled_by(said: Said[Kind], standing: Iterable[Said[Kind]]) -> list[Said[Kind]]:
    """What stands afterwards: itself, beside whatever its author could not see."""
    return [*(old for old in standing if not said.has_seen(old)), said]


def _decoded(said: Said[Decision], taxonomy: Taxonomy) -> Said[Decision]:
    """An answer under what its label means in the project now."""
    decision = said.decision
    if not (isinstance(decision, PointNamed) and taxonomy.meanings):
        return said
    label = decision.code or taxonomy.renamed(decision.name)
    if not (meaning := taxonomy.meanings.get(label_key(label))):
        return said
    return said.changed(name=meaning.name, background=meaning.is_ground, code=label)


def _beside(said: Said[Decision]) -> Sequence[str]:
    """The other findings that a photo had when one was rejected."""
    return (said.decision.beside or ()) if isinstance(said.decision, Rejected) else ()


def _rests_on(said: Said[Decision], mark: str) -> bool:
    return isinstance(said.decision, Presence) and said.decision.reference == mark


def _gives_way(earlier: Said[Presence], later: Said[Presence]) -> bool:
    """Of two verdicts of presence. One plant has one correction, and none once its first name is accepted again."""
    if earlier.corrects == later.key:
        return True
    if earlier.corrects and earlier.corrects == later.corrects and earlier.key != later.key:
        return True
    is_repeated = (earlier.key, earlier.corrects) == (later.key, later.corrects)
    return is_repeated and earlier.decision.reference == later.decision.reference
