"""The folder that a fetch fills: a folder of photos for each species, and their credits."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from retrieval.base.errors import RetrievalError
from retrieval.base.files import write_whole
from retrieval.inputs.names import name_key
from retrieval.inputs.tables import csv_bytes, open_table, open_text
from retrieval.references.credits import CREDITS
from retrieval.references.fetching.report import REPORT, NameResult

_WORK = ".fetch"  # hidden, so that nothing takes its files for references
_UNFIT_FOR_A_FOLDER = re.compile(r'[<>:"/\\|?*\x00-\x1f]')
_LONGEST_FOLDER_NAME = 100


class Credit(NamedTuple):
    file: str
    species: str
    genus: str
    family: str
    author: str
    license: str
    url: str
    obs_id: str
    latitude: str
    longitude: str
    gbif_name: str
    month: str = ""  # of the observation


_FIRST_COLUMNS = Credit._fields[:-1]  # all that version 0.3 wrote


class Folder:
    """A photo waits in a hidden folder until its credit is on disk, so no crash leaves one uncredited.

    A credit whose photo is gone is therefore one that the user deleted, and it is not fetched again.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._waiting = root / _WORK / "waiting"
        self._by_species: dict[str, list[Credit]] = defaultdict(list)
        self._species_of_record: dict[str, str] = {}
        self._listed_as: dict[str, dict[str, None]] = defaultdict(dict)
        if (root / CREDITS).exists():
            with open_table(root / CREDITS, {name: (name,) for name in Credit._fields}, [_FIRST_COLUMNS]) as table:
                for _, row in table.records():
                    self._note(Credit(**row))
        self._deliver([credit for credits in self._by_species.values() for credit in credits])
        self._undelivered: list[Credit] = []

    def credits(self, species: str) -> list[Credit]:
        return self._by_species.get(name_key(species), [])

    def present(self, species: str) -> list[Credit]:
        waiting = set(self._undelivered)
        return [credit for credit in self.credits(species) if credit in waiting or (self.root / credit.file).exists()]

    def is_anothers(self, record: int, species: str) -> bool:
        return self._species_of_record.get(str(record)) not in (None, name_key(species))

    def others_fetched_as(self, gbif_name: str, species: str) -> list[str]:
        return [other for other in self._listed_as[gbif_name] if name_key(other) != name_key(species)]

    def waiting(self, stem: str) -> bytes | None:
        """A photo that a killed run had already downloaded."""
        return next((path.read_bytes() for path in self._waiting.glob(f"{stem}.*") if path.stem == stem), None)

    def add(self, credit: Credit, content: bytes) -> None:
        write_whole(self._waiting / Path(credit.file).name, content)
        self._note(credit)
        self._undelivered.append(credit)

    def commit(self) -> None:
        if self._undelivered:
            rows = [_row(credit) for credits in self._by_species.values() for credit in credits]
            write_whole(self.root / CREDITS, csv_bytes([Credit._fields, *rows]))
            self._deliver(self._undelivered)
            self._undelivered = []

    def finish(self, results: list[NameResult]) -> None:
        write_whole(self.root / REPORT, csv_bytes([NameResult._fields, *results]))
        shutil.rmtree(self._waiting, ignore_errors=True)

    def _note(self, credit: Credit) -> None:
        self._by_species[name_key(credit.species)].append(credit)
        self._species_of_record[credit.obs_id] = name_key(credit.species)
        self._listed_as[credit.gbif_name][credit.species] = None

    def _deliver(self, credits: list[Credit]) -> None:
        names = {path.name for path in self._waiting.glob("*")}
        for credit in credits:
            if (name := credit.file.rpartition("/")[2]) in names:
                names.remove(name)
                place = self.root / file_of(credit.species, name)
                place.parent.mkdir(exist_ok=True)
                (self._waiting / name).replace(place)


def file_of(species: str, file_name: str) -> str:
    """In a folder that every system can hold. The credits keep the species' full spelling."""
    folder = " ".join(_UNFIT_FOR_A_FOLDER.sub(" ", species).split())[:_LONGEST_FOLDER_NAME].strip(". ")
    return f"{folder}/{file_name}"


@contextmanager
def filling(root: Path) -> Iterator[Folder]:
    if root.exists() and not root.is_dir():
        raise RetrievalError(f"{root} is a file.", terminal_advice="Give --out a folder.")
    _check_is_ours(root / CREDITS, Credit._fields, _FIRST_COLUMNS)
    _check_is_ours(root / REPORT, NameResult._fields)
    made = [folder for folder in (root / _WORK, root, *root.parents) if not folder.exists()]
    (root / _WORK).mkdir(parents=True, exist_ok=True)
    lock = FileLock(root / _WORK / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise RetrievalError(f"Another fetch is filling {root}. Wait for it to end.") from None
    try:
        folder = Folder(root)
        try:
            yield folder
        finally:
            folder.commit()
    finally:
        lock.release()
        if not (root / CREDITS).exists():
            with suppress(OSError):
                Path(lock.lock_file).unlink(missing_ok=True)
                for empty in made:
                    empty.rmdir()


def _check_is_ours(table: Path, *headers: tuple[str, ...]) -> None:
    if table.exists():
        with open_text(table) as lines:
            if tuple(re.findall(r"\w+", lines.readline())) not in headers:
                raise RetrievalError(
                    f"{table} is not as fetch writes it, and would be replaced. Move it.",
                    terminal_advice="Or use another --out.",
                )


def _row(credit: Credit) -> list[object]:
    """Coordinates as numbers, since text that starts with a minus would be escaped."""
    cells: dict[str, object] = credit._asdict()
    for name in ("latitude", "longitude"):
        with suppress(ValueError):
            cells[name] = float(getattr(credit, name))
    return list(cells.values())
