"""open_clip models, written here at a small size in the layout that BioCLIP has on the hub."""

import json

import numpy as np
import open_clip
import pytest
import safetensors.torch
import torch
from huggingface_hub.errors import EntryNotFoundError
from PIL import Image

from retrieval import RetrievalError
from retrieval.embedding import clip, model_files
from retrieval.embedding.networks import load_network
from retrieval.embedding.token_blocks import is_plain_vit
from retrieval.embedding.torch_runtime import TorchRuntime

TEXT = {"context_length": 8, "vocab_size": 50, "width": 16, "heads": 2, "layers": 1}
VIT = {"image_size": 64, "layers": 2, "width": 32, "head_width": 16, "patch_size": 16}
CONVNEXT = {"image_size": 64, "timm_model_name": "test_convnext", "timm_pool": "", "timm_proj": "linear"}


def write_clip(folder, vision=VIT, weights="open_clip_pytorch_model.bin", **more):
    torch.manual_seed(0)
    config = {"embed_dim": 24, "vision_cfg": vision, "text_cfg": TEXT, **more}
    state = open_clip.CLIP(**config).state_dict()
    folder.mkdir()
    (torch.save if weights.endswith(".bin") else safetensors.torch.save_file)(state, folder / weights)
    preparation = {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.25]}
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config, "preprocess_cfg": preparation}))
    return folder


@pytest.mark.parametrize(
    "options", [{}, {"quick_gelu": True, "weights": "open_clip_model.safetensors"}, {"vision": CONVNEXT}]
)
def test_vectors_are_those_that_open_clip_gives(tmp_path, options):
    folder = write_clip(tmp_path / "clip", **options)
    pixels = np.random.default_rng(0).integers(256, size=(3, 64, 64, 3), dtype=np.uint8)
    model, prepare = open_clip.create_model_from_pretrained(f"local-dir:{folder}")
    with torch.no_grad():
        wanted = model.eval().encode_image(torch.stack([prepare(Image.fromarray(image)) for image in pixels]))
    network = load_network(str(folder))
    assert (network.model.dimensions, network.model.image_size, network.model.crop_share) == (24, 64, 1)
    assert is_plain_vit(network.module) == ("vision" not in options)
    np.testing.assert_allclose(TorchRuntime(network, "cpu", half=False)(pixels), wanted, atol=1e-4)


def test_a_hub_repository_may_also_hold_a_transformers_configuration(tmp_path, monkeypatch):
    folder = write_clip(tmp_path / "clip")
    (folder / "config.json").write_text('{"model_type": "clip"}')

    def download(repository, name, revision):
        assert (repository, revision) == ("some/clip", "v1")
        if not (folder / name).exists():
            raise EntryNotFoundError(name)
        return folder / name

    monkeypatch.setattr(model_files, "hf_hub_download", download)
    assert load_network("hf-hub:some/clip@v1").model.fingerprint == load_network(str(folder)).model.fingerprint


def edit_vision(folder, **changes):
    config = json.loads((folder / "open_clip_config.json").read_text())
    config["model_cfg"]["vision_cfg"] |= changes
    (folder / "open_clip_config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "open_clip_pytorch_model.bin").unlink(), "neither open_clip_model.safetensors"),
        (lambda folder: (folder / "open_clip_config.json").unlink(), "neither timm's config.json"),
        (lambda folder: (folder / "open_clip_config.json").write_text("{}"), "lacks `model_cfg`"),
        (lambda folder: (folder / "config.json").write_text("{"), "not valid JSON"),
        (lambda folder: edit_vision(folder, layers=3), "do not fit the image tower"),
        (lambda folder: edit_vision(folder, pool_type="avg"), "neither a plain vision transformer"),
        (lambda folder: edit_vision(folder, timm_model_name="hf-hub:other/model"), "no architecture"),
        (lambda folder: edit_vision(folder, timm_model_kwargs={"checkpoint_path": "x"}), "would read another file"),
    ],
)
def test_a_model_that_cannot_be_loaded_says_why(tmp_path, spoil, cause):
    spoil(folder := write_clip(tmp_path / "clip"))
    with pytest.raises(RetrievalError, match=cause):
        load_network(str(folder))


def test_the_missing_extra_and_the_transformers_layout_are_named(tmp_path, monkeypatch):
    folder = write_clip(tmp_path / "clip")
    monkeypatch.setattr(clip, "find_spec", lambda name: None)
    with pytest.raises(RetrievalError, match=r"\.\[open-clip\]"):
        load_network(str(folder))
    (folder / "open_clip_config.json").rename(folder / "config.json").write_text('{"model_type": "dinov2"}')
    with pytest.raises(RetrievalError, match="transformers library"):
        load_network(str(folder))
