"""Writes two random LoRAs for the text-to-video reference, and the frames that Diffusers makes with them merged."""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from diffusers import WanPipeline
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor

CASE = Path(__file__).parent.parent / "fixtures/reference/text-to-video"
PROJECTIONS = {"q": "to_q", "k": "to_k", "v": "to_v", "o": "to_out.0"}
# Wan's name for each linear layer of a block, and Diffusers'.
LINEARS = {
    f"{ours}.{letter}": f"{theirs}.{name}"
    for ours, theirs in (("self_attn", "attn1"), ("cross_attn", "attn2"))
    for letter, name in PROJECTIONS.items()
} | {"ffn.0": "ffn.net.0.proj", "ffn.2": "ffn.net.2"}
DIFFERENCES = {
    "blocks.0.self_attn.q.diff_b": "blocks.0.attn1.to_q.bias",
    "blocks.1.ffn.2.diff_b": "blocks.1.ffn.net.2.bias",
    "blocks.0.self_attn.norm_q.diff": "blocks.0.attn1.norm_q.weight",
    "blocks.1.cross_attn.norm_k.diff": "blocks.1.attn2.norm_k.weight",
    "blocks.1.norm3.diff": "blocks.1.norm2.weight",
    "blocks.1.norm3.diff_b": "blocks.1.norm2.bias",
    "blocks.0.diff_m": "blocks.0.scale_shift_table",
    "patch_embedding.diff": "patch_embedding.weight",
    "head.head.diff_b": "proj_out.bias",
}
OUTSIDE_BLOCKS = {
    "text_embedding.0": "condition_embedder.text_embedder.linear_1",
    "time_embedding.2": "condition_embedder.time_embedder.linear_2",
    "time_projection.1": "condition_embedder.time_proj",
    "head.head": "proj_out",
}


def factors(dit: Any, modules: dict[str, str], rank: int) -> dict[str, Tensor]:
    tensors = {}
    for name, module in modules.items():
        outputs, inputs = dit.get_submodule(module).weight.shape
        tensors[f"diffusion_model.{name}.lora_down.weight"] = (torch.randn(rank, inputs) / inputs**0.5).half()
        tensors[f"diffusion_model.{name}.lora_up.weight"] = (0.15 * torch.randn(outputs, rank)).half()
    return tensors


def merge(pipeline: Any, tensors: dict[str, Tensor], strength: float) -> None:
    pipeline.load_lora_weights({name: tensor.float() for name, tensor in tensors.items()})
    pipeline.fuse_lora(lora_scale=strength)
    pipeline.unload_lora_weights()


def record(pipeline: Any, path: Path) -> None:
    """The frames, one below the other."""
    request = json.loads((CASE / "request.json").read_text())
    width, height = map(int, request["size"].split("x"))
    frames = pipeline(
        request["prompt"],
        request["negative-prompt"],
        height,
        width,
        request["frames"],
        request["steps"],
        request["guidance"],
        generator=torch.Generator().manual_seed(request["seed"]),
    ).frames[0]
    Image.fromarray((255 * frames).round().astype("uint8").reshape(-1, width, 3)).save(path)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    out.mkdir(exist_ok=True)
    torch.manual_seed(4)
    pipeline = WanPipeline.from_pretrained(CASE / "model")
    dit = pipeline.transformer
    blocks = {
        f"blocks.{layer}.{name}": f"blocks.{layer}.{module}"
        for layer in range(len(dit.blocks))
        for name, module in LINEARS.items()
    }

    style = factors(dit, blocks, 4) | {f"diffusion_model.{name}.alpha": torch.tensor(8.0) for name in blocks}
    save_file(style, out / "style.safetensors")
    merge(pipeline, style, 0.75)
    record(pipeline, out / "style.png")

    # As a step distillation is published. Diffusers' loader drops some differences, so all are added here.
    second = factors(dit, blocks | OUTSIDE_BLOCKS, 2)
    merge(pipeline, second, 0.5)
    for name, target in DIFFERENCES.items():
        weight = dit.get_parameter(target)
        second[f"diffusion_model.{name}"] = (0.2 * torch.randn_like(weight)).half()
        weight += 0.5 * second[f"diffusion_model.{name}"]
    save_file(second, out / "differences.safetensors")
    record(pipeline, out / "stacked.png")


if __name__ == "__main__":
    main()
