"""The errors that users see: one message, no traceback."""

from dataclasses import dataclass
from typing import Self


class Advised(str):
    """A notice that ends in advice which only a terminal can follow. A page shows its `cause` alone."""

    __slots__ = ("cause", "terminal_advice")
    cause: str
    terminal_advice: str

    def __new__(cls, cause: str, *, terminal_advice: str = "") -> Self:
        text = super().__new__(cls, f"{cause} {terminal_advice}" if terminal_advice else cause)
        text.cause, text.terminal_advice = cause, terminal_advice
        return text


class RetrievalError(Exception):
    """A fault in the input or the surroundings. The message says what to do about it.

    Options and commands belong in `terminal_advice`, which `str` appends and a page leaves out.
    """

    def __init__(self, cause: str, *, terminal_advice: str = "") -> None:
        super().__init__(f"{cause} {terminal_advice}" if terminal_advice else cause)
        self.cause = cause


class PhotoError(RetrievalError):
    """One photo can't be used. A run goes on without it."""


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


def list_skipped(skipped: list[Skipped], most: int = 20) -> Advised:
    """Advice for the terminal that several reasons share is given once, at the end."""
    reasons = [one.reason if isinstance(one.reason, Advised) else Advised(one.reason) for one in skipped[:most]]
    lines = [f"  {item.path}: {reason.cause}" for item, reason in zip(skipped, reasons, strict=False)]
    if len(skipped) > most:
        lines.append(f"  and {len(skipped) - most:,} more")
    advice = dict.fromkeys(f"\n{reason.terminal_advice}" for reason in reasons if reason.terminal_advice)
    return Advised("\n".join(lines), terminal_advice="".join(advice))


def nothing_usable(skipped: list[Skipped]) -> RetrievalError:
    if skipped:
        listed = list_skipped(skipped)
        return RetrievalError(
            f"No usable photo: 0 read, {len(skipped):,} skipped.\n{listed.cause}",
            terminal_advice=listed.terminal_advice,
        )
    return RetrievalError("No photos were found. JPEG, PNG, HEIC, WebP, TIFF, AVIF, BMP and GIF files are read.")
