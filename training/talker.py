"""The talking starter's networks: Transformers' wav2vec2, an audio adapter and Diffusers' Wan, scaled down."""

from typing import Any

import torch
from diffusers import WanTransformer3DModel
from torch import Tensor, nn
from torch.nn.functional import interpolate
from transformers import Wav2Vec2Config, Wav2Vec2Model

from speech import SEGMENT_FRAMES, WINDOW_FRAMES

HEARD_DIM = 64
HEARD_LAYERS = 2
DIM = 192
ADAPTER_DIM = 128
AUDIO_TOKENS = 4
# The frames to either side that a frame hears.
REACH = 2
DIT_CONFIG: dict[str, Any] = {
    "num_attention_heads": 3,
    "attention_head_dim": 64,
    "ffn_dim": 512,
    "num_layers": 3,
    "in_channels": 32,
    "text_dim": DIM,
    "freq_dim": 64,
}


class Listener(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        sizes = {"hidden_size": HEARD_DIM, "num_hidden_layers": HEARD_LAYERS, "num_attention_heads": 2}
        positions = {"num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 4}
        config = Wav2Vec2Config(
            conv_dim=[16] * 4 + [32] * 3, intermediate_size=128, mask_time_prob=0, **sizes, **positions
        )
        # It trains in evaluation mode, which has no dropout.
        self.wav2vec2 = Wav2Vec2Model(config).eval()
        # Reads the mouth's opening in a frame and in the next. It is not exported.
        self.probe = nn.Linear(HEARD_DIM, 2)

    def forward(self, windows: Tensor) -> Tensor:
        """Every layer's output, as [windows, frames, layers, width]."""
        features = self.wav2vec2.feature_extractor(windows)
        frames = interpolate(features, WINDOW_FRAMES, mode="linear", align_corners=True).transpose(1, 2)
        encoder, (x, _) = self.wav2vec2.encoder, self.wav2vec2.feature_projection(frames)
        x = encoder.layer_norm(x + encoder.pos_conv_embed(x))
        outputs = []
        for layer in encoder.layers:
            x = layer(x)
            x = x[0] if isinstance(x, tuple) else x
            outputs.append(x)
        return torch.stack(outputs, dim=2)


class Adapter(nn.Module):
    """Its weights have the names that they have in FlashHead's checkpoint."""

    def __init__(self) -> None:
        super().__init__()
        width = HEARD_LAYERS * HEARD_DIM
        self.proj1 = nn.Linear((2 * REACH + 1) * width, ADAPTER_DIM)
        self.proj1_vf = nn.Linear((2 * REACH + 4) * width, ADAPTER_DIM)
        self.proj2 = nn.Linear(ADAPTER_DIM, ADAPTER_DIM)
        self.proj3 = nn.Linear(ADAPTER_DIM, AUDIO_TOKENS * DIM)
        self.norm = nn.LayerNorm(DIM)

    def forward(self, heard: Tensor) -> Tensor:
        """From a segment's frames and the `REACH` before them, to tokens for each latent frame of each clip."""
        heard = torch.cat([heard] + [heard[:, -1:]] * REACH, dim=1).flatten(2)
        first = self.proj1(heard[:, : 2 * REACH + 1].flatten(1))
        later = [self.proj1_vf(heard[:, at : at + 2 * REACH + 4].flatten(1)) for at in range(1, SEGMENT_FRAMES, 4)]
        hidden = self.proj2(torch.stack([first, *later], dim=1).relu()).relu()
        return self.norm(self.proj3(hidden).view(-1, AUDIO_TOKENS, DIM))


class Talker(nn.Module):
    """It runs only after `speed_up`, whose blocks attend to each frame's own tokens."""

    def __init__(self) -> None:
        super().__init__()
        self.dit = WanTransformer3DModel(**DIT_CONFIG)
        self.dit.condition_embedder.text_embedder = nn.Identity()
        self.dit.audio_proj = Adapter()
        with torch.no_grad():
            for block in self.dit.blocks:
                block.attn1.to_q.bias.copy_(block.attn1.to_k.bias.normal_(std=0.7))
            self.dit.proj_out.weight.zero_()

    def velocity(self, x: Tensor, sigma: Tensor, portrait: Tensor, heard: Tensor) -> Tensor:
        return self.dit(torch.cat([x, portrait], dim=1), 1000 * sigma, self.dit.audio_proj(heard)).sample.float()
