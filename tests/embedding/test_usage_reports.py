import os
import subprocess
import sys
from importlib.util import find_spec

import pytest


def said_by_a_program(script):
    """In a new process, which has none of the variables that this one has set."""
    environment = {name: text for name, text in os.environ.items() if "TELEMETRY" not in name and "TRACK" not in name}
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip()


@pytest.mark.parametrize("first", ["timm", "huggingface_hub.constants", "json"])
def test_the_hub_reports_nothing_whatever_was_imported_first(first):
    script = f"""import {first}, retrieval.embedding
from huggingface_hub import constants, utils
print(constants.HF_HUB_DISABLE_TELEMETRY, "torch/" in utils.build_hf_headers(token=False)["user-agent"])"""
    assert said_by_a_program(script) == "True False"


@pytest.mark.skipif(not find_spec("openvino"), reason="OpenVINO is used on x86 only")
def test_openvino_reports_nothing_if_its_reporter_was_imported_first():
    script = """from openvino_telemetry import Telemetry
before = Telemetry.opted_out_by_env()
import retrieval.embedding
print(before, Telemetry.opted_out_by_env())"""
    assert said_by_a_program(script) == "False True"
