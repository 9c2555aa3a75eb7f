"""A table that says what each code of a points file means."""

from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.inputs import tables
from retrieval.inputs.labels import Kind, Meaning, label_key

_COLUMNS = {
    "code": ("code", "label", "label code"),
    "kind": ("kind", "type"),
    "name": ("name", *tables.SPECIES_HEADINGS),
}
_KINDS: dict[str, Kind] = {"plant": "plant", "species": "plant", "ground": "ground", "background": "ground"}
_KINDS |= {"no answer": "no answer", "can't tell": "no answer"}


def read_code_table(path: Path) -> dict[str, Meaning]:
    """By code. A row with no kind and no name is one that nobody has filled in yet."""
    meanings: dict[str, Meaning] = {}
    by_key: dict[str, Meaning] = {}
    for row in tables.read_rows(path, _COLUMNS, [("code", "kind")]):
        code, kind, name = (row.cells[column] for column in _COLUMNS)
        if not (kind or name):
            continue
        if not code:
            raise RetrievalError(f"{row.where}: the code is missing.")
        meanings[code] = Meaning(kind_named(kind, row.where), name)
        if by_key.setdefault(label_key(code), meanings[code]) != meanings[code]:
            raise RetrievalError(f"{row.where}: {code} has an earlier row with another meaning.")
    return meanings


def kind_named(text: str, where: str) -> Kind:
    if (kind := _KINDS.get(label_key(text))) is None:
        raise RetrievalError(f"{where}: the kind must be plant, ground or no answer, not {text!r}.")
    return kind
