"""The decisions file, which is the only record of people's work. It only grows, so two copies combine as a union."""

import hashlib
import json
import secrets
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from pathlib import Path
from threading import get_ident
from typing import Any, NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.decisions.kinds import AboutSpecies, Decision, PointNamed, Redone, SpeciesRenamed, Undone
from retrieval.decisions.rows import as_stored, decision_of, row_of, value_of
from retrieval.index.species import SpeciesTable
from retrieval.inputs.names import name_key
from retrieval.results.photo import Photo

FILE_NAME = "review-decisions.sqlite"
FORMAT = 4
OLDEST_READ_AS_IS = 3  # later formats only add kinds of decision
SCHEMA = (
    """CREATE TABLE decisions (
        step TEXT NOT NULL, line INTEGER NOT NULL, clock INTEGER NOT NULL, after TEXT NOT NULL, photo TEXT NOT NULL,
        quadrat_id TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, species_id TEXT NOT NULL,
        genus TEXT NOT NULL, family TEXT NOT NULL, instead_of TEXT NOT NULL, reference TEXT NOT NULL,
        reviewer TEXT NOT NULL, time TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (step, line))""",
    "CREATE TABLE figures (id TEXT PRIMARY KEY, content TEXT NOT NULL)",
    "CREATE TABLE renames (clock INTEGER NOT NULL, old TEXT, new TEXT, times INTEGER, PRIMARY KEY (old, new, times))",
    "CREATE TABLE version (token TEXT)",
    "CREATE TABLE seen (photo TEXT PRIMARY KEY)",
    "CREATE TABLE IF NOT EXISTS files (hash TEXT PRIMARY KEY, identity TEXT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS events (photo TEXT, is_part INTEGER, id TEXT, PRIMARY KEY (photo, is_part, id))",
    """CREATE TABLE IF NOT EXISTS occurrences (
        event TEXT, photo TEXT, name TEXT, id TEXT, PRIMARY KEY (event, photo, name))""",
    f"PRAGMA user_version = {FORMAT}",
)
# Where two copies hold one row with different content, both choose the same.
_ON_CONFLICT = {
    "decisions": "UPDATE SET value = excluded.value "
    "WHERE (length(excluded.value), excluded.value) > (length(value), value)",
    "renames": "UPDATE SET clock = excluded.clock WHERE excluded.clock < clock",
    "figures": "UPDATE SET content = excluded.content WHERE excluded.content != content",  # which mends a damaged one
    **dict.fromkeys(("seen", "files", "events", "occurrences"), "NOTHING"),
}
_WAIT_SECONDS = 60


class Entry(NamedTuple):
    """A row of the file. The rows of one action share a step, and entries sort in the order in which they count."""

    clock: int
    step: str
    line: int
    after: tuple[str, ...]  # the photo's latest steps that this copy held, which tells overruling from disagreeing
    photo: str
    decision: Decision


def undone_steps(entries: Iterable[Entry]) -> set[str]:
    turns = (entry.decision for entry in entries if isinstance(entry.decision, Undone | Redone))
    latest = {decision.reference: decision for decision in turns}
    return {step for step, decision in latest.items() if isinstance(decision, Undone)}


class Rename(NamedTuple):
    clock: int  # of the last step before it
    old: str
    new: str
    times: int  # how often the species had borne the old name by then; 0 for a rename that is a decision


