"""A mark is saved as a decision at once. The index follows in the background, even after a crash."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from retrieval.api import Index
from retrieval.base.errors import RetrievalError
from retrieval.base.files import write_whole
from retrieval.survey.relinking import content_of
from retrieval.survey.results import Photo
from retrieval.survey.review import Decision
from retrieval.web.jobs import explained
from retrieval.web.session import Session


@dataclass(frozen=True)
class ShownMark:
    hash: str
    name: str
    box: tuple[int, int, int, int]
    background: bool
    author: str

    def decision(self, is_withdrawn: bool = False) -> Decision:
        value = {"box": self.box, "background": self.background}
        return Decision("withdrawn" if is_withdrawn else "reference", self.name, reference=self.hash, value=value)


class Marks:
    """The marks that the index has yet to gain or lose are listed in a file, which exists while scoring is owed."""

    def __init__(self, session: Session) -> None:
        self._session, self._path = session, session.path.with_name(f".{session.path.name}.waiting")
        self._waiting = Counter[str]()  # how often each has changed, to tell a change that comes during the work
        with suppress(OSError, ValueError):
            self._waiting.update(json.loads(self._path.read_bytes()))

    @property
    def is_scoring_owed(self) -> bool:
        return self._path.exists()

    def owe_scoring(self, changing: Iterable[str] = ()) -> None:
        """Call it before the decision is recorded, under the same hold of the session's lock."""
        self._waiting.update(changing)
        self._write()

    def settle(self) -> None:
        if not self._waiting:
            self._path.unlink(missing_ok=True)

    def on(self, photo: Photo) -> list[ShownMark]:
        """Those from a table of marks too, which no decision knows."""
        library, shown = self._session.library, {}
        for stored in library.marks_on(photo):
            if stored.hash not in self._waiting:
                species = library.species[stored.species]
                shown[stored.hash] = ShownMark(
                    stored.hash, species.name, stored.box, species.background, stored.author or ""
                )
        for mark in self._session.review(photo).marks:
            if mark.box and mark.reference not in shown:
                shown[mark.reference] = ShownMark(mark.reference, mark.name, mark.box, mark.background, mark.reviewer)
        return sorted(shown.values(), key=lambda mark: mark.box[1::-1])

    def bring_to(self, index: Index) -> list[str]:
        """Make the index agree with the decisions. Returns what went wrong; those marks go on waiting."""
        session, problems = self._session, []
        with session.lock:
            waiting = dict(self._waiting)
        for mark, changes in waiting.items():
            try:
                self._bring(index, mark)
            except (RetrievalError, OSError) as error:
                problems.append(f"A mark is saved, but the index has not taken it in. {explained(error)}")
                continue
            session.catch_up(wait=True)
            with session.lock:
                if self._waiting[mark] == changes:
                    del self._waiting[mark]
                    self._write()
        return problems

    def _bring(self, index: Index, mark: str) -> None:
        session = self._session
        session.catch_up(wait=True)
        with session.lock:
            history, library = session.ledger.history_of(mark), session.library
            photos = session.ledger.photos_of([entry for entry, _ in history])
            wanted = _wanted([(entry.decision, undone) for entry, undone in history])
            taxonomy = session.ledger.taxonomy
        if not photos:
            return  # the program was killed before the decision was recorded
        if stored := library.marks.get(mark):
            if wanted and taxonomy.key(wanted.name) == taxonomy.key(library.species[stored.species].name):
                return
            index.withdraw_mark(mark)
        if wanted and wanted.box:
            content_of(photos[0])
            author = wanted.reviewer or None
            index.add_mark(photos[0].path, wanted.box, wanted.name, background=wanted.background, author=author)

    def _write(self) -> None:
        write_whole(self._path, json.dumps(list(self._waiting)).encode())


def _wanted(history: list[tuple[Decision, bool]]) -> Decision | None:
    """The mark as the index should have it, given each decision about it and whether that is undone."""
    if live := [decision for decision, undone in history if not undone]:
        return live[-1] if live[-1].kind == "reference" else None
    # A mark whose story starts with its removal came from a table, and undoing that brings it back.
    return history[0][0] if history and history[0][0].kind == "withdrawn" else None
