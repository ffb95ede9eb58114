"""Encodes drawn clips once, so that the DiT's steps spend no time on pixels."""

import random
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pixel_unshuffle

from attributes import TRAINING, Attributes, with_another_subject
from autoencoder import Autoencoder
from loop import load_trained
from masks import grey_out, random_mask
from scenes import SUBJECT_RADIUS, Layout, X, Y, render, subject_path

CLIPS = 12 * len(TRAINING)
MASKED_CLIPS = 5 * len(TRAINING)


@dataclass
class Latents:
    """Normalised, and shaped [clips, channels, frames, height, width]. The first clips have a VACE input each."""

    clips: Tensor
    controls: Tensor
    mean: Tensor
    std: Tensor


def attributes_of(index: int) -> Attributes:
    return TRAINING[index % len(TRAINING)]


def scene_of(seed: int, index: int) -> tuple[Attributes, Layout, random.Random]:
    rng = random.Random(f"{seed}/clip/{index}")
    return attributes_of(index), Layout.draw(rng), rng


def subject_latents(attributes: Attributes, layout: Layout) -> Tensor:
    """Marks the latents that show a clip's subject, in the shape [1, frames, height, width]."""
    # A latent frame holds four frames, and the last one only the clip's last.
    x, y = (path[[1, 5, 9, 13, 16]] for path in subject_path(attributes.direction, layout))
    return (torch.hypot(X[4::8, 4::8] - x, Y[4::8, 4::8] - y) < 1.7 * SUBJECT_RADIUS)[None]


def near_subject(seed: int, index: int) -> Tensor:
    return subject_latents(*scene_of(seed, index)[:2])


def fold_mask(mask: Tensor, latent_frames: int) -> Tensor:
    """VACE's 64 mask channels: each 8×8 block of pixels, at the nearest frame."""
    folded = pixel_unshuffle(mask, 8).transpose(0, 1)
    return interpolate(folded[None], size=(latent_frames, *folded.shape[2:]), mode="nearest-exact")[0]


@torch.no_grad()
def encode_clips(autoencoder: Autoencoder, seed: int) -> Latents:
    def encode(*videos: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return autoencoder.encode(torch.stack(videos)).transpose(1, 2)

    clips, pairs, masks = [], [], []
    for index in range(CLIPS):
        attributes, layout, rng = scene_of(seed, index)
        clip = render(attributes, layout)
        clips.append(encode(clip)[0])
        if index < MASKED_CLIPS:
            mask = random_mask(rng, attributes, layout)
            # Under the mask lies nothing, or another subject: the prompt decides what appears there.
            source = render(with_another_subject(attributes, rng), layout) if rng.random() < 0.5 else 0 * clip + 0.5
            source = grey_out(source, (mask.mean((1, 2, 3), keepdim=True) == 1).float())
            pairs.append(encode(grey_out(clip, mask), grey_out(source, 1 - mask)))
            masks.append(fold_mask(mask, clips[-1].shape[1]))
    stacked = torch.stack(clips)
    mean = stacked.mean((0, 2, 3, 4)).view(-1, 1, 1, 1)
    # One scale for all channels: a channel that the decoder hardly reads should stay small.
    std = (stacked - mean).std().expand_as(mean).clone()
    controls = torch.cat([((torch.stack(pairs) - mean) / std).flatten(1, 2), torch.stack(masks)], dim=1)
    return Latents((stacked - mean) / std, controls.bfloat16(), mean, std)


def load_latents(run: Path, seed: int) -> Latents:
    path = run / "latents.pt"
    if not path.exists():
        autoencoder = Autoencoder()
        load_trained(autoencoder, run, "autoencoder")
        torch.save(vars(encode_clips(autoencoder, seed)), path)
    return Latents(**torch.load(path))
