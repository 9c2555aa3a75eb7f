"""Recipes as earlier releases wrote them, in files and inside surveys."""

from typing import Any

_MOVED_TO_COVER = ("green", "purple", "softness", "reach")
_GONE_FROM_LEARN = ("colour_weight", "penalty", "point_ease", "shift", "trust", "style", "bar", "likeness_weight")


def upgraded_recipe(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 0.4 had one stage for marks, `learn`, and most of its settings belonged to rules that have gone."""
    learn, cover = fields.get("learn"), fields.get("cover", {})
    if not (isinstance(learn, dict) and isinstance(cover, dict)):
        return fields
    moved = {key: value for key, value in learn.items() if key in _MOVED_TO_COVER}
    kept = {key: value for key, value in learn.items() if key not in (*_MOVED_TO_COVER, *_GONE_FROM_LEARN)}
    return fields | {"learn": kept, "cover": moved | cover}


def upgraded_scorer(fields: object) -> object:
    """The combined scorer of version 0.3 had the settings of two rules that the recogniser has replaced."""
    if isinstance(fields, dict):
        return {key: value for key, value in fields.items() if key not in ("agreement", "marks")}
    return fields
