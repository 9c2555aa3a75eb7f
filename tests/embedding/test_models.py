import hashlib
import json
import logging
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from huggingface_hub import constants as hub
from PIL import Image

from retrieval import Index, RetrievalError
from retrieval.base.arrays import unit
from retrieval.embedding.embedder import Embedder
from retrieval.embedding.torch_runtime import TorchRuntime, _half_precisions
from retrieval.embedding.windows import PassLayout
from tests.checkpoints import CLASSES, tiny_network, write_dinov3, write_hub_layout, write_tiny, write_zenodo_layout
from tests.support import IDS, POA, plot_image, save

PIXELS = np.random.default_rng(0).integers(0, 255, (5, 56, 56, 3), np.uint8)


@pytest.fixture
def offline_hub(tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(hub, "HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


def test_the_preset_loads_from_the_hubs_layout_and_equals_zenodos(offline_hub, checkpoint):
    repository = offline_hub / "models--PlantNet--vit_base_patch14_reg4_dinov2_lvd142m.pc24_all"
    folder = write_hub_layout(repository / "snapshots" / ("a" * 40))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text("a" * 40)
    embedders = [Embedder.named(name) for name in ("plantclef", str(checkpoint), str(folder))]
    assert len({embedder.model.fingerprint for embedder in embedders}) == 1
    assert embedders[0].model.image_size == 518
    for embedder in embedders:
        assert embedder.classifier().labels == [(IDS[name], f"{name} L.") for name in CLASSES]


def test_a_model_that_can_not_be_had_names_the_alternatives(offline_hub, references, run, tmp_path):
    message = run("build-index", references, status=1).stderr
    assert "plantclef could not be downloaded" in message and "dinov2-small" in message
    assert not (tmp_path / "index").exists()


def test_from_head_scores_as_timm_does(checkpoint, tmp_path):
    photo = save(plot_image(POA, size=(518, 600)), tmp_path / "p.png")
    network = tiny_network()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with torch.no_grad():
        expected = (network(transform(Image.open(photo))[None])[0] / 1.5).softmax(0)
    index = Index.build(path=tmp_path / "index", model=checkpoint, from_head=True, precision="fp32")
    scores = {guess.species_id: guess.score for guess in index.identify(photo).results[0].guesses}
    assert [scores[IDS[name]] for name in CLASSES] == pytest.approx(expected.tolist(), rel=5e-3)


def test_a_checkpoint_can_not_run_code(tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": Marker()}, tmp_path / "m.pth")
    with pytest.raises(RetrievalError, match="could not be downloaded or read"):
        Embedder.named(str(tmp_path / "m.pth"))
    assert not (tmp_path / "ran").exists()


def test_other_weights_at_the_same_path_are_refused(checkpoint, tmp_path, monkeypatch):
    model = Embedder.named(str(checkpoint), 56).model
    copy = shutil.copy(checkpoint, tmp_path / "copy.pth")
    write_zenodo_layout(checkpoint.parents[1], seed=1)
    with pytest.raises(RetrievalError, match="differs from"):
        Embedder(model).network()
    monkeypatch.setenv("RETRIEVAL_WEIGHTS", str(copy))
    assert Embedder(model).network().model == model


def test_dinov3_is_pooled_by_its_class_token_unless_its_index_was_not(tmp_path, caplog):
    folder = str(write_dinov3(tmp_path / "dinov3"))
    module = timm.create_model(f"local-dir:{folder}", pretrained=True).eval().requires_grad_(False)
    model = Embedder.named(folder).model
    tokens = module.forward_features(torch.tensor((PIXELS / 255 - model.mean) / model.std).float().permute(0, 3, 1, 2))
    # Earlier releases took timm's pooling, and hashed the weights alone.
    tensors = b"".join(name.encode() + tensor.numpy().tobytes() for name, tensor in sorted(module.state_dict().items()))
    released = replace(model, weights_hash=hashlib.sha256(tensors).hexdigest())
    for recorded, expected in ((model, tokens[:, 0]), (released, tokens[:, 5:].mean(dim=1))):
        assert TorchRuntime(Embedder(recorded).network(), "cpu", half=False)(PIXELS) == pytest.approx(
            expected, abs=1e-4
        )
    assert caplog.text.count("reindex") == 1


def test_a_network_with_no_feature_map_says_so(tmp_path, caplog):
    sizes = {"img_size": 56, "base_dims": [8, 8], "depth": [1, 1], "heads": [1, 2]}
    network = Embedder.named(str(write_tiny(tmp_path / "pit", "pit_ti_224", **sizes)), 56).network()
    tiles = np.array([[0, 0, 2, 2], [2, 0, 4, 2]])
    passed = TorchRuntime(network, "cpu", half=False).pass_over(
        PIXELS[:2], PassLayout(tiles, tiles, np.array([[1, 0, 3, 2]]))
    )
    assert passed.windows[0] == pytest.approx(passed.tiles.mean(axis=0), abs=1e-5)
    assert "only as fine as its tiles" in caplog.text


def test_out_of_memory_halves_the_batch(checkpoint):
    runtime = TorchRuntime(Embedder.named(str(checkpoint), 56).network(), "cpu", half=False)
    expected, sizes = runtime(PIXELS), []

    def small_card(module, inputs):
        sizes.append(len(inputs[0]))
        if sizes[-1] > 2:
            raise torch.OutOfMemoryError("CUDA out of memory")

    runtime._graphs["tile"].register_forward_pre_hook(small_card)
    assert runtime(PIXELS) == pytest.approx(expected, abs=1e-5)
    assert sizes == [5, 2, 2, 1]


def test_a_model_that_does_not_fit_on_the_card_says_so(checkpoint, monkeypatch):
    def full_card(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    network = Embedder.named(str(checkpoint), 56).network()
    monkeypatch.setattr(torch.nn.ModuleDict, "to", full_card)
    with pytest.raises(RetrievalError, match=r"The model does not fit in .* memory\. Use --device cpu"):
        TorchRuntime(network, "cpu", half=False)


def test_half_precision_is_faithful_or_given_up(checkpoint):
    network = Embedder.named(str(checkpoint), 56).network()
    exact = TorchRuntime(network, "cpu", half=False)(PIXELS)
    assert (unit(TorchRuntime(network, "cpu", half=True)(PIXELS)) * unit(exact)).sum(axis=1).min() > 0.999
    network.module.cls_token += 1e5
    runtime = TorchRuntime(network, "cpu", half=True)
    assert np.isfinite(runtime(PIXELS)).all() and "bfloat16" in runtime.name


def test_dinov3_that_overflows_float16_is_faithful_in_bfloat16(tmp_path):
    network = Embedder.named(str(write_dinov3(tmp_path / "dinov3"))).network()
    network.module.reg_token[0, 0, 0] = 1e5
    runtime, tiles = TorchRuntime(network, "cpu", half=True), np.array([[0, 0, 2, 2], [2, 0, 4, 2]])
    passed = runtime.pass_over(PIXELS[:2], PassLayout(tiles, tiles, tiles))
    exact = unit(TorchRuntime(network, "cpu", half=False)(PIXELS[:2]))
    assert runtime.name == "torch bfloat16 on cpu"
    assert min((unit(vectors) * exact).sum(axis=1).min() for vectors in (passed.tiles, passed.windows)) > 0.999


def test_a_card_that_only_emulates_bfloat16_goes_on_to_float32(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: including_emulation)
    assert _half_precisions("cuda") == [torch.float16]


def test_compiling_checks_fidelity_and_a_warm_query_needs_no_torch(checkpoint, references, plot, tmp_path):
    pytest.importorskip("openvino")
    index = Index.build(references, model=checkpoint, image_size=56, device="cpu")
    [choice] = tmp_path.glob(".cache/models/*/choice.json")
    cosines = {trial["variant"]: trial["least_cosine"] for trial in json.loads(choice.read_text())["trials"]}
    assert cosines["float32"] > 0.99999 and 0.9 < cosines["int8"] < cosines["float32"]
    script = f"""import sys, retrieval
plot = retrieval.Index.open({str(index.path)!r}, device="cpu").query({str(plot)!r}).plots[0]
print(plot.tile_count > 16, "torch" in sys.modules, sys.modules["openvino_telemetry"])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", "False", "None"]


@pytest.mark.parametrize(
    ("int8", "chosen"),
    [((1, 0.999, 0.99), "int8"), ((1, 0.999, 0.96), "float32"), ((1, 0.99, 0.98), "float32"), ((1.9, 1, 1), "float32")],
)
def test_int8_is_kept_only_if_faithful_and_faster(int8, chosen):
    pytest.importorskip("openvino")
    from retrieval.embedding.compiling import Trial, choose_variant

    assert choose_variant([Trial("float32", 2, 1, 1), Trial("int8", *int8)]) == chosen


def test_a_failed_conversion_leaves_the_callers_logging_alone(caplog):
    pytest.importorskip("openvino")
    from retrieval.embedding.compiling import _converted

    assert _converted(torch.nn.Linear(3, 3), [torch.zeros(1, 5)]) is None
    logging.getLogger("their.program").warning("still heard")
    assert "still heard" in caplog.text
