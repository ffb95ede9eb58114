"""Diffusers' Wan blocks, rearranged so that they compile to fast CPU code. The weights and the results are the same."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import layer_norm, linear

Rotation = tuple[Tensor, Tensor]


def heads_of(attention: Any, name: str, x: Tensor, rotation: Rotation | None) -> Tensor:
    """Normed queries or keys. Each head's even channels go first, so that RoPE reads two contiguous halves."""
    projection, norm = getattr(attention, f"to_{name}"), getattr(attention, f"norm_{name}")
    weight, bias, gain = (
        values.unflatten(0, (attention.heads, -1, 2)).transpose(1, 2).flatten(0, 2)
        for values in (projection.weight, projection.bias, norm.weight)
    )
    x = linear(x, weight, bias).float()
    x = (x * torch.rsqrt(x.square().mean(-1, keepdim=True) + norm.eps) * gain).unflatten(-1, (attention.heads, -1))
    if rotation:
        (cos, sin), (even, odd) = rotation, x.chunk(2, dim=-1)
        x = torch.cat([even * cos - odd * sin, even * sin + odd * cos], dim=-1)
    return x.transpose(1, 2)


def attend(attention: Any, x: Tensor, context: Tensor, rotation: Rotation | None = None) -> Tensor:
    q, k = heads_of(attention, "q", x, rotation), heads_of(attention, "k", context, rotation)
    v = attention.to_v(context).unflatten(-1, (attention.heads, -1)).transpose(1, 2)
    weights = ((q * q.shape[-1] ** -0.5) @ k.mT).float().softmax(-1)
    return attention.to_out[0]((weights @ v).transpose(1, 2).flatten(2))


def compute_block(block: Any, x: Tensor, text: Tensor, time: Tensor, rotation: Rotation) -> Tensor:
    shift, scale, gate, feed_shift, feed_scale, feed_gate = (block.scale_shift_table + time).chunk(6, dim=1)
    normed = layer_norm(x, x.shape[-1:], eps=block.norm1.eps) * (1 + scale) + shift
    x = x + attend(block.attn1, normed, normed, rotation) * gate
    # A listening model has a context for each latent frame of each clip, and any other has one for each clip.
    x = x + attend(block.attn2, block.norm2(x).view(len(text), -1, x.shape[-1]), text).view_as(x)
    hidden = block.ffn.net[0].proj(layer_norm(x, x.shape[-1:], eps=block.norm3.eps) * (1 + feed_scale) + feed_shift)
    hidden = hidden.float()
    # The tanh GELU, written with the cheaper sigmoid.
    update = block.ffn.net[2](hidden * torch.sigmoid(hidden * (1.5957691216 + 0.0713548163 * hidden * hidden)))
    return x + update * feed_gate


# The pattern matcher would bring back PyTorch's fused attention, whose backward pass is slow at this size.
compiled_block = torch.compile(compute_block, dynamic=False, options={"pattern_matcher": False})


def main_block(block: Any, x: Tensor, text: Tensor, time: Tensor, rotation: Rotation) -> Tensor:
    cos, sin = (table[..., ::2].contiguous() for table in rotation)
    return compiled_block(block, x.float().contiguous(), text, time.float(), (cos, sin))


def vace_block(
    block: Any, x: Tensor, text: Tensor, control: Tensor, time: Tensor, rotation: Rotation
) -> tuple[Tensor, Tensor]:
    control = main_block(block, block.proj_in(control) + x if block.proj_in else control, text, time, rotation)
    return block.proj_out(control), control


def speed_up(dit: Any) -> None:
    for block in dit.blocks:
        block.forward = partial(main_block, block)
    for block in getattr(dit, "vace_blocks", ()):
        block.forward = partial(vace_block, block)
