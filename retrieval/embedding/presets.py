"""The models that have short names."""

from typing import NamedTuple


class Preset(NamedTuple):
    source: str
    image_size: int


DEFAULT_MODEL = "plantclef"
PRESETS = {
    "plantclef": Preset("hf-hub:PlantNet/vit_base_patch14_reg4_dinov2_lvd142m.pc24_all", 518),
    "dinov2-base": Preset("vit_base_patch14_reg4_dinov2.lvd142m", 224),
    "dinov2-small": Preset("vit_small_patch14_reg4_dinov2.lvd142m", 224),
}
DEVICES = ("auto", "cpu", "cuda", "mps")
PRECISIONS = ("auto", "fp32")
