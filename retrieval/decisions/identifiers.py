"""Darwin Core ids. Each is kept in the decisions file from its first use, so that nothing later changes it."""

import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from retrieval.decisions.file import Decisions
from retrieval.decisions.taxonomy import Taxon, Taxonomy
from retrieval.results.visits import Visit


def urn(*parts: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_OID, " ".join(parts)).urn


@contextmanager
def identifiers(decisions: Decisions, taxonomy: Taxonomy) -> Iterator["Identifiers"]:
    with decisions.writing() as database:
        yield Identifiers(database, taxonomy)


class Identifiers:
    """For one export, in which no id is given twice."""

    def __init__(self, database: sqlite3.Connection, taxonomy: Taxonomy) -> None:
        self._database, self._taxonomy = database, taxonomy
        self._identities = dict(database.execute("SELECT hash, identity FROM files"))
        self._given: set[str] = set()
        self._events: dict[tuple[str, bool], list[tuple[int, str]]] = defaultdict(list)
        for age, photo, is_part, id in database.execute("SELECT rowid, photo, is_part, id FROM events"):
            self._events[self._picture(photo), is_part].append((age, id))

    def _picture(self, key: str) -> str:
        return self._identities.get(key, key)

    def _pictures(self, visit: Visit) -> set[str]:
        return {self._picture(key) for photo in visit.photos for key in (photo.hash, photo.key)}

    def event(self, visit: Visit, first_choice: str | None = None) -> str:
        """The oldest id that any of its photos was published under, or else a new one."""
        earlier = sorted(row for picture in self._pictures(visit) for row in self._events[picture, visit.is_part])
        keys = sorted(photo.key for photo in visit.photos)
        # The same picture can stand in two visits.
        choices = [*(id for _, id in earlier), first_choice or urn(*keys, str(visit.is_part)), urn(*keys, visit.id)]
        id = next(id for id in choices if id not in self._given)
        self._given.add(id)
        rows = [(key, visit.is_part, id) for key in keys]
        self._database.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, ?)", rows)
        return id

    def occurrence(self, visit: Visit, event: str, taxon: Taxon, first_choice: str | None = None) -> str:
        """The id under any name that the taxon has had. After a merge, that of the species that kept its name."""
        pictures, key = self._pictures(visit), self._taxonomy.key(taxon.name)
        rows = self._database.execute("SELECT photo, name, id FROM occurrences WHERE event = ?", (event,))
        earlier = [
            (Taxon(name).key != key, id)
            for photo, name, id in rows
            if self._picture(photo) in pictures and self._taxonomy.key(name) == key
        ]
        id = min(earlier)[1] if earlier else first_choice or urn(event, key)
        new_rows = [(event, photo.key, taxon.name, id) for photo in visit.photos]
        self._database.executemany("INSERT OR IGNORE INTO occurrences VALUES (?, ?, ?, ?)", new_rows)
        return id
