"""Writes stand-in checkpoints, and records what upstream's libraries make of them.

`small` rewrites the fixtures of `npm test`. `full` writes 15 GB at Wan 2.1's real size, for the full-size checks.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from diffusers import FlowMatchEulerDiscreteScheduler, UniPCMultistepScheduler
from diffusers.pipelines.wan.pipeline_wan import prompt_clean
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from torch import Tensor
from transformers import UMT5EncoderModel

import stand_ins

PROMPTS: list[str] = json.loads((Path(__file__).parent / "prompts.json").read_text())
PROMPTS.append("a red fox runs through snow, " * 150)
TEXT_LENGTH = 512


def small_vocabulary() -> list[tuple[str, float]]:
    """Learnt from the prompts without their emoji, which therefore stay unknown."""
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    corpus = ["".join(c for c in prompt_clean(prompt) if ord(c) < 0x1F000) for prompt in PROMPTS]
    tokenizer.train_from_iterator(corpus, trainers.UnigramTrainer(vocab_size=300, show_progress=False))
    learnt = [(piece, score) for piece, score in json.loads(tokenizer.to_str())["model"]["vocab"] if piece != "<unk>"]
    return learnt + [(f"<0x{byte:02X}>", 0.0) for byte in range(256)]


def full_vocabulary() -> list[tuple[str, float]]:
    """XLM-R's 250,000 multilingual Unigram pieces stand in for UMT5's 256,000."""
    path = Path(hf_hub_download("FacebookAI/xlm-roberta-base", "tokenizer.json"))
    return [(piece, score) for piece, score in json.loads(path.read_text())["model"]["vocab"][4:]]


def record_prompts(tokenizer: Any) -> list[dict[str, Any]]:
    definition = json.loads(tokenizer.backend_tokenizer.to_str())
    definition["model"]["byte_fallback"] = True
    by_bytes = Tokenizer.from_str(json.dumps(definition))
    by_bytes.enable_truncation(TEXT_LENGTH)
    return [
        {
            "prompt": prompt,
            "cleaned": prompt_clean(prompt),
            "ids": tokenizer(prompt_clean(prompt), max_length=TEXT_LENGTH, truncation=True).input_ids,
            "idsWithByteFallback": by_bytes.encode(prompt_clean(prompt)).ids,
        }
        for prompt in PROMPTS
    ]


def record_dit(dit: Any, latent_shape: tuple[int, ...]) -> dict[str, Tensor]:
    latents, text = torch.randn(1, *latent_shape), torch.randn(11, dit.config.text_dim)
    padded = torch.nn.functional.pad(text, (0, 0, 0, TEXT_LENGTH - len(text)))[None]
    timestep = torch.tensor([853.5])
    velocity = dit(latents, timestep, padded).sample[0]
    return {"dit.latents": latents[0], "dit.text": text, "dit.timestep": timestep, "dit.velocity": velocity}


def record_vae(vae: Any) -> dict[str, Tensor]:
    latents = torch.randn(16, 3, 2, 4)
    mean, std = (torch.tensor(vae.config[name]).view(-1, 1, 1, 1) for name in ("latents_mean", "latents_std"))
    frames = vae.decode((latents * std + mean)[None]).sample[0]
    return {"vae.latents": latents, "vae.frames": frames.permute(1, 2, 3, 0) / 2 + 0.5}


def record_samplers() -> list[dict[str, Any]]:
    """Each scheduler follows a made-up velocity, which test/parity/sampling.test.js repeats."""
    flow = {"prediction_type": "flow_prediction", "use_flow_sigmas": True}
    cases: list[tuple[Any, int, list[float] | None]] = [
        *((UniPCMultistepScheduler(**flow, flow_shift=8.0), steps, None) for steps in (1, 2, 50)),
        (UniPCMultistepScheduler(**flow, flow_shift=3.0, solver_order=1), 5, None),
        (UniPCMultistepScheduler(**flow, flow_shift=5.0, solver_order=3), 7, None),
        *((FlowMatchEulerDiscreteScheduler(shift=3.0), steps, None) for steps in (1, 6)),
        (FlowMatchEulerDiscreteScheduler(shift=5.0), 4, [1.0, 0.75, 0.5, 0.25]),
    ]
    recorded = []
    for scheduler, steps, sigmas in cases:
        scheduler.set_timesteps(steps, sigmas=sigmas)
        x = torch.randn(1, 16, generator=torch.Generator().manual_seed(3))
        for timestep in scheduler.timesteps:
            x = scheduler.step(torch.sin(2 * x + timestep / 300) + 0.5 * x, timestep, x).prev_sample
        config = json.loads(scheduler.to_json_string())
        recorded.append({"config": config, "steps": steps, "trailing": bool(sigmas), "result": x[0].tolist()})
    return recorded


def record_noise() -> list[dict[str, Any]]:
    recorded = []
    for seed in (0, 42, 2**32 - 1, 2**40 + 5):
        generator = torch.Generator().manual_seed(seed)
        draws = [torch.randn(count, generator=generator) for count in (16, 23, 5000, 32)]
        recorded.append({"seed": seed, "draws": [{"count": len(d), "last": d[-23:].tolist()} for d in draws]})
    return recorded


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scale", choices=["small", "full"])
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    scale = stand_ins.SMALL if arguments.scale == "small" else stand_ins.FULL
    hub = arguments.out / "hub"
    torch.manual_seed(0)

    stand_ins.write_scheduler(hub)
    prompts = record_prompts(stand_ins.write_tokenizer(hub, small_vocabulary() if scale.small else full_vocabulary()))
    tensors = record_vae(stand_ins.write_autoencoders(hub, scale))
    dit = stand_ins.write_dit(hub, scale)
    tensors |= record_dit(dit, (16, 3, 6, 8))
    if not scale.small:
        tensors |= {f"1200.{name}": tensor for name, tensor in record_dit(dit, (16, 5, 24, 40)).items()}
    del dit
    stand_ins.write_text_encoder(hub, scale)
    if scale.small:
        # The long prompt reaches every position bucket.
        encoder = UMT5EncoderModel.from_pretrained(hub / stand_ins.WAN / "text_encoder")
        encoded = [0, 3, len(prompts) - 1]
    else:
        encoder, encoded = stand_ins.read_text_encoder(hub), [3]
    for index in encoded:
        tensors[f"text.{index}"] = encoder(torch.tensor([prompts[index]["ids"]])).last_hidden_state[0]

    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, arguments.out / "networks.safetensors")
    for name, rows in {"prompts": prompts, "samplers": record_samplers(), "noise": record_noise()}.items():
        (arguments.out / f"{name}.json").write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    main()
