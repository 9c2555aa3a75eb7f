"""Which photos of a taxon's records to take, and in what order."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from retrieval.references.fetching.licences import PUBLIC_DOMAIN, open_licence
from retrieval.references.fetching.service import SEEN_ALIVE, GbifOccurrence, Media


class CandidatePhoto(NamedTuple):
    occurrence: GbifOccurrence
    media: Media
    author: str
    licence: str

    @property
    def stem(self) -> str:
        return f"{self.occurrence.key}-{self.media.digest[:8]}"


def usable_photos(occurrence: GbifOccurrence, non_commercial: bool) -> Iterator[CandidatePhoto]:
    """A photo needs a licence of its own, which can be stricter than its record's, and someone to credit."""
    for media in occurrence.media if occurrence.basis_of_record == SEEN_ALIVE else []:
        licence = open_licence(media.license or "", non_commercial)
        author = " ".join((media.creator or media.rights_holder or occurrence.recorded_by or "").split())
        if media.type == "StillImage" and media.identifier and licence and (author or licence in PUBLIC_DOMAIN):
            yield CandidatePhoto(occurrence, media, author, licence)


def spread(candidates: Iterable[CandidatePhoto], had: Iterable[tuple[str, str]]) -> Iterator[CandidatePhoto]:
    """New observers as they come; then new plants before further views, from whoever has given least.

    `had` is the author and the record of each photo that is already there. Since this is lazy, a common
    species is done within its first page of records.
    """
    by_author, by_record = Counter[str](), Counter[str]()

    def count(author: str, record: str) -> None:
        by_author[author] += 1
        by_record[record] += 1

    for author, record in had:
        count(author, record)
    later = []
    for candidate in candidates:
        if by_author[candidate.author]:
            later.append(candidate)
        else:
            count(candidate.author, str(candidate.occurrence.key))
            yield candidate
    while later:
        turns = [(by_record[str(waiting.occurrence.key)], by_author[waiting.author]) for waiting in later]
        candidate = later.pop(turns.index(min(turns)))
        count(candidate.author, str(candidate.occurrence.key))
        yield candidate