@dataclass(frozen=True)
class Log:
    """What the file held at one moment."""

    by_photo: Mapping[str, tuple[Entry, ...]] = field(default_factory=dict)
    noted_renames: tuple[Rename, ...] = ()  # those that were made in the index itself
    identities: Mapping[str, str] = field(default_factory=dict)  # the picture that each file hash stands for
    seen: frozenset[str] = frozenset()  # the photos whose findings have been on someone's screen
    clock: int = 0
    project_entries: tuple[Entry, ...] = ()  # those that hold for all photos, and their undoing
    point_names: frozenset[str] = frozenset()  # every spelling that an answer has had

    @cached_property
    def species_changes(self) -> list[Entry]:
        """The renames, merges, removals and restorings that stand, oldest first."""
        undone = undone_steps(self.project_entries)
        changes = (entry for entry in self.project_entries if isinstance(entry.decision, AboutSpecies))
        return [entry for entry in changes if entry.step not in undone]

    @cached_property
    def renames(self) -> tuple[Rename, ...]:
        decided = (
            Rename(entry.clock, entry.decision.instead_of, entry.decision.name, 0)
            for entry in self.species_changes
            if isinstance(entry.decision, SpeciesRenamed)
        )
        return tuple(sorted((*self.noted_renames, *decided)))

    @property
    def renames_back(self) -> list[Rename]:
        """Whoever used a new name before its rename was undone meant the old species. Later it means no such thing."""
        undone = undone_steps(self.project_entries)
        undone_at = {entry.decision.reference: entry.clock for entry in self.project_entries}
        return [
            Rename(undone_at[entry.step], rename.name, rename.instead_of, 0)
            for entry in self.project_entries
            if entry.step in undone and isinstance(rename := entry.decision, SpeciesRenamed) and not rename.is_merge
        ]

    def of(self, photo: Photo) -> tuple[Entry, ...]:
        return self.by_photo.get(self.key_of(photo), ())

    def key_of(self, photo: Photo) -> str:
        return self.identities.get(photo.hash, photo.key)

    def plus(self, entries: Iterable[Entry]) -> "Log":
        added: dict[str, list[Entry]] = {}
        project_entries, point_names = list(self.project_entries), set(self.point_names)
        project_steps = {entry.step for entry in project_entries}
        for entry in entries:
            if isinstance(entry.decision, PointNamed):
                point_names.add(entry.decision.name)
            elif entry.decision.is_project_wide or entry.decision.reference in project_steps:
                project_entries.append(entry)
                project_steps.add(entry.step)
            added.setdefault(self.identities.get(entry.photo, entry.photo), []).append(entry)
        grown = {key: (*self.by_photo.get(key, ()), *photo_entries) for key, photo_entries in added.items()}
        clock = max((photo_entries[-1].clock for photo_entries in added.values()), default=self.clock)
        labels = replace(self, project_entries=tuple(project_entries), point_names=frozenset(point_names))
        return replace(labels, by_photo={**self.by_photo, **grown}, clock=clock)

    def with_renames_in(self, species: SpeciesTable) -> tuple[Rename, ...]:
        """Its own, and after its last step those that only the index knows of."""
        known = {(name_key(rename.old), rename.times) for rename in self.noted_renames}
        new = []
        for entry in species:
            times = Counter[str]()
            for earlier in entry.undecided_synonyms:
                times[key := name_key(earlier)] += 1
                if (key, times[key]) not in known:
                    new.append(Rename(self.clock, earlier, entry.name, times[key]))
        return (*self.renames, *sorted(new))


