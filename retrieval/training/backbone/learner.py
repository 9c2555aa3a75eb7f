"""The network in training: which of its blocks learn, and how fast."""

from typing import Any

import torch
from timm.models import group_parameters

from retrieval.embedding.networks import Network
from retrieval.embedding.projection import project, projection_of

_WEIGHT_DECAY = 0.05


def blocks_of(module: Any) -> list[list[str]]:
    """The names of each block's parameters, from the first block to the last, as timm groups them."""
    groups = group_parameters(module, module.group_matcher(coarse=False))
    blocks: list[list[str]] = [groups[number] for number in sorted(groups)]
    # A last norm or a projection is no block of its own.
    sizes = {name: parameter.numel() for name, parameter in module.named_parameters()}
    projection_prefixes = ("vector_projection.",) if projection_of(module) else ()
    while len(blocks) > 1 and all(
        name.startswith(projection_prefixes) or sizes[name] <= module.num_features for name in blocks[-1]
    ):
        blocks[-2:] = [blocks[-2] + blocks[-1]]
    return blocks


def has_batch_norm(module: Any) -> bool:
    return any(isinstance(layer, torch.nn.BatchNorm2d) for layer in module.modules())


class Learner(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, network: Network, blocks: int, objective: Any, gather: Any) -> None:
        """`gather` joins a tensor from every process, with its gradient."""
        super().__init__()
        self.body, self.objective, self._gather = network.module, objective, gather
        self.register_buffer("mean", torch.tensor(network.model.mean).view(1, 3, 1, 1) * 255, persistent=False)
        self.register_buffer("std", torch.tensor(network.model.std).view(1, 3, 1, 1) * 255, persistent=False)
        for block in blocks_of(self.body)[-blocks:]:
            for name in block:
                self.body.get_parameter(name).requires_grad_(True)
        self.to(memory_format=torch.channels_last)

    def train(self, mode: bool = True) -> "Learner":
        """A batch normalisation that does not learn keeps its statistics too."""
        super().train(mode)
        for layer in self.body.modules():
            if isinstance(layer, torch.nn.BatchNorm2d) and not any(p.requires_grad for p in layer.parameters()):
                layer.eval()
        return self

    def features(self, pixels: Any) -> Any:
        images = (pixels.permute(0, 3, 1, 2).float() - self.mean) / self.std
        return project(self.body, self.body.forward_head(self.body.forward_features(images), pre_logits=True)).float()

    def forward(self, pixels: Any, labels: Any) -> Any:
        features = self.features(pixels)
        # The loss is cheap, and half precision would blur which negatives are semi-hard.
        with torch.autocast(pixels.device.type, enabled=False):
            return self.objective(self._gather(features), self._gather(labels))

    def optimiser(self, learning_rate: float) -> Any:
        trained = [parameter for parameter in self.body.parameters() if parameter.requires_grad]
        groups = [
            {"params": [parameter for parameter in trained if parameter.ndim > 1], "weight_decay": _WEIGHT_DECAY},
            {"params": [parameter for parameter in trained if parameter.ndim <= 1]},
            {"params": list(self.objective.parameters()), "lr": self.objective.learning_rate},
        ]
        return torch.optim.AdamW(groups, learning_rate, weight_decay=0, fused=True)

    def changing_state(self) -> dict[str, Any]:
        """All that training changes. The frozen blocks would only make checkpoints large."""
        frozen = {name for name, parameter in self.named_parameters() if not parameter.requires_grad}
        return {name: tensor for name, tensor in self.state_dict().items() if name not in frozen}
