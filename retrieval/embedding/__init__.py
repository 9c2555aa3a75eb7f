"""Photos to vectors. It imports torch, timm and OpenVINO only when it must."""

import os
import sys

# Usage reports are switched off, also in a library that the caller has already imported.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
if _hub_settings := sys.modules.get("huggingface_hub.constants"):  # it reads the environment only once
    vars(_hub_settings)["HF_HUB_DISABLE_TELEMETRY"] = True
# Without this module, OpenVINO and NNCF report nothing, whether or not their version knows that variable.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
if sys.platform == "darwin":
    # torch and FAISS each bring an OpenMP runtime; see also index/inverted_lists.py.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
