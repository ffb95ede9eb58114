"""Adds the stand-ins of the models that start from pictures and clips to those that `record.py` wrote.

It records what upstream's libraries make of each network and, at the small scale, of each whole pipeline.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from diffusers import (
    AutoencoderKLWan,
    FlowMatchEulerDiscreteScheduler,
    WanImageToVideoPipeline,
    WanVACEPipeline,
    WanVideoToVideoPipeline,
)
from PIL import Image
from safetensors.torch import save_file
from torch import Tensor
from transformers import AutoTokenizer, UMT5EncoderModel

import editing_stand_ins
import stand_ins
from record import TEXT_LENGTH

FRAMES, HEIGHT, WIDTH = 9, 32, 48
# test/parity/editing.test.js makes the same request.
REQUEST = {"prompt": "a red fox", "negative_prompt": "snow", "num_inference_steps": 4, "guidance_scale": 3.0}
SEED = 5


def drawn(frames: int, height: int = HEIGHT, width: int = WIDTH) -> Tensor:
    """Smooth moving colours at 8 bits, as [frames, 3, height, width] in [0, 1]."""
    coarse = torch.rand(1, 3, 3, 4, 5)
    clip = torch.nn.functional.interpolate(coarse, (frames, height, width), mode="trilinear")[0].transpose(0, 1)
    return (255 * clip).round() / 255


def to_image(frame: Tensor) -> Image.Image:
    return Image.fromarray((255 * frame).round().byte().permute(1, 2, 0).numpy())


def save_frames(folder: Path, frames: Tensor) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, frame in enumerate(frames):
        to_image(frame).save(folder / f"{index:04}.png")


def record_encoder(vae: Any) -> dict[str, Tensor]:
    frames = drawn(FRAMES, 16, 32)
    mean, std = (torch.tensor(vae.config[name]).view(-1, 1, 1, 1) for name in ("latents_mean", "latents_std"))
    latents = vae.encode(2 * frames.transpose(0, 1)[None] - 1).latent_dist.mode()[0]
    return {"encoder.frames": frames.permute(0, 2, 3, 1), "encoder.latents": (latents - mean) / std}


def record_clip(model: Any, processor: Any) -> dict[str, Tensor]:
    picture = drawn(1)[0]
    pixels = processor(images=to_image(picture), return_tensors="pt").pixel_values
    tokens = model(pixels, output_hidden_states=True).hidden_states[-2][0]
    return {"clip.picture": picture.permute(1, 2, 0), "clip.pixels": pixels[0].permute(1, 2, 0), "clip.tokens": tokens}


def record_pass(name: str, dit: Any, **steering: Tensor) -> dict[str, Tensor]:
    """`steering` has either VACE's `control`, or the `condition` and `image` of a picture-to-video model."""
    latents, text, timestep = torch.randn(16, 3, 6, 8), torch.randn(11, dit.config.text_dim), torch.tensor([853.5])
    padded = torch.nn.functional.pad(text, (0, 0, 0, TEXT_LENGTH - len(text)))[None]
    if "control" in steering:
        velocity = dit(latents[None], timestep, padded, control_hidden_states=steering["control"][None])
    else:
        velocity = dit(torch.cat([latents, steering["condition"]])[None], timestep, padded, steering["image"][None])
    recorded = {"latents": latents, "text": text, "timestep": timestep, "velocity": velocity.sample[0], **steering}
    return {f"{name}.dit.{key}": tensor for key, tensor in recorded.items()}


def run(pipeline: Any, folder: Path, **inputs: Any) -> None:
    pipeline.set_progress_bar_config(disable=True)
    generator = torch.Generator().manual_seed(SEED)
    frames = pipeline(**REQUEST, height=HEIGHT, width=WIDTH, generator=generator, output_type="pt", **inputs).frames
    save_frames(folder, frames[0])


