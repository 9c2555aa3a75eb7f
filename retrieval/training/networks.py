"""The two small networks that are trained on vectors. Both come back as plain arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from retrieval.base.arrays import Floats, Ints
from retrieval.base.progress import progress_bar

TRIPLET_DIMENSIONS, TRIPLET_MARGIN = 500, 0.2
MLP_HIDDEN = 1024
_SPECIES_A_BATCH, _PHOTOS_A_SPECIES, _MLP_BATCH = 32, 4, 128


def semi_hard_triplet_loss(embeddings: Any, labels: Any, margin: float = TRIPLET_MARGIN) -> Any:
    """Each same-species pair against the nearest other photo that is farther off, else the farthest."""
    distances = (2 - 2 * embeddings @ embeddings.T).clamp(min=0)  # squared, for unit vectors
    same = labels[:, None] == labels[None]
    anchors, positives = (same & ~torch.eye(len(labels), dtype=torch.bool)).nonzero(as_tuple=True)
    to_positive, to_all, is_negative = distances[anchors, positives], distances[anchors], ~same[anchors]
    farther = is_negative & (to_all > to_positive[:, None])
    nearest_farther = to_all.masked_fill(~farther, 5).amin(dim=1)
    farthest = to_all.masked_fill(~is_negative, 0).amax(dim=1)
    return (to_positive - torch.where(farther.any(dim=1), nearest_farther, farthest) + margin).relu().mean()


def train_triplet(vectors: Floats, species: Ints, steps: int, seed: int) -> dict[str, Floats]:
    """`species` is sorted."""
    random, inputs = np.random.default_rng(seed), torch.from_numpy(vectors)
    _, starts, counts = np.unique(species, return_index=True, return_counts=True)
    torch.manual_seed(seed)
    network = torch.nn.Sequential(
        torch.nn.Linear(vectors.shape[1], TRIPLET_DIMENSIONS), torch.nn.BatchNorm1d(TRIPLET_DIMENSIONS)
    )
    # Orthogonal, so that training starts from the model's own geometry.
    torch.nn.init.orthogonal_(network[0].weight)

    def loss() -> Any:
        chosen = random.permutation(len(starts))[:_SPECIES_A_BATCH]
        rows = np.concatenate(
            [starts[label] + random.permutation(counts[label])[:_PHOTOS_A_SPECIES] for label in chosen]
        )
        embeddings = functional.normalize(network(inputs[rows]))
        labels = torch.from_numpy(species[rows])
        return semi_hard_triplet_loss(embeddings, labels) if len(rows) > len(chosen) else embeddings.sum() * 0

    _optimise(torch.optim.Adam(network.parameters(), lr=1e-4), loss, steps)
    weights, bias = _folded(network)
    return {"weights": weights, "bias": bias}


def train_mlp(vectors: Floats, members: Ints, classes: int, steps: int, seed: int) -> dict[str, Floats]:
    """`members` has a row of classes for each vector, padded with -1. They share its label equally."""
    random, inputs = np.random.default_rng(seed), torch.from_numpy(vectors)
    torch.manual_seed(seed)
    hidden = torch.nn.Sequential(torch.nn.Linear(vectors.shape[1], MLP_HIDDEN), torch.nn.BatchNorm1d(MLP_HIDDEN))
    output = torch.nn.Linear(MLP_HIDDEN, classes)

    def loss() -> Any:
        rows = random.choice(len(vectors), min(_MLP_BATCH, len(vectors)), replace=False)
        labels = torch.from_numpy(members[rows])
        logs = output(hidden(inputs[rows]).relu()).log_softmax(dim=1).gather(1, labels.clamp(min=0))
        return -((logs * (labels >= 0)).sum(dim=1) / (labels >= 0).sum(dim=1)).mean()

    _optimise(torch.optim.SGD([*hidden.parameters(), *output.parameters()], lr=0.05), loss, steps)
    weights, bias = _folded(hidden)
    last = {"weights": output.weight.detach().numpy(), "bias": output.bias.detach().numpy()}
    return {"hidden_weights": weights, "hidden_bias": bias} | last


def _optimise(optimiser: Any, loss: Callable[[], Any], steps: int) -> None:
    with progress_bar(steps, "Training", "steps") as bar:
        for _ in range(steps):
            optimiser.zero_grad()
            loss().backward()
            optimiser.step()
            bar.update()


def _folded(layers: Any) -> tuple[Floats, Floats]:
    """A linear layer and the batch normalisation after it, as one linear layer."""
    linear = torch.nn.utils.fuse_linear_bn_eval(*layers.eval())
    return linear.weight.detach().numpy(), linear.bias.detach().numpy()
