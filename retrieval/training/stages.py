"""`train triplet` and `train mlp`: NEUON's learned stages, kept in the index."""

from collections.abc import Iterator

import numpy as np

from retrieval.base.arrays import Floats, Ints, Pixels
from retrieval.base.errors import RetrievalError, Skipped
from retrieval.base.progress import log, progress_bar
from retrieval.base.streams import batches
from retrieval.embedding.embedder import Embedder
from retrieval.index.manifest import MLP, TRIPLET
from retrieval.index.sampling import first_by_hash, sample_vectors
from retrieval.index.snapshot import Snapshot
from retrieval.index.writer import Writer
from retrieval.photos.archives import PhotoReader
from retrieval.references.embed import Row, prepare
from retrieval.training.composite import MOST_PATCHES, composite

_TRIPLET_PHOTOS, _MLP_PHOTOS = 30, 100  # at most, of each species
_COMPOSITES_A_ROUND = 256


def _training_set(snapshot: Snapshot, most: int) -> tuple[Floats, Ints]:
    if sum(species.photos > 0 for species in snapshot.species) < 2:
        raise RetrievalError("Training needs reference photos of at least two species.")
    return sample_vectors(snapshot.segments(), most)


def learn_triplet(writer: Writer, steps: int | None, seed: int) -> None:
    from retrieval.training.networks import train_triplet

    vectors, species = _training_set(writer.snapshot(), _TRIPLET_PHOTOS)
    if len(np.unique(species)) == len(species):
        raise RetrievalError("Triplet training needs a species with at least two photos.")
    writer.learn(TRIPLET, train_triplet(vectors, species, steps or max(500, len(species) // 8), seed))


def learn_mlp(writer: Writer, embedder: Embedder, composites: int, steps: int | None, seed: int) -> None:
    """Stored vectors serve as the images of one patch. `composites` a species of two to four are embedded."""
    from retrieval.training.networks import train_mlp

    snapshot = writer.snapshot()
    vectors, species = _training_set(snapshot, _MLP_PHOTOS)
    codes = np.unique(species)
    members = np.full((len(species), MOST_PATCHES), -1)
    members[:, 0] = np.searchsorted(codes, species)
    all_vectors, all_members = [vectors], [members]
    with progress_bar(composites * len(codes), "Embedding", "composites") as bar:
        made = _composites(snapshot, embedder, codes, composites, np.random.default_rng(seed))
        for batch in batches(made, embedder.batch_size):
            all_vectors.append(embedder(np.stack([image for image, _ in batch])))
            all_members.append(np.array([[*labels, *[-1] * (MOST_PATCHES - len(labels))] for _, labels in batch]))
            bar.update(len(batch))
    if len(all_vectors) == 1 and composites:
        raise RetrievalError("The reference photos can't be read. Use --composites 0 to train on stored vectors alone.")
    # The paper's 100 epochs, each of one image a species.
    steps = steps or max(1000, 100 * len(codes) // 128)
    layers = train_mlp(np.concatenate(all_vectors), np.concatenate(all_members), len(codes), steps, seed)
    writer.learn(MLP, layers | {"species": codes})
    log.info("The MLP knows the %d species that have photos now. Train again after adding others.", len(codes))


def _composites(
    snapshot: Snapshot, embedder: Embedder, codes: Ints, each: int, random: np.random.Generator
) -> Iterator[tuple[Pixels, list[int]]]:
    photos: dict[int, list[Row]] = {code: [] for code in codes.tolist()}
    segments = snapshot.segments()
    fields = ["species", "view", "source", "member", "offset", "size", "box", "hash", "parent", "identity"]
    for segment, sample in zip(segments, first_by_hash(segments, 3 * each + 1), strict=True):
        for row in segment.catalogue(fields).take(sample).to_pylist():
            photos[row["species"]].append(row)
    for rows in photos.values():
        rows.sort(key=lambda row: row["hash"])
    for firsts in batches(np.tile(np.arange(len(codes)), each).tolist(), _COMPOSITES_A_ROUND):
        labels = [
            [first, *random.integers(len(codes), size=random.integers(1, MOST_PATCHES)).tolist()] for first in firsts
        ]
        chosen = [
            [(species_photos := photos[int(codes[label])])[random.integers(len(species_photos))] for label in group]
            for group in labels
        ]
        # In the order in which they lie on disk, as a compressed archive can't be read any other way.
        wanted = sorted((row for group in chosen for row in group), key=lambda row: (row["source"], row["offset"] or 0))
        with PhotoReader() as reader:
            read = prepare(wanted, reader, embedder.model, ahead=32)
            images = {item[0]["hash"]: item[1][0] for item in read if not isinstance(item, Skipped)}
        for group, rows in zip(labels, chosen, strict=True):
            if all(row["hash"] in images for row in rows):
                yield composite([images[row["hash"]] for row in rows], random), group
