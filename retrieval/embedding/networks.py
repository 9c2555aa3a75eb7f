"""Loading a timm network from the hub, a folder in the hub's layout, or a training checkpoint."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models.eva import Eva

from retrieval.base.errors import Advised, RetrievalError
from retrieval.base.progress import log
from retrieval.embedding.checkpoints import Loaded, read_checkpoint
from retrieval.embedding.model import Model
from retrieval.embedding.model_files import HUB
from retrieval.embedding.model_folders import load_folder
from retrieval.embedding.presets import PRESETS
from retrieval.embedding.projection import projection_of, vector_width

MAX_IMAGE_SIZE = 2048
_MOST_LINES_OF_A_CAUSE = 6


@dataclass(frozen=True)
class Network:
    module: Any
    model: Model


def load_network(name: str, image_size: int | None = None) -> Network:
    terminal_advice = (
        "`retrieval build-index` also takes --model dinov2-base, --model dinov2-small, or --model with the path of a "
        "checkpoint, such as PlantCLEF's model_best.pth.tar from Zenodo record 10848263."
    )
    if preset := PRESETS.get(name):
        return _load(name, preset.source, image_size or preset.image_size, terminal_advice)
    if Path(name).exists():
        return _load(name, str(Path(name).resolve()), image_size, "")
    if not name.startswith(HUB) and not timm.is_model(name):
        raise RetrievalError(
            f"{name!r} is not a file, a timm model or a preset ({', '.join(PRESETS)}). "
            "A model on the hub is given as hf-hub:OWNER/NAME."
        )
    return _load(name, name, image_size, terminal_advice)


def reload_network(model: Model) -> Network:
    """The network that an index recorded. Weights that differ are refused."""
    source = os.environ.get("RETRIEVAL_WEIGHTS") or model.source
    advice = "If you have a copy of its weights, set RETRIEVAL_WEIGHTS to that path."
    network = _load(source, source, model.image_size, advice)
    if network.model.fingerprint != model.fingerprint:
        # New vectors must match the stored ones, even if those were made with the wrong settings.
        as_built = _load(source, source, model.image_size, advice, as_trained=False)
        if as_built.model.fingerprint != model.fingerprint:
            raise RetrievalError(
                f"The index was built with {model}, which differs from {network.model}.", terminal_advice=advice
            )
        cause = (
            f"This index was built without the input settings or pooling that {model.name} was trained with, "
            "and stays so."
        )
        log.warning("%s", Advised(cause, terminal_advice="`retrieval reindex` makes one that uses them."))
        network = as_built
    return Network(network.module, model)


def _load(name: str, source: str, image_size: int | None, advice: str, as_trained: bool = True) -> Network:
    try:
        module, trained_input, overrides = _create(source, as_trained)
        config = timm.data.resolve_data_config(trained_input, model=module)
    except Exception as error:  # the hub, timm and torch have no error type in common
        raise RetrievalError(
            f"The model {name} could not be downloaded or read. {cause_of(error)}",
            terminal_advice=advice,
            code="model_unavailable",
        ) from error
    module.eval().requires_grad_(False)
    native_size = getattr(getattr(module, "patch_embed", None), "img_size", None) or config["input_size"][1:]
    says_size = trained_input.keys() & {"img_size", "input_size"}
    size = image_size or (config["input_size"][1] if says_size else native_size[0])
    if not 32 <= size <= MAX_IMAGE_SIZE:
        raise RetrievalError(f"--image-size must be between 32 and {MAX_IMAGE_SIZE}.")
    # Hashed before resizing, whose rounding differs between processors.
    weights_hash = _hash_backbone(module, overrides)
    if size != native_size[0] and hasattr(module, "set_input_size"):
        patch = module.patch_embed.patch_size[0]
        if size % patch:
            raise RetrievalError(f"--image-size must be a multiple of {patch} for {name}.")
        module.set_input_size(img_size=(size, size))
    elif size != native_size[0] and module.pretrained_cfg.get("fixed_input_size"):
        raise RetrievalError(f"{name} only works with --image-size {native_size[0]}.")
    dimensions = vector_width(module)
    if overrides:  # some poolings double the width, and not every architecture says so
        features = module.forward_features(torch.zeros(1, 3, size, size))
        dimensions = module.forward_head(features, pre_logits=True).shape[-1]
    model = Model(
        name=name,
        source=source,
        weights_hash=weights_hash,
        dimensions=dimensions,
        image_size=size,
        crop_share=min(float(config["crop_pct"]), 1.0),
        resample=config["interpolation"],
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
    )
    return Network(module, model)


def cause_of(error: Exception) -> str:
    """A library's message as whole sentences, without the pages of detail that some add."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    return " ".join(line if line[-1] in ".:!?" else f"{line}." for line in lines[:_MOST_LINES_OF_A_CAUSE])


def _create(source: str, as_trained: bool) -> Loaded:
    path = Path(source)
    if path.suffix == ".safetensors" or path.name == "open_clip_pytorch_model.bin":
        path = path.parent
    if source.startswith(HUB):
        return _as_published(load_folder(source), as_trained)
    if path.is_absolute() or path.is_file():
        checkpoint = path / "model_best.pth.tar" if path.is_dir() else path
        if path.is_dir() and ((path / "config.json").is_file() or not checkpoint.is_file()):
            return _as_published(load_folder(str(path)), as_trained)
        return read_checkpoint(checkpoint, as_trained)
    return _as_published(timm.create_model(source, pretrained=True), as_trained)


def _as_published(module: Any, as_trained: bool) -> Loaded:
    """timm pools DINOv3 by its patches' mean, where its makers use the class token. A head keeps what it learned on."""
    is_dinov3 = isinstance(module, Eva) and "dinov3" in module.pretrained_cfg["architecture"]
    if as_trained and is_dinov3 and module.global_pool == "avg" and not (module.num_classes or projection_of(module)):
        module.reset_classifier(0, "token")
        return Loaded(module, {}, {"global_pool": "token"})
    return Loaded(module, {}, {})


def _hash_backbone(module: Any, overrides: dict[str, Any]) -> str:
    classifier = module.pretrained_cfg.get("classifier") or ()
    heads = tuple(f"{name}." for name in ([classifier] if isinstance(classifier, str) else classifier))
    digest = hashlib.sha256(repr(overrides).encode() if overrides else b"")
    for name, tensor in sorted(module.state_dict().items()):
        if not name.startswith(heads):
            digest.update(name.encode())
            digest.update(tensor.contiguous().numpy())
    return digest.hexdigest()
