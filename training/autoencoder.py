"""A narrow, shallow tiny autoencoder. Its layers are numbered as in TAEHV checkpoints, so one converter reads both."""

from itertools import pairwise

import torch
from torch import Tensor, nn

LATENT_CHANNELS = 16

# The widths of the four levels, and the blocks in each.
Size = tuple[tuple[int, int, int, int], int]

# Every layer takes [frames * clips, channels, height, width], frame-major, and the number of clips.


class Remembering(nn.Module):
    """A residual block that also sees its input from one frame earlier."""

    def __init__(self, width: int) -> None:
        super().__init__()
        last = conv(width, width)
        nn.init.zeros_(last.weight)
        self.conv = nn.Sequential(conv(2 * width, width), nn.ReLU(), conv(width, width), nn.ReLU(), last)

    def forward(self, x: Tensor, clips: int) -> Tensor:
        earlier = torch.cat([torch.zeros_like(x[:clips]), x[:-clips]])
        return torch.relu(x + self.conv(torch.cat([x, earlier], dim=1)))


class Retime(nn.Module):
    """Joins `merge` frames on the channel axis, mixes them, and deals the result out over `split` frames."""

    def __init__(self, width: int, merge: int = 1, split: int = 1) -> None:
        super().__init__()
        self.merge, self.split = merge, split
        self.conv = nn.Conv2d(width * merge, width * split, 1, bias=False)

    def forward(self, x: Tensor, clips: int) -> Tensor:
        pixels = x.permute(0, 2, 3, 1).unflatten(0, (-1, self.merge, clips))
        mixed = pixels.movedim(1, -2).flatten(-2) @ self.conv.weight.flatten(1).T
        return mixed.unflatten(-1, (self.split, -1)).movedim(-2, 1).flatten(0, 2).permute(0, 3, 1, 2)


class SoftClamp(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return 3 * torch.tanh(x / 3)


def conv(inputs: int, outputs: int, stride: int = 1, bias: bool = True) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 3, stride=stride, padding=1, bias=bias)
    nn.init.normal_(layer.weight, std=(9 * inputs) ** -0.5)
    return layer


def run(layers: nn.ModuleList, video: Tensor) -> Tensor:
    """Takes and gives [clips, frames, channels, height, width]."""
    clips = len(video)
    x = video.transpose(0, 1).flatten(0, 1).contiguous(memory_format=torch.channels_last)
    for layer in layers:
        x = layer(x, clips) if isinstance(layer, Remembering | Retime) else layer(x)
    return x.unflatten(0, (-1, clips)).transpose(0, 1).float()


class Autoencoder(nn.Module):
    def __init__(self, encoder: Size = ((16, 16, 32, 64), 1), decoder: Size = ((64, 40, 24, 16), 2)) -> None:
        super().__init__()
        widths, blocks = encoder
        self.encoder = nn.ModuleList([conv(3, widths[0]), nn.ReLU()])
        for (inputs, outputs), merge in zip(pairwise(widths), (2, 2, 1), strict=True):
            self.encoder.extend([Retime(inputs, merge=merge), conv(inputs, outputs, stride=2, bias=False)])
            self.encoder.extend(Remembering(outputs) for _ in range(blocks))
        self.encoder.append(conv(widths[-1], LATENT_CHANNELS))

        widths, blocks = decoder
        self.decoder = nn.ModuleList([SoftClamp(), conv(LATENT_CHANNELS, widths[0]), nn.ReLU()])
        for (inputs, outputs), split in zip(pairwise(widths), (1, 2, 2), strict=True):
            self.decoder.extend(Remembering(inputs) for _ in range(blocks))
            self.decoder.extend([nn.Upsample(scale_factor=2), Retime(inputs, split=split)])
            self.decoder.append(conv(inputs, outputs, bias=False))
        self.decoder.extend([nn.ReLU(), conv(widths[-1], 3)])

    def encode(self, video: Tensor) -> Tensor:
        """Pixels in [0, 1]. The last frame is repeated up to a multiple of four."""
        return run(self.encoder, torch.cat([video] + [video[:, -1:]] * (-video.shape[1] % 4), dim=1))

    def decode(self, latents: Tensor) -> Tensor:
        return run(self.decoder, latents)[:, 3:]
