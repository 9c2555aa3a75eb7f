"""Finding the photo that kills a worker. The dead can't report, so each attempt is first noted on disk."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from retrieval.base.errors import RetrievalError, Skipped
from retrieval.embedding.embedder import Embedder
from retrieval.index.catalogue import location
from retrieval.photos.archives import PhotoReader
from retrieval.photos.decode import content_hash
from retrieval.references.embed import Embedded, Row, embed_rows

WHOLE_ATTEMPTS = 2  # a worker may die once through no fault of its photos
MOST_ATTEMPTS = 12  # Ray itself would retry for ever


def embed_attempt(rows: list[Row], embedder: Embedder, notes: Path) -> Iterator[Embedded]:
    """Embed a batch. If its workers keep dying, go one photo at a time, and skip any at which one died."""
    batch = content_hash(repr((location(rows[0]), rows[0]["offset"])).encode()).hex()
    attempt = sum((notes / f"{batch}-attempt-{earlier}").exists() for earlier in range(MOST_ATTEMPTS))
    if attempt == MOST_ATTEMPTS:
        raise RetrievalError(
            f"Workers died {MOST_ATTEMPTS} times on the photos from {location(rows[0])} on. They may lack memory. "
            "Start again to resume."
        )
    (notes / f"{batch}-attempt-{attempt}").touch()
    if attempt < WHOLE_ATTEMPTS:
        yield from embed_rows(rows, embedder)
        return
    with PhotoReader() as reader:
        for number, row in enumerate(rows):
            if (note := notes / f"{batch}-photo-{number}").exists():
                skipped = Skipped(location(row), "it killed the worker that read it; it may be damaged or too large")
                yield Embedded(1, [], np.empty((0, embedder.model.dimensions), np.float32), [skipped])
            else:
                note.touch()
                parts = list(embed_rows([row], embedder, reader=reader))
                note.unlink()
                yield from parts
