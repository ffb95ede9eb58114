"""Random checkpoints for the models that start from pictures and clips, under the published files' names."""

import io
import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from diffusers import WanTransformer3DModel, WanVACETransformer3DModel
from diffusers.loaders.single_file_utils import convert_wan_transformer_to_diffusers
from safetensors.torch import save_file
from torch import Tensor
from transformers import CLIPImageProcessorPil, CLIPVisionConfig, CLIPVisionModelWithProjection

from stand_ins import RCM, WAN_NAMES, Scale, located, random_weight

VACE = "Kijai/WanVideo_comfy/Wan2_1-VACE_module_1_3B_bf16.safetensors"
FUN = "alibaba-pai/Wan2.1-Fun-V1.1-1.3B-InP/diffusion_pytorch_model.safetensors"
I2V = "Wan-AI/Wan2.1-I2V-14B-480P-Diffusers"
RIFE = "hzwer/RIFE/RIFEv4.26_0921.zip"


@dataclass(frozen=True)
class EditingScale:
    clip: dict[str, int]
    rife_widths: tuple[int, ...]


def clip_size(dim: int, heads: int, layers: int, side: int) -> dict[str, int]:
    return {
        "hidden_size": dim,
        "intermediate_size": 4 * dim,
        "num_attention_heads": heads,
        "num_hidden_layers": layers,
        "image_size": side,
    }


FULL = EditingScale(clip_size(1280, 16, 32, 224), (192, 128, 96, 64, 32))
SMALL = EditingScale(clip_size(32, 2, 3, 28), (16, 12, 12, 8, 8))

# These come before `WAN_NAMES`, and Diffusers' conversion checks them in the same way.
MORE_WAN_NAMES = (
    (r"(vace_blocks\.\d+)\.proj_in", r"\1.before_proj"),
    (r"(vace_blocks\.\d+)\.proj_out", r"\1.after_proj"),
    (r"add_([kv])_proj", r"\1_img"),
    ("norm_added_k", "norm_k_img"),
    (r"condition_embedder\.image_embedder\.norm1", "img_emb.proj.0"),
    (r"condition_embedder\.image_embedder\.ff\.net\.0\.proj", "img_emb.proj.1"),
    (r"condition_embedder\.image_embedder\.ff\.net\.2", "img_emb.proj.3"),
    (r"condition_embedder\.image_embedder\.norm2", "img_emb.proj.4"),
)


def under_wan_names(model: Any, prefix: str, on_grid: bool) -> dict[str, Tensor]:
    """Draws the weights whose names start with `prefix`."""
    weights = {}
    for name, empty in model.state_dict().items():
        if name.startswith(prefix):
            weight = random_weight(name, empty.shape, on_grid).bfloat16()
            for pattern, replacement in MORE_WAN_NAMES + WAN_NAMES:
                name = re.sub(pattern, replacement, name)
            weights[name] = weight
    return weights


def loaded(network: Any, config: dict[str, Any], weights: dict[str, Tensor]) -> Any:
    model = network(**config)
    model.load_state_dict(convert_wan_transformer_to_diffusers(weights))
    return model.eval()


def write_vace(hub: Path, scale: Scale) -> Any:
    """Writes the VACE blocks alone, and gives them on top of the rCM stand-in."""
    config = scale.dit | {"vace_layers": list(range(0, scale.dit["num_layers"], 2))}
    with torch.device("meta"):
        empty = WanVACETransformer3DModel(**config)
    blocks = under_wan_names(empty, "vace_", scale.small)
    save_file(blocks, located(hub, VACE))
    base = {name.removeprefix("net."): weight for name, weight in torch.load(hub / RCM).items() if "accum" not in name}
    base["patch_embedding.weight"] = base["patch_embedding.weight"].view(empty.patch_embedding.weight.shape)
    return loaded(WanVACETransformer3DModel, config, base | blocks)


def write_picture_dit(hub: Path, scale: Scale, editing: EditingScale) -> Any:
    dim = scale.dit["num_attention_heads"] * scale.dit["attention_head_dim"]
    config = scale.dit | {"in_channels": 36, "image_dim": editing.clip["hidden_size"], "added_kv_proj_dim": dim}
    with torch.device("meta"):
        empty = WanTransformer3DModel(**config)
    weights = under_wan_names(empty, "", scale.small)
    save_file(weights, located(hub, FUN))
    return loaded(WanTransformer3DModel, config, weights)


def write_clip(hub: Path, scale: Scale, editing: EditingScale) -> tuple[Any, Any]:
    model = CLIPVisionModelWithProjection(CLIPVisionConfig(**editing.clip, patch_size=14, hidden_act="gelu"))
    model.load_state_dict({name: random_weight(name, w.shape, scale.small) for name, w in model.state_dict().items()})
    model.half().save_pretrained(hub / I2V / "image_encoder")
    side = editing.clip["image_size"]
    processor = CLIPImageProcessorPil(size={"height": side, "width": side}, do_center_crop=False)
    processor.save_pretrained(hub / I2V / "image_processor")
    return model.float().eval(), processor


def write_rife(hub: Path, editing: EditingScale) -> None:
    """A zip around a pickle, with the names and shapes of RIFE 4.26 and a weight that only its training uses."""
    weights = {"teacher.conv0.0.0.bias": torch.zeros(4)}

    def convolution(name: str, inputs: int, outputs: int, enlarges: bool = False, gain: float = 1.0) -> None:
        shape = (inputs, outputs, 4, 4) if enlarges else (outputs, inputs, 3, 3)
        weights[f"{name}.weight"] = gain * torch.randn(shape) * ((4 if enlarges else 9) * inputs) ** -0.5
        weights[f"{name}.bias"] = 0.1 * gain * torch.randn(outputs)

    for index, inputs in enumerate((3, 16, 16)):
        convolution(f"encode.cnn{index}", inputs, 16)
    convolution("encode.cnn3", 16, 4, enlarges=True)
    for index, width in enumerate(editing.rife_widths):
        convolution(f"block{index}.conv0.0.0", 28 if index else 15, width // 2)
        convolution(f"block{index}.conv0.1.0", width // 2, width)
        for layer in range(8):
            convolution(f"block{index}.convblock.{layer}.conv", width, width)
            weights[f"block{index}.convblock.{layer}.beta"] = 0.3 * torch.randn(1, width, 1, 1)
        convolution(f"block{index}.lastconv.0", width, 52, enlarges=True, gain=0.5)
    pickled = io.BytesIO()
    torch.save({f"module.{name}": weight for name, weight in weights.items()}, pickled)
    with zipfile.ZipFile(located(hub, RIFE), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("RIFEv4.26_0921/flownet.pkl", pickled.getvalue())
        archive.writestr("RIFEv4.26_0921/notes.json", json.dumps({"standIn": True}))
