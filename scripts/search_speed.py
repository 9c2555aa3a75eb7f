"""`Index.search` among as many synthetic vectors as PlantCLEF has photos. Needs 2.3 GB of disk."""

import numpy as np
import pyarrow as pa
from common import machine, parser, show, timed
from scale import MODEL, PHOTOS, SPECIES, centres, fastest, labels, tiles

from retrieval import Index
from retrieval.base.arrays import split_norms
from retrieval.index.manifest import MANIFEST
from retrieval.index.segments import MAX_ROWS, Rows
from retrieval.index.writer import open_writer

QUERIES, COUNT = 100, 20


def write_index(folder, photos):
    """Straight into segments, which is many times as quick as an import."""
    species, points, random = np.sort(labels(photos)), centres(), np.random.default_rng(4)
    with open_writer(folder, MODEL) as writer:
        for code in range(SPECIES):
            writer.species.enter(f"Genus species{code}")
        for start in range(0, photos, MAX_ROWS):
            codes = species[start : start + MAX_ROWS]
            vectors = random.random((len(codes), MODEL.dimensions), np.float32)
            vectors -= 0.5
            vectors *= (12 / MODEL.dimensions) ** 0.5  # as long as a centre
            vectors += points[codes]
            hashes = [random.bytes(16) for _ in codes]
            same = {"kind": "photo", "view": "centre", "member": ""}
            columns = {"species": codes, "hash": hashes, "source": [f"{key.hex()}.jpg" for key in hashes]}
            catalogue = pa.table(columns | {name: pa.repeat(value, len(codes)) for name, value in same.items()})
            writer.append(Rows(catalogue, *split_norms(vectors)))
        writer.commit()


def main():
    arguments = parser(__doc__, herbs=False)
    arguments.add_argument("--photos", type=int, default=PHOTOS)
    options = arguments.parse_args()
    folder = options.work / f"search-{options.photos}"
    if not (folder / MANIFEST).exists():
        write_index(folder, options.photos)
    index, queries = Index.open(folder), tiles(options.photos, QUERIES)
    first, _ = timed(lambda: index.search(queries[0], COUNT))
    singly = np.median([timed(lambda query=query: index.search(query, COUNT))[0] for query in queries[1:21]])
    together, found = timed(lambda: index.search(queries, COUNT))
    exact = {(match.query, match.hash) for match in index.search(queries, COUNT, exact=True)}
    recall = np.mean([(match.query, match.hash) in exact for match in found])
    rows = [
        ["The first search, which opens the index and makes any missing centroids", f"{first:.1f} s"],
        [f"The nearest {COUNT} of one vector", f"{singly:.3f} s"],
        ["The same with `exact=True`", f"{fastest(lambda: index.search(queries[0], COUNT, exact=True), 2):.1f} s"],
        [f"The nearest {COUNT} of {QUERIES} vectors in one call", f"{together:.1f} s"],
        ["Share of the exact result that is found", f"{recall:.3f}"],
    ]
    print(machine())
    show(rows, ["", f"{options.photos:,} vectors"])


if __name__ == "__main__":
    main()
