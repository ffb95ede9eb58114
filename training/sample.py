"""Draws a sheet of held-out scenes: from text, from a first frame, and with the subject masked and replaced."""

import argparse
import random
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from attributes import HELD_OUT, with_another_subject
from autoencoder import Autoencoder
from generator import Generator
from latents import fold_mask, load_latents
from loop import load_trained
from masks import draw_mask, grey_out
from scenes import Layout, render

STEPS = 8
SHIFT = 3
SHOWN_FRAMES = [0, 8, 16]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, default=Path(__file__).parent / "run")
    run = parser.parse_args().run
    generator, autoencoder, latents = Generator(), Autoencoder(), load_latents(run, seed=0)
    load_trained(generator, run, "generator")
    load_trained(autoencoder, run, "autoencoder")
    torch.manual_seed(0)
    rng = random.Random(0)
    scenes = [(attributes, Layout.draw(rng)) for attributes in HELD_OUT[::5]]
    prompts = [f"a {a.colour} {a.subject} moving {a.direction} over the {a.ground} at {a.sky}" for a, _ in scenes]
    text = generator.encode_text(prompts)

    def encode(videos: Tensor) -> Tensor:
        return (autoencoder.encode(videos).transpose(1, 2) - latents.mean) / latents.std

    def control_for(kind: str) -> Tensor:
        masks = torch.stack([draw_mask(kind, rng, *scene) for scene in scenes])
        sources = torch.stack([render(a if kind == "first" else with_another_subject(a, rng), at) for a, at in scenes])
        under = grey_out(sources, torch.ones_like(masks) if kind == "first" else 1 - masks)
        folded = torch.stack([fold_mask(mask, latents.clips.shape[2]) for mask in masks])
        return torch.cat([encode(grey_out(sources, masks)), encode(under), folded], dim=1)

    def generate(control: Tensor | None) -> Tensor:
        x = torch.randn(len(scenes), *latents.clips.shape[1:])
        levels = torch.linspace(1, 0, STEPS + 1)
        sigmas = SHIFT * levels / (1 + (SHIFT - 1) * levels)
        for sigma, change in zip(sigmas[:-1], sigmas.diff(), strict=True):
            x = x + change * generator.velocity(x, sigma.expand(len(x)), text, control)
        return autoencoder.decode((x * latents.std + latents.mean).transpose(1, 2))[:, SHOWN_FRAMES]

    clips = torch.cat([generate(None), generate(control_for("first")), generate(control_for("subject"))], dim=1)
    sheet = clips.permute(0, 3, 1, 4, 2).flatten(2, 3).flatten(0, 1)
    Image.fromarray((255 * sheet.clamp(0, 1)).byte().numpy()).save(run / "samples.png")
    print(*prompts, run / "samples.png", sep="\n")


if __name__ == "__main__":
    main()
