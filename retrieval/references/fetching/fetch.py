"""From a checklist to a folder of credited reference photos."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from retrieval.base.errors import PhotoError, RetrievalError
from retrieval.base.progress import progress_bar
from retrieval.inputs.checklist_file import listed_taxa
from retrieval.inputs.names import canonical_name, genus_of, name_key
from retrieval.photos.decode import content_hash, decode, opened
from retrieval.references.fetching import service
from retrieval.references.fetching.candidates import Candidate, spread, usable_photos
from retrieval.references.fetching.connection import RESUME, Connection, Unanswered
from retrieval.references.fetching.folder import Credit, Folder, file_of, filling
from retrieval.references.fetching.report import FetchReport, NameResult
from retrieval.references.fetching.taxa import GbifTaxon, NoSuchTaxon, searches

PER_SPECIES = 30
MOST_PER_SPECIES = 1000
_FEWEST_PAGES = 5  # read this far for further observers, before taking more from the same ones
_SPARE_DEAD_LINKS = 50
_UNANSWERED_IN_A_ROW = 3
_SUFFIXES = {"JPEG": "jpg", "MPO": "jpg", "HEIF": "heic", "banded TIFF": "tiff"}


def fetch(
    checklist: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    per_species: int = PER_SPECIES,
    non_commercial: bool = False,
) -> FetchReport:
    """Get openly licensed photos of a checklist's species from GBIF, or go on getting them.

    `out` gains a folder for each species and a table of credits, and is then a source for `Index.build`.
    With `non_commercial`, photos that are licensed only for non-commercial use are taken too.
    """
    if not 1 <= per_species <= MOST_PER_SPECIES:
        raise RetrievalError(f"--per-species must be between 1 and {MOST_PER_SPECIES:,}.")
    if not (listed := listed_taxa(Path(checklist))):
        raise RetrievalError(f"{checklist} holds no names.")
    with (
        filling(Path(out)) as folder,
        progress_bar(len(listed), "Fetching", "names") as bar,
        closing(Connection(while_waiting=lambda: bar.update(0))) as connection,
    ):
        fetcher = _Fetcher(connection, folder, listed, per_species, non_commercial, lambda: bar.update(0))
        notes = {}
        for name in listed:
            notes[name] = fetcher.fill(name)
            folder.commit()
            bar.update(1)
        report = FetchReport(folder.root, per_species, [_result(folder, *item) for item in notes.items()])
        if not report.photos:
            raise RetrievalError(f"No name in {checklist} got a photo.\n{report.summary()}")
        folder.finish(report.names)
    return report


def _result(folder: Folder, name: str, note: str) -> NameResult:
    present = folder.present(name)
    gbif_name = present[0].gbif_name if present else ""
    if others := folder.others_fetched_as(gbif_name, name):
        note = f"{note} GBIF counts this and {others[0]} as one taxon, so their photos may be mixed.".strip()
    return NameResult(name, gbif_name, len(present), note)


def _species_of(name: str) -> str:
    return canonical_name(name, infraspecific=False)


class _Fetcher:
    def __init__(
        self,
        connection: Connection,
        folder: Folder,
        listed: dict[str, list[str]],
        per_species: int,
        non_commercial: bool,
        after_photo: Callable[[], object],
    ) -> None:
        self._connection, self._folder, self._listed = connection, folder, listed
        self._per_species, self._non_commercial, self._after_photo = per_species, non_commercial, after_photo
        self._owners = {name_key(synonym): name for name, synonyms in listed.items() for synonym in synonyms}
        self._owners |= {name_key(name): name for name in listed}
        self._taxa_in = Counter(map(_species_of, listed))
        self._hashes: set[bytes] = set()
        self._unanswered = 0

    def fill(self, name: str) -> str:
        """Bring one species up to its number of photos. The answer is why it fell short, if it did."""
        try:
            note = self._fill(name)
        except NoSuchTaxon as reason:
            note = str(reason)
        except Unanswered as cause:
            self._unanswered += 1
            if self._unanswered == _UNANSWERED_IN_A_ROW or not self._connection.has_answered:
                raise RetrievalError(f"{self._connection.url} does not answer ({cause}). {RESUME}") from cause
            return f"GBIF did not answer ({cause}). Fetch again later."
        self._unanswered = 0
        return note

    def _fill(self, name: str) -> str:
        had = [(credit.author, credit.obs_id) for credit in self._folder.present(name)]
        if len(had) >= self._per_species:
            return ""
        names = [name, *self._listed[name]]
        # Few observers name a subspecies. Where the list has only one, the species' photos will do for it.
        if (species := _species_of(name)) != canonical_name(name) and self._taxa_in[species] == 1:
            names.append(species)
        failures = 0
        for taxon, key in searches(self._connection, names, lambda gbif_name: self._is_taken(gbif_name, name)):
            for candidate in spread(self._candidates(name, key), had):
                if self._take(name, taxon, candidate):
                    had.append((candidate.author, str(candidate.occurrence.key)))
                else:
                    failures += 1
                self._after_photo()
                if len(had) == self._per_species:
                    return ""
                if failures == self._per_species + _SPARE_DEAD_LINKS:
                    return f"Stopped after {failures:,} links that gave no usable photo."
        if failures:
            return f"Of GBIF's other links, {failures:,} gave no usable photo."
        return f"No {'further ' if had else ''}openly licensed photo of the living plant was found."

    def _is_listed_apart(self, gbif_name: str, name: str) -> bool:
        return self._owners.get(name_key(gbif_name), name) != name

    def _is_taken(self, gbif_name: str, name: str) -> bool:
        return self._is_listed_apart(gbif_name, name) or bool(self._folder.others_fetched_as(gbif_name, name))

    def _candidates(self, name: str, taxon_key: str) -> Iterator[Candidate]:
        seen = {Path(credit.file).stem for credit in self._folder.credits(name)}
        pages = _FEWEST_PAGES + self._per_species // 100
        for record in service.search(self._connection, taxon_key, self._non_commercial, pages):
            # A search includes synonyms and subspecies, some of which the list may keep apart.
            if self._is_listed_apart(record.recorded_as, name) or self._folder.is_anothers(record.key, name):
                continue
            for candidate in usable_photos(record, self._non_commercial):
                if candidate.stem not in seen:
                    seen.add(candidate.stem)
                    yield candidate

    def _take(self, name: str, taxon: GbifTaxon, candidate: Candidate) -> bool:
        record = candidate.occurrence
        try:
            content = self._folder.waiting(candidate.stem) or service.download(
                self._connection, record, candidate.media
            )
            decode(content, 64)
            with opened(content) as image:
                suffix = _SUFFIXES.get(str(image.format), str(image.format).lower())
        except (Unanswered, PhotoError):
            return False
        # The same picture again is a double upload, or a publisher's "no image" card.
        if (digest := content_hash(content)) in self._hashes:
            return False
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
        )
        self._folder.add(credit, content)
        return True
