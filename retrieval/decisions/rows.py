"""A decision as the columns of its row: its kind, the fields that all kinds have, and its own as JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter

from retrieval.decisions.kinds import AnyDecision, Decision

COLUMNS = [column.name for column in fields(Decision)]
_BY_KIND: dict[str, type[Decision]] = {kind.kind: kind for kind in get_args(AnyDecision)}


def decision_of(kind: str, texts: Sequence[str], value: Mapping[str, Any]) -> Decision:
    """`texts` are in the order of `COLUMNS`. Raises `ValueError` for what is no decision of that kind."""
    if kind not in _BY_KIND or not isinstance(value, dict):
        raise ValueError(f"no decision of the kind {kind!r}")
    if field := _BY_KIND[kind].whole_value:
        value = {field: value or None}
    return _adapter(kind).validate_python({**value, **dict(zip(COLUMNS, texts, strict=True))})


def value_of(decision: Decision) -> dict[str, Any]:
    """The fields of its own kind that differ from their defaults, ready for JSON."""
    value = _adapter(decision.kind).dump_python(decision, mode="json", exclude=set(COLUMNS))
    if decision.whole_value:
        return value[decision.whole_value] or {}
    return {name: value[name] for name in value if getattr(decision, name) != getattr(type(decision), name, ...)}


def row_of(decision: Decision) -> tuple[str, ...]:
    return decision.kind, *(getattr(decision, column) for column in COLUMNS), json.dumps(value_of(decision))


def as_stored(decision: Decision) -> Decision:
    """As it will be read back, so that nothing is written that could not be."""
    kind, *texts, value = row_of(decision)
    return decision_of(kind, texts, json.loads(value))


@cache
def _adapter(kind: str) -> TypeAdapter[Decision]:
    return TypeAdapter(_BY_KIND[kind])
