"""Writes Flan-T5's published encoder in UMT5's layout, and records what Transformers makes of it.

It is the nearest trained relative of Wan's text encoder, and shows what 4-bit weights cost on real ones.
"""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoTokenizer, T5EncoderModel, UMT5Config

MODEL = "google/flan-t5-base"
PROMPTS = [
    "A fox trots through fresh snow at dawn",
    "Two cats in boxing gloves fight on a spotlit stage, and the crowd behind them is out of focus.",
    "Aerial shot of waves breaking against black cliffs, golden light, slow motion",
    "An old man in a wool coat feeds pigeons in a square. The camera circles him slowly as the birds take off.",
    "a paper boat drifts down a rainy street",
    "Close-up of coffee poured into a glass of milk, the two swirling together, shallow depth of field, 35 mm film",
]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out / "flan-t5"
    tokenizer, encoder = AutoTokenizer.from_pretrained(MODEL), T5EncoderModel.from_pretrained(MODEL).eval()
    tokenizer.save_pretrained(out)

    sizes = ("vocab_size", "d_model", "d_ff", "d_kv", "num_heads", "num_layers")
    UMT5Config(**{name: getattr(encoder.config, name) for name in sizes}).save_pretrained(out)
    weights = {name: weight.detach() for name, weight in encoder.named_parameters()}
    # T5's layers share the first one's position bias, where UMT5's have one each.
    bias = "encoder.block.{}.layer.0.SelfAttention.relative_attention_bias.weight"
    weights |= {bias.format(layer): weights[bias.format(0)].clone() for layer in range(1, encoder.config.num_layers)}
    save_file(weights, out / "model.safetensors")

    embeddings = {prompt: encoder(**tokenizer(prompt, return_tensors="pt")).last_hidden_state[0] for prompt in PROMPTS}
    save_file(embeddings, out / "embeddings.safetensors")


if __name__ == "__main__":
    main()
