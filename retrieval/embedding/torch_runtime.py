"""Running a network with torch: on a GPU, or on a processor that OpenVINO does not serve."""

import copy
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from retrieval.base.arrays import Floats, Pixels
from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.base.streams import cores
from retrieval.embedding.graphs import TileGraph, pass_graphs
from retrieval.embedding.networks import Network
from retrieval.embedding.windows import PassLayout, PassOutput, PixelBatch, window_attention, window_means

_GPU_BATCH_SIZE = 32  # enough to fill a GPU, and few enough that it soon has its first


class TorchRuntime:
    def __init__(self, network: Network, device: str, half: bool) -> None:
        self._network, self._device = network, device
        self._most_images = _GPU_BATCH_SIZE if device == "cuda" else 1024
        self._uploads = torch.cuda.Stream() if device == "cuda" else None
        self._in_use = threading.Lock()
        self._precisions = [*(_half_precisions(device) if half else []), torch.float32]
        torch.set_num_threads(min(torch.get_num_threads(), cores()))
        self._place()

    def _place(self) -> None:
        """From the float32 weights, in the first of the precisions that are left."""
        self.name = f"torch {_name_of(self._precisions[0])} on {self._device}"
        network = replace(self._network, module=copy.deepcopy(self._network.module))
        self._graphs = torch.nn.ModuleDict({"tile": TileGraph(network), **pass_graphs(network)})
        try:
            self._graphs.to(self._device, self._precisions[0])
        except RuntimeError as error:
            if _is_out_of_memory(error):
                raise self._does_not_fit("The model") from error
            raise

    def _does_not_fit(self, what: str) -> RetrievalError:
        return RetrievalError(f"{what} does not fit in {self._device} memory.", terminal_advice="Use --device cpu.")

    def __call__(self, pixels: PixelBatch) -> Floats:
        with self._in_use:
            [vectors] = self._run(lambda: [torch.cat(self._in_batches("tile", pixels))], len(pixels))
            return vectors.cpu().numpy()

    def pass_over(self, pixels: Pixels, layout: PassLayout) -> PassOutput:
        def compute() -> list[Any]:
            outputs = zip(*self._in_batches("pass", pixels), strict=True)
            tiles, patches, *kv_cache = (torch.cat(parts) if len(parts) > 1 else parts[0] for parts in outputs)
            return [tiles, patches, self._windows(layout, patches.shape[1], kv_cache)]

        with self._in_use:
            tiles, patches, windows = self._run(compute, len(pixels))
            return PassOutput(tiles.cpu().numpy(), patches, windows.cpu().numpy(), torch)

    def _windows(self, layout: PassLayout, side: int, kv_cache: list[Any]) -> Any:
        if "window" not in self._graphs:
            [positions] = kv_cache  # such a network gives its feature map instead
            weights = torch.from_numpy(window_means(layout, positions.shape[1])).to(self._device)
            return weights @ positions.flatten(0, 2)
        attention = window_attention(layout, side, kv_cache[0].shape[2])
        window_of_slot, bias, slots_of_window = (torch.from_numpy(array).to(self._device) for array in attention)
        return self._graphs["window"](window_of_slot, bias.to(kv_cache[0].dtype), slots_of_window, *kv_cache)

    def _in_batches(self, graph: str, pixels: PixelBatch) -> list[Any]:
        """Nothing here waits for a GPU, so each batch is gathered and uploaded while the one before is worked on."""
        starts = range(0, len(pixels), self._most_images)
        return [self._graphs[graph](self._uploaded(pixels[start : start + self._most_images])) for start in starts]

    def _uploaded(self, pixels: PixelBatch) -> Any:
        batch = torch.empty((len(pixels), *pixels[0].shape), dtype=torch.uint8, pin_memory=self._uploads is not None)
        np.stack(list(pixels), out=batch.numpy())
        if self._uploads is None:
            return batch.to(self._device)
        with torch.cuda.stream(self._uploads):
            batch = batch.to(self._device, non_blocking=True)
        torch.cuda.current_stream().wait_stream(self._uploads)
        batch.record_stream(torch.cuda.current_stream())
        return batch

    def _run(self, compute: Callable[[], list[Any]], images: int) -> list[Any]:
        """Start again with smaller batches when memory runs out, and in the next precision after an overflow."""
        while True:
            try:
                with torch.inference_mode():
                    results = compute()
                    if len(self._precisions) == 1 or all(result.isfinite().all() for result in results):
                        return results
            except RuntimeError as error:
                self._halve(min(images, self._most_images), error)
                continue
            log.info("This model overflows %s; using %s.", *map(_name_of, self._precisions[:2]))
            del self._precisions[0]
            self._place()

    def _halve(self, failed_size: int, error: RuntimeError) -> None:
        if not _is_out_of_memory(error):
            raise error
        if failed_size == 1:
            raise self._does_not_fit("The model's work") from error
        self._most_images = failed_size // 2
        log.info("Out of memory; going on with batches of %d.", self._most_images)


def _is_out_of_memory(error: RuntimeError) -> bool:
    # MPS raises a plain RuntimeError, so the text is the only sign common to both devices.
    return "out of memory" in str(error)


def _half_precisions(device: str) -> list[Any]:
    """float16 has more digits. bfloat16 is as fast and has float32's range, but older cards only emulate it."""
    has_bfloat16 = device != "cuda" or torch.cuda.is_bf16_supported(including_emulation=False)
    return [torch.float16, torch.bfloat16] if has_bfloat16 else [torch.float16]


def _name_of(precision: Any) -> str:
    return str(precision).removeprefix("torch.")
