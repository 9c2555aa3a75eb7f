"""A timm training checkpoint, with the settings that it was trained with."""

import argparse
import pickle
from math import isqrt
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch

# Only these of the checkpoint's `model_kwargs` are passed on: others could make timm open files that it names.
_SHAPES = ("depth", "embed_dim", "num_heads", "mlp_ratio", "patch_size", "reg_tokens", "class_token")
_POOLING = ("global_pool", "fc_norm")
_INPUT = ("img_size", "input_size", "mean", "std", "crop_pct", "interpolation")


class Loaded(NamedTuple):
    module: Any
    input: dict[str, Any]  # how photos were prepared in training, where the checkpoint says
    overrides: dict[str, Any]  # of the architecture's defaults, that change vectors but perhaps no weight


def read_checkpoint(path: Path, as_trained: bool) -> Loaded:
    """Without `as_trained`, the architecture's default settings are used, as indexes of version 0.2 were built."""
    checkpoint = _unpickle(path)
    arguments = checkpoint.get("args") or {}
    arguments = arguments if isinstance(arguments, dict) else vars(arguments)
    architecture = arguments.get("model") or checkpoint.get("arch")
    weights = checkpoint.get("state_dict_ema") or checkpoint.get("state_dict")
    if not architecture or not weights:
        raise ValueError("A timm training checkpoint holds `state_dict`, and `arch` or `args`.")
    if not timm.is_model(architecture):
        raise ValueError(f"timm has no architecture {architecture!r}.")
    weights = timm.models.clean_state_dict(weights)
    given = {"global_pool": arguments.get("gp")} | (arguments.get("model_kwargs") or {})
    options = _picked(given, _SHAPES) | _shapes_of(weights, architecture)
    overrides = _overrides(architecture, options, given) if as_trained else {}
    module = timm.create_model(architecture, **options | overrides)
    missing, unexpected = module.load_state_dict(weights, strict=False)
    if mismatched := [*missing, *unexpected]:
        raise ValueError(f"{len(mismatched):,} of its weights do not fit {architecture}, such as {mismatched[0]}.")
    return Loaded(module, _picked(arguments, _INPUT) if as_trained else {}, overrides)


def _unpickle(path: Path) -> Any:
    # weights_only: a checkpoint from a stranger must not run code.
    try:
        with torch.serialization.safe_globals([argparse.Namespace]):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ValueError("It is no checkpoint, or it holds code as well as weights and settings.") from error


def _picked(settings: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: settings[name] for name in names if settings.get(name) not in (None, "")}


def _shapes_of(weights: dict[str, Any], architecture: str) -> dict[str, Any]:
    head = weights.get(f"{timm.models.get_pretrained_cfg(architecture).classifier}.weight")
    shapes = {"num_classes": 0 if head is None else len(head)}
    if "pos_embed" in weights and "patch_embed.proj.weight" in weights:
        shapes["img_size"] = isqrt(weights["pos_embed"].shape[1]) * weights["patch_embed.proj.weight"].shape[-1]
    return shapes


def _overrides(architecture: str, options: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Those that change the network. Restating a default is none, so that equal networks have one fingerprint."""

    def structure(settings: dict[str, Any]) -> str:
        module = timm.create_model(architecture, **options | settings)
        size = getattr(getattr(module, "patch_embed", None), "img_size", None)
        return f"{module} {getattr(module, 'global_pool', None)} {size}"

    settings = _picked(given, _POOLING if "img_size" in options else (*_POOLING, "img_size"))
    return settings if settings and structure(settings) != structure({}) else {}
