"""A reviewer who keeps the decisions in memory, so that an action takes as long on the last day as on the first."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, takewhile
from pathlib import Path

from retrieval.survey import format_1
from retrieval.survey.cover_scale import TypedCover
from retrieval.survey.results import Photo
from retrieval.survey.review import Decision, Entry, Reviews
from retrieval.survey.reviewer import Reviewer
from retrieval.survey.survey import Survey
from retrieval.survey.taxonomy import Taxonomy

Stamp = tuple[int, int] | None


def stamp_of(path: Path) -> Stamp:
    """It changes when the file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


class _OpenReviews(Reviews):
    def change(self, entries: Sequence[Entry], undone: bool) -> None:
        """Only the photos of these entries are replayed again."""
        keys = [self._identities.get(entry.photo, entry.photo) for entry in entries]
        for key, entry in zip(keys, entries, strict=True):
            if undone:
                self._logs[key].remove(entry)
            else:
                self._logs[key].append(entry)
        changed = set(keys)
        self._replayed = {own: review for own, review in self._replayed.items() if own.isdisjoint(changed)}


class Ledger(Reviewer):
    """It serves one thread at a time."""

    def __init__(self, survey: Survey, name: str) -> None:
        super().__init__(survey, name)
        survey.reviews(self.taxonomy)  # refuses a survey that has lost its decisions
        self._read()

    def reviews(self) -> Reviews:
        return self._reviews

    def catch_up(self) -> bool:
        """Take in what another program has written. Returns whether there was any."""
        if stamp_of(self.survey.decisions.path) == self._stamp:
            return False
        before = self._steps, self._undone, self._identities, self._renames
        self._read()
        # An archive's export writes its identifiers to the file too, and must not outdate itself.
        return before != (self._steps, self._undone, self._identities, self._renames)

    def use(self, taxonomy: Taxonomy) -> None:
        self.taxonomy = taxonomy
        live = [entry for step, entries in self._steps.items() if step not in self._undone for entry in entries]
        self._reviews = _OpenReviews(taxonomy, live, self._renames, self._identities)

    def record(self, decided: Iterable[tuple[Photo, Decision]]) -> int:
        """The survey's file is not written here, since that takes a while: the session sees to it."""
        step = self.survey.decisions.record(decided, self.name, self.taxonomy)
        self.survey.reviewed = True
        self._stamp = stamp_of(self.survey.decisions.path)
        if not self.taxonomy.renames.items() <= {(old, new) for _, old, new in self._renames}:
            self._read()  # recording has just dated these renames
        elif entries := self.survey.decisions.log(after=max(self._steps, default=0)):
            self._file(entries)
            self._reviews.change(entries, undone=False)
        return step

    def set_undone(self, step: int, undone: bool) -> None:
        self.survey.decisions.set_undone(step, undone)
        self._stamp = stamp_of(self.survey.decisions.path)
        self._undone ^= {step}
        self._reviews.change(self._steps[step], undone)

    def step(self, number: int) -> list[Entry]:
        return self._steps.get(number, [])

    def photos_of(self, entries: Sequence[Entry]) -> list[Photo]:
        keys = {key for entry in entries for key in (entry.photo, self._identities.get(entry.photo))}
        return [photo for photo in self.survey.plots if photo.identity in keys or photo.hash in keys]

    def history_of(self, mark: str) -> list[tuple[Entry, bool]]:
        """Each entry about this mark, and whether it is undone."""
        entries = (entry for entries in self._steps.values() for entry in entries if entry.decision.reference == mark)
        return [(entry, entry.step in self._undone) for entry in entries]

    def typed_names(self) -> set[str]:
        """The names that people added or listed, in any survey of this folder, and did not reject afterwards."""
        names: set[str] = set()
        live = (entries for step, entries in self._steps.items() if step not in self._undone)
        for _, _, decision in chain.from_iterable(live):
            if decision.kind == "rejected":
                names.discard(decision.name)
            elif decision.kind in ("added", "listed"):
                names.update(decision.value or [decision.name])
        return {self.taxonomy.typed(name).name for name in names if name}

    def last_typed_cover(self) -> TypedCover | None:
        live = (entry for entries in self._latest_first() for entry in entries if entry.step not in self._undone)
        return next((TypedCover(**one.value) for _, _, one in live if one.kind == "cover" and one.value), None)

    def last_step(self) -> list[Entry]:
        """A blind list stays, and so does the sample that it is of: whoever made it has since seen the answers."""
        is_listed = False
        for entries in self._latest_first():
            first = entries[0]
            if first.step not in self._undone:
                is_listed |= first.decision.kind == "listed"
                if first.decision.reviewer == self.name and not (
                    is_listed and first.decision.kind in ("sampled", "listed")
                ):
                    return entries
        return []

    def next_step(self) -> list[Entry]:
        own = (entries for entries in self._latest_first() if entries[0].decision.reviewer == self.name)
        undone = list(takewhile(lambda entries: entries[0].step in self._undone, own))
        return undone[-1] if undone else []

    def _latest_first(self) -> Iterator[list[Entry]]:
        """This survey's steps. Others in its folder share the file."""
        keys = {key for photo in self.survey.plots for key in (photo.hash, photo.identity)}
        for entries in reversed(self._steps.values()):
            if any(entry.photo in keys or self._identities.get(entry.photo) in keys for entry in entries):
                yield entries

    def _read(self) -> None:
        decisions = self.survey.decisions
        self._stamp = stamp_of(decisions.path)
        live, undone = decisions.log(), decisions.log(undone=True)
        self._identities, self._renames = decisions.identities(), decisions.renames()
        if self.survey.format == 1:
            self._renames += format_1.renames_in(live, self.survey.synonyms)
        self._steps: dict[int, list[Entry]] = {}
        self._undone = {entry.step for entry in undone}
        self._file(sorted([*live, *undone], key=lambda entry: entry.step))
        self.use(self.taxonomy)

    def _file(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._steps.setdefault(entry.step, []).append(entry)
