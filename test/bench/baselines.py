"""What the benchmark compares Tabreel with: Diffusers' Wan 2.1 1.3B, with random weights, at 1,200 tokens."""

import argparse
import sys
import time

import torch
from diffusers import WanTransformer3DModel
from torch import Tensor

SIZES = {"num_attention_heads": 12, "attention_head_dim": 128, "ffn_dim": 8960}
LATENTS, TOKENS, TEXT_LENGTH, DIM = (1, 16, 5, 24, 40), 1200, 512, 1536


class Block(torch.nn.Module):
    """Diffusers' block, with its rotation tables as two inputs in place of a tuple."""

    def __init__(self, block: torch.nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, x: Tensor, text: Tensor, timestep: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        return self.block(x, text, timestep, (cos, sin))


def export(path: str) -> None:
    dit = WanTransformer3DModel(**SIZES, num_layers=1).eval()
    inputs = torch.randn(1, TOKENS, DIM), torch.randn(1, TEXT_LENGTH, DIM), torch.randn(1, 6, DIM)
    rotation = [table.float() for table in dit.rope(torch.zeros(LATENTS))]
    torch.onnx.export(Block(dit.blocks[0]).eval(), (*inputs, *rotation), path, external_data=False, verbose=False)


def time_passes() -> None:
    """Prints a line when it is ready, and then the seconds of one forward pass for each line that it reads."""
    inputs = torch.randn(LATENTS), torch.tensor([500.0]), torch.randn(1, TEXT_LENGTH, 4096)
    WanTransformer3DModel(**SIZES, num_layers=1).eval()(*inputs)
    dit = WanTransformer3DModel(**SIZES, num_layers=30).eval()
    print(torch.__version__, flush=True)
    for _ in sys.stdin:
        started = time.perf_counter()
        dit(*inputs)
        print(time.perf_counter() - started, flush=True)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--export", metavar="FILE", help="write one block as ONNX, in place of timing passes")
    path = parser.parse_args().export
    if path:
        export(path)
    else:
        time_passes()


if __name__ == "__main__":
    main()