def record_pipelines(fixtures: Path, picture_dit: Any, clip: Any, processor: Any) -> None:
    """VACE's cases use the reference pipeline. The others use what `pull wan-1.3b-i2v` makes of the stand-ins."""
    out = fixtures / "editing"
    video, (first, last, reference), narrow = drawn(FRAMES), (drawn(1) for _ in range(3)), drawn(FRAMES, width=32)
    inputs = {"video": video, "narrow": narrow, "first": first, "last": last, "reference": reference}
    for name, frames in inputs.items():
        save_frames(out / "inputs" / name, frames)

    vace = WanVACEPipeline.from_pretrained(fixtures / "reference/inpainting/model")

    def masked(name: str, place: Any, known: Tensor, **more: Any) -> None:
        """All is grey and to be generated, except what is known."""
        frames, mask = torch.full_like(video, 0.5), torch.ones_like(video)
        frames[place], mask[place] = known, 0
        run(vace, out / name, video=frames[None], mask=mask[None], num_frames=FRAMES, **more)

    masked("first-frame", [0], first)
    masked("both-ends", [0, -1], torch.cat([first, last]))
    masked("outpainting", (..., slice(8, 40)), narrow)
    run(vace, out / "references", reference_images=[to_image(reference[0]), to_image(last[0])], num_frames=FRAMES)

    shared = {name: vace.components[name] for name in ("tokenizer", "text_encoder", "vae", "scheduler")}
    config = {key: value for key, value in vace.transformer.config.items() if not key.startswith(("vace", "_"))}
    plain = type(picture_dit)(**config).eval()
    plain.load_state_dict({key: w for key, w in vace.transformer.state_dict().items() if not key.startswith("vace")})
    restyle = WanVideoToVideoPipeline(**shared, transformer=plain)
    run(restyle, out / "video-to-video", video=[to_image(frame) for frame in video], strength=0.8)

    wan = fixtures / "hub" / stand_ins.WAN
    animate = WanImageToVideoPipeline(
        tokenizer=AutoTokenizer.from_pretrained(wan / "tokenizer"),
        text_encoder=UMT5EncoderModel.from_pretrained(wan / "text_encoder"),
        vae=AutoencoderKLWan.from_pretrained(wan / "vae"),
        scheduler=FlowMatchEulerDiscreteScheduler(shift=5.0),
        transformer=picture_dit,
        image_encoder=clip,
        image_processor=processor,
    )
    image = to_image(first[0])
    run(animate, out / "picture-to-video", image=image, num_frames=FRAMES)
    # Diffusers would show CLIP both pictures, which only its first-and-last-frame checkpoint can take.
    tokens = animate.encode_image(image)
    animate.encode_image = lambda *_: tokens
    run(animate, out / "picture-to-picture", image=image, last_image=to_image(last[0]), num_frames=FRAMES)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scale", choices=["small", "full"])
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    small, hub = arguments.scale == "small", arguments.out / "hub"
    scale, editing = (stand_ins.SMALL, editing_stand_ins.SMALL) if small else (stand_ins.FULL, editing_stand_ins.FULL)
    torch.manual_seed(1)

    editing_stand_ins.write_rife(hub, editing)
    tensors = record_encoder(AutoencoderKLWan.from_pretrained(hub / stand_ins.WAN / "vae"))
    clip, processor = editing_stand_ins.write_clip(hub, scale, editing)
    tensors |= record_clip(clip, processor)
    tensors |= record_pass("vace", editing_stand_ins.write_vace(hub, scale), control=torch.randn(96, 3, 6, 8))
    picture_dit = editing_stand_ins.write_picture_dit(hub, scale, editing)
    tensors |= record_pass("i2v", picture_dit, condition=torch.randn(20, 3, 6, 8), image=tensors["clip.tokens"].clone())
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, arguments.out / "editing.safetensors")
    if small:
        record_pipelines(arguments.out, picture_dit, clip, processor)


if __name__ == "__main__":
    main()
