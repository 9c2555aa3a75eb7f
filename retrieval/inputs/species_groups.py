"""A column of the checklist that puts species in groups, such as grass, forb and legume."""

from pathlib import Path

from retrieval.inputs.cells import is_blank
from retrieval.inputs.checklist_file import NAME_HEADINGS
from retrieval.inputs.tables import open_table, read_rows


def other_columns(checklist: Path) -> list[str]:
    with open_table(checklist, {"name": NAME_HEADINGS}, [("name",)]) as table:
        return list(table.unread)


def read_groups(checklist: Path, column: str) -> dict[str, str]:
    """Each name's group. Groups that differ only in case are one."""
    rows = read_rows(checklist, {"group": (column,), "name": NAME_HEADINGS}, [("name", "group")])
    groups, spellings = {}, dict[str, str]()
    for cells in (row.cells for row in rows):
        if not is_blank(cells["group"]):
            groups[cells["name"]] = spellings.setdefault(cells["group"].casefold(), cells["group"])
    return groups
