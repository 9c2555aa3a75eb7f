"""What is computed with a network, as torch modules. torch runs them as they are, and OpenVINO compiles them."""

from typing import Any

import torch
from torch.nn import functional

from retrieval.base.progress import log
from retrieval.embedding.feature_maps import each_place_alone, enlarged, last_maps
from retrieval.embedding.networks import Network
from retrieval.embedding.projection import project
from retrieval.embedding.random_axes import random_axes
from retrieval.embedding.token_blocks import after_attention, first_tokens, heads, is_plain_vit


class Graph(torch.nn.Module):  # type: ignore[misc]
    """The network with its normalisation, so that only bytes travel to the device."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.body = network.module
        self.register_buffer("mean", torch.tensor(network.model.mean).view(1, 3, 1, 1) * 255)
        self.register_buffer("std", torch.tensor(network.model.std).view(1, 3, 1, 1) * 255)
        self.eval()

    def images(self, pixels: Any) -> Any:
        return (pixels.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) / self.std

    def vectors(self, features: Any) -> Any:
        return project(self.body, self.body.forward_head(features, pre_logits=True)).float()


class TileGraph(Graph):
    """A vector for each image."""

    def forward(self, pixels: Any) -> Any:
        if not is_plain_vit(self.body):
            return self.vectors(self.body.forward_features(self.images(pixels)))
        *blocks, last = self.body.blocks
        tokens, rotations = first_tokens(self.body, self.images(pixels))
        for block in blocks:
            tokens = block(tokens) if rotations is None else block(tokens, rope=rotations)
        # The last block is worked out for the one token that is read, which saves 7% of the arithmetic.
        queries, keys, values = heads(last, tokens, rotations)
        mixed = functional.scaled_dot_product_attention(queries[:, :, :1], keys, values)
        return self.vectors(self.body.norm(after_attention(last, tokens[:, :1], mixed)))


class PassGraph(Graph):
    """For each image its vector, its patches' vectors, and then every block's keys and values."""

    def forward(self, pixels: Any) -> tuple[Any, ...]:
        (tokens, rotations), memory = first_tokens(self.body, self.images(pixels)), []
        for block in self.body.blocks:
            queries, keys, values = heads(block, tokens, rotations)
            tokens = after_attention(block, tokens, functional.scaled_dot_product_attention(queries, keys, values))
            memory += [keys, values]
        tokens = self.body.norm(tokens)
        patches = tokens[:, self.body.num_prefix_tokens :].unflatten(1, self.body.patch_embed.grid_size)
        return self.vectors(tokens), project(self.body, patches).float(), *memory


class WindowGraph(Graph):
    """A vector for each window, from one class token that reads the pass's keys and values. They never read it."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.register_buffer("class_token", first_tokens(self.body, self.images(_blank(network)))[0][:, :1].clone())

    def forward(self, askers: Any, bias: Any, answers: Any, *memory: Any) -> Any:
        tokens = self.class_token.expand(-1, answers.shape[0], -1)
        for block, keys, values in zip(self.body.blocks, memory[::2], memory[1::2], strict=True):
            query, own_key, own_value = (part[0].transpose(0, 1) for part in heads(block, tokens))
            query = query * block.attn.scale
            # Each tile answers on its own. The answers, and the window's own value, then join by their weights.
            logits = query[askers].transpose(1, 2) @ keys.transpose(2, 3) + bias
            weights = logits.softmax(dim=-1)
            log_totals = logits.amax(dim=-1, keepdim=True) - weights.amax(dim=-1, keepdim=True).log()
            parts = torch.cat([_by_window(weights @ values, answers), own_value[:, None]], dim=1)
            own_logit = (query * own_key).sum(dim=-1, keepdim=True)
            shares = torch.cat([_by_window(log_totals, answers), own_logit[:, None]], dim=1).softmax(dim=1)
            tokens = after_attention(block, tokens, (parts * shares).sum(dim=1).transpose(0, 1)[None])
        return self.vectors(self.body.norm(tokens).transpose(0, 1))


class MapGraph(Graph):
    """The pass of any other network: for each image its vector, its patches, and the vectors of its last map's places.

    The places are shifted so that their mean is the image's vector. Where the model pools by the mean, it is already.
    """

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        features, earlier = last_maps(self.body, self.images(_blank(network)))
        try:
            side = self._places(features).shape[1]
        except (
            AssertionError,
            AttributeError,
            RuntimeError,
            TypeError,
            ValueError,
        ):  # each head objects in its own way
            side = 1
        self._has_map = side > 1
        if not self._has_map:
            log.warning("%s has no map of features, so its cover is only as fine as its tiles.", network.model.name)
        is_finer = self._has_map and earlier is not None and earlier.shape[1] > side
        axes = torch.tensor(random_axes(earlier.shape[3], network.model.dimensions, seed=1)) if is_finer else None
        self.register_buffer("earlier_axes", axes)

    def forward(self, pixels: Any) -> tuple[Any, Any, Any]:
        features, earlier = last_maps(self.body, self.images(pixels))
        vectors = self.vectors(features)
        patches = self._places(features) if self._has_map else vectors[:, None, None]
        places = patches - patches.mean(dim=(1, 2), keepdim=True) + vectors[:, None, None]
        if self.earlier_axes is not None:
            # A CNN's last map is coarse, and has forgotten texture. On random axes the stage before it keeps its
            # angles and stays nearly square to the last, so their sum acts as the two side by side would.
            detail = functional.normalize((earlier @ self.earlier_axes).float(), dim=3)
            patches = functional.normalize(enlarged(patches, int(earlier.shape[1])), dim=3) + detail
        return vectors, patches, places

    def _places(self, features: Any) -> Any:
        alone, side = each_place_alone(self.body, features)
        return self.vectors(alone).unflatten(0, (-1, side, side))


def pass_graphs(network: Network) -> dict[str, Graph]:
    """Without a graph for windows, a window is the mean of the places under it."""
    if is_plain_vit(network.module):
        return {"pass": PassGraph(network), "window": WindowGraph(network)}
    return {"pass": MapGraph(network)}


def _blank(network: Network) -> Any:
    return torch.zeros((1, network.model.image_size, network.model.image_size, 3), dtype=torch.uint8)


def _by_window(by_tile: Any, answers: Any) -> Any:
    return by_tile.transpose(1, 2).flatten(0, 1)[answers]
