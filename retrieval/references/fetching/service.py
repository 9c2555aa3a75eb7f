"""The three things that we ask GBIF for: a name's match, a taxon's records, and a photo."""

import hashlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from retrieval.references.fetching.connection import Connection, Query

CATALOGUE_OF_LIFE = "7ddf754f-d193-4cc9-b351-99906754a03b"  # the taxonomy that GBIF keeps up to date
SEEN_ALIVE = "HUMAN_OBSERVATION"
PAGE_SIZE = 300  # the most that GBIF gives
LAST_OFFSET = 9_600  # GBIF restricts searches from 10,000 on
PHOTO_WIDTH = 800
_ATTEMPTS, _PHOTO_ATTEMPTS = 4, 2
# Unshuffled, records come by year and then from January on. One seed keeps pages and reruns in one order.
# GBIF sorts by a weak hash of the record's id and the seed, and a short seed would leave neighbours together.
_SHUFFLE_SEED = "quadrat-retrieval"
_OPEN_RECORDS: Query = {"license": ["CC0_1_0", "CC_BY_4_0"]}


class _Reply(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True)


class Usage(_Reply):
    key: str
    name: str
    rank: str = ""


class _Diagnostics(_Reply):
    match_type: str


class GbifMatch(_Reply):
    usage: Usage | None = None
    accepted_usage: Usage | None = None  # only for a synonym
    classification: list[Usage] = []
    diagnostics: _Diagnostics

    def name_at(self, rank: str) -> str:
        return next((taxon.name for taxon in self.classification if taxon.rank == rank), "")


class Media(_Reply):
    type: str | None = None
    identifier: str | None = None
    license: str | None = None
    creator: str | None = None
    rights_holder: str | None = None

    @property
    def digest(self) -> str:
        """How GBIF's image cache names it."""
        return hashlib.md5((self.identifier or "").encode(), usedforsecurity=False).hexdigest()


class _Classification(_Reply):
    usage: Usage | None = None


class GbifOccurrence(_Reply):
    key: int = Field(ge=0)
    basis_of_record: str = ""
    scientific_name: str = ""
    classifications: dict[str, _Classification] = {}
    recorded_by: str | None = None
    month: int | None = None
    decimal_latitude: float | None = None
    decimal_longitude: float | None = None
    media: list[Media] = []

    @property
    def recorded_as(self) -> str:
        usage = self.classifications.get(CATALOGUE_OF_LIFE, _Classification()).usage
        return usage.name if usage else self.scientific_name


class _Page(_Reply):
    results: list[Any]
    end_of_records: bool


def match_name(connection: Connection, name: str, authors: str, kingdom: str) -> GbifMatch:
    query = {"scientificName": name, "kingdom": kingdom, "checklistKey": CATALOGUE_OF_LIFE}
    if authors:  # they tell homonyms apart
        query["scientificNameAuthorship"] = authors
    return connection.get("/v2/species/match", query, GbifMatch.model_validate_json, _ATTEMPTS)


def search(
    connection: Connection, taxon_key: str, months: Collection[int], non_commercial: bool, pages: int
) -> Iterator[GbifOccurrence]:
    """Records with photos of the taxon, its synonyms and its subspecies, in random order. One may come twice.

    GBIF can't search by a photo's licence. Open photos are likeliest on open records, so those come first.
    """
    query: Query = {
        "taxonKey": taxon_key,
        "checklistKey": CATALOGUE_OF_LIFE,
        "mediaType": "StillImage",
        "basisOfRecord": SEEN_ALIVE,
        "occurrenceStatus": "PRESENT",
        "month": [str(month) for month in sorted(months)],
        "shuffle": _SHUFFLE_SEED,
    }
    if not non_commercial:
        yield from _records(connection, {**query, **_OPEN_RECORDS}, pages)
    yield from _records(connection, query, pages)


def _records(connection: Connection, filters: Query, pages: int) -> Iterator[GbifOccurrence]:
    """A page is asked for when it is needed."""
    for offset in range(0, LAST_OFFSET + 1, PAGE_SIZE)[:pages]:
        query = {**filters, "limit": PAGE_SIZE, "offset": offset}
        page = connection.get("/v1/occurrence/search", query, _Page.model_validate_json, _ATTEMPTS)
        for result in page.results:
            with suppress(ValidationError):  # one odd record must not cost the page
                yield GbifOccurrence.model_validate(result)
        if page.end_of_records:
            return


def download(connection: Connection, occurrence: GbifOccurrence, media: Media) -> bytes:
    """From GBIF's image cache, never from the publisher's own server."""
    path = f"/v1/image/cache/{PHOTO_WIDTH}x/occurrence/{occurrence.key}/media/{media.digest}"
    return connection.get(path, {}, bytes, _PHOTO_ATTEMPTS)
