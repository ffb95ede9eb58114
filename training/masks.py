"""Random VACE masks of shape [frames, 1, side, side]. One means "generate here"."""

import random

import torch
from torch import Tensor

from attributes import Attributes
from scenes import FRAMES, SIDE, SUBJECT_RADIUS, TIME, Layout, X, Y, subject_path

KEPT_FRAMES = {"first": [0], "ends": [0, FRAMES - 1], "continue": [0, 1, 2, 3, 4]}
KINDS = ("first", "first", "first", "ends", "continue", "still", "moving", "subject", "subject", "path", "border")


def shape(rng: random.Random, x: Tensor, y: Tensor, radius: float) -> Tensor:
    """A box or a wobbly disc around the origin of `x` and `y`."""
    if rng.random() < 0.4:
        return (x.abs() < radius * rng.uniform(1, 1.3)) & (y.abs() < radius * rng.uniform(1, 1.3))
    wobble = 0.15 * torch.sin(rng.randint(2, 4) * torch.atan2(y, x) + rng.uniform(0, 6.3))
    return torch.hypot(x, y) < radius * (1.15 + wobble)


def draw_mask(kind: str, rng: random.Random, attributes: Attributes, layout: Layout) -> Tensor:
    if kind in KEPT_FRAMES:
        mask = torch.ones(FRAMES, SIDE, SIDE, dtype=torch.bool)
        mask[KEPT_FRAMES[kind]] = False
    elif kind in ("subject", "path"):
        x, y = subject_path(attributes.direction, layout)
        mask = shape(rng, X - x, Y - y - 0.04, SUBJECT_RADIUS * rng.uniform(1.7, 2.2))
        mask = mask.any(0) if kind == "path" else mask
    elif kind == "border":
        mask = ((X - 0.5).abs() > rng.uniform(0.25, 0.55)) | ((Y - 0.5).abs() > rng.uniform(0.25, 0.45))
    else:
        speed = 0.6 if kind == "moving" else 0.0
        x, y = (rng.uniform(0.2, 0.8) + rng.uniform(-speed, speed) * TIME for _ in range(2))
        mask = shape(rng, X - x, Y - y, rng.uniform(0.12, 0.35))
    return mask.expand(FRAMES, SIDE, SIDE).unsqueeze(1).float()


def random_mask(rng: random.Random, attributes: Attributes, layout: Layout) -> Tensor:
    return draw_mask(rng.choice(KINDS), rng, attributes, layout)


def grey_out(clip: Tensor, mask: Tensor) -> Tensor:
    """VACE masks pixels in [-1, 1], which makes them mid-grey."""
    return torch.lerp(clip, torch.tensor(0.5), mask)
