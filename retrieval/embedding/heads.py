"""Reading a network's classifier head, and the species that its rows stand for."""

from pathlib import Path

import numpy as np
import torch
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

from retrieval.base.errors import RetrievalError
from retrieval.embedding.classifier import Classifier
from retrieval.embedding.model_files import HUB, model_file
from retrieval.embedding.networks import Network, cause_of
from retrieval.embedding.trained import HEADS, trained_classifier
from retrieval.inputs.tables import SPECIES_HEADINGS, open_table, open_text


def read_classifier(network: Network) -> Classifier:
    head, name = network.module.get_classifier(), network.model.name
    if not isinstance(head, torch.nn.Linear):
        if heads := _file_beside_model(network.model.source, HEADS, or_above=False):
            return trained_classifier(heads)
        raise RetrievalError(f"{name} has no classifier head. Build the index from reference photos instead.")
    labels = network.module.pretrained_cfg.get("label_names")
    if mapping := _file_beside_model(network.model.source, "class_mapping.txt"):
        with open_text(mapping) as lines:
            labels = [line.strip() for line in lines if line.strip()]
    if not labels or len(labels) != head.out_features:
        raise RetrievalError(
            f"The head of {name} has {head.out_features:,} rows, but {len(labels or ()):,} labels were found. "
            "Put class_mapping.txt, with one id or name a row, beside the checkpoint."
        )
    names = {}
    if table_path := _file_beside_model(network.model.source, "species_id_to_name.txt"):
        columns = {"id": ("species_id",), "name": SPECIES_HEADINGS}
        with open_table(table_path, columns, needs=[("id", "name")]) as table:
            names = {row["id"]: row["name"] for _, row in table.records()}
    bias = np.zeros(head.out_features, np.float32) if head.bias is None else head.bias.float().numpy()
    return Classifier(
        head.weight.float().numpy(),
        bias,
        [(label, names.get(label, "")) if label in names or label.isdigit() else ("", label) for label in labels],
    )


def _file_beside_model(source: str, file_name: str, or_above: bool = True) -> Path | None:
    if source.startswith(HUB):
        try:
            return model_file(source, file_name)
        except (EntryNotFoundError, HfHubHTTPError) as error:
            repository = source.removeprefix(HUB)
            raise RetrievalError(f"{file_name} could not be downloaded from {repository}. {cause_of(error)}") from error
    path = Path(source)
    folder = path if path.is_dir() else path.parent
    # Zenodo's archive keeps these files one folder above each checkpoint.
    places = [folder, folder.parent] if or_above else [folder]
    return next(filter(None, (model_file(str(place), file_name) for place in places if path.exists())), None)
