"""Any timm network's feature maps, in one layout: (images, rows, columns, channels)."""

from math import isqrt
from typing import Any

import torch


def last_maps(module: Any, images: Any) -> tuple[Any, Any]:
    """What the head reads, as the network lays it out, and the stage before it where timm gives that."""
    if len(getattr(module, "feature_info", ())) < 2 or not hasattr(module, "forward_intermediates"):
        return module.forward_features(images), None
    features, (earlier, _) = module.forward_intermediates(images, indices=2)
    return features, earlier.permute(0, 2, 3, 1)


def split_positions(module: Any, features: Any) -> tuple[Any, int]:
    """Each position of each map as a 1 x 1 map, so that the head can embed it alone. Also the map's side."""
    if features.ndim == 3:
        side = isqrt(int(features.shape[1]) - getattr(module, "num_prefix_tokens", 0))
        prefix_tokens = int(features.shape[1]) - side**2
        return features[:, prefix_tokens:].flatten(0, 1)[:, None].expand(-1, prefix_tokens + 1, -1), side
    if features.shape[1] == module.num_features:
        return features.permute(0, 2, 3, 1).flatten(0, 2)[:, :, None, None], int(features.shape[2])
    return features.flatten(0, 2)[:, None, None], int(features.shape[1])


def upsampled(maps: Any, side: int) -> Any:
    return torch.nn.functional.interpolate(maps.permute(0, 3, 1, 2), (side, side), mode="bilinear").permute(0, 2, 3, 1)
