"""From a checklist's names to the taxa of GBIF's whose records may stand for them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from retrieval.inputs.name_parser import Name
from retrieval.inputs.names import canonical_name, name_key
from retrieval.references.fetching.connection import Connection
from retrieval.references.fetching.service import Usage, match_name

_KINGDOMS = ("Plantae", "Fungi")  # checklists of vegetation hold lichens too


class NoSuchTaxon(Exception):
    """The message says why a name can't be fetched."""


class GbifTaxon(NamedTuple):
    matched: Usage
    accepted: Usage
    genus: str
    family: str


def find_taxon(connection: Connection, name: str, parsed: Name) -> GbifTaxon:
    """Only the name itself will do. GBIF also offers near spellings and the genus, which may be other plants."""
    if not (plain := canonical_name(name)) or parsed.cultivar or parsed.is_misapplied:
        raise NoSuchTaxon("It is not the scientific name of one wild species, so it was not sent.")
    nearest = ""
    for kingdom in _KINGDOMS:
        match = match_name(connection, plain, parsed.authors, kingdom)
        if not match.usage or not match.name_at("SPECIES") or match.name_at("KINGDOM") == "Animalia":
            continue
        if match.diagnostics.match_type == "EXACT" or name_key(match.usage.name) == name_key(plain):
            accepted = match.accepted_usage or match.usage
            return GbifTaxon(match.usage, accepted, match.name_at("GENUS"), match.name_at("FAMILY"))
        nearest = nearest or f" The nearest is {match.usage.name.rstrip('.')}."
    raise NoSuchTaxon(f"GBIF has no species of this name.{nearest}")


def searches(
    connection: Connection, names: Sequence[tuple[str, Name]], is_taken: Callable[[str], bool]
) -> Iterator[tuple[GbifTaxon, str]]:
    """Each taxon and key to search under. `names` is a listed name, then others that may stand for it.

    Each comes with its parts, which hold what the list's other columns say of it, such as its authors.

    The first name that GBIF knows brings all that GBIF includes in it, unless that is another taxon of this
    list's. The rest bring only the records made under them, as GBIF may include them in something else.
    """
    searched: set[str] = set()
    reasons = []
    for name, parsed in names:
        try:
            taxon = find_taxon(connection, name, parsed)
        except NoSuchTaxon as reason:
            reasons.append(reason)
            continue
        takes_all = not searched and not is_taken(taxon.accepted.name)
        if searched.isdisjoint([taxon.accepted.key, taxon.matched.key]):
            searched.add(key := taxon.accepted.key if takes_all else taxon.matched.key)
            yield taxon, key
    if not searched:
        raise reasons[0]
