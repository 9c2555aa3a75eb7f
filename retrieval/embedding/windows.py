"""Vectors for sliding windows, at almost no cost beyond that of a grid of tiles.

A "pass" runs the model once on each tile of a photo, and keeps its patch tokens and each block's keys and values. A
window is any square of the photo. Its vector comes from an extra class token that cross-attends to the tokens under
it, or for a network with no class token, from the mean of the feature map there. This module works out those weights
in NumPy, and loads nothing heavy.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Ints, Pixels

PixelBatch = Pixels | Sequence[Pixels]  # uint8 RGB, (images, size, size, 3)
_MASKED = -1e4  # a logit that weighs nothing, and still fits half precision


@dataclass(frozen=True)
class PassOutput:
    """A model's one pass over the tiles of a photo."""

    tiles: Floats  # (tiles, dimensions)
    patches: Any  # (tiles, rows, columns, dimensions)
    windows: Floats  # (windows, dimensions)
    library: ModuleType = np  # of the patches. They are many, so torch leaves them on its device to be packed there


@dataclass(frozen=True)
class PassLayout:
    """Boxes of shape (n, 4): left, top, right and bottom in the photo's pixels."""

    tiles: Ints  # the boxes that are embedded
    owned: Floats  # the part of each that counts: where two overlap, each has half
    windows: Ints


class WindowAttention(NamedTuple):
    """Each tile has a slot for every window that overlaps it, so keys and values never have to be gathered."""

    window_of_slot: Ints  # (tiles, slots)
    bias: Floats  # (tiles, 1, slots, tokens): added to the attention logits; the log of a token's weight in the window
    slots_of_window: Ints  # (windows, most tiles under a window), with the slots numbered through all the tiles


def _shares_of_windows(layout: PassLayout, patches_a_side: int) -> tuple[Floats, Floats]:
    """The share of a window's width in each patch column, and of its height in each row: (tiles, windows, side)."""
    shares = []
    for axis in (0, 1):
        start, stop = layout.windows[:, axis, None], layout.windows[:, axis + 2, None]
        edges = np.linspace(layout.tiles[:, axis], layout.tiles[:, axis + 2], patches_a_side + 1, axis=1)
        edges = edges.clip(layout.owned[:, axis, None], layout.owned[:, axis + 2, None])
        shares.append(np.diff(edges[:, None].clip(start, stop)) / (stop - start))
    return shares[0], shares[1]


def window_means(layout: PassLayout, side: int) -> Floats:
    """Average-pooling weights over the tiles' feature maps, with shape (windows, tiles * side * side)."""
    across, down = (shares.astype(np.float32) for shares in _shares_of_windows(layout, side))
    return np.einsum("twr,twc->wtrc", down, across).reshape(len(layout.windows), -1)


def window_attention(layout: PassLayout, patches_a_side: int, tokens: int) -> WindowAttention:
    """A window's patches together weigh as much as a tile's, so a window that is a tile gives that tile's vector.

    A tile's tokens are its class token, its registers and its patches. A window has a class token of its own, and
    shares the registers of the tiles under it.
    """
    across, down = _shares_of_windows(layout, patches_a_side)
    overlap = across.sum(axis=2) * down.sum(axis=2)  # (tiles, windows): the share of the window that is in the tile
    overlaps = overlap > 0
    window_count = len(layout.windows)
    tiles = np.arange(len(overlap))[:, None]

    # The last slot is always masked. Windows that lie over fewer tiles than others are padded with it.
    slot_count = int(overlaps.sum(axis=1).max()) + 1
    overlapping_first = np.argsort(~np.pad(overlaps, ((0, 0), (0, 1))), axis=1, kind="stable")[:, :slot_count]
    window_of_slot = overlapping_first % window_count
    is_used = overlaps[tiles, window_of_slot] & (overlapping_first < window_count)

    patch_count = patches_a_side**2
    patch_shares = down[tiles, window_of_slot, :, None] * across[tiles, window_of_slot, None, :]
    weights = np.zeros((*window_of_slot.shape, tokens), np.float32)
    weights[..., 1:-patch_count] = overlap[tiles, window_of_slot, None]  # the registers
    weights[..., -patch_count:] = patch_count * patch_shares.reshape(*window_of_slot.shape, patch_count)
    bias = np.log(weights, out=np.full_like(weights, _MASKED), where=(weights > 0) & is_used[..., None])

    slots_of_window = np.full((window_count, overlaps.sum(axis=0).max()), slot_count - 1)
    rank_in_window = np.cumsum(overlaps, axis=0)[tiles, window_of_slot] - 1
    slots_of_window[window_of_slot[is_used], rank_in_window[is_used]] = np.flatnonzero(is_used)
    return WindowAttention(window_of_slot, bias[:, None], slots_of_window)
