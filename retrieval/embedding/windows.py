"""What a pass gives, and which of its tokens each window attends to. Importing this loads nothing heavy."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from retrieval.base.arrays import Floats, Ints, Pixels

Images = Pixels | Sequence[Pixels]
_UNSEEN = -1e4  # a logit that weighs nothing, and still fits half precision


@dataclass(frozen=True)
class Passed:
    """A model's one pass over the tiles of a photo."""

    tiles: Floats  # tile, dimension
    patches: Any  # tile, row, column, dimension
    windows: Floats  # window, dimension
    library: ModuleType = np  # of the patches. They are many, so torch leaves them on its device to be packed there


@dataclass(frozen=True)
class PassLayout:
    tiles: Ints  # the boxes that are embedded
    owned: Floats  # the part of each that counts: where two overlap, each has half
    windows: Ints


class WindowAttention(NamedTuple):
    """Each tile answers the windows that overlap it, so that keys and values never have to be gathered."""

    askers: Ints  # tile, place: the window that asks there
    bias: Floats  # tile, 1, place, token: the log of the token's weight in that window
    answers: Ints  # window, part: its places, numbered through all the tiles


def _shares_of_windows(layout: PassLayout, patches_a_side: int) -> tuple[Floats, Floats]:
    """By tile, window and patch: the share of the window's width in each column, and of its height in each row."""
    shares = []
    for axis in (0, 1):
        start, stop = layout.windows[:, axis, None], layout.windows[:, axis + 2, None]
        edges = np.linspace(layout.tiles[:, axis], layout.tiles[:, axis + 2], patches_a_side + 1, axis=1)
        edges = edges.clip(layout.owned[:, axis, None], layout.owned[:, axis + 2, None])
        shares.append(np.diff(edges[:, None].clip(start, stop)) / (stop - start))
    return shares[0], shares[1]


def window_means(layout: PassLayout, side: int) -> Floats:
    """For each window, the weights of all the tiles' places that give the mean under it."""
    across, down = (shares.astype(np.float32) for shares in _shares_of_windows(layout, side))
    return np.einsum("twr,twc->wtrc", down, across).reshape(len(layout.windows), -1)


def window_attention(layout: PassLayout, patches_a_side: int, tokens: int) -> WindowAttention:
    """A window's patches together weigh as much as a tile's, so a window that is a tile gives that tile's vector.

    A tile's tokens are its class token, its registers and its patches. A window has a class token of its own, and
    shares the registers of the tiles under it.
    """
    across, down = _shares_of_windows(layout, patches_a_side)
    shares = across.sum(axis=2) * down.sum(axis=2)
    # One place more than any tile needs, for the windows that have fewer parts than others to point at.
    places = int((shares > 0).sum(axis=1).max()) + 1
    order = np.argsort(np.pad(shares, ((0, 0), (0, 1))) == 0, axis=1, kind="stable")[:, :places]
    askers, tiles = order % len(layout.windows), np.arange(len(shares))[:, None]
    asks = (shares[tiles, askers] > 0) & (order == askers)

    patches = patches_a_side**2
    weights = np.zeros((*askers.shape, tokens), np.float32)
    weights[..., 1:-patches] = shares[tiles, askers, None]
    areas = down[tiles, askers, :, None] * across[tiles, askers, None, :]
    weights[..., -patches:] = patches * areas.reshape(*askers.shape, patches)
    bias = np.log(weights, out=np.full_like(weights, _UNSEEN), where=(weights > 0) & asks[..., None])

    answers = np.full((len(layout.windows), (shares > 0).sum(axis=0).max()), places - 1)
    parts = np.cumsum(shares > 0, axis=0)[tiles, askers] - 1
    answers[askers[asks], parts[asks]] = np.flatnonzero(asks)
    return WindowAttention(askers, bias[:, None], answers)
