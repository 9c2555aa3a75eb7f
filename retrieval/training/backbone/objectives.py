"""What is put on top of the network, and the loss that trains both."""

from collections.abc import Sequence
from typing import Any

import torch
from pytorch_metric_learning import distances, losses, miners
from torch.nn import functional

from retrieval.embedding.classifier import Classifier
from retrieval.embedding.projection import add_projection
from retrieval.training.backbone.record import TrainedTaxon
from retrieval.training.networks import TRIPLET_DIMENSIONS, TRIPLET_MARGIN

_DROPOUT, _SMOOTHING = 0.2, 0.1


class Triplet(torch.nn.Module):  # type: ignore[misc]
    """NEUON 2022: a layer of 500, batch and L2 normalisation, and the triplet loss with semi-hard negatives."""

    learning_rate = 1e-5  # at the heads' rate, the layer squeezes the vectors into a few dimensions

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = TRIPLET_DIMENSIONS
        self.layer = torch.nn.Linear(width, TRIPLET_DIMENSIONS)
        self.norm = torch.nn.BatchNorm1d(TRIPLET_DIMENSIONS)
        # Orthogonal, so that training starts from the model's own geometry.
        torch.nn.init.orthogonal_(self.layer.weight)
        squared = distances.LpDistance(power=2)
        self._miner = miners.TripletMarginMiner(TRIPLET_MARGIN, "semihard", distance=squared)
        self._loss = losses.TripletMarginLoss(TRIPLET_MARGIN, distance=squared)

    def vectors(self, features: Any) -> Any:
        return self.norm(self.layer(features))

    def forward(self, features: Any, labels: Any) -> Any:
        """`features` and `labels` are those of the whole batch, from every process."""
        embeddings, species = functional.normalize(self.vectors(features)), labels[:, 0]
        return self._loss(embeddings, species, self._miner(embeddings, species))

    def export(self, module: Any) -> dict[str, Classifier]:
        folded = torch.nn.utils.fuse_linear_bn_eval(self.layer, self.norm)
        add_projection(module, folded.weight, folded.bias)
        return {}


class TaxonomyObjective(torch.nn.Module):  # type: ignore[misc]
    """A softmax head for each rank. Their losses are averaged, and a composite's photos share its label equally."""

    learning_rate = 1e-3

    def __init__(self, width: int, taxa: Sequence[TrainedTaxon]) -> None:
        super().__init__()
        self.norm = torch.nn.BatchNorm1d(width, affine=False)
        self.width, self._taxa = width, taxa
        self.names = {"species": [taxon.name for taxon in taxa]}
        for rank in ("genus", "family"):
            if len(names := sorted({getattr(taxon, rank) for taxon in taxa} - {""})) > 1:
                self.names[rank] = names
        self.heads = torch.nn.ModuleDict({rank: torch.nn.Linear(width, len(n)) for rank, n in self.names.items()})
        for rank, names in self.names.items():
            torch.nn.init.zeros_(self.heads[rank].weight)
            torch.nn.init.zeros_(self.heads[rank].bias)
            rows = {name: row for row, name in enumerate(names)}
            row_of_taxon = [rows.get(getattr(taxon, "name" if rank == "species" else rank), -1) for taxon in taxa]
            # The last place answers for -1, the padding.
            self.register_buffer(f"{rank}_of", torch.tensor([*row_of_taxon, -1]), persistent=False)

    def vectors(self, features: Any) -> Any:
        """Centred, which suits cosines better than a network's raw features do."""
        return self.norm(features)

    def forward(self, features: Any, labels: Any) -> Any:
        inputs = functional.dropout(self.vectors(features), _DROPOUT, self.training)
        rank_losses = []
        for rank, head in self.heads.items():
            rows = self.get_buffer(f"{rank}_of")[labels]
            shares = (rows >= 0) / (labels >= 0).sum(dim=1, keepdim=True)
            targets = inputs.new_zeros(len(rows), head.out_features).scatter_add_(1, rows.clamp(min=0), shares)
            # Smoothed here, so that a photo with no name at this rank adds nothing.
            targets = (1 - _SMOOTHING) * targets + _SMOOTHING * targets.mean(dim=1, keepdim=True)
            rank_losses.append(functional.cross_entropy(head(inputs), targets))
        return torch.stack(rank_losses).mean()

    def export(self, module: Any) -> dict[str, Classifier]:
        """Backgrounds are left out of the species head: an index knows those by their photos."""
        scale, heads = (self.norm.running_var + self.norm.eps).rsqrt(), {}
        add_projection(module, scale.diag(), -scale * self.norm.running_mean)
        for rank, head in self.heads.items():
            weights, bias = head.weight, head.bias
            labels = [("", name) for name in self.names[rank]]
            if rank == "species":
                plants = [row for row, taxon in enumerate(self._taxa) if not taxon.background]
                weights, bias = weights[plants], bias[plants]
                labels = [(self._taxa[row].id, self._taxa[row].name) for row in plants]
            heads[rank] = Classifier(weights.numpy(), bias.numpy(), labels)
        return heads
