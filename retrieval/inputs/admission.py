"""Whether a list that has one name admits a plant of another. That is a wider question than being the same taxon."""

import re
from collections import defaultdict
from collections.abc import Iterable

from retrieval.inputs.name_lookup import NameLookup
from retrieval.inputs.name_parser import Name
from retrieval.inputs.names import alternatives, parse_name


def kinship(name: Name) -> tuple[str, str] | None:
    """What a name shares with every name that admits it: its species, or for a name above species its genus."""
    if name.is_species_or_below:
        return name.genus, name.epithet
    is_above_species = name.genus and name.epithet in ("", "sp") and not name.is_misapplied
    is_numbered = name.epithet == "sp" and name.remark
    return (name.genus, "") if is_above_species and not is_numbered else None


def admits(listed: Name, plant: Name) -> bool:
    """True where one lies within the other: a species, its subspecies and cultivars, and its aggregate.

    A genus on a list does not admit its species, or `Carex sp.` would let in every sedge.
    """
    if kinship(listed) is None or kinship(listed) != kinship(plant):
        return False
    listed_epithets, epithets = ({epithet for _, epithet in name.infraspecific} for name in (listed, plant))
    parts = [(getattr(listed, part), getattr(plant, part)) for part in ("subdivision", "cultivar", "remark")]
    are_siblings = any(listed_part and other and listed_part != other for listed_part, other in parts)
    return not are_siblings and (listed_epithets <= epithets or epithets <= listed_epithets)


def authors_differ(first_name: Name, other: Name) -> bool:
    """Whether two equal names were surely published by different people, and so for different plants."""
    first, second = (re.findall(r"([^\W\d_]+)\.?(?=[\s,)]|$)", name.authors.casefold()) for name in (first_name, other))
    return bool(first and second) and not any(a.startswith(b) or b.startswith(a) for a in first for b in second)


class Admission:
    """The plants that some names admit."""

    def __init__(self, names: Iterable[str]) -> None:
        self._same = NameLookup[bool]()
        self._kin: dict[tuple[str, str] | None, list[Name]] = defaultdict(list)
        for name in (alternative for listed in names for alternative in (listed, *alternatives(listed))):
            self._same.add(name, True)
            self._kin[kinship(parse_name(name))].append(parse_name(name))
        self._kin.pop(None, None)

    def __contains__(self, name: str) -> bool:
        plant = parse_name(name)
        return bool(self._same.all(name)) or any(admits(listed, plant) for listed in self._kin.get(kinship(plant), ()))
