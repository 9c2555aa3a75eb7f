"""Taking species from a classifier head."""

import numpy as np

from retrieval.base.errors import RetrievalError
from retrieval.building.update import IndexUpdate
from retrieval.embedding.classifier import Classifier
from retrieval.index.manifest import HEAD
from retrieval.index.snapshot import Snapshot
from retrieval.index.storage import Arrays
from retrieval.index.writer import Writer
from retrieval.references.metadata import MetadataTaxon


def add_head(update: IndexUpdate, classifier: Classifier) -> None:
    """Store the model's classifier, and enter the species that its rows stand for."""
    codes = [update.enter(MetadataTaxon(name, id)) for id, name in classifier.labels]
    update.report.head_species = len(set(codes))
    head = {"weights": classifier.weights, "bias": classifier.bias, "species": np.array(codes)}
    if genera := classifier.genera:
        names = np.array([name.encode() for _, name in genera.labels])
        head |= {"genus_weights": genera.weights, "genus_bias": genera.bias, "genus_names": names}
    store_head(update.writer, head)


def store_head(writer: Writer, head: Arrays) -> None:
    if stored := Snapshot(writer.root, writer.manifest).learned(HEAD):
        if not np.array_equal(stored["weights"], head["weights"]):
            raise RetrievalError(f"The index at {writer.root} already has another classifier head.")
        return
    writer.learn(HEAD, head)
    for code in head["species"][head["species"] >= 0].tolist():
        writer.species[code].in_head = True
