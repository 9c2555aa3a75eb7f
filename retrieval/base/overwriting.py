"""A user's file is replaced only if it is an earlier output of the same kind that nobody has edited since."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from retrieval.base.errors import RetrievalError
from retrieval.base.files import remove_abandoned, replacing

# A line for each output written to a folder. It lies in that folder, so that it moves with it.
RECEIPTS = ".retrieval-outputs"


@dataclass(frozen=True)
class Output:
    path: Path
    kind: str  # as a message names it, such as "vegan matrix"
    force: bool = False

    def check(self) -> None:
        """Call it before the work too, so that hours are not lost to a slip in a file's name."""
        check_writable(self.path)
        if not self.force and self.path.exists() and self.path.stat().st_size and not self._is_ours():
            raise RetrievalError(
                f"{self.path} already exists, and is not an unedited {self.kind} from an earlier run.",
                terminal_advice="Choose another name, or add --force to replace it.",
            )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        self.check()
        target = self.path.resolve()
        remove_abandoned(target.parent)
        with replacing(target) as partial:
            yield partial
            with suppress(OSError), target.with_name(RECEIPTS).open("a", encoding="ascii") as receipts:
                receipts.write(f"{self._receipt(partial)}\n")

    def write(self, content: bytes) -> None:
        with self.writing() as partial:
            partial.write_bytes(content)

    def _is_ours(self) -> bool:
        receipts = self.path.resolve().with_name(RECEIPTS)
        return receipts.is_file() and self._receipt(self.path).encode() in receipts.read_bytes()

    def _receipt(self, content: Path) -> str:
        with content.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256")
        digest.update(os.fsencode(f"{self.kind}/{self.path.resolve().name}"))
        return digest.hexdigest()[:32]


def check_writable(path: Path) -> None:
    nearest = next(place for place in (path, *path.absolute().parents) if place.exists())
    if (nearest == path) == nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise RetrievalError(f"{path} can't be written.")
