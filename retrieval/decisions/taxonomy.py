"""What a name in a survey or in a decision means today, after any renames and merges in the index."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace

from retrieval.index.species import SpeciesTable
from retrieval.inputs.labels import NO_ANSWER, Meaning, label_key, usual_meaning
from retrieval.inputs.names import genus_level_name, genus_of, name_key
from retrieval.results.photo import ChecklistMatch


@dataclass(frozen=True)
class Taxon:
    name: str
    species_id: str = ""
    genus: str = ""
    family: str = ""

    @property
    def key(self) -> str:
        return name_key(self.name)

    @property
    def is_genus(self) -> bool:
        return self.name == f"{self.genus} sp."


class Taxonomy:
    def __init__(
        self, species: SpeciesTable, synonyms: Mapping[str, str], checklist: ChecklistMatch | None = None
    ) -> None:
        """`synonyms` are the renames that the survey and its decisions know of, and the index may not."""
        self.species = species
        self.meanings: Mapping[str, Meaning] = {}  # of the codes of points, by `label_key`
        self._point_names: Mapping[str, str] = {}
        self._current: dict[Taxon, Taxon] = {}  # a large survey asks about each name thousands of times
        self._earlier = {name_key(name): earlier for earlier, name in synonyms.items()}
        self.renames = {**synonyms, **{earlier: known.name for known in self.species for earlier in known.synonyms}}
        self._renamed = {name_key(earlier): name for earlier, name in self.renames.items()}
        aliases, accepted = (checklist.aliases, checklist.accepted) if checklist else ({}, {})
        self._aliases = {name_key(alias): name for alias, name in aliases.items()}
        self._accepted = {name_key(self.current(Taxon(name)).name): listed for name, listed in accepted.items()}

    def explains(self, label: str) -> bool:
        """For the label of a point with no name: whether it is known to mean that, and is no unexplained code."""
        return label_key(label) in self.meanings or usual_meaning(label) == NO_ANSWER

    def with_point_labels(self, meanings: Mapping[str, Meaning], spellings: Mapping[str, str]) -> "Taxonomy":
        """Under what the project's codes mean, and with one spelling, by `name_key`, for names that the index lacks."""
        targets = {name_key(meaning.name) for meaning in meanings.values()}
        # The maps that were noted beside the points still say the code.
        explained = {name_key(code): meaning.name for code, meaning in meanings.items() if meaning.name}
        point_names = {key: name for key, name in explained.items() if key not in targets} | dict(spellings)
        if (meanings, point_names) == (self.meanings, self._point_names):
            return self
        changed = copy(self)
        changed.meanings, changed._point_names, changed._current = meanings, point_names, {}
        return changed

    def current(self, taxon: Taxon) -> Taxon:
        """As the index has it now."""
        if taxon not in self._current:
            self._current[taxon] = self._look_up(taxon)
        return self._current[taxon]

    def _look_up(self, taxon: Taxon) -> Taxon:
        name = self._renamed.get(taxon.key) or self._point_names.get(taxon.key, taxon.name)
        known = next(filter(None, map(self.species.find, (taxon.name, name, self._earlier.get(taxon.key, name)))), None)
        if known and known.present:
            return Taxon(known.name, known.id or taxon.species_id, known.genus, known.family or taxon.family)
        return taxon if name == taxon.name else replace(taxon, name=name, genus=genus_of(name) or taxon.genus)

    def renamed(self, name: str) -> str:
        """After the index's renames alone."""
        return self._renamed.get(name_key(name), name)

    def key(self, name: str) -> str:
        return self.current(Taxon(name)).key

    def typed(self, name: str) -> Taxon:
        """The taxon that a person means, who may use any of the checklist's names for it."""
        name = self._aliases.get(name_key(name), name)
        if not self.species.find(name):
            name = genus_level_name(name, {known.genus for known in self.species}) or name
        return self.current(Taxon(name, genus=genus_of(name)))

    def published(self, taxon: Taxon) -> Taxon:
        """Under the checklist's accepted name."""
        taxon = self.current(taxon)
        name = self._accepted.get(taxon.key)
        return replace(taxon, name=name, genus=genus_of(name)) if name and name_key(name) != taxon.key else taxon
