"""Masked clips whose subject starts anywhere, as it does in a user's picture or at the end of a segment."""

import random
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from attributes import DIRECTIONS, TRAINING, with_another_subject
from autoencoder import Autoencoder
from latents import attributes_of, fold_mask, subject_latents
from masks import KEPT_FRAMES, draw_mask, grey_out
from prompts import describe
from scenes import FRAMES, HEADINGS, TRAVEL, Layout, render

KINDS = (
    ("first",) * 7 + ("continue",) * 5 + ("ends", "subject", "subject", "subject", "path", "still", "moving", "border")
)
# Where the subject's centre can be, across and down.
LEAST, MOST = torch.tensor([0.16, 0.16]), torch.tensor([0.84, 0.78])
SPEED = TRAVEL / (FRAMES - 1)
# With less room ahead than this, a subject that continues turns back.
LEAST_ROOM = 0.12


@dataclass
class Journeys:
    """Latents are normalised, and shaped [clips, channels, frames, height, width]."""

    clips: Tensor
    controls: Tensor
    subjects: Tensor
    kinds: list[str]


def room_ahead(point: Tensor, heading: Tensor) -> float:
    return float(torch.where(heading > 0, MOST - point, point - LEAST)[heading != 0])


def draw_path(kind: str, direction: str, rng: random.Random) -> tuple[Tensor, Tensor]:
    """Straight on, and slowly enough to stay in the frame. To continue, it comes from any side and turns."""
    point = torch.lerp(LEAST, MOST, torch.tensor([rng.random(), rng.random()]))
    heading = torch.tensor(HEADINGS[direction])
    turn = KEPT_FRAMES[kind][-1] if kind == "continue" else 0
    earlier = torch.tensor(HEADINGS[rng.choice((direction, *DIRECTIONS))]) * rng.choice((SPEED, SPEED, SPEED / 2, 0))
    if turn and room_ahead(point, heading) < LEAST_ROOM:
        heading = -heading
    later = heading * min(SPEED, room_ahead(point, heading) / (FRAMES - 1 - turn))
    times = torch.arange(FRAMES).view(-1, 1) - turn
    x, y = (point + times * torch.where(times < 0, earlier, later)).T
    return x.view(-1, 1, 1), y.view(-1, 1, 1)


def prompt_for(index: int, kind: str, rng: random.Random) -> str:
    """Where whole frames are given, they decide the look: the prompt may leave it out, or even contradict it."""
    attributes = attributes_of(index)
    if kind not in KEPT_FRAMES:
        return describe(attributes, rng)
    if rng.random() < 0.25:
        attributes = rng.choice([other for other in TRAINING if other.direction == attributes.direction])
    return describe(attributes, rng, detail=rng.choice((1.0, 0.5, 0.2)))


@torch.no_grad()
def encode_journeys(autoencoder: Autoencoder, mean: Tensor, std: Tensor, count: int, seed: int) -> Journeys:
    def encode(*videos: Tensor) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            return (autoencoder.encode(torch.stack(videos)).transpose(1, 2) - mean) / std

    clips, controls, subjects, kinds = [], [], [], []
    grey = encode(torch.full_like(render(TRAINING[0], Layout.draw(random.Random(seed))), 0.5))[0]
    for index in range(count):
        rng = random.Random(f"{seed}/journey/{index}")
        attributes, layout, kind = attributes_of(index), Layout.draw(rng), rng.choice(KINDS)
        if rng.random() < (0.85 if kind in KEPT_FRAMES else 0.5):
            layout = replace(layout, path=draw_path(kind, attributes.direction, rng))
        clip, mask = render(attributes, layout), draw_mask(kind, rng, attributes, layout)
        whole, kept = encode(clip, grey_out(clip, mask))
        under = grey
        if kind not in KEPT_FRAMES and rng.random() < 0.6:
            under = encode(grey_out(render(with_another_subject(attributes, rng), layout), 1 - mask))[0]
        clips.append(whole)
        controls.append(torch.cat([kept, under, fold_mask(mask, whole.shape[1])]).bfloat16())
        subjects.append(subject_latents(attributes, layout))
        kinds.append(kind)
    return Journeys(torch.stack(clips), torch.stack(controls), torch.stack(subjects), kinds)
