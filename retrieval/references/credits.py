"""The table of credits that `fetch` leaves beside its species folders."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.references.metadata import LABELS, MetadataTaxon, open_metadata
from retrieval.references.worktables import Worktables

CREDITS = "credits.csv"
_CREDITED = pa.schema([("collection", pa.string()), ("name", pa.string()), ("line", pa.int64())])


def load_credits(tables: Worktables, folders: Iterable[str]) -> dict[str, MetadataTaxon]:
    """Add the credits beside these folders to `labels`. Returns the species that they give each folder.

    The table `credited` finds a line by its collection and file name, so a photo that is moved to
    another species' folder keeps its credit. People weed these folders, so a row may have no photo.
    """
    tables.load("credited", _CREDITED, [])
    taxa = defaultdict(set)
    count = 0
    for collection in sorted({folder.rpartition("/")[0] for folder in folders}):
        rows, taxon_of = _read(Path(f"{collection}/{CREDITS}"))
        lines: dict[str, int | None] = {}
        for line, (images, taxon) in enumerate(zip(*rows.select(["image", "taxon"]).to_pydict().values(), strict=True)):
            folder, _, name = "".join(images[:1]).replace("\\", "/").rpartition("/")
            taxa[f"{collection}/{folder}"].add(taxon_of[taxon])
            lines[f"{folder}/{name}"] = count + line
            lines[name] = None if name in lines else count + line  # one name in two folders tells nothing
        if lines:
            numbered = rows.set_column(0, "line", pa.array(range(count, count + len(rows)), pa.int64()))
            tables.insert("labels", [numbered])
            columns = [[collection] * len(lines), list(lines), list(lines.values())]
            tables.insert("credited", [pa.table(columns, schema=_CREDITED)])
            count += len(rows)
    return {folder: taxon for folder, (taxon, *others) in taxa.items() if taxon.name and not others}


def _read(path: Path) -> tuple[pa.Table, list[MetadataTaxon]]:
    try:
        if path.is_file():
            with open_metadata(path) as metadata:
                return pa.Table.from_batches(list(metadata.batches()), LABELS), metadata.taxa
    except RetrievalError as error:
        log.warning("The credits were left out. %s", error)
    return LABELS.empty_table(), []
