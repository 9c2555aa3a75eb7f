"""What is computed with a network, as torch modules. torch runs them as they are, and OpenVINO compiles them."""

from typing import Any

import torch
from torch.nn import functional

from retrieval.base.progress import log
from retrieval.embedding.feature_maps import last_maps, split_positions, upsampled
from retrieval.embedding.networks import Network
from retrieval.embedding.projection import project
from retrieval.embedding.random_axes import random_axes
from retrieval.embedding.token_blocks import after_attention, input_tokens, is_plain_vit, qkv

# What the heads of timm's architectures raise when they are given a single position.
_HEAD_ERRORS = (AssertionError, AttributeError, RuntimeError, TypeError, ValueError)


class Graph(torch.nn.Module):  # type: ignore[misc]
    """The network with its normalisation, so that only bytes travel to the device."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.body = network.module
        self.register_buffer("mean", torch.tensor(network.model.mean).view(1, 3, 1, 1) * 255)
        self.register_buffer("std", torch.tensor(network.model.std).view(1, 3, 1, 1) * 255)
        self.eval()

    def normalised(self, pixels: Any) -> Any:
        return (pixels.permute(0, 3, 1, 2).to(self.mean.dtype) - self.mean) / self.std

    def pooled(self, features: Any) -> Any:
        return project(self.body, self.body.forward_head(features, pre_logits=True)).float()


class TileGraph(Graph):
    """From uint8 pixels of shape (images, size, size, 3) to vectors of shape (images, dimensions)."""

    def forward(self, pixels: Any) -> Any:
        if not is_plain_vit(self.body):
            return self.pooled(self.body.forward_features(self.normalised(pixels)))
        *blocks, last = self.body.blocks
        tokens, rope = input_tokens(self.body, self.normalised(pixels))
        for block in blocks:
            tokens = block(tokens) if rope is None else block(tokens, rope=rope)
        # The last block is worked out for the one token that is read, which saves 7% of the arithmetic.
        queries, keys, values = qkv(last, tokens, rope)
        attended = functional.scaled_dot_product_attention(queries[:, :, :1], keys, values)
        return self.pooled(self.body.norm(after_attention(last, tokens[:, :1], attended)))


class PassGraph(Graph):
    """For each image its vector, its patches' vectors, and then every block's keys and values."""

    def forward(self, pixels: Any) -> tuple[Any, ...]:
        tokens, rope = input_tokens(self.body, self.normalised(pixels))
        kv_cache = []
        for block in self.body.blocks:
            queries, keys, values = qkv(block, tokens, rope)
            tokens = after_attention(block, tokens, functional.scaled_dot_product_attention(queries, keys, values))
            kv_cache += [keys, values]
        tokens = self.body.norm(tokens)
        patches = tokens[:, self.body.num_prefix_tokens :].unflatten(1, self.body.patch_embed.grid_size)
        return self.pooled(tokens), project(self.body, patches).float(), *kv_cache


class WindowGraph(Graph):
    """A vector for each window, from a class token that cross-attends to the pass's keys and values."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self.register_buffer("class_token", input_tokens(self.body, self.normalised(_blank(network)))[0][:, :1].clone())

    def forward(self, window_of_slot: Any, bias: Any, slots_of_window: Any, *kv_cache: Any) -> Any:
        """The first three are a `WindowAttention`. Returns the shape (windows, dimensions)."""
        tokens = self.class_token.expand(-1, slots_of_window.shape[0], -1)
        for block, keys, values in zip(self.body.blocks, kv_cache[::2], kv_cache[1::2], strict=True):
            query, self_key, self_value = (part[0].transpose(0, 1) for part in qkv(block, tokens))
            query = query * block.attn.scale
            # Attention is computed tile by tile, and the parts are merged by their log-sum-exp, as in FlashAttention.
            logits = query[window_of_slot].transpose(1, 2) @ keys.transpose(2, 3) + bias
            weights = logits.softmax(dim=-1)
            log_sum_exp = logits.amax(dim=-1, keepdim=True) - weights.amax(dim=-1, keepdim=True).log()
            parts = torch.cat([_by_window(weights @ values, slots_of_window), self_value[:, None]], dim=1)
            self_logit = (query * self_key).sum(dim=-1, keepdim=True)
            part_weights = torch.cat([_by_window(log_sum_exp, slots_of_window), self_logit[:, None]], dim=1).softmax(
                dim=1
            )
            tokens = after_attention(block, tokens, (parts * part_weights).sum(dim=1).transpose(0, 1)[None])
        return self.pooled(self.body.norm(tokens).transpose(0, 1))


class MapGraph(Graph):
    """The pass of any other network: for each image its vector, its patches, and a vector for each map position.

    The positions are shifted so that their mean is the image's vector. With average pooling, it is already.
    """

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        features, earlier = last_maps(self.body, self.normalised(_blank(network)))
        try:
            side = self._position_vectors(features).shape[1]
        except _HEAD_ERRORS:
            side = 1
        self._has_map = side > 1
        if not self._has_map:
            log.warning("%s has no map of features, so its cover is only as fine as its tiles.", network.model.name)
        is_finer = self._has_map and earlier is not None and earlier.shape[1] > side
        axes = torch.tensor(random_axes(earlier.shape[3], network.model.dimensions, seed=1)) if is_finer else None
        self.register_buffer("earlier_axes", axes)

    def forward(self, pixels: Any) -> tuple[Any, Any, Any]:
        features, earlier = last_maps(self.body, self.normalised(pixels))
        vectors = self.pooled(features)
        patches = self._position_vectors(features) if self._has_map else vectors[:, None, None]
        positions = patches - patches.mean(dim=(1, 2), keepdim=True) + vectors[:, None, None]
        if self.earlier_axes is not None:
            # A CNN's last map is coarse, and has forgotten texture. On random axes the stage before it keeps its
            # angles and stays nearly orthogonal to the last, so their sum acts as a concatenation would.
            detail = functional.normalize((earlier @ self.earlier_axes).float(), dim=3)
            patches = functional.normalize(upsampled(patches, int(earlier.shape[1])), dim=3) + detail
        return vectors, patches, positions

    def _position_vectors(self, features: Any) -> Any:
        alone, side = split_positions(self.body, features)
        return self.pooled(alone).unflatten(0, (-1, side, side))


def pass_graphs(network: Network) -> dict[str, Graph]:
    """Without a graph for windows, a window is the mean of the map positions under it."""
    if is_plain_vit(network.module):
        return {"pass": PassGraph(network), "window": WindowGraph(network)}
    return {"pass": MapGraph(network)}


def _blank(network: Network) -> Any:
    return torch.zeros((1, network.model.image_size, network.model.image_size, 3), dtype=torch.uint8)


def _by_window(by_tile: Any, slots_of_window: Any) -> Any:
    return by_tile.transpose(1, 2).flatten(0, 1)[slots_of_window]
