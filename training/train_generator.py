"""Stage two: trains the text encoder, the DiT and its VACE blocks together, by flow matching."""

import random

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fast_blocks import speed_up
from generator import Generator
from latents import attributes_of, load_latents, near_subject
from loop import parse_arguments, train
from prompts import describe

BATCH = 12
MASKED_SHARE = 0.25
PROBED_BLOCK = 1
SUBJECT_EMPHASIS = 5.0
# Each token's frame, row and column.
POSITIONS = torch.cartesian_prod(torch.arange(5), torch.arange(6), torch.arange(6))


def draw_sigmas() -> Tensor:
    """Stratified, and mostly high: layout, colour and motion are all settled near pure noise."""
    uniform = (0.05 + 1.05 * (torch.arange(BATCH) + torch.rand(BATCH)) / BATCH).clamp(max=1)
    return 4 * uniform / (1 + 3 * uniform)


def position_loss(model: Generator, hidden: Tensor) -> Tensor:
    logits = model.position_probe(hidden).float().flatten(0, 1).split([5, 6, 6], dim=1)
    targets = POSITIONS.repeat(len(hidden), 1).unbind(1)
    return torch.stack([cross_entropy(*pair) for pair in zip(logits, targets, strict=True)]).mean()


def main() -> None:
    arguments = parse_arguments(__doc__, steps=7500)
    latents = load_latents(arguments.run, arguments.seed)
    torch.manual_seed(arguments.seed)
    model = Generator()
    probed: list[Tensor] = []
    speed_up(model.dit)
    model.dit.blocks[PROBED_BLOCK].register_forward_hook(lambda _block, _inputs, output: probed.append(output))

    def objective(rng: random.Random, progress: float) -> dict[str, Tensor]:
        masked = progress > 0.1 and rng.random() < MASKED_SHARE
        indices = rng.sample(range(len(latents.controls if masked else latents.clips)), BATCH)
        clean, sigma = latents.clips[indices], draw_sigmas()
        noise = torch.randn_like(clean)
        text = model.encode_text([describe(attributes_of(index), rng) for index in indices])
        noisy = torch.lerp(clean, noise, sigma.view(-1, 1, 1, 1, 1))
        velocity = model.velocity(noisy, sigma, text, latents.controls[indices] if masked else None)
        # Once the model knows where subjects go, their few latents count for more, which sharpens their outlines.
        subjects = torch.stack([near_subject(arguments.seed, index) for index in indices])
        weight = 1 + (SUBJECT_EMPHASIS if progress >= 0.2 else 0.0) * subjects * (sigma < 0.97).view(-1, 1, 1, 1, 1)
        return {
            "velocity": (weight * (velocity - (noise - clean)).square()).mean() / weight.mean(),
            "position": max(0.01, 0.3 - progress) * position_loss(model, probed.pop()),
        }

    hidden = [weight for name, weight in model.dit.named_parameters() if "blocks." in name and weight.ndim == 2]
    train("generator", model, objective, hidden, 2e-3, arguments)


if __name__ == "__main__":
    main()
