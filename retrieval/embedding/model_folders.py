"""Loading a model from a folder or a hub repository, and saying why one can't be loaded."""

import json
from typing import Any

import timm

from retrieval.embedding.clip import CLIP_CONFIG, load_clip
from retrieval.embedding.model_files import CONFIG, HUB, RECORD, model_file
from retrieval.embedding.trained import restore_projection


def load_folder(source: str) -> Any:
    """A repository may hold one model in several layouts. timm's is taken first, as it needs no extra."""
    config_file = model_file(source, CONFIG)
    try:
        config = json.loads(config_file.read_bytes()) if config_file else {}
    except ValueError as error:
        raise ValueError(f"Its {CONFIG} is not valid JSON ({error})") from error
    if "architecture" in config:
        module = timm.create_model(source if source.startswith(HUB) else f"local-dir:{source}", pretrained=True)
        restore_projection(module, source, config)
        return module
    if clip_config := model_file(source, CLIP_CONFIG):
        return load_clip(source, clip_config)
    if "model_type" in config:
        raise ValueError("It is in the layout of the transformers library. Give its timm or open_clip edition")
    if model_file(source, RECORD):
        raise ValueError("Its training has not finished. Let it run to its end first")
    raise ValueError(f"It holds neither timm's {CONFIG}, nor {CLIP_CONFIG}, nor a checkpoint model_best.pth.tar")
