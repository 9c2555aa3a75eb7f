"""Reading a species list: its names, and which of them are synonyms of which."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from retrieval.base.errors import RetrievalError
from retrieval.inputs.cells import is_blank, whole_number
from retrieval.inputs.name_parser import Name
from retrieval.inputs.names import alternatives, genus_of, join_genus, parse_name, tidy_name, with_genus_of
from retrieval.inputs.tables import SPECIES_HEADINGS, open_table

# Headings of Turboveg, GermanSL, TAXREF, USDA PLANTS, Kew's WCVP, GBIF and Darwin Core stand beside the plain ones.
NAME_HEADINGS = (
    "species",
    "abbreviat",
    "lb_nom",
    *SPECIES_HEADINGS,
    "name",
    "species list",
    "checklist",
    "nom_complet",
)
_COLUMNS = {
    "name": NAME_HEADINGS,
    "whole_name": ("taxon name", "scientific name"),
    "id": ("species_id",),
    "genus": ("genus",),
    "authors": (
        "author",
        "authors",
        "authority",
        "author name",
        "lb_auteur",
        "scientific name authorship",
        "taxon authors",
    ),
    "common": ("nativename", "common name", "vernacular name", "state common name", "national common name"),
    "several_common": ("nom_vern",),
    "accepted": (
        "accepted name",
        "accepted name usage",
        "accepted scientific name",
        "synonym of",
        "valid name",
        "taxon concept",
    ),
    "synonyms": ("synonyms", "synonym"),
    "status": ("taxonomic status", "taxon status"),
    "number": ("species_nr", "cd_nom", "taxon id", "plant_name_id", "taxon usage id"),
    "valid_number": ("valid_nr", "cd_ref", "accepted name usage id", "accepted_plant_name_id", "taxon concept id"),
    "valid_whole_name": ("nom_valide",),
    "symbol": ("symbol", "accepted symbol"),
    "synonym_symbol": ("synonym symbol",),
}
_NEEDS = [("name",), ("id",), ("accepted",), ("common",)]
_LINKS = {"accepted", "valid_number", "valid_whole_name", "symbol"}
_LONGEST_CHAIN = 10
# With no `auct.` or `non`, it only cites the flora that was followed.
_SENSU = re.compile(r"(?i)\bsensu (?!(lat|str|ampl|auct)|[ls]\.)(?!.*\b(non|nec)\b).*")


class ChecklistEntry(NamedTuple):
    """A name on the list."""

    name: str
    parsed: Name  # with what a column of authors or of status adds
    accepted: str  # the name itself, or the one that it is a synonym of
    is_accepted: bool
    other_labels: tuple[str, ...] = ()  # common names
    line: int | None = None  # of its row in the table


class ChecklistFile(NamedTuple):
    entries: list[ChecklistEntry]
    heading: str  # of the column that gave the names; empty where the list has no header


def read_checklist_file(path: Path, report_columns: bool = True) -> ChecklistFile:
    with open_table(path, _COLUMNS, _NEEDS, headless="name") as table:
        if report_columns:
            table.report_columns()
        rows, lines = [], []
        for line, cells in table.records():
            lines.append(line)
            rows.append(row := defaultdict(str, {column: cell for column, cell in cells.items() if not is_blank(cell)}))
            if _LINKS.isdisjoint(table.columns) and (column := _calls_it_a_synonym(row)):
                raise RetrievalError(
                    f"{table.where(line)}: {table.headings[column]!r} says that this name is a synonym, but no column "
                    "says of what. Add a column `accepted name`, or delete the synonyms' rows."
                )
        heading = next((table.headings[column] for (column,) in _NEEDS if column in table.headings), "")
    for row in rows:
        row["name"], equated = _equated(tidy_name(_name_in(row)))
        row["synonyms"] = ";".join([row["synonyms"], *equated])
        if row["symbol"]:  # USDA files a synonym under the accepted name's symbol
            row["number"], row["valid_number"] = row["synonym_symbol"] or row["symbol"], row["symbol"]
    by_number = {_number_key(row["number"]): row for row in rows if row["number"] and row["name"]}
    entries = [
        entry._replace(line=line)
        for line, row in zip(lines, rows, strict=True)
        if row["name"]
        for entry in _entries(row, _accepted_name(row, by_number))
    ]
    # An accepted name need not have a row of its own.
    listed = {entry.parsed.key for entry in entries if entry.is_accepted} | {""}
    for name in dict.fromkeys(entry.accepted for entry in entries if not entry.is_accepted):
        if parse_name(name).key not in listed:
            entries.append(ChecklistEntry(name, parse_name(name), name, True))
    return ChecklistFile(entries, heading)


def _calls_it_a_synonym(row: dict[str, str]) -> str:
    """The column that does, or ""."""
    if row["synonyms"].casefold() in ("true", "t", "yes", "1", "wahr"):
        return "synonyms"
    return "status" if "synonym" in row["status"].casefold() else ""


def _equated(cell: str) -> tuple[str, list[str]]:
    """The name to use of `A = B`, and the others. That is the first, unless it only gives a hybrid's parents."""
    first, *others = (part.strip() for part in re.sub(r"[(\[] ?(=.*)[)\]]$", r"\1", cell).split("="))
    if not (others and genus_of(first)):
        return cell, []
    names = [first, *(with_genus_of(first, other) for other in others if other)]
    name, *rest = sorted(names, key=lambda name: bool(parse_name(name).crossed_with))
    return name, rest


