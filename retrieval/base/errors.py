"""The errors that users see: one message, no traceback."""

from dataclasses import dataclass
from typing import Literal, Self

# The cases for which a program or a page may have a remedy of its own.
ErrorCode = Literal[
    "refused",  # any other
    "already_answered",
    "model_unavailable",
    "name_taken",
    "others_work",
    "unknown_action",
    "would_replace",  # `force` goes ahead all the same
]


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
    Code that handles one case goes by `code`, and never by the words.
    """

    def __init__(self, cause: str, *, terminal_advice: str = "", code: ErrorCode = "refused") -> None:
        super().__init__(f"{cause} {terminal_advice}" if terminal_advice else cause)
        self.cause, self.code = cause, code


class PhotoError(RetrievalError):
    """One photo can't be used. A run goes on without it."""


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


def list_skipped(skipped: list[Skipped], most: int = 20) -> Advised:
    """Advice for the terminal that several reasons share is given once, at the end."""
    reasons = [item.reason if isinstance(item.reason, Advised) else Advised(item.reason) for item in skipped[:most]]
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
