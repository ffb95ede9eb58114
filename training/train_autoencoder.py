"""Stage one: trains the tiny autoencoder on drawn clips."""

import random

import torch
from torch import Tensor
from torch.nn.functional import mse_loss, smooth_l1_loss

from attributes import TRAINING
from autoencoder import Autoencoder
from loop import parse_arguments, train
from masks import grey_out, random_mask
from scenes import FRAMES, SIDE, Layout, render

POOL_SIZE = 1500
# Noise on the latents teaches the decoder to forgive the DiT's errors.
LATENT_NOISE = 0.3


def draw_clip(rng: random.Random) -> Tensor:
    """Some clips are partly greyed out, because VACE encodes such clips too."""
    attributes, layout = rng.choice(TRAINING), Layout.draw(rng)
    clip = render(attributes, layout)
    if rng.random() < 0.08:
        clip = grey_out(clip, random_mask(rng, attributes, layout))
    return (clip * 255).round().byte()


def crop(clip: Tensor, rng: random.Random, side: int, frames: int) -> Tensor:
    first = rng.randint(0, FRAMES - frames)
    top, left = (8 * rng.randint(0, (SIDE - side) // 8) for _ in range(2))
    return clip[first : first + frames, :, top : top + side, left : left + side]


def main() -> None:
    arguments = parse_arguments(__doc__, steps=7500)
    model = Autoencoder()
    pool_rng = random.Random(arguments.seed)
    pool = [draw_clip(pool_rng) for _ in range(POOL_SIZE)]

    def objective(rng: random.Random, progress: float) -> dict[str, Tensor]:
        # Short crops learn fastest; longer and wider ones teach the layers' whole reach.
        shapes = [(6, 48, 9)] if progress < 0.6 else [(6, 48, 9), (4, 48, FRAMES), (2, SIDE, 9)]
        clips, side, frames = rng.choice(shapes)
        video = torch.stack([crop(clip, rng, side, frames) for clip in rng.sample(pool, clips)]) / 255
        latents = model.encode(video)
        noise = torch.randn_like(latents) * torch.rand(clips, 1, 1, 1, 1) * LATENT_NOISE * min(1, 3 * progress)
        decoded = model.decode(latents + noise)
        return {
            "absolute": smooth_l1_loss(decoded, video, beta=0.01),
            "squared": 8 * mse_loss(decoded, video),
            "latent_scale": 0.02 * (latents.square().mean() - 1).square() + 0.001 * latents.square().mean(),
        }

    hidden = [weight for weight in model.parameters() if weight.ndim == 4 and min(weight.shape[:2]) > 3]
    train("autoencoder", model, objective, hidden, 2e-3, arguments)


if __name__ == "__main__":
    main()
