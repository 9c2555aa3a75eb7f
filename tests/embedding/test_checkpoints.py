import argparse
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from retrieval import RetrievalError
from retrieval.embedding import networks
from retrieval.embedding.model import Model
from retrieval.embedding.networks import load_network, reload_network
from retrieval.embedding.torch_runtime import TorchRuntime
from retrieval.photos.decode import Picture
from retrieval.tiling.layouts import centre_box
from tests.support import POA, POPPY, plot_image

PHOTO = plot_image(POA, POPPY, size=(128, 128)).resize((8, 8)).resize((128, 128), Image.Resampling.BICUBIC)
INPUT = {"img_size": 96, "mean": [0.2, 0.3, 0.4], "std": [0.4], "crop_pct": 0.75, "interpolation": "bicubic"}
UNSET = dict.fromkeys(("img_size", "input_size", "mean", "std", "crop_pct", "gp")) | {"interpolation": ""}


def train(path, architecture, model_kwargs=None, **arguments):
    """Write what timm's training script would, and return the network."""
    torch.manual_seed(0)
    network = timm.create_model(architecture, num_classes=3, global_pool=arguments.get("gp"), **model_kwargs or {})
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    namespace = argparse.Namespace(model=architecture, model_kwargs=model_kwargs or {}, **UNSET | arguments)
    torch.save({"arch": architecture, "args": namespace, "state_dict": network.state_dict()}, path)
    return network.eval()


def ours(network):
    model = network.model
    pixels = Picture(PHOTO, 128, 128).cut(
        centre_box((0, 0, 128, 128), model.crop_share), model.image_size, model.resample
    )
    [vector] = TorchRuntime(network, "cpu", half=False)(np.stack([pixels]))
    assert len(vector) == model.dimensions
    return vector


def timms(network, arguments):
    transform = timm.data.create_transform(**timm.data.resolve_data_config(arguments, model=network))
    with torch.no_grad():
        return network.forward_head(network.forward_features(transform(PHOTO)[None]), pre_logits=True)[0].numpy()


@pytest.mark.parametrize(
    ("architecture", "pooling", "model_kwargs"),
    [
        ("test_resnet", None, {}),
        ("test_resnet", "max", {}),
        ("test_resnet", "catavgmax", {}),
        ("test_vit", "avg", {"img_size": 96}),
        ("test_vit", "avg", {"img_size": 96, "fc_norm": False}),
    ],
)
def test_a_checkpoint_embeds_as_it_was_trained(tmp_path, architecture, pooling, model_kwargs):
    trained = train(tmp_path / "m.pth", architecture, model_kwargs, gp=pooling, **INPUT)
    network = load_network("m.pth")
    assert (network.model.image_size, network.model.std) == (96, (0.4, 0.4, 0.4))
    assert ours(network) == pytest.approx(timms(trained, INPUT), abs=0.02, rel=0.02)
    assert (ours(reload_network(network.model)) == ours(network)).all()


def test_pooling_sets_vectors_apart_only_if_it_is_not_the_default(tmp_path):
    fingerprints = []
    for pooling in (None, "avg", "max"):
        train(tmp_path / "m.pth", "test_resnet", gp=pooling)
        fingerprints.append(load_network("m.pth").model.fingerprint)
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]


@pytest.mark.parametrize("arguments", [INPUT, {"gp": "max"}])
def test_an_index_built_with_the_default_settings_keeps_them(tmp_path, arguments, caplog, monkeypatch):
    plain = train(tmp_path / "m.pth", "test_resnet")
    # What version 0.2 recorded: the hash of the weights alone, and the architecture's input settings.
    weights_hash = networks._hash_backbone(plain, {})
    recorded = Model("m.pth", str(tmp_path / "m.pth"), weights_hash, 96, 160, 0.95, "bilinear", (0.5,) * 3, (0.5,) * 3)
    assert load_network("m.pth").model == recorded
    stored = ours(load_network("m.pth"))
    train(tmp_path / "m.pth", "test_resnet", **arguments)
    assert abs(ours(load_network("m.pth")) - stored).max() > 0.1
    assert (ours(reload_network(recorded)) == stored).all() and "reindex" in caplog.text
    with pytest.raises(RetrievalError, match="differs from"):
        reload_network(replace(recorded, weights_hash="0" * 64))


def test_weights_that_do_not_fit_are_counted_not_listed(tmp_path):
    torch.save({"arch": "test_vit", "state_dict": {"odd.weight": torch.ones(1)}}, tmp_path / "m.pth")
    with pytest.raises(RetrievalError, match=r"\d+ of its weights do not fit test_vit, such as \w+\.$"):
        load_network("m.pth")


def test_a_download_error_is_told_in_whole_sentences(monkeypatch):
    reason = f"The file could not be located{', though it was looked for' * 12}. Check your connection and try again."

    def refuse(*arguments, **options):
        raise OSError(f"403 Client Error\n\n{reason}")

    monkeypatch.setattr(timm, "create_model", refuse)
    with pytest.raises(RetrievalError) as raised:
        load_network("dinov2-small")
    assert f"could not be downloaded or read. 403 Client Error. {reason}" in raised.value.cause
