"""Decisions files of formats 1 and 2, which numbered their steps and undid them in place."""

import hashlib
import json
import os
import secrets
import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from retrieval.base.errors import RetrievalError
from retrieval.decisions.file import (
    OLDEST_READ_AS_IS,
    SCHEMA,
    Decisions,
    Entry,
    format_of,
    insert,
    new_version,
    opened,
)
from retrieval.decisions.kinds import Accepted, Added, Decision, Marked, Undone
from retrieval.decisions.rows import decision_of

_VALUE_NAMES = {"frame": "corners", "sampled": "among", "listed": "names"}


def current_decisions(path: Path) -> Decisions:
    if path.exists() and _is_earlier(path):
        path = path if os.access(path, os.W_OK) else scratch_copy(path)
        with opened(path, writing=True) as database:
            if format_of(database) < OLDEST_READ_AS_IS:
                _upgrade(database)
    return Decisions(path)


def scratch_copy(path: Path) -> Path:
    """It lasts as long as this process."""
    copy = Path(_scratch().name) / f"{secrets.token_hex(8)}.sqlite"
    if path.exists():
        try:
            with closing(sqlite3.connect(path)) as database, closing(sqlite3.connect(copy)) as target:
                _require_whole(path, database)
                database.backup(target)
        except sqlite3.Error as error:
            raise RetrievalError(f"The decisions in {path} can't be read: {error}.") from error
    return copy


def _require_whole(path: Path, database: sqlite3.Connection) -> None:
    """SQLite reads the missing end of a half-copied file as zeros, and may find no fault with them."""
    with database:
        database.execute("BEGIN")
        [verdict], [pages], [page_size] = (
            database.execute(f"PRAGMA {question}").fetchone()
            for question in ("integrity_check", "page_count", "page_size")
        )
        if verdict != "ok" or path.stat().st_size < pages * page_size:
            raise RetrievalError(
                f"{path} is cut short or damaged, so nothing was taken from it. If it is being copied or synced, "
                "wait for that."
            )


@cache
def _scratch() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="retrieval-", ignore_cleanup_errors=True)


def _is_earlier(path: Path) -> bool:
    with opened(path, writing=False) as database:
        return 0 < format_of(database) < OLDEST_READ_AS_IS


def _upgrade(database: sqlite3.Connection) -> None:
    """Two copies that are upgraded apart give each step that they share the same id, so they still combine."""
    has_values = format_of(database) > 1
    steps = defaultdict(list)
    for number, *row in database.execute("SELECT * FROM decisions ORDER BY step, rowid"):
        steps[number].append(row if has_values else [*row, "null"])
    renames = database.execute("SELECT *, 1 FROM renames").fetchall() if has_values else []
    identities = dict(database.execute("SELECT hash, identity FROM files")) if has_values else {}
    for statement in ("DROP TABLE decisions", "DROP TABLE IF EXISTS renames", *SCHEMA):
        database.execute(statement)
    database.executemany("INSERT INTO renames VALUES (?, ?, ?, ?)", renames)
    latest: dict[str, tuple[str, ...]] = {}
    for number, rows in steps.items():
        step = hashlib.sha256(json.dumps([number, [row[1:] for row in rows]]).encode()).hexdigest()[:24]
        decisions = _tied_to_their_mark([_decision(*row[3:]) for row in rows])
        for line, ((is_undone, photo, quadrat_id, *_), decision) in enumerate(zip(rows, decisions, strict=True)):
            after = latest.get(identities.get(photo, photo), ())
            insert(database, Entry(number, step, line, after, photo, decision), quadrat_id)
            if is_undone:
                undoing = Undone(reference=step, reviewer=decision.reviewer, time=decision.time)
                insert(database, Entry(number, f"{step}-undone", line, (step,), photo, undoing), quadrat_id)
        latest |= {identities.get(photo, photo): (step,) for _, photo, *_ in rows}
    new_version(database)


def _decision(kind: str, *texts: str) -> Decision:
    value = json.loads(texts[-1])
    if kind in _VALUE_NAMES and value is not None:
        value = {_VALUE_NAMES[kind]: value}
    return decision_of(kind, texts[:-1], value or {})


def _tied_to_their_mark(decisions: list[Decision]) -> list[Decision]:
    """A step of a verdict and a mark is the drawing of that mark."""
    match decisions:
        case [Accepted() | Added() as verdict, Marked() as mark]:
            return [replace(verdict, reference=mark.reference, places=(mark.box,) if mark.box else ()), mark]
    return decisions
