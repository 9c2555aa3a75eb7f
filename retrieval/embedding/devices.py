"""Which device torch can really use."""

import shutil
import warnings
from pathlib import Path

import torch

from retrieval.base.errors import RetrievalError
from retrieval.base.progress import log

_BUILDS = "https://pytorch.org/get-started/locally/ gives the command"


def choose_device(wanted: str) -> str:
    """For `auto`, a card that can't be used is reported and passed over. Asked for by name, it is an error."""
    if wanted == "cuda" or (wanted == "auto" and _has_card()):
        if not (fault := _cuda_fault()):
            return "cuda"
        if wanted == "cuda":
            raise RetrievalError(fault, terminal_advice="Or use --device cpu.")
        log.warning("%s Going on with the processor, which is slower.", fault)
    if wanted != "cpu" and torch.backends.mps.is_available():
        return "mps"
    if wanted == "mps":
        raise RetrievalError("torch sees no mps device here.", terminal_advice="Use --device cpu.")
    return "cpu"


def _has_card() -> bool:
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.is_available() or bool(shutil.which("nvidia-smi")) or Path("/dev/nvidiactl").exists()


def _cuda_fault() -> str:
    """Only running a kernel tells: `is_available` is true on cards that this torch has no kernels for."""
    if not torch.backends.cuda.is_built():
        return f"This torch was built without GPU support. Install a CUDA build of torch and torchvision ({_BUILDS})."
    try:
        with warnings.catch_warnings(action="ignore"):
            _run_a_kernel()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return _explained(str(error))
    return ""


def _run_a_kernel() -> None:
    ones = torch.ones((8, 8), device="cuda")
    (ones @ ones).sum().item()


def _explained(error: str) -> str:
    built_for = f"torch {torch.__version__}"
    if "no kernel image" in error:
        major, minor = torch.cuda.get_device_capability()
        build = "the CUDA 12.6 build" if (major, minor) < (7, 5) else "the newest CUDA build"
        return (
            f"{built_for} has no kernels for this card, a {torch.cuda.get_device_name()} of compute capability "
            f"{major}.{minor}. Install {build} of torch and torchvision ({_BUILDS})."
        )
    if "too old" in error or "insufficient" in error:
        return (
            f"The NVIDIA driver is too old for {built_for}, which needs CUDA {torch.version.cuda}. Update the driver, "
            f"or install the build of torch and torchvision for the CUDA version that nvidia-smi shows ({_BUILDS})."
        )
    if "No CUDA GPUs" in error or "no NVIDIA driver" in error:
        return "torch sees no cuda device here. Check nvidia-smi and CUDA_VISIBLE_DEVICES."
    cause = error.strip().partition("\n")[0].rstrip(".")
    return f"The GPU could not be started ({cause}). Check that nvidia-smi works and shows free memory."
