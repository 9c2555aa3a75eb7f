"""The names that stand in for plants which a person can't name yet."""

import re

_PATTERN = re.compile(r"Unknown plant ([0-9]+)( of .+)?")


def working_name(number: int, reviewer: str) -> str:
    """Colleagues who work apart must not give two plants one name."""
    return f"Unknown plant {number} of {reviewer}" if reviewer else f"Unknown plant {number}"


def working_number(name: str) -> int | None:
    """None unless it is a working name."""
    match = _PATTERN.fullmatch(name)
    return int(match[1]) if match else None
