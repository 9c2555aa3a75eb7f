"""The species table: which names and ids mean which species."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from retrieval.base.errors import RetrievalError
from retrieval.inputs.name_lookup import NameLookup
from retrieval.inputs.names import best_spelling, genus_of, name_key, near_matches, tidy_name

_SCHEMA = pa.schema(
    [
        ("code", pa.int32()),
        *((name, pa.string()) for name in ("name", "id", "genus", "family")),
        *((name, pa.list_(pa.string())) for name in ("synonyms", "decided_synonyms")),
        *((name, pa.bool_()) for name in ("background", "in_head", "renamed", "removed")),
        ("photos", pa.int64()),
    ]
)


@dataclass
class Species:
    code: int  # what segments call it, so that a rename rewrites none of them
    name: str
    id: str = ""
    genus: str = ""
    family: str = ""
    synonyms: list[str] = field(default_factory=list)
    background: bool = False  # soil, litter or the like, which competes with species and is never reported
    in_head: bool = False  # the model's classifier has a row for it
    renamed: bool = False  # a person chose its name, so no input changes it
    removed: bool = False  # remembered, so that running a build again does not bring it back
    photos: int = 0  # its references, marks included
    decided_synonyms: list[str] = field(default_factory=list)  # those that come from a project's decisions

    @property
    def undecided_synonyms(self) -> list[str]:
        """Those that were made in the index itself."""
        return list((Counter(self.synonyms) - Counter(self.decided_synonyms)).elements()) if self.synonyms else []

    @property
    def present(self) -> bool:
        """Whether the index can still recognise it."""
        return self.photos > 0 or (self.in_head and not self.removed)

    @property
    def labels(self) -> list[str]:
        """Every text that means this species."""
        return [label for label in (self.name, self.id, *self.synonyms) if label]


class SpeciesTable:
    def __init__(self, species: Iterable[Species] = ()) -> None:
        self._by_code = {entry.code: entry for entry in species}
        self._next_code = max(self._by_code, default=-1) + 1

    @classmethod
    def from_arrow(cls, table: pa.Table) -> "SpeciesTable":
        return cls(Species(**row) for row in table.to_pylist())

    def to_arrow(self) -> pa.Table:
        return pa.Table.from_pylist([vars(species) for species in self], _SCHEMA)

    def __iter__(self) -> Iterator[Species]:
        return iter(self._by_code.values())

    def __getitem__(self, code: int) -> Species:
        return self._by_code[code]

    def present(self) -> list[Species]:
        """By name, so that ties never depend on the order in which species were added."""
        return sorted((species for species in self if species.present), key=lambda species: species.name)

    @cached_property
    def _labels(self) -> NameLookup[Species]:
        return NameLookup((label, species) for species in self for label in species.labels)

    def find(self, label: str) -> Species | None:
        """By name, earlier name or id, however it is spelt."""
        return self._labels.closest(label)

    def _register(self, species: Species) -> None:
        for label in species.labels:
            self._labels.add(label, species)

    def require(self, label: str) -> Species:
        """As `find`, but an unknown or removed species is an error."""
        species = self.find(label)
        if species is None or not species.present:
            near = near_matches(label, (other.name for other in self if other.present))
            hint = f" Did you mean {' or '.join(near)}?" if near else ""
            raise RetrievalError(
                f"The index has no species {label!r}.{hint}",
                terminal_advice="" if near else "`retrieval info --species` lists them.",
            )
        return species

    def enter(self, name: str, id: str = "", genus: str = "", family: str = "") -> Species:
        """Find or create a species, and fill in what was not known about it."""
        by_name = self.find(name if tidy_name(name) else id)
        name = tidy_name(name) or id
        id = id or (name if name.isdigit() else "")
        by_id = self.find(id) if id else None
        if by_id and by_name is not by_id and not name.isdigit() and not by_id.name.isdigit():
            # Tables number their species independently, so an equal id is no proof of one species.
            raise RetrievalError(
                f"The id {id} is given to both {by_id.name!r} and {name!r}. If they are one species, "
                "rename the first; if not, change the id in the table."
            )
        species = by_id or by_name
        if species is None:
            species = self._by_code[self._next_code] = Species(self._next_code, name)
            self._next_code += 1
        elif not species.renamed and name != tidy_name(species.name) and (by_name is species or by_name is None):
            species.name = best_spelling([species.name, name])
        if id and species.id and id not in species.labels:
            species.synonyms.append(id)
        species.id = species.id or id
        if genus and not species.renamed:
            species.genus = genus
        species.genus = species.genus or genus_of(species.name)
        species.family = family or species.family
        self._register(species)
        return species

    def rename(self, species: Species, name: str) -> None:
        if name_key(name) != name_key(species.name):
            species.synonyms.append(species.name)
        species.genus = genus_of(name) or species.genus
        species.name, species.renamed = tidy_name(name), True
        self._register(species)

    def absorb(self, species: Species, other: Species) -> None:
        """`other` stops existing, and its names and id now mean `species`."""
        species.id = species.id or other.id
        species.in_head |= other.in_head
        species.synonyms += [label for label in other.labels if label not in species.labels]
        species.decided_synonyms += other.decided_synonyms
        del self._by_code[other.code]
        vars(self).pop("_labels", None)

    def put_back(self, earlier: Iterable[Species]) -> None:
        """These take the places of the species that have their codes now."""
        self._by_code |= {species.code: species for species in earlier}
        vars(self).pop("_labels", None)

    def reserve(self, codes: Iterable[int]) -> None:
        """No new species gets one of these codes."""
        self._next_code = max([self._next_code, *(code + 1 for code in codes)])

    def add_synonyms(self, species: Species, labels: Iterable[str]) -> None:
        """Labels that already mean a species keep their meaning."""
        for label in labels:
            if self.find(label) is None:
                species.synonyms.append(label)
                self._register(species)
