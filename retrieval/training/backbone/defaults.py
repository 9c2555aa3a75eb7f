"""The settings that a user left open, chosen for the model, the photos and the device."""

from math import ceil
from typing import Any

from retrieval.base.arrays import Ints
from retrieval.embedding.networks import Network
from retrieval.training.backbone.batches import epoch_size
from retrieval.training.backbone.learner import blocks_of, has_batch_norm
from retrieval.training.backbone.settings import Request, TrainingSettings

_PROCESSOR_BLOCKS = 4
_BATCH = 32  # for each process
# Convolutional networks need long, large steps. Transformers lose what they knew under them.
_CONVOLUTIONAL_RATE, _TRANSFORMER_RATE = 1e-3, 3e-5
_CONVOLUTIONAL_EPOCHS, _TRANSFORMER_EPOCHS = 12, 3
# A random crop magnifies its plant, so a smaller image shows it at about the size that it has in use.
_PROCESSOR_CROP_SHARE, _STRIDE = 5 / 7, 32


def settings_for(request: Request, network: Network, counts: Ints, accelerator: Any) -> TrainingSettings:
    """`counts` are each species' training photos."""
    module, size = network.module, network.model.image_size
    on_processor, is_convolutional = accelerator.device.type == "cpu", has_batch_norm(module)
    batch_size = request.batch_size or _BATCH * accelerator.num_processes
    epochs = _CONVOLUTIONAL_EPOCHS if is_convolutional else _TRANSFORMER_EPOCHS
    if on_processor and is_convolutional and not module.pretrained_cfg.get("fixed_input_size"):
        size = min(max(round(_PROCESSOR_CROP_SHARE * size / _STRIDE), 2) * _STRIDE, size)
    return TrainingSettings(
        objective=request.objective,
        steps=request.steps or ceil(epochs * epoch_size(counts, request.composites) / batch_size),
        batch_size=batch_size,
        learning_rate=request.learning_rate or (_CONVOLUTIONAL_RATE if is_convolutional else _TRANSFORMER_RATE),
        blocks=request.blocks or (_PROCESSOR_BLOCKS if on_processor else len(blocks_of(module))),
        composites=request.composites,
        seed=request.seed,
        crop_size=size,
    )
