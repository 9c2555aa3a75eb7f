import pytest
import torch

from retrieval import RetrievalError
from retrieval.embedding import devices
from retrieval.embedding.devices import choose_device


@pytest.fixture
def card(monkeypatch, caplog):
    """Call it with what running a kernel raises."""
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla V100")

    def raising(error):
        def run():
            if error:
                raise RuntimeError(error)

        monkeypatch.setattr(devices, "_run_a_kernel", run)

    return raising


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("CUDA error: no kernel image is available for execution on the device", "V100.* 7.0. Install the CUDA 12.6"),
        ("The NVIDIA driver on your system is too old (found version 11040).", "too old.*Update the driver"),
        ("CUDA error: out of memory\nCompile with this and that", r"\(CUDA error: out of memory\)\. Check"),
    ],
)
def test_a_card_that_can_not_run_is_explained_and_passed_over(card, caplog, error, advice):
    card(error)
    with pytest.raises(RetrievalError, match=advice) as raised:
        choose_device("cuda")
    assert choose_device("auto") == "cpu"
    assert f"{str(raised.value).removesuffix('Or use --device cpu.')}Going on with the processor" in caplog.text


def test_a_torch_with_no_gpu_support_beside_a_card(card, caplog, monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    assert choose_device("auto") == "cpu" and "Install a CUDA build" in caplog.text


def test_a_working_card_is_taken_unless_the_processor_is_asked_for(card, caplog):
    card(None)
    assert [choose_device(wanted) for wanted in ("auto", "cuda", "cpu")] == ["cuda", "cuda", "cpu"]
    assert not caplog.text


def test_the_app_runs_its_models_on_the_device_that_it_is_given(card, season, run, monkeypatch):
    apps = []
    monkeypatch.setattr("retrieval.web.server.serve", lambda app, port, ready: apps.append(app))
    season()
    run("app", "--device", "cpu")
    [app] = apps
    assert app.open.project.index()._embedder.wanted_device == app.chosen(app.settings()).device == "cpu"
    app.close()
    card("No CUDA GPUs are available")
    assert "sees no cuda device" in run("app", "--device", "cuda", status=1).stderr
