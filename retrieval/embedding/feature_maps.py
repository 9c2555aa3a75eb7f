"""Any timm network's feature maps, in one layout: by image, row, column and channel."""

from math import isqrt
from typing import Any

import torch


def last_maps(module: Any, images: Any) -> tuple[Any, Any]:
    """What the head reads, as the network lays it out, and the stage before it where timm gives that."""
    if len(getattr(module, "feature_info", ())) < 2 or not hasattr(module, "forward_intermediates"):
        return module.forward_features(images), None
    features, (earlier, _) = module.forward_intermediates(images, indices=2)
    return features, earlier.permute(0, 2, 3, 1)


def each_place_alone(module: Any, features: Any) -> tuple[Any, int]:
    """For every place of every map, row by row, features that hold only that place. Also the places along a side."""
    if features.ndim == 3:
        side = isqrt(int(features.shape[1]) - getattr(module, "num_prefix_tokens", 0))
        others = int(features.shape[1]) - side**2
        return features[:, others:].flatten(0, 1)[:, None].expand(-1, others + 1, -1), side
    if features.shape[1] == module.num_features:
        return features.permute(0, 2, 3, 1).flatten(0, 2)[:, :, None, None], int(features.shape[2])
    return features.flatten(0, 2)[:, None, None], int(features.shape[1])


def enlarged(maps: Any, side: int) -> Any:
    return torch.nn.functional.interpolate(maps.permute(0, 3, 1, 2), (side, side), mode="bilinear").permute(0, 2, 3, 1)
