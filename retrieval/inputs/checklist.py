"""Matching a regional species list, with its synonyms, to an index's species."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

from retrieval.base.errors import Advised, RetrievalError
from retrieval.inputs.admission import admits, authors_differ, kinship
from retrieval.inputs.checklist_file import ChecklistEntry, ChecklistFile, read_checklist_file
from retrieval.inputs.name_lookup import NameLookup
from retrieval.inputs.names import NearNames, alternatives, name_key, parse_name
from retrieval.inputs.tables import csv_bytes

_MOST_SUGGESTIONS = 50
_REPORT_COLUMNS = ("listed_name", "accepted_name", "match", "index_species", "exported_as", "near_matches")
# How a listed name meets the index. Only the first three say that the two are one taxon.
SAME, SYNONYM, COMMON_NAME = "same name", "synonym", "common name"
ADMITS, MISAPPLIED, HOMONYM, NO_REFERENCES = "admits", "misapplied", "other authors", "no references"
_OTHER_PLANTS = (MISAPPLIED, HOMONYM)


class SpeciesLike(Protocol):
    code: int
    name: str

    @property
    def labels(self) -> list[str]: ...


class MatchedName(NamedTuple):
    listed: str
    accepted: str
    kind: str
    species: list[str]  # the index's names


@dataclass
class Checklist:
    codes: set[int] = field(default_factory=set)
    matched: list[str] = field(default_factory=list)
    synonyms: dict[str, str] = field(default_factory=dict)  # the list's name, and the index's
    admitted: dict[str, str] = field(default_factory=dict)  # the same, where one is a part of the other
    missing: dict[str, list[str]] = field(default_factory=dict)  # names with no references, and near matches
    aliases: dict[str, str] = field(default_factory=dict)  # every other name on the list for an index's species
    accepted: dict[str, str] = field(default_factory=dict)  # the index's name, and the list's accepted one
    unclear: dict[str, list[str]] = field(default_factory=dict)  # the index's name, and several accepted ones
    unlisted: list[str] = field(default_factory=list)  # the index's species that the list leaves out
    rows: list[MatchedName] = field(default_factory=list)
    heading: str = ""  # of the column that gave the names

    def summary(self, most: int = 20) -> str:
        admitted = f"{len(self.admitted):,} matched at another rank, " if self.admitted else ""
        counts = (
            f"Checklist: {len(self.matched):,} matched, {len(self.synonyms):,} matched through a synonym, "
            f"{admitted}{len(self.missing):,} with no references."
        )
        groups = [
            [f"synonym: {listed} is {known} in the index" for listed, known in self.synonyms.items()],
            [f"another rank: {listed} admits {known}" for listed, known in self.admitted.items()],
            [f"not renamed: {known} may be {' or '.join(names)}" for known, names in self.unclear.items()],
            [
                f"kept apart: {row.listed} ({row.kind}) is not the index's {row.species[0]}"
                for row in self.rows
                if row.kind in _OTHER_PLANTS and row.species
            ],
            [
                f"no references: {name}" + (f" (near: {'; '.join(near)})" if near else "")
                for name, near in sorted(self.missing.items(), key=lambda item: not item[1])
            ],
        ]
        lines = [line for group in groups for line in group[:most]]
        if max(map(len, groups)) <= most:
            return "\n  ".join([counts, *lines])
        return Advised(
            "\n  ".join([counts, *lines, "..."]),
            terminal_advice="`query --checklist-report FILE.csv` writes the whole match.",
        )

    def report(self) -> bytes:
        """The whole match as CSV: every listed name, and then the index's species that the list leaves out."""
        near = NearNames([*self.unlisted, *(name for row in self.rows for name in row.species)])
        rows, missing = [_REPORT_COLUMNS], set(map(name_key, self.missing))
        for listed, accepted, kind, species in self.rows:
            exported = [] if kind in _OTHER_PLANTS else [self.accepted.get(name, name) for name in species]
            suggestions = near(listed) if kind == NO_REFERENCES and listed in self.missing else []
            if kind == NO_REFERENCES and name_key(accepted) not in missing:
                kind = "matched under another name"
            rows.append((listed, accepted, kind, "; ".join(species), "; ".join(exported), "; ".join(suggestions)))
        return csv_bytes([*rows, *(("", "", "not on the list", name, "", "") for name in self.unlisted)])

    def require_a_match(self, path: Path) -> None:
        if not self.rows:
            raise RetrievalError(f"{path} lists no names.")
        if not self.codes:
            read = f" Names were read from the column {self.heading!r}." if self.heading else ""
            raise RetrievalError(
                f"No name in {path} matches a species in the index.{read} If they are in another column, rename "
                f"its heading to 'species'.\n{self.summary()}"
            )


def read_checklist(path: Path, species: Iterable[SpeciesLike]) -> Checklist:
    checklist = match_checklist(path, species)
    checklist.require_a_match(path)
    return checklist


def match_checklist(path: Path, species: Iterable[SpeciesLike]) -> Checklist:
    """The match, even if it is empty."""
    return match_entries(read_checklist_file(path), species)


def match_entries(file: ChecklistFile, species: Iterable[SpeciesLike]) -> Checklist:
    entries, heading = file
    known = _KnownSpecies(species)
    checklist = Checklist(heading=heading)
    for entry in entries:
        for kind, found in known.matches(entry).items():
            checklist.rows.append(MatchedName(entry.name, entry.accepted, kind, [match.name for match in found]))
            checklist.codes.update(match.code for match in found if kind not in _OTHER_PLANTS)
    checklist.unlisted = sorted(indexed.name for indexed in known.species if indexed.code not in checklist.codes)
    _sort_taxa(checklist, NearNames(indexed.name for indexed in known.species))
    _choose_exported_names(checklist)
    checklist.aliases = _aliases(checklist, entries, known)
    return checklist


