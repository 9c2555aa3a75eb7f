"""What identifies a model's vectors. Importing this loads nothing heavy."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Model:
    name: str  # as the user gave it
    source: str  # a timm name, a hub id or an absolute path
    weights_hash: str  # of the backbone's tensors, whatever file held them
    dimensions: int
    image_size: int
    crop_share: float  # timm's crop_pct: the centre crop's share of the shorter side
    resample: str
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Model":
        model = cls(**fields)
        return replace(model, mean=tuple(model.mean), std=tuple(model.std))

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two models exactly when their vectors can share an index."""
        fields = {key: value for key, value in asdict(self).items() if key not in ("name", "source")}
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:16]

    def __str__(self) -> str:
        return f"{self.name} at {self.image_size} px (weights {self.weights_hash[:8]})"
