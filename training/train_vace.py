"""Stage three: gives the exported starter a third VACE block, and trains those blocks alone on free paths.

The text encoder and the DiT stay as they are, and so do clips that are made from text.
"""

import json
import random
import shutil
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from autoencoder import Autoencoder
from export import write_component
from fast_blocks import speed_up
from generator import Generator
from journeys import Journeys, encode_journeys, prompt_for
from loop import parse_arguments, train
from train_generator import BATCH, SUBJECT_EMPHASIS, draw_sigmas

STARTER = Path(__file__).parent / "starter"
WEIGHTS = "diffusion_pytorch_model.safetensors"
VACE_LAYERS = [0, 2, 4]
CLIPS = 3752


def load_journeys(run: Path, seed: int) -> Journeys:
    path = run / "journeys.pt"
    if not path.exists():
        autoencoder = Autoencoder()
        autoencoder.load_state_dict(load_file(STARTER / "tiny_vae" / WEIGHTS))
        config = json.loads((STARTER / "tiny_vae/config.json").read_text())
        mean, std = (torch.tensor(config[name]).view(-1, 1, 1, 1) for name in ("latents_mean", "latents_std"))
        torch.save(vars(encode_journeys(autoencoder, mean, std, CLIPS, seed)), path)
    return Journeys(**torch.load(path))


def load_generator() -> Generator:
    """A block that the checkpoint lacks starts with no effect."""
    model = Generator(VACE_LAYERS)
    model.dit.load_state_dict(model.dit.state_dict() | load_file(STARTER / "transformer" / WEIGHTS))
    model.text_encoder.load_state_dict(load_file(STARTER / "text_encoder/model.safetensors"), strict=False)
    for name, weight in model.named_parameters():
        weight.requires_grad_(name.startswith("dit.vace_"))
    return model


def main() -> None:
    arguments = parse_arguments(__doc__, steps=3000)
    journeys, model = load_journeys(arguments.run, arguments.seed), load_generator()
    speed_up(model.dit)

    def objective(rng: random.Random, _: float) -> dict[str, Tensor]:
        indices = rng.sample(range(CLIPS), BATCH)
        clean, sigma = journeys.clips[indices], draw_sigmas()
        noise = torch.randn_like(clean)
        text = model.encode_text([prompt_for(index, journeys.kinds[index], rng) for index in indices])
        noisy = torch.lerp(clean, noise, sigma.view(-1, 1, 1, 1, 1))
        velocity = model.velocity(noisy, sigma, text, journeys.controls[indices])
        weight = 1 + SUBJECT_EMPHASIS * journeys.subjects[indices]
        return {"velocity": (weight * (velocity - (noise - clean)).square()).mean() / weight.mean()}

    hidden = [weight for weight in model.dit.vace_blocks.parameters() if weight.ndim == 2]
    if train("vace", model, objective, hidden, 2e-3, arguments):
        config = json.loads((STARTER / "transformer/config.json").read_text())
        write_component(STARTER / "transformer", model.dit, config | {"vace_layers": VACE_LAYERS})
        shutil.copy(arguments.run / "vace.jsonl", STARTER / "logs")


if __name__ == "__main__":
    main()
