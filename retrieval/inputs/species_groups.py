"""A column of the checklist that puts species in groups, such as grass, forb and legume."""

from collections.abc import Iterable
from pathlib import Path

from retrieval.inputs.cells import is_blank
from retrieval.inputs.checklist import ADMITS, COMMON_NAME, SAME, SYNONYM, SpeciesLike, match_entries
from retrieval.inputs.checklist_file import NAME_HEADINGS, read_checklist_file
from retrieval.inputs.tables import open_table

_CLOSEST_FIRST = (SAME, SYNONYM, COMMON_NAME, ADMITS)


def other_columns(checklist: Path) -> list[str]:
    with open_table(checklist, {"name": NAME_HEADINGS}, [("name",)]) as table:
        return list(table.unread)


def read_groups(checklist: Path, column: str, species: Iterable[SpeciesLike]) -> dict[str, str]:
    """Each species' group, from the row that a query matches to it. Groups that differ only in case are one."""
    by_line, spellings = {}, dict[str, str]()
    with open_table(checklist, {"group": (column,)}, [("group",)]) as table:
        for line, cells in table.records():
            if not is_blank(group := " ".join(cells["group"].split())):
                by_line[line] = spellings.setdefault(group.casefold(), group)
    file = read_checklist_file(checklist, report_columns=False)
    listed = {entry.name: by_line[entry.line] for entry in file.entries if entry.line in by_line}
    matches, groups = match_entries(file, species).rows, dict[str, str]()
    for kind in _CLOSEST_FIRST:
        for match in matches:
            if match.kind == kind and (found := listed.get(match.accepted) or listed.get(match.listed)):
                groups = dict.fromkeys(match.species, found) | groups
    return groups