class _KnownSpecies:
    def __init__(self, species: Iterable[SpeciesLike]) -> None:
        self.species = list(species)
        self.labels = NameLookup((label, known) for known in self.species for label in known.labels)
        self._kin = defaultdict(list)
        for indexed in self.species:
            for parsed in map(parse_name, indexed.labels):
                if kin := kinship(parsed):
                    self._kin[kin].append((parsed, indexed))

    def matches(self, entry: ChecklistEntry) -> dict[str, list[SpeciesLike]]:
        """The species that an entry meets, by the kind of match."""
        name = entry.parsed
        if name.is_misapplied and not entry.is_accepted:
            return {
                MISAPPLIED: list({species.code: species for _, species in self._kin[name.genus, name.epithet]}.values())
            }
        # A column of authors may have narrowed or widened a synonym, and then the bare name is not meant.
        same = self.labels.all(entry.name) if entry.is_accepted or name.key == name_key(entry.name) else {}
        if same and not entry.is_accepted and all(authors_differ(name, parse_name(label)) for label in same):
            return {HOMONYM: list({species.code: species for species in same.values()}.values())}
        ways = {
            SAME if entry.is_accepted else SYNONYM: list(same.values()),
            COMMON_NAME: [species for label in entry.other_labels for species in self.labels.all(label).values()],
            ADMITS: self._admitted(entry),
        }
        matches, seen = defaultdict(list), set()
        for kind, found in ways.items():
            for match in found:
                if match.code not in seen:
                    seen.add(match.code)
                    matches[kind].append(match)
        return matches or {NO_REFERENCES: []}

    def _admitted(self, entry: ChecklistEntry) -> list[SpeciesLike]:
        if entry.is_accepted and (names := alternatives(entry.name)):
            return [
                species
                for name in names
                for species in self._admitted(entry._replace(name=name, parsed=parse_name(name)))
            ]
        # That `Festuca ovina var. glauca` is now another species says nothing of Festuca ovina.
        is_part = any(epithet != entry.parsed.epithet for _, epithet in entry.parsed.infraspecific)
        if (is_part and not entry.is_accepted) or not (kin := kinship(entry.parsed)):
            return []
        return [species for parsed, species in self._kin.get(kin, ()) if admits(entry.parsed, parsed)]


def _sort_taxa(checklist: Checklist, near: NearNames) -> None:
    """Put each of the list's accepted names under its best kind of match."""
    taxa: dict[str, list[MatchedName]] = defaultdict(list)
    for row in checklist.rows:
        taxa[name_key(row.accepted)].append(row)
    for rows in taxa.values():
        name, found = rows[0].accepted, {row.kind: row.species for row in reversed(rows)}
        own_names = NameLookup((known, known) for known in found.get(SAME, ()))
        if own_names.all(name) or (SAME in found and name.isdigit()):
            checklist.matched.append(name)
        elif known := found.get(SAME) or found.get(SYNONYM) or found.get(COMMON_NAME):
            checklist.synonyms[name] = known[0]
        elif ADMITS in found:
            checklist.admitted[name] = found[ADMITS][0]
        else:
            labels = dict.fromkeys([name, *(row.listed for row in rows if row.kind == NO_REFERENCES)])
            most = 3 if len(checklist.missing) < _MOST_SUGGESTIONS else 0
            checklist.missing[name] = list(
                dict.fromkeys(suggestion for label in islice(labels, most) for suggestion in near(label))
            )


def _choose_exported_names(checklist: Checklist) -> None:
    """A species takes the list's name only if the list does not accept its own, and gives it exactly one other."""
    offered: dict[str, dict[str, str]] = defaultdict(dict)
    kept = set()
    for row in checklist.rows:
        for known in row.species:
            if row.kind == SAME or (row.kind == ADMITS and _is_a_sense_of(row.accepted, known)):
                kept.add(known)
            elif row.kind in (SYNONYM, COMMON_NAME):
                offered[known].setdefault(name_key(row.accepted), row.accepted)
    for known, by_key in offered.items():
        # A species and its subspecies often share a common name.
        names = [name for key, name in by_key.items() if _species_key(name) not in by_key.keys() - {key}]
        if known not in kept and len(names) == 1:
            checklist.accepted[known] = names[0]
        elif known not in kept:
            checklist.unclear[known] = names


def _is_a_sense_of(listed: str, known: str) -> bool:
    parsed = parse_name(listed)
    return parsed.qualifier in ("sl", "sstr") and replace(parsed, qualifier="").key == name_key(known)


def _species_key(name: str) -> str:
    return replace(parse_name(name), infraspecific=()).key


def _aliases(checklist: Checklist, entries: list[ChecklistEntry], known: _KnownSpecies) -> dict[str, str]:
    """The list's names that the index lacks, where they can mean only one of its species."""
    species = {name_key(accepted): name for name, accepted in checklist.accepted.items()}
    species |= {name_key(row.accepted): row.species[0] for row in checklist.rows if row.kind == SAME}
    labels = [
        (label, name_key(entry.accepted))
        for entry in entries
        if entry.is_accepted or not entry.parsed.is_misapplied
        for label in (entry.name, *entry.other_labels)
    ]
    meanings = defaultdict(set)
    for label, taxon in labels:
        meanings[name_key(label)].add(taxon)
    return {
        label: species[taxon]
        for label, taxon in labels
        if taxon in species and len(meanings[name_key(label)]) == 1 and not known.labels.all(label)
    }
