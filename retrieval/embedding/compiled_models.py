"""The cache of compiled networks. A warm start imports no torch."""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import openvino

from retrieval.base.arrays import Pixels
from retrieval.base.files import cache_folder
from retrieval.embedding.model import Model
from retrieval.embedding.openvino_runtime import CHOICE_FILE, OpenVinoRuntime

if TYPE_CHECKING:
    from retrieval.embedding.networks import Network


def compiled_folder(model: Model, precision: str) -> Path:
    """Named for the processor too: on a cluster, unlike machines share one home folder."""
    machine = openvino.Core().get_property("CPU", "FULL_DEVICE_NAME") + openvino.__version__
    return (
        cache_folder("models") / f"{model.fingerprint}-{precision}-{hashlib.sha256(machine.encode()).hexdigest()[:8]}"
    )


def start_openvino(
    model: Model, precision: str, network: Callable[[], "Network"], pixels: Pixels
) -> OpenVinoRuntime | None:
    """The variant chosen for this machine, or None for a network that OpenVINO can't run faithfully."""
    folder = compiled_folder(model, precision)
    try:
        return _open(folder)
    except (OSError, ValueError, KeyError, RuntimeError):
        from retrieval.embedding.compiling import compile_network

        if folder.exists():
            shutil.rmtree(folder, ignore_errors=True)
        return _open(folder) if compile_network(network(), precision, pixels, folder) else None


def _open(folder: Path) -> OpenVinoRuntime | None:
    choice = json.loads((folder / CHOICE_FILE).read_bytes())
    return OpenVinoRuntime(folder, choice["variant"]) if choice["variant"] else None
