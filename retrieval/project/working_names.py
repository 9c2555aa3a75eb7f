"""The names that stand in for plants which a person can't name yet."""

import re

WORKING_NAME = "Unknown plant {}"
_PATTERN = re.compile(WORKING_NAME.format("([0-9]+)"))


def working_number(name: str) -> int | None:
    """None unless it is a working name."""
    match = _PATTERN.fullmatch(name)
    return int(match[1]) if match else None
