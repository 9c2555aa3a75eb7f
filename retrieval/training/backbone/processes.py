"""The device, the arithmetic and the processes of a run, all through Accelerate."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.utils import broadcast_object_list

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log
from retrieval.base.streams import cores
from retrieval.embedding.devices import choose_device

Result = TypeVar("Result")
_LONGEST_WAIT = timedelta(days=2)  # the others wait while the first process reads a whole archive


def start_accelerator(device: str, precision: str) -> Any:
    device = choose_device(device)
    torch.set_num_threads(min(torch.get_num_threads(), cores()))
    waiting = InitProcessGroupKwargs(backend=None, timeout=_LONGEST_WAIT)
    arithmetic = _fastest_arithmetic(device) if precision == "auto" else "no"
    try:
        return Accelerator(cpu=device == "cpu", mixed_precision=arithmetic, kwargs_handlers=[waiting])
    except ValueError as error:
        raise RetrievalError(f"Accelerate could not start: {error}") from error


def _fastest_arithmetic(device: str) -> str:
    """Where bfloat16 is only emulated, it is slower than float32."""
    if device == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if device == "cpu" and torch.cpu._is_avx512_bf16_supported() else "no"


@contextmanager
def quiet_but_for_first(accelerator: Any) -> Iterator[None]:
    level = log.level
    log.setLevel(level if accelerator.is_main_process else logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def in_first_process(accelerator: Any, work: Callable[[], Result]) -> Result:
    """Every process gets the result, or the error."""
    outcome: list[Any] = [None]
    if accelerator.is_main_process:
        try:
            outcome = [work()]
        except (RetrievalError, OSError) as error:
            outcome = [error]
    if isinstance(broadcast_object_list(outcome)[0], Exception):
        raise outcome[0]
    return outcome[0]


def gathered(accelerator: Any, local_rows: Any) -> Any:
    """Every process's rows. Gradients flow through this one's own."""
    if accelerator.num_processes == 1:
        return local_rows
    parts = list(accelerator.gather(local_rows.detach()).chunk(accelerator.num_processes))
    parts[accelerator.process_index] = local_rows
    return torch.cat(parts)
