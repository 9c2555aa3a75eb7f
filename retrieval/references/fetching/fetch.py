"""From a checklist to a folder of credited reference photos."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import tee
from pathlib import Path

from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.base.progress import progress_bar
from retrieval.inputs.checklist_file import ChecklistEntry, listed_taxa, read_checklist_file
from retrieval.inputs.names import canonical_name, genus_of, name_key, parse_name
from retrieval.photos.decode import content_hash, decode, opened
from retrieval.references.fetching import service
from retrieval.references.fetching.candidates import CandidatePhoto, spread, usable_photos
from retrieval.references.fetching.connection import RESUME, Connection, NotThere, Refused, Unanswered
from retrieval.references.fetching.folder import Credit, Folder, file_of, filling
from retrieval.references.fetching.months import parse_months
from retrieval.references.fetching.report import FetchReport, NameResult
from retrieval.references.fetching.taxa import GbifTaxon, NoSuchTaxon, searches

PER_SPECIES = 30
MOST_PER_SPECIES = 1000
MOST_PHOTOS = 100_000  # GBIF's image cache is not meant for hundreds of thousands
_FEWEST_PAGES = 5  # read this far for further observers, before taking more from the same ones
_SPARE_DEAD_LINKS = 50
_NAMES_UNANSWERED_IN_A_ROW = 3
_PHOTOS_UNANSWERED_IN_A_ROW = 10  # one publisher's server that is down can cause a few
_PHOTOS_REFUSED_IN_A_ROW = 3  # one barred photo must not end every run at the same place
_SUFFIXES = {"JPEG": "jpg", "MPO": "jpg", "HEIF": "heic", "banded TIFF": "tiff"}


def fetch(
    checklist: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    per_species: int = PER_SPECIES,
    months: str | int | Iterable[int] | None = None,
    non_commercial: bool = False,
    contact: str | None = None,
) -> FetchReport:
    """Get openly licensed photos of a checklist's species from GBIF, or go on getting them.

    `out` gains a folder for each species and a table of credits, and is then a source for `Index.build`.
    `months` is the field season, as in "May-Aug" or `range(5, 9)`. Other months only make up a shortfall.
    With `non_commercial`, photos that are licensed only for non-commercial use are taken too.
    `contact` is an email or web address that GBIF is sent with each request. The default is `RETRIEVAL_CONTACT`.
    """
    if not 1 <= per_species <= MOST_PER_SPECIES:
        raise RetrievalError(f"--per-species must be between 1 and {MOST_PER_SPECIES:,}.")
    wanted = _PhotoCriteria(per_species, parse_months(months), non_commercial)
    entries = read_checklist_file(Path(checklist)).entries
    if not (listed := listed_taxa(entries)):
        raise RetrievalError(f"{checklist} holds no names.")
    with filling(Path(out)) as folder:
        _check_size(folder, listed, wanted)
        with (
            progress_bar(len(listed), "Fetching", "names") as bar,
            closing(Connection(while_waiting=lambda: bar.update(0), contact=contact)) as connection,
        ):
            fetcher = _Fetcher(connection, folder, listed, entries, wanted, lambda: bar.update(0))
            notes = {}
            for name in listed:
                notes[name] = fetcher.fill(name)
                folder.commit()
                bar.update(1)
        report = _report(folder, notes, wanted)
        if not report.photos:
            raise RetrievalError(f"No name in {checklist} got a photo.\n{report.summary()}")
        folder.finish(report.names)
    return report


@dataclass(frozen=True)
class _PhotoCriteria:
    per_species: int
    months: frozenset[int]  # none for the whole year
    non_commercial: bool

    @property
    def seasons(self) -> list[frozenset[int]]:
        """The field season, and then the whole year to make up a shortfall."""
        return [self.months, frozenset()] if self.months else [self.months]


def _in_season(credits: Iterable[Credit], months: Collection[int]) -> list[Credit]:
    return [credit for credit in credits if not months or credit.month in map(str, months)]


def _check_size(folder: Folder, listed: Collection[str], wanted: _PhotoCriteria) -> None:
    had = [len(_in_season(folder.present(name), wanted.months)) for name in listed if canonical_name(name)]
    if (count := sum(max(wanted.per_species - photos, 0) for photos in had)) > MOST_PHOTOS:
        fitting = MOST_PHOTOS // len(had)
        raise RetrievalError(
            f"{len(had):,} names would take up to {count:,} photos. GBIF's image cache is not meant for so many, so "
            f"a fetch takes at most {MOST_PHOTOS:,}. Shorten the checklist to what may grow in your plots"
            + (f", or ask for no more than {fitting:,} photos of each species." if fitting else ".")
        )


def _report(folder: Folder, notes: dict[str, str], wanted: _PhotoCriteria) -> FetchReport:
    results, out_of_season = [], 0
    for name, shortfall in notes.items():
        present, said = folder.present(name), [shortfall]
        gbif_name = present[0].gbif_name if present else ""
        if others := folder.others_fetched_as(gbif_name, name):
            said.append(f"GBIF counts this and {others[0]} as one taxon, so their photos may be mixed.")
        if untimely := len(present) - len(_in_season(present, wanted.months)):
            said.append(f"Not known to be from your field season: {untimely:,}.")
            out_of_season += untimely
        results.append(NameResult(name, gbif_name, len(present), " ".join(said).strip()))
    return FetchReport(folder.root, wanted.per_species, results, out_of_season)


def _species_of(name: str) -> str:
    return canonical_name(name, infraspecific=False)


def _tally(failures: Counter[str]) -> str:
    causes = "; ".join(f"{cause}: {count:,}" for cause, count in failures.most_common())
    return f"{failures.total():,} gave no usable photo ({causes})"


class _Unusable(Exception):
    """The message says why one link gave no photo. It is no reason to stop."""


class _Fetcher:
    def __init__(
        self,
        connection: Connection,
        folder: Folder,
        listed: dict[str, list[str]],
        entries: Iterable[ChecklistEntry],
        wanted: _PhotoCriteria,
        after_photo: Callable[[], object],
    ) -> None:
        self._connection, self._folder, self._listed = connection, folder, listed
        self._wanted, self._after_photo = wanted, after_photo
        # Where a list has one name under several authors, the accepted one counts, and `auct.` last.
        by_merit = sorted(entries, key=lambda entry: (not entry.parsed.is_misapplied, entry.is_accepted))
        self._parts = {entry.name: entry.parsed for entry in by_merit}
        self._owners = {name_key(synonym): name for name, synonyms in listed.items() for synonym in synonyms}
        self._owners |= {name_key(name): name for name in listed}
        self._taxa_in = Counter(map(_species_of, listed))
        self._hashes: set[bytes] = set()
        self._names_unanswered = self._photos_unanswered = self._photos_refused = 0  # each in a row

    def fill(self, name: str) -> str:
        """Bring one species up to its number of photos. The answer is why it fell short, if it did."""
        try:
            note = self._fill(name)
        except NoSuchTaxon as reason:
            note = str(reason)
        except Refused as cause:
            raise RetrievalError(
                f"{self._connection.url} refuses our requests ({cause}), so no more were made. It may have had too "
                f"many from your network. Try another day, or ask GBIF's help desk. {RESUME}"
            ) from cause
        except Unanswered as cause:
            self._names_unanswered += 1
            if self._names_unanswered == _NAMES_UNANSWERED_IN_A_ROW or not self._connection.has_answered:
                raise RetrievalError(f"{self._connection.url} does not answer ({cause}). {RESUME}") from cause
            return f"GBIF did not answer ({cause}). Fetch again later."
        self._names_unanswered = 0
        return note

    def _fill(self, name: str) -> str:
        per_species, seasons = self._wanted.per_species, self._wanted.seasons
        seen = {Path(credit.file).stem for credit in self._folder.credits(name)}
        failures = Counter[str]()
        for months, taxa in zip(seasons, tee(self._searches(name), len(seasons)), strict=True):
            if (lacking := per_species - len(_in_season(self._folder.present(name), months))) <= 0:
                return ""
            for taxon, candidate in self._offers(name, taxa, months, seen):
                try:
                    self._take(name, taxon, candidate)
                    lacking -= 1
                except _Unusable as cause:
                    failures[str(cause)] += 1
                self._after_photo()
                if not lacking:
                    return ""
                if failures.total() == per_species + _SPARE_DEAD_LINKS:
                    if not self._hashes:  # no link of any name has worked, so the links are not to blame
                        raise Unanswered(f"of its links, {_tally(failures)}")
                    return f"Stopped, since of GBIF's links {_tally(failures)}."
        if failures:
            return f"Of GBIF's other links, {_tally(failures)}."
        return (
            f"No {'further ' if self._folder.present(name) else ''}openly licensed photo of the living plant was found."
        )

    def _searches(self, name: str) -> Iterator[tuple[GbifTaxon, str]]:
        names = [name, *self._listed[name]]
        # Few observers name a subspecies. Where the list has only one, the species' photos will do for it.
        if (species := _species_of(name)) != canonical_name(name) and self._taxa_in[species] == 1:
            names.append(species)
        parsed = [(search_name, self._parts.get(search_name) or parse_name(search_name)) for search_name in names]
        return searches(self._connection, parsed, lambda gbif_name: self._is_taken(gbif_name, name))

    def _is_listed_apart(self, gbif_name: str, name: str) -> bool:
        return self._owners.get(name_key(gbif_name), name) != name

    def _is_taken(self, gbif_name: str, name: str) -> bool:
        return self._is_listed_apart(gbif_name, name) or bool(self._folder.others_fetched_as(gbif_name, name))

    def _offers(
        self, name: str, taxa: Iterable[tuple[GbifTaxon, str]], months: Collection[int], seen: set[str]
    ) -> Iterator[tuple[GbifTaxon, CandidatePhoto]]:
        for taxon, key in taxa:
            had = [(credit.author, credit.obs_id) for credit in self._folder.present(name)]
            for candidate in spread(self._candidates(name, key, months, seen), had):
                yield taxon, candidate

    def _candidates(
        self, name: str, taxon_key: str, months: Collection[int], seen: set[str]
    ) -> Iterator[CandidatePhoto]:
        pages, non_commercial = _FEWEST_PAGES + self._wanted.per_species // 100, self._wanted.non_commercial
        for record in service.search(self._connection, taxon_key, months, non_commercial, pages):
            # A search includes synonyms and subspecies, some of which the list may keep apart.
            if self._is_listed_apart(record.recorded_as, name) or self._folder.is_anothers(record.key, name):
                continue
            for candidate in usable_photos(record, non_commercial):
                if candidate.stem not in seen:
                    seen.add(candidate.stem)
                    yield candidate

    def _download(self, candidate: CandidatePhoto) -> bytes:
        """One failure may be the link's. Several in a row are the image cache's, and are passed on."""
        try:
            content = service.download(self._connection, candidate.occurrence, candidate.media)
        except NotThere as cause:
            raise _Unusable(cause) from cause
        except Refused as cause:
            self._photos_refused += 1
            if self._photos_refused >= _PHOTOS_REFUSED_IN_A_ROW:
                raise
            raise _Unusable(f"refused with {cause}") from cause
        except Unanswered as cause:
            self._photos_unanswered += 1
            if self._photos_unanswered >= _PHOTOS_UNANSWERED_IN_A_ROW:
                raise
            raise _Unusable(cause) from cause
        self._photos_unanswered = self._photos_refused = 0
        return content

    def _take(self, name: str, taxon: GbifTaxon, candidate: CandidatePhoto) -> None:
        record = candidate.occurrence
        content = self._folder.waiting(candidate.stem) or self._download(candidate)
        try:
            decode(content, 64)
            with opened(content) as image:
                suffix = _SUFFIXES.get(str(image.format), str(image.format).lower())
        except PhotoError as error:
            raise _Unusable("no picture") from error
        # The same picture again is a double upload, or a publisher's "no image" card.
        if (digest := content_hash(content)) in self._hashes:
            raise _Unusable("the same picture again")
        self._hashes.add(digest)
        credit = Credit(
            file=file_of(name, f"{candidate.stem}.{suffix}"),
            species=name,
            genus=taxon.genus if genus_of(name) == taxon.genus else "",
            family=taxon.family,
            author=candidate.author,
            license=candidate.licence,
            url=f"https://www.gbif.org/occurrence/{record.key}",
            obs_id=str(record.key),
            latitude="" if record.decimal_latitude is None else str(record.decimal_latitude),
            longitude="" if record.decimal_longitude is None else str(record.decimal_longitude),
            gbif_name=taxon.accepted.name,
            month=str(record.month or ""),
        )
        self._folder.add(credit, content)