def _number_key(cell: str) -> str:
    """A spreadsheet may write 1002 as 1002.0 in one column and as 1.002E+03 in the other."""
    return f"{float(cell):.15g}" if re.fullmatch(r"\d{1,15}|\d\.\d+[eE]\+?\d\d?", cell) else whole_number(cell)


def _name_in(row: dict[str, str]) -> str:
    joined = join_genus(row["genus"], row["name"])
    if joined != row["name"] or not joined:
        joined = row["whole_name"] or joined
    return joined or whole_number(row["id"]) or row["accepted"] or row["common"] or row["synonyms"]


def _accepted_name(row: dict[str, str], by_number: Mapping[str, dict[str, str]]) -> str:
    for _ in range(_LONGEST_CHAIN):
        valid = by_number.get(_number_key(row["valid_number"]))
        if valid is row:
            return row["name"]
        if valid is None:
            break
        row = valid
    return tidy_name(row["accepted"] or row["valid_whole_name"]) or row["name"]


def _entries(row: dict[str, str], accepted: str) -> list[ChecklistEntry]:
    parsed = parse_name(row["name"])
    is_accepted = parsed.key == parse_name(accepted).key
    if is_accepted and parsed.genus:
        row = row | {column: _SENSU.sub("", row[column]).strip() for column in ("name", "authors")}
        parsed, accepted = parse_name(row["name"]), row["name"]
    if row["authors"] and parsed.genus:
        # A column of authors also holds `auct.` and `s. l.`.
        added = parse_name(f"Planta exempli {row['authors']}")
        is_misapplied = parsed.is_misapplied or added.is_misapplied
        parsed = replace(parsed, authors=parsed.authors or added.authors, is_misapplied=is_misapplied)
        if not is_accepted:
            parsed = replace(parsed, qualifier=parsed.qualifier or added.qualifier)
    if "misapplied" in row["status"].lower():
        parsed = replace(parsed, is_misapplied=True)
    common = [row["common"], *row["several_common"].split(",")]
    others = tuple(label for label in map(tidy_name, common) if label and label != row["name"])
    # Turboveg's SYNONYM column only says true or false.
    synonyms = [name for name in map(tidy_name, re.split(r"[;|\n]", row["synonyms"])) if genus_of(name)]
    return [
        ChecklistEntry(row["name"], parsed, row["name"] if is_accepted else accepted, is_accepted, others),
        *(ChecklistEntry(name, parse_name(name), accepted, False) for name in synonyms),
    ]


def listed_taxa(entries: list[ChecklistEntry]) -> dict[str, list[str]]:
    """Each accepted name, with the scientific names that the list gives as true synonyms of it alone."""
    spellings = {parse_name(entry.name).key: entry.name for entry in reversed(entries) if entry.is_accepted}
    meanings = defaultdict(set)
    for entry in entries:
        meanings[entry.parsed.key].add(parse_name(entry.accepted).key)
    taxa: dict[str, list[str]] = {}
    for entry in entries:
        synonyms = taxa.setdefault(spellings.get(parse_name(entry.accepted).key, entry.accepted), [])
        is_sure = entry.parsed.genus and not entry.parsed.is_misapplied and len(meanings[entry.parsed.key]) == 1
        if is_sure and not entry.is_accepted and entry.name not in synonyms:
            synonyms.append(entry.name)
    return {alternative: synonyms for name, synonyms in taxa.items() for alternative in alternatives(name) or [name]}
