"""Running a network with torch: on a GPU, or on a processor that OpenVINO does not serve."""

import copy
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from retrieval.base.arrays import Floats, Pixels
from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.base.streams import cores
from retrieval.embedding.graphs import PassGraph, TileGraph, WindowGraph, is_plain_vit
from retrieval.embedding.networks import Network
from retrieval.embedding.windows import Passed, PassLayout, window_attention


class TorchRuntime:
    def __init__(self, network: Network, device: str, half: bool) -> None:
        self._network, self._device = network, device
        self.passes = is_plain_vit(network.module)
        self._most_images = 1024
        self._in_use = threading.Lock()
        torch.set_num_threads(min(torch.get_num_threads(), cores()))
        self._place(half)

    def _place(self, half: bool) -> None:
        self._half = half
        self.name = f"torch {'float16' if half else 'float32'} on {self._device}"
        own = replace(self._network, module=copy.deepcopy(self._network.module))
        kinds = {"tile": TileGraph} | ({"pass": PassGraph, "window": WindowGraph} if self.passes else {})
        self._graphs = torch.nn.ModuleDict({name: kind(own) for name, kind in kinds.items()})
        self._graphs.to(self._device, torch.float16 if half else torch.float32)

    def __call__(self, pixels: Pixels) -> Floats:
        with self._in_use:
            [vectors] = self._run(lambda: [torch.cat(self._in_batches("tile", pixels))], len(pixels))
        return vectors

    def pass_over(self, pixels: Pixels, layout: PassLayout) -> Passed:
        def compute() -> list[Any]:
            outputs = zip(*self._in_batches("pass", pixels), strict=True)
            tiles, patches, *memory = (torch.cat(parts) if len(parts) > 1 else parts[0] for parts in outputs)
            attention = window_attention(layout, patches.shape[1], memory[0].shape[2])
            askers, bias, answers = (torch.from_numpy(array).to(self._device) for array in attention)
            return [tiles, patches, self._graphs["window"](askers, bias.to(memory[0].dtype), answers, *memory)]

        with self._in_use:
            return Passed(*self._run(compute, len(pixels)))

    def _in_batches(self, graph: str, pixels: Pixels) -> list[Any]:
        return [self._graphs[graph](batch.to(self._device)) for batch in torch.tensor(pixels).split(self._most_images)]

    def _run(self, compute: Callable[[], list[Any]], images: int) -> list[Floats]:
        """Start again with smaller batches when memory runs out, and in float32 after an overflow."""
        while True:
            try:
                with torch.inference_mode():
                    results = compute()
            except RuntimeError as error:
                self._halve(min(images, self._most_images), error)
                continue
            if not self._half or all(result.isfinite().all() for result in results):
                return [result.cpu().numpy() for result in results]
            log.info("This model overflows half precision; using float32.")
            self._place(half=False)

    def _halve(self, failed_size: int, error: RuntimeError) -> None:
        # MPS raises a plain RuntimeError, so the text is the only sign common to both devices.
        if "out of memory" not in str(error):
            raise error
        if failed_size == 1:
            raise RetrievalError(
                f"The model's work does not fit in {self._device} memory.", terminal_advice="Use --device cpu."
            ) from error
        self._most_images = failed_size // 2
        log.info("Out of memory; going on with batches of %d.", self._most_images)
