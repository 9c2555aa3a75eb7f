"""Ten-crop vectors for a few photos of each species: the dictionary of NEUON 2022."""

from collections.abc import Iterator

import pyarrow as pa

from retrieval.building.ingest import store_as_they_come
from retrieval.building.update import IndexUpdate
from retrieval.embedding.embedder import Embedder
from retrieval.index.manifest import TEN_CROP
from retrieval.index.sampling import DICTIONARY_PHOTOS, first_by_hash
from retrieval.index.segments import Segment
from retrieval.references.embed import Row, embed_rows


def add_ten_crop(embedder: Embedder, update: IndexUpdate) -> None:
    """Embed the corner and centre crops and their mirror images, for the sampled photos that lack them."""
    segments = update.writer.segments
    done = {bytes(pair) for segment in segments if segment.entry.view == TEN_CROP for pair in segment.hashes()}
    rows = [row for row in _dictionary_rows(update.writer.centred) if row["hash"] not in done]
    rows.sort(key=lambda row: (row["source"], row["offset"] or 0))
    store_as_they_come(update, embed_rows(rows, embedder), len(rows))


def _dictionary_rows(segments: list[Segment]) -> Iterator[Row]:
    for segment, rows in zip(segments, first_by_hash(segments, DICTIONARY_PHOTOS), strict=True):
        for row in segment.catalogue().take(pa.array(rows, pa.int64())).to_pylist():
            yield row | {"view": TEN_CROP}
