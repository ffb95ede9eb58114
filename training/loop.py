"""The training loop that both stages share: seeding, optimisers, logs and checkpoints."""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch import Tensor, nn

WARM_UP_STEPS = 60
DECAY_SHARE = 0.5
LOG_EVERY = 50
SAVE_EVERY = 200

# Given a seeded generator and the share of training done, returns named terms whose sum is the loss.
Objective = Callable[[random.Random, float], dict[str, Tensor]]


def parse_arguments(description: str | None, steps: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--run", type=Path, default=Path(__file__).parent / "run", help="folder for state and logs")
    parser.add_argument("--steps", type=int, default=steps, help="length of the whole schedule")
    parser.add_argument("--minutes", type=float, default=90, help="stop after this long; run again to resume")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.run.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(arguments.seed)
    return arguments


def norm(tensors: Iterable[Tensor]) -> float:
    return float(nn.utils.get_total_norm([tensor.detach() for tensor in tensors]))


def train(
    name: str,
    model: nn.Module,
    objective: Objective,
    hidden: list[nn.Parameter],
    rate: float,
    arguments: argparse.Namespace,
) -> bool:
    """Muon trains the `hidden` weights and AdamW the rest. A step depends only on the seed and its own number.

    Says whether the schedule is finished.
    """
    # Muon takes matrices only, so it gets flat views of the convolutions' storage.
    matrices = [weight.detach().flatten(1) for weight in hidden]
    rest = [weight for weight in model.parameters() if all(weight is not other for other in hidden)]
    optimisers = [
        torch.optim.Muon(matrices, weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=0.0, fused=True),
    ]
    path = arguments.run / f"{name}.pt"
    step = 0
    if path.exists():
        state = torch.load(path)
        step = state["step"]
        model.load_state_dict(state["model"])
        for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)

    deadline = time.monotonic() + 60 * arguments.minutes
    window: list[dict[str, float]] = []
    while step < arguments.steps:
        progress = step / arguments.steps
        current_rate = rate * min((step + 1) / WARM_UP_STEPS, 1, (1 - progress) / DECAY_SHARE)
        rng = random.Random(f"{arguments.seed}/{name}/{step}")
        torch.manual_seed(rng.getrandbits(63))
        with torch.autocast("cpu", torch.bfloat16):
            terms = objective(rng, progress)
        loss = torch.stack(list(terms.values())).sum()
        model.zero_grad()
        torch.autograd.backward(loss)
        gradient_norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0, error_if_nonfinite=True)
        for matrix, weight in zip(matrices, hidden, strict=True):
            matrix.grad = None if weight.grad is None else weight.grad.flatten(1)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = current_rate
            optimiser.step()
        step += 1

        window.append(
            {key: value.item() for key, value in {"loss": loss, **terms, "gradient_norm": gradient_norm}.items()}
        )
        if step % LOG_EVERY == 0:
            row = {key: sum(entry[key] for entry in window) / len(window) for key in window[0]}
            row |= {"learning_rate": current_rate, "weight_norm": norm(model.parameters())}
            line = json.dumps({"step": step} | {key: float(f"{value:.4g}") for key, value in row.items()})
            print(time.strftime("%X"), line, flush=True)
            with (arguments.run / f"{name}.jsonl").open("a") as log:
                print(line, file=log)
            window.clear()
        out_of_time = time.monotonic() > deadline
        if step % SAVE_EVERY == 0 or step == arguments.steps or out_of_time:
            state = {"step": step, "model": model.state_dict(), "optimisers": [o.state_dict() for o in optimisers]}
            torch.save(state, path.with_suffix(".partial"))
            path.with_suffix(".partial").replace(path)
        if out_of_time:
            print(f"Stopped at step {step} of {arguments.steps}. Run the same command to resume.")
            return False
    return True


def load_trained(model: nn.Module, run: Path, name: str) -> None:
    model.load_state_dict(torch.load(run / f"{name}.pt")["model"])
    model.eval()
