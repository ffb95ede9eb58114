"""The starter's text encoder and DiT: Transformers' UMT5 and Diffusers' Wan, scaled down."""

from collections.abc import Sequence
from typing import Any

import torch
from diffusers import WanTransformer3DModel, WanVACETransformer3DModel
from torch import Tensor, nn
from transformers import UMT5Config, UMT5EncoderModel

from prompts import TEXT_LENGTH, build_tokenizer

TEXT_DIM = 64
DIM = 192
DIT_CONFIG: dict[str, Any] = {
    "num_attention_heads": 3,
    "attention_head_dim": 64,
    "ffn_dim": 640,
    "num_layers": 6,
    "text_dim": TEXT_DIM,
    "freq_dim": 64,
}
VACE_LAYERS = (0, 2)


class Generator(nn.Module):
    def __init__(self, vace_layers: Sequence[int] = VACE_LAYERS) -> None:
        super().__init__()
        self.tokenizer = build_tokenizer()
        self.tokenizer.enable_truncation(TEXT_LENGTH)
        self.tokenizer.enable_padding(length=TEXT_LENGTH)
        text_config = {
            "d_model": TEXT_DIM,
            "d_kv": 32,
            "num_heads": 2,
            "d_ff": 128,
            "num_layers": 2,
            "dropout_rate": 0.0,
        }
        self.text_encoder = UMT5EncoderModel(UMT5Config(vocab_size=self.tokenizer.get_vocab_size(), **text_config))
        self.dit = WanVACETransformer3DModel(**DIT_CONFIG, vace_layers=list(vace_layers))
        self.initialise()

        # The same weights without the VACE blocks. It sits in a tuple to stay out of the state dict.
        plain = WanTransformer3DModel(**DIT_CONFIG)
        for name in ("patch_embedding", "condition_embedder", "blocks", "proj_out", "scale_shift_table"):
            setattr(plain, name, getattr(self.dit, name))
        self.plain = (plain,)

        # Wan has only relative positions, and learns slowly where in the frame a token of pure noise is.
        # Training this probe to read the position after a few blocks teaches it quickly. It is not exported.
        self.position_probe = nn.Linear(DIM, 5 + 6 + 6)

    @torch.no_grad()
    def initialise(self) -> None:
        for block in (*self.dit.blocks, *self.dit.vace_blocks):
            # Equal query and key biases make RoPE favour nearby tokens from the first step.
            block.attn1.to_q.bias.copy_(block.attn1.to_k.bias.normal_(std=0.7))
            block.scale_shift_table[:, [2, 5]] += 0.5
        for projection in (self.dit.proj_out, *(block.proj_out for block in self.dit.vace_blocks)):
            projection.weight.zero_()
            projection.bias.zero_()

    def encode_text(self, prompts: list[str]) -> Tensor:
        encodings = self.tokenizer.encode_batch(prompts)
        mask = torch.tensor([encoding.attention_mask for encoding in encodings])
        ids = torch.tensor([encoding.ids for encoding in encodings])
        hidden = self.text_encoder(ids, mask).last_hidden_state
        return hidden * mask.unsqueeze(-1)

    def velocity(self, x: Tensor, sigma: Tensor, text: Tensor, control: Tensor | None = None) -> Tensor:
        if control is None:
            velocity = self.plain[0](x, 1000 * sigma, text).sample
        else:
            velocity = self.dit(x, 1000 * sigma, text, control_hidden_states=control).sample
        return velocity.float()
