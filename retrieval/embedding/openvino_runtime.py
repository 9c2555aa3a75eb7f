"""Running a compiled network on an x86 processor. A warm start imports no torch."""

import threading
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import openvino

from retrieval.base.arrays import Floats, Pixels
from retrieval.base.streams import cores
from retrieval.embedding.windows import PassLayout, PassOutput, PixelBatch, window_attention, window_means

# For each variant, the name of its weights and how OpenVINO is to compute with them.
VARIANTS: dict[str, tuple[str, dict[str, str]]] = {
    "float32": ("float32", {"INFERENCE_PRECISION_HINT": "f32"}),
    "int8": ("int8", {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "128"}),
    "bfloat16": ("float32", {"INFERENCE_PRECISION_HINT": "bf16"}),
}
CHOICE_FILE = "choice.json"
PASS_FILE, WINDOW_FILE = "pass.xml", "window.xml"
_MOST_STREAMS = 8
_MAP_OUTPUTS = 3  # a pass with more gives keys and values, for a graph of windows


class OpenVinoRuntime:
    def __init__(self, folder: Path, variant: str, passes: bool = True) -> None:
        """Without `passes` it embeds only tiles, which is enough to compare variants."""
        self.name = f"OpenVINO {variant}"
        weights, self._settings = VARIANTS[variant]
        self._core = openvino.Core()
        self._tiles = self._queue(self._core.read_model(folder / f"{weights}.xml"))
        # Read now, so that a damaged file is noticed at the start, and compiled only if there is a pass.
        self._models = [self._core.read_model(folder / PASS_FILE)] if passes else []
        if passes and len(self._models[0].outputs) > _MAP_OUTPUTS:
            self._models.append(self._core.read_model(folder / WINDOW_FILE))
        self._kv_cache: list[Floats] = []
        # Apart, so that tiles fill the cores that a pass's windows and last tile leave idle.
        self._tiles_in_use, self._pass_in_use = threading.Lock(), threading.Lock()

    def _compile(self, model: Any, streams: int) -> Any:
        # Pinning would fight the decoders.
        threads = {"NUM_STREAMS": str(streams), "INFERENCE_NUM_THREADS": cores(), "ENABLE_CPU_PINNING": False}
        return self._core.compile_model(model, "CPU", self._settings | threads)

    def _queue(self, model: Any) -> Any:
        # One image a core beats splitting each image over the cores.
        return openvino.AsyncInferQueue(self._compile(model, min(cores(), _MOST_STREAMS)))

    @cached_property
    def _pass(self) -> Any:
        return self._queue(self._models[0])

    @cached_property
    def _windows(self) -> Any:
        return self._compile(self._models[1], streams=1).create_infer_request()

    def __call__(self, pixels: PixelBatch) -> Floats:
        with self._tiles_in_use:
            [vectors] = _output_buffers(self._tiles[0].model_outputs, len(pixels))
            _infer(self._tiles, pixels, [vectors])
        return vectors

    def pass_over(self, pixels: Pixels, layout: PassLayout) -> PassOutput:
        with self._pass_in_use:
            return self._pass_over(pixels, layout)

    def _pass_over(self, pixels: Pixels, layout: PassLayout) -> PassOutput:
        outputs = self._pass[0].model_outputs
        tiles, patches = _output_buffers(outputs[:2], len(pixels))
        # The keys and values are too many to ask the system for afresh at each photo.
        if not self._kv_cache or len(self._kv_cache[0]) != len(pixels):
            self._kv_cache = _output_buffers(outputs[2:], len(pixels))
        _infer(self._pass, pixels, [tiles, patches, *self._kv_cache])
        if len(outputs) == _MAP_OUTPUTS:
            [positions] = self._kv_cache  # such a network gives its feature map instead
            weights = window_means(layout, positions.shape[1])
            return PassOutput(tiles, patches, weights @ positions.reshape(-1, positions.shape[3]))
        attention = window_attention(layout, patches.shape[1], self._kv_cache[0].shape[2])
        return PassOutput(tiles, patches, self._windows.infer([*attention, *self._kv_cache], share_inputs=True)[0])


def _output_buffers(outputs: list[Any], images: int) -> list[Floats]:
    return [np.full((images, *list(output.shape)[1:]), np.nan, np.float32) for output in outputs]


def _infer(queue: Any, pixels: PixelBatch, outputs: list[Floats]) -> None:
    """Each image's results are written straight into its row of the outputs."""
    try:
        for row in range(len(pixels)):
            request = queue[queue.get_idle_request_id()]
            for number, output in enumerate(outputs):
                request.set_output_tensor(number, openvino.Tensor(output[row : row + 1], shared_memory=True))
            queue.start_async(pixels[row][None])
    finally:
        queue.wait_all()
