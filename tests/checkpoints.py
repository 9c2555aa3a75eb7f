"""PlantCLEF's model files in their published layouts, with a tiny network of random weights."""

import argparse

import timm
import torch
from timm.models._hub import save_for_hf

from tests.support import GENTIAN, IDS, POA, POPPY

ARCHITECTURE = "vit_base_patch14_reg4_dinov2.lvd142m"
SIZES = {"depth": 2, "embed_dim": 32, "num_heads": 2}
CLASSES = [POPPY, GENTIAN, POA]


def tiny_network(seed=0):
    torch.manual_seed(seed)
    network = timm.create_model(ARCHITECTURE, num_classes=3, init_values=1.0, **SIZES).eval()
    for parameter in (network.head.weight, network.head.bias, *(block.attn.proj.weight for block in network.blocks)):
        torch.nn.init.normal_(parameter)
    return network


def write_labels(folder):
    (folder / "class_mapping.txt").write_text("".join(f"{IDS[name]}\n" for name in CLASSES))
    rows = "".join(f'"{IDS[name]}";"{name} L."\n' for name in sorted(CLASSES))
    (folder / "species_id_to_name.txt").write_text(f'"species_id";"species"\n{rows}')


def write_zenodo_layout(folder, seed=0):
    path = folder / "vit_base_patch14_reg4_dinov2_lvd142m_pc24_onlyclassifier_then_all" / "model_best.pth.tar"
    path.parent.mkdir(parents=True, exist_ok=True)
    content = {"arch": ARCHITECTURE, "args": argparse.Namespace(model=ARCHITECTURE, model_kwargs=SIZES), "epoch": 9}
    torch.save(
        content | {"state_dict": tiny_network(99).state_dict(), "state_dict_ema": tiny_network(seed).state_dict()}, path
    )
    write_labels(folder)
    return path


def write_hub_layout(folder):
    save_for_hf(tiny_network(), folder, model_args=SIZES, safe_serialization=True)
    write_labels(folder)
    return folder


def write_tiny(folder, architecture, **sizes):
    """Any architecture in the hub's layout, with no head."""
    torch.manual_seed(0)
    network = timm.create_model(architecture, num_classes=0, **sizes)
    for name, parameter in network.named_parameters():
        # Fresh blocks barely change their input, which would hide a mistake in them.
        if "attn" in name and "norm" not in name:
            torch.nn.init.normal_(parameter, std=0.2)
    save_for_hf(network, folder, model_args=sizes, safe_serialization=True)
    return folder


def write_dinov3(folder):
    return write_tiny(folder, "vit_small_patch16_dinov3_qkvb", patch_size=14, img_size=56, init_values=1.0, **SIZES)
