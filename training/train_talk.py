"""Trains the talking starter: its wav2vec2, then its autoencoder, then its adapter and DiT."""

import argparse
import random
from functools import cache
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import mse_loss, smooth_l1_loss

from autoencoder import Autoencoder
from faces import Face, render_face
from fast_blocks import speed_up
from loop import Objective, parse_arguments, train
from speech import SEGMENT_FRAMES, draw_window, recordings
from talker import REACH, Listener, Talker

STARTER_AUTOENCODER = Path(__file__).parent / "starter/tiny_vae/diffusion_pytorch_model.safetensors"
# The other two stages' steps, as shares of the DiT's.
LISTENER_SHARE, AUTOENCODER_SHARE = 0.3, 0.6
RECORDINGS, CLIPS, BATCH = 240, 2400, 8
LATENT_NOISE = 0.2
MOUTH_EMPHASIS = 12.0


@cache
def speech_pool(seed: int) -> list[Tensor]:
    return recordings(random.Random(f"{seed}/speech"), RECORDINGS)


def listening(model: Listener, seed: int) -> Objective:
    def objective(rng: random.Random, _progress: float) -> dict[str, Tensor]:
        drawn = [draw_window(rng, speech_pool(seed), rng.random() < 0.2) for _ in range(4)]
        windows, opening = map(torch.stack, zip(*drawn, strict=True))
        with torch.autocast("cpu", enabled=False):
            now, ahead = model.probe(model(windows)[:, :, -1]).unbind(-1)
        return {
            "window": mse_loss(now, opening) + 0.3 * mse_loss(ahead[:, :-1], opening[:, 1:]),
            "segment": mse_loss(now[:, -SEGMENT_FRAMES:], opening[:, -SEGMENT_FRAMES:]),
        }

    return objective


def encode_causally(model: Autoencoder, video: Tensor) -> Tensor:
    """With the first frame repeated, no latent knows a later frame, so a segment's overlap can be encoded alone."""
    return model.encode(torch.cat([video[:, :1]] * 3 + [video], dim=1))


def autoencoding(model: Autoencoder) -> Objective:
    def objective(rng: random.Random, progress: float) -> dict[str, Tensor]:
        def crop(top: int, left: int) -> Tensor:
            opening = (1.4 * torch.rand(9) - 0.3).clamp(0, 1)
            return render_face(Face.draw(rng), opening)[..., top : top + side, left : left + side]

        # Most of the small crops show the mouth.
        side = 96 if progress > 0.4 and rng.random() < 0.35 else 48
        corners = [(48, 8 * rng.randint(2, 4)) for _ in range(3)] + [(8 * rng.randint(0, 6), 8 * rng.randint(0, 6))]
        video = torch.stack([crop(*corner) for corner in (corners if side == 48 else [(0, 0)])])
        latents = encode_causally(model, video)
        noise = torch.randn_like(latents) * torch.rand(len(video), 1, 1, 1, 1) * LATENT_NOISE
        decoded = model.decode(latents + noise)
        moves = video.std(1, keepdim=True) > 0.02
        return {
            "absolute": smooth_l1_loss(decoded, video, beta=0.01),
            "squared": 8 * ((1 + 3 * moves) * (decoded - video).square()).mean(),
            "latent_scale": 0.02 * (latents.square().mean() - 1).square(),
        }

    return objective


@torch.no_grad()
def encode_clips(listener: Listener, autoencoder: Autoencoder, seed: int) -> dict[str, Tensor]:
    """Every fifth clip is a first segment. Four clips in a row show one face."""
    rng = random.Random(f"{seed}/clips")
    clips, portraits, heard = [], [], []
    for index in range(CLIPS):
        window, opening = draw_window(rng, speech_pool(seed), index % 5 == 0)
        heard.append(listener(window[None])[0, -SEGMENT_FRAMES - REACH :])
        with torch.autocast("cpu", torch.bfloat16):
            if index % 4 == 0:
                face = Face.draw(rng)
                portrait = encode_causally(autoencoder, render_face(face, torch.zeros(SEGMENT_FRAMES))[None])[0]
            clips.append(encode_causally(autoencoder, render_face(face, opening[-SEGMENT_FRAMES:])[None])[0])
        portraits.append(portrait)
    stacked, still = (torch.stack(latents).transpose(1, 2) for latents in (clips, portraits))
    mean = stacked.mean((0, 2, 3, 4)).view(-1, 1, 1, 1)
    std = (stacked - mean).std().expand_as(mean).clone()
    normalised = {"clips": (stacked - mean) / std, "portraits": (still - mean) / std}
    return normalised | {"heard": torch.stack(heard), "mean": mean, "std": std}


def talking(model: Talker, data: dict[str, Tensor]) -> Objective:
    weight = torch.ones(data["clips"].shape[-2:])
    weight[8:11, 4:8] = MOUTH_EMPHASIS

    def objective(rng: random.Random, _progress: float) -> dict[str, Tensor]:
        indices = rng.sample(range(CLIPS), BATCH)
        clean, level = data["clips"][indices], torch.randint(1, 5, (BATCH,)) / 4
        # Mostly the four levels that it is sampled at.
        level = torch.where(torch.rand(BATCH) < 0.8, level, 0.1 + 0.9 * torch.rand(BATCH))
        sigma, noise = 5 * level / (1 + 4 * level), torch.randn_like(clean)
        pinned = torch.tensor([1 if index % 5 == 0 else 2 for index in indices])
        is_free = (torch.arange(clean.shape[2]) >= pinned[:, None])[:, None, :, None, None]
        noisy = torch.lerp(clean, noise, sigma.view(-1, 1, 1, 1, 1) * is_free)
        velocity = model.velocity(noisy, sigma, data["portraits"][indices], data["heard"][indices])
        return {"velocity": (is_free * weight * (velocity - (noise - clean)).square()).mean() / weight.mean()}

    return objective


def main() -> None:
    arguments = parse_arguments(__doc__, steps=4500)

    def share(part: float) -> argparse.Namespace:
        return argparse.Namespace(**vars(arguments) | {"steps": round(part * arguments.steps)})

    listener, autoencoder, talker = Listener(), Autoencoder(), Talker()
    autoencoder.load_state_dict(load_file(STARTER_AUTOENCODER))
    hidden = [weight for weight in listener.wav2vec2.encoder.layers.parameters() if weight.ndim == 2]
    if not train("listener", listener, listening(listener, arguments.seed), hidden, 3e-3, share(LISTENER_SHARE)):
        return
    hidden = [weight for weight in autoencoder.parameters() if weight.ndim == 4 and min(weight.shape[:2]) > 3]
    if not train("talk-autoencoder", autoencoder, autoencoding(autoencoder), hidden, 1.5e-3, share(AUTOENCODER_SHARE)):
        return
    path = arguments.run / "talk-latents.pt"
    if not path.exists():
        torch.save(encode_clips(listener, autoencoder, arguments.seed), path)
    speed_up(talker.dit)
    hidden = [weight for name, weight in talker.dit.named_parameters() if "blocks." in name and weight.ndim == 2]
    train("talker", talker, talking(talker, torch.load(path)), hidden, 3e-3, arguments)


if __name__ == "__main__":
    main()