class Decisions:
    """It keeps the file's content in memory, so that an action takes as long on the last day as on the first."""

    def __init__(self, path: Path) -> None:
        self.path, self.log = path, Log()
        self._version: str | None = None
        self._figures: dict[str, str] = {}
        self._database: sqlite3.Connection | None = None
        self._warned: set[str] = set()
        self._writer = 0  # the thread that has `_database` open

    def catch_up(self) -> bool:
        """Take in what another program has written. Returns whether there was any."""
        with self._transaction(writing=False) as database:
            return self._catch_up(database)

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """No other program can write meanwhile, and `log` is up to date. All is on disk when the outermost one ends."""
        if self._database:
            yield self._database
            return
        before = self.log, self._version
        try:
            with self._transaction(writing=True) as self._database:
                self._writer = get_ident()
                self._catch_up(self._database)
                yield self._database
                if self._database.total_changes:
                    self._version = new_version(self._database)
                    self._database.execute(f"PRAGMA user_version = {FORMAT}")
        except BaseException:
            self.log, self._version = before
            raise
        finally:
            self._database, self._writer = None, 0

    def add(
        self, decided: Sequence[tuple[Photo, Decision]], reviewer: str, species: SpeciesTable, step: str = ""
    ) -> list[Entry]:
        """One step, which is undone whole. `species` are the index's, whose renames it comes after."""
        now, step = datetime.now(UTC).isoformat(timespec="seconds"), step or secrets.token_hex(12)
        with self.writing() as database:
            self.note_renames(self.log.with_renames_in(species))
            clock, entries = max(self.log.clock + 1, time.time_ns() // 1000), []
            for line, (photo, decision) in enumerate(decided):
                earlier = self.log.of(photo)
                latest = {entry.step for entry in earlier} - {step for entry in earlier for step in entry.after}
                stamped = as_stored(replace(decision, reviewer=reviewer, time=now))
                entries.append(Entry(clock, step, line, tuple(sorted(latest)), photo.key, stamped))
                insert(database, entries[-1], photo.quadrat_id)
            self.log = self.log.plus(entries)
        return entries

    def amend(self, additions: Sequence[tuple[Entry, Mapping[str, Any]]]) -> None:
        """Add to the values of entries that were written without something."""
        rows = [(json.dumps({**value_of(entry.decision), **more}), entry.step, entry.line) for entry, more in additions]
        with self.writing() as database:
            database.executemany("UPDATE decisions SET value = ? WHERE step = ? AND line = ?", rows)
            self._read(database)

    def note_renames(self, renames: Sequence[Rename]) -> None:
        if new := set(renames) - set(self.log.renames):
            with self.writing() as database:
                database.executemany("INSERT OR IGNORE INTO renames VALUES (?, ?, ?, ?)", new)
                self.log = replace(self.log, noted_renames=tuple(sorted({*self.log.noted_renames, *new})))

    def note_identities(self, identities: Mapping[str, str]) -> None:
        """For decisions and ids that are filed under a file's hash, which the next geotag changes."""
        if identities.keys() - self.log.identities.keys():
            with self.writing() as database:
                database.executemany("INSERT OR IGNORE INTO files VALUES (?, ?)", identities.items())
                self._read(database)

    def note_seen(self, photos: Iterable[Photo]) -> None:
        if new := {photo.key for photo in photos} - self.log.seen:
            with self.writing() as database:
                database.executemany("INSERT OR IGNORE INTO seen VALUES (?)", ((key,) for key in new))
                self.log = replace(self.log, seen=self.log.seen | new)

    def keep_figures(self, content: str) -> str:
        """Returns the id that a decision names them by."""
        self._figures[id := _id_of_figures(content)] = content
        with self.writing() as database:
            database.execute(
                f"INSERT INTO figures VALUES (?, ?) ON CONFLICT DO {_ON_CONFLICT['figures']}", (id, content)
            )
        return id

    def figures(self, id: str) -> str | None:
        """They are read only when asked for, since they hold maps. None where they are missing or damaged."""
        if id not in self._figures:
            with self.writing() if self._writer == get_ident() else self._transaction(writing=False) as database:
                row = database.execute("SELECT * FROM figures WHERE id = ?", (id,)).fetchone()
            if not (row and _is_whole("figures", row)):
                self._warn_of_damage("a finished photo's figures, so it shows the latest ones")
                return None
            self._figures[id] = row[1]
        return self._figures[id]

    def lacks(self, other: "Decisions") -> list[Entry]:
        """The first line of each step that only the other holds."""
        steps_here = {entry.step for entries in self.log.by_photo.values() for entry in entries}
        theirs = (entry for entries in other.log.by_photo.values() for entry in entries)
        return sorted({entry.step: entry for entry in theirs if entry.step not in steps_here}.values())

    def take_in(self, other: "Decisions") -> None:
        with other._transaction(writing=False) as theirs, self.writing() as database:
            for table, on_conflict in _ON_CONFLICT.items():
                rows = theirs.execute(f"SELECT * FROM {table} ORDER BY rowid")
                places = ", ".join("?" * len(rows.description))
                whole = filter(partial(_is_whole, table), rows)
                database.executemany(f"INSERT INTO {table} VALUES ({places}) ON CONFLICT DO {on_conflict}", whole)
            self._read(database)

    @contextmanager
    def _transaction(self, writing: bool) -> Iterator[sqlite3.Connection]:
        """Reading does not create the file."""
        is_blank = not writing and not (self.path.exists() and self.path.stat().st_size)
        with opened(self.path, writing, in_memory=is_blank) as database:
            if not format_of(database):
                for statement in SCHEMA:
                    database.execute(statement)
            elif not OLDEST_READ_AS_IS <= (found := format_of(database)) <= FORMAT:
                raise RetrievalError(f"{self.path} has format {found}; this release reads up to {FORMAT}.")
            yield database

    def _catch_up(self, database: sqlite3.Connection) -> bool:
        [version] = database.execute("SELECT max(token) FROM version").fetchone()
        if has_changed := version != self._version:
            self._read(database)
            self._version = version
        return has_changed

    def _read(self, database: sqlite3.Connection) -> None:
        parsed = list(map(_entry_of, database.execute("SELECT * FROM decisions ORDER BY clock, step, line")))
        entries = list(filter(None, parsed))
        if len(entries) < len(parsed):
            self._warn_of_damage(f"{len(parsed) - len(entries):,} of its {len(parsed):,} decisions, which are left out")
        renames = tuple(sorted(map(Rename._make, database.execute("SELECT * FROM renames"))))
        seen = frozenset(photo for (photo,) in database.execute("SELECT photo FROM seen"))
        log = Log({}, renames, dict(database.execute("SELECT hash, identity FROM files")), seen).plus(entries)
        # What is worked out from a photo's entries is kept for as long as they are the same object.
        same = {
            key: photo_entries
            for key, photo_entries in self.log.by_photo.items()
            if photo_entries == log.by_photo.get(key)
        }
        self.log = replace(log, by_photo={**log.by_photo, **same})

    def _warn_of_damage(self, what: str) -> None:
        if what not in self._warned:
            self._warned.add(what)
            log.warning("%s is damaged in %s. Combining it with a whole copy mends that.", self.path, what)


def _entry_of(row: Sequence[Any]) -> Entry | None:
    """None for a damaged row."""
    step, line, clock, after, photo, _, kind, *texts, value = row
    try:
        if "\0" in "".join((step, after, photo, *texts)):
            return None
        decision = decision_of(kind, texts, json.loads(value))
        return Entry(int(clock), step, int(line), tuple(after.split()), photo, decision)
    except (TypeError, ValueError):
        return None


def _is_whole(table: str, row: Sequence[Any]) -> bool:
    if table == "figures":
        return row[0] == _id_of_figures(str(row[1]))
    return table != "decisions" or _entry_of(row) is not None


def _id_of_figures(content: str) -> str:
    return hashlib.sha256(content.encode()).hexdigest()[:24]


@contextmanager
def opened(path: Path, writing: bool, in_memory: bool = False) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(":memory:" if in_memory else path, _WAIT_SECONDS)) as database, database:
            database.text_factory = partial(bytes.decode, errors="replace")  # a damaged row must not stop the rest
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            yield database
    except sqlite3.Error as error:
        raise RetrievalError(f"The decisions in {path} can't be {'saved' if writing else 'read'}: {error}.") from error


def format_of(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def new_version(database: sqlite3.Connection) -> str:
    """By this, other programs tell that the file has changed. Its time of change is too coarse for that."""
    database.execute("REPLACE INTO version (rowid, token) VALUES (1, ?)", (token := secrets.token_hex(8),))
    return token


def insert(database: sqlite3.Connection, entry: Entry, quadrat_id: str) -> None:
    row = (entry.step, entry.line, entry.clock, " ".join(entry.after), entry.photo, quadrat_id, *row_of(entry.decision))
    database.execute(f"INSERT OR IGNORE INTO decisions VALUES ({', '.join('?' * len(row))})", row)
