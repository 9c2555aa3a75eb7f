"""Storing vectors as they are made, with commits often enough that a crash loses little."""

import time
from collections.abc import Iterable

from retrieval.base.progress import progress_bar
from retrieval.building.update import IndexUpdate
from retrieval.embedding.embedder import Embedder
from retrieval.index.segments import MAX_ROWS
from retrieval.references.embed import Embedded, Row, as_rows, embed_rows

COMMIT_SECONDS = 20.0
COMMIT_ROWS = MAX_ROWS // 4


def embed_here(embedder: Embedder, update: IndexUpdate, rows: Iterable[Row], count: int) -> None:
    """Embed and store `count` photos in this process, as opposed to on Ray."""
    store_as_they_come(update, embed_rows(rows, embedder, update.accepts), count)


def store_as_they_come(update: IndexUpdate, parts: Iterable[Embedded], count: int) -> None:
    """`count` is the total for the progress bar. On Ctrl-C, what was embedded is committed first."""
    waiting: list[Embedded] = []
    last_commit = time.monotonic()

    def store_waiting() -> None:
        ready = waiting.copy()
        waiting.clear()
        if ready:
            update.store(as_rows(ready))

    try:
        with progress_bar(count, "Embedding", f"{update.report.unit}s") as bar:
            for part in parts:
                waiting.append(part)
                update.report.skipped += part.skipped
                bar.update(part.inputs)
                is_full = sum(len(part.rows) for part in waiting) >= COMMIT_ROWS
                if is_full or time.monotonic() - last_commit >= COMMIT_SECONDS:
                    store_waiting()
                    update.commit()
                    last_commit = time.monotonic()
    except KeyboardInterrupt:
        # `waiting` is empty while the writer works, so an interrupted writer is never committed.
        if waiting:
            store_waiting()
            update.commit(settled=False)
        raise
    store_waiting()
