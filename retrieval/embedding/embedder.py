"""A model on the best runtime at hand. Other packages need no more of this one."""

import shutil
import threading
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

from retrieval.base.arrays import Floats, Pixels
from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.embedding.classifier import Classifier
from retrieval.embedding.model import Model
from retrieval.embedding.presets import DEVICES, PRECISIONS
from retrieval.embedding.windows import PassLayout, PassOutput, PixelBatch

if TYPE_CHECKING:
    from retrieval.embedding.networks import Network


class Runtime(Protocol):
    """Several threads may call it at once."""

    name: str

    def __call__(self, pixels: PixelBatch) -> Floats: ...

    def pass_over(self, pixels: Pixels, layout: PassLayout) -> PassOutput: ...


class Embedder:
    """Turns square RGB images into vectors. The model is loaded at the first image."""

    def __init__(self, model: Model, device: str = "auto", precision: str = "auto") -> None:
        if device not in DEVICES or precision not in PRECISIONS:
            raise RetrievalError(f"The device is one of {DEVICES}, and the precision one of {PRECISIONS}.")
        self.model = model
        self.precision = precision
        self.runtime: Runtime | None = None
        self.wanted_device = device
        self._network: Network | None = None
        self._starting = threading.Lock()

    @classmethod
    def named(
        cls, name: str, image_size: int | None = None, device: str = "auto", precision: str = "auto"
    ) -> "Embedder":
        """From a preset, a timm name, an `hf-hub:` id or a local checkpoint."""
        log.info("Loading the model %s.", name)
        from retrieval.embedding.networks import load_network

        network = load_network(name, image_size)
        embedder = cls(network.model, device, precision)
        embedder._network = network
        return embedder

    @cached_property
    def device(self) -> str:
        # A machine with no sign of a GPU is spared the import of torch.
        no_gpu = not shutil.which("nvidia-smi") and not Path("/dev/nvidiactl").exists()
        if self.wanted_device == "cpu" or (self.wanted_device == "auto" and no_gpu and _has_openvino()):
            return "cpu"
        from retrieval.embedding.devices import choose_device

        return choose_device(self.wanted_device)

    @property
    def batch_size(self) -> int:
        return 128 if self.device == "cuda" else 16

    def network(self) -> "Network":
        from retrieval.embedding.networks import reload_network

        self._network = self._network or reload_network(self.model)
        return self._network

    def classifier(self) -> Classifier:
        from retrieval.embedding.heads import read_classifier

        return read_classifier(self.network())

    def __call__(self, pixels: PixelBatch) -> Floats:
        """From uint8 pixels of shape (images, size, size, 3) to vectors of shape (images, dimensions)."""
        vectors = self._started(pixels)(pixels)
        self._check(vectors)
        return vectors

    def pass_over(self, pixels: Pixels, layout: PassLayout) -> PassOutput:
        """One forward pass over a photo's tiles, which also gives their patches and the windows of `layout`."""
        passed = self._started(pixels).pass_over(pixels, layout)
        self._check(passed.tiles, passed.windows)
        return passed

    def _started(self, first_pixels: PixelBatch) -> Runtime:
        with self._starting:
            self.runtime = self.runtime or self._start(np.asarray(first_pixels))
            return self.runtime

    def _check(self, *results: Floats) -> None:
        if not all(np.isfinite(vectors).all() for vectors in results):
            raise RetrievalError(
                f"{self.model} gave vectors that are not numbers.", terminal_advice="Try --precision fp32."
            )

    def mean_of_views(self, items: Sequence[Sequence[Pixels]]) -> Floats:
        """The mean vector of each item's crops, with shape (items, dimensions). All have the same number of crops."""
        images = [view for views in items for view in views]
        # For a GPU they are gathered part by part, straight into the memory that it reads.
        vectors = self(images if self.device == "cuda" else np.stack(images))
        return vectors.reshape(len(items), -1, self.model.dimensions).mean(axis=1)

    def _start(self, first_pixels: Pixels) -> Runtime:
        if self.device == "cpu" and _has_openvino():
            from retrieval.embedding.compiled_models import start_openvino

            if runtime := start_openvino(self.model, self.precision, self.network, first_pixels):
                self._network = None
                return runtime
        from retrieval.embedding.torch_runtime import TorchRuntime

        return TorchRuntime(self.network(), self.device, half=self.device != "cpu" and self.precision == "auto")


def _has_openvino() -> bool:
    return find_spec("openvino") is not None
