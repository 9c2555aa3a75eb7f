"""Playing one photo's entries in order, to find the decisions that stand.

A decision overrules only those that its author could see. Two that were made apart both stand until one more
settles the matter.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from retrieval.inputs.labels import label_key
from retrieval.inputs.names import name_key
from retrieval.survey.decisions import Decision, Entry, Rename
from retrieval.survey.taxonomy import Taxon, Taxonomy

PRESENT = ("accepted", "added")
_REMOVALS = ("unmarked", "withdrawn", "removed")


@dataclass(frozen=True)
class Said:
    """A decision, and what its author could see when making it."""

    decision: Decision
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

    def has_seen(self, other: "Said") -> bool:
        return bool(self.saw & other.bit)

    def changed(self, **fields: str) -> "Said":
        return replace(self, decision=replace(self.decision, **fields))  # type: ignore[arg-type]


def undone_steps(entries: Iterable[Entry]) -> set[str]:
    latest = {one.decision.reference: one.decision.kind for one in entries if one.decision.kind in ("undone", "redone")}
    return {step for step, kind in latest.items() if kind == "undone"}


class Replay:
    """Each list holds what stands, oldest first. Names are today's."""

    def __init__(self, entries: Sequence[Entry], renames: Sequence[Rename], taxonomy: Taxonomy) -> None:
        self.rejected: list[Said] = []
        self.covers: dict[str, list[list[Said]]] = defaultdict(list)  # by species, a list for each that was merged in
        self.marks: dict[str, list[Said]] = defaultdict(list)  # by hash, with their removals
        self.frames: list[Said] = []
        self.finishes: list[Said] = []
        self.field_lists: list[Said] = []
        self.draws: list[Said] = []
        self.answers: dict[str, list[Said]] = defaultdict(list)  # by point
        self.noted: dict[str, Said] = {}
        self.sample: dict[str, Said] = {}  # the first of each kind
        self._stood_for: dict[str, str] = {}  # a correction that was itself rejected, and the name that it corrected
        self._present: dict[int, Said] = {}  # by place in the replay
        # Each mark brings a verdict, so a photo may have thousands. These are their places by the mark that they
        # rest on, and under "" those of corrections and of verdicts on no mark.
        self._places: dict[str, list[int]] = defaultdict(list)
        waiting = list(renames)
        for place, said in enumerate(self._live(entries)):
            while waiting and waiting[0].clock < said.clock:
                _, old, new, _ = waiting.pop(0)
                self._rename(name_key(old), Taxon(new))
            self._apply(_decoded(said, taxonomy), place)
        for taxon in dict.fromkeys(self._taxa()):
            if (now := taxonomy.current(taxon)) != taxon:
                self._rename(taxon.key, now)

    @property
    def present(self) -> list[Said]:
        return list(self._present.values())

    def _live(self, entries: Sequence[Entry]) -> list[Said]:
        undone, bits, sights = undone_steps(entries), dict[str, int](), dict[str, int]()
        live: list[Said] = []
        for clock, step, _, after, _, decision in entries:
            if step not in bits:
                sights[step] = bits[step] = 1 << len(bits)
                for earlier in after:
                    sights[step] |= sights.get(earlier, 0)
            said = Said(decision, step, clock, bits[step], sights[step])
            if decision.kind in ("reference", *_REMOVALS) and decision.reference not in self.marks:
                # Before its story begins a mark is absent, unless it begins with a removal: then it came from a table.
                origin = replace(decision, kind="withdrawn" if decision.kind == "reference" else "reference")
                self.marks[decision.reference] = [Said(origin, step, clock, bits[step], 0)]
            if step not in undone:
                if decision.kind == "unmarked":
                    live = [one for one in live if not (_rests_on(one, decision.reference) and said.has_seen(one))]
                live.append(said)
        return live

    def _apply(self, said: Said, place: int) -> None:
        def overruling(standing: list[Said], applies: Callable[[Said], bool] = lambda _: True) -> list[Said]:
            return [one for one in standing if not (applies(one) and said.has_seen(one))]

        decision, key = said.decision, said.key
        match decision.kind:
            case "rejected":
                if wrong := [one.decision.instead_of for one in self.present if one.key == key and one.corrects]:
                    self._stood_for[key] = wrong[-1]
                self._overrule_present(said, list(self._present), lambda one: one.key == key)
                self.rejected = [*overruling(self.rejected, lambda one: one.key == key), said]
            case "accepted" | "added":
                corrected = self._stood_for.get(said.corrects, decision.instead_of)
                said = said.changed(instead_of="" if name_key(corrected) == key else corrected)
                self._stood_for.pop(key, None)
                rivals = [*self._places[""], *self._places[decision.reference]]
                self._overrule_present(said, rivals, lambda one: _gives_way(one, said))
                self._present[place] = said
                self._places["" if said.corrects else decision.reference].append(place)
            case "cover":
                self.covers[key] = [[*overruling([one for part in self.covers[key] for one in part]), said]]
            case "reference" | "unmarked" | "withdrawn" | "removed":
                self.marks[decision.reference] = [*overruling(self.marks[decision.reference]), said]
            case "frame":
                self.frames = [*overruling(self.frames), said]
            case "finished":
                self.finishes = [*overruling(self.finishes), said]
            case "field list":
                self.field_lists = [*overruling(self.field_lists), said]
            case "drawn":
                self.draws.append(said)
            case "named":
                self.answers[decision.reference] = [*overruling(self.answers[decision.reference]), said]
            case "noted":
                self.noted.setdefault(key, said)
            case "unnoted":
                self.noted.pop(key, None)
            case "sampled" | "listed" | "unsampled":
                self.sample.setdefault(decision.kind, said)

    def _overrule_present(self, said: Said, places: Iterable[int], applies: Callable[[Said], bool]) -> None:
        for place in places:
            if (one := self._present.get(place)) and applies(one) and said.has_seen(one):
                del self._present[place]

    def _taxa(self) -> Iterator[Taxon]:
        covers = (one for parts in self.covers.values() for part in parts for one in part)
        marks = (one for standing in (*self.marks.values(), *self.answers.values()) for one in standing)
        yield from (
            one.decision.taxon for one in (*self.present, *self.rejected, *covers, *marks, *self.noted.values())
        )
        yield from (Taxon(name) for one in self.rejected for name in _beside(one))

    def _rename(self, old: str, new: Taxon) -> None:
        known = {name: value for name, value in vars(new).items() if value}

        def renamed(said: Said) -> Said:
            if said.corrects == old:
                said = said.changed(instead_of=new.name)
            if said.key == old:
                said = said.changed(**known)
            if old in map(name_key, _beside(said)):
                beside = [new.name if name_key(name) == old else name for name in _beside(said)]
                said = replace(said, decision=replace(said.decision, value={**said.decision.value, "beside": beside}))
            return said.changed(instead_of="") if said.corrects == said.key != "" else said

        if old != new.key:
            self._merge_rejections(old, new.key)
            if old in self.covers:
                self.covers[new.key] += self.covers.pop(old)
        self._present = {place: renamed(one) for place, one in self._present.items()}
        self.rejected = list(map(renamed, self.rejected))
        self.noted = {one.key: one for one in map(renamed, self.noted.values())}
        for standing in (*self.marks.values(), *self.answers.values()):
            if any(one.key == old for one in standing):
                standing[:] = map(renamed, standing)
        if new.key in self.covers:
            self.covers[new.key] = [list(map(renamed, part)) for part in self.covers[new.key]]

    def _merge_rejections(self, first: str, second: str) -> None:
        """Where two names become one, a plant that stood under either is there, and the other was only its double."""
        present, rejected = {one.key for one in self.present}, {one.key for one in self.rejected}

        def is_void(said: Said) -> bool:
            other = {first: second, second: first}.get(said.key)
            return other in present or (other in set(map(name_key, _beside(said))) and other not in rejected)

        self.rejected = [one for one in self.rejected if not is_void(one)]


def _decoded(said: Said, taxonomy: Taxonomy) -> Said:
    """An answer under what its label means in the project now."""
    decision = said.decision
    if decision.kind != "named" or not taxonomy.meanings:
        return said
    label = decision.value.get("code") or taxonomy.renamed(decision.name)
    if not (meaning := taxonomy.meanings.get(label_key(label))):
        return said
    value = {**decision.value, "background": meaning.is_ground, "code": label}
    return replace(said, decision=replace(decision, name=meaning.name, value=value))


def _beside(said: Said) -> Sequence[str]:
    """The other findings that a photo had when one was rejected."""
    return said.decision.value.get("beside", ())


def _rests_on(said: Said, mark: str) -> bool:
    return said.decision.kind in PRESENT and said.decision.reference == mark


def _gives_way(earlier: Said, later: Said) -> bool:
    """Of two verdicts of presence. One plant has one correction, and none once its first name is accepted again."""
    if earlier.corrects == later.key:
        return True
    if earlier.corrects and earlier.corrects == later.corrects and earlier.key != later.key:
        return True
    is_repeated = (earlier.key, earlier.corrects) == (later.key, later.corrects)
    return is_repeated and earlier.decision.reference == later.decision.reference
