"""Records Transformers' greedy answers to some conversations.

`small` first writes random Llama and Qwen 2 models. `full` fetches the real SmolLM2-135M-Instruct.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerFast

from stand_ins import random_weight

REAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STAND_INS = {"HuggingFaceTB/SmolLM2-360M-Instruct": "llama", "Qwen/Qwen2.5-0.5B-Instruct": "qwen2"}
SMALL = {
    "vocab_size": 320,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_hidden_layers": 2,
    "rope_theta": 100_000.0,
}
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n{{''}}"
)
QUESTIONS = [
    "Describe a fox in the snow.",
    "Write 3 sentences about a café at 7:45 🌙, with don't and R&D in them.",
    "Tell me more. " + "A paper boat drifts down a rainy street at night. " * 12,
]
CONVERSATIONS = [
    [{"role": "system", "content": "You write captions."}, {"role": "user", "content": question}]
    for question in QUESTIONS
]
NEW_TOKENS = 48


def write_stand_in(folder: Path, kind: str) -> None:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=SMALL["vocab_size"],
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(QUESTIONS, trainer)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SMALL, tie_word_embeddings=kind == "llama"))
    for name, weight in model.named_parameters():
        weight.copy_(random_weight(name, weight.shape, True))
    model.bfloat16().save_pretrained(folder)
    (folder / "generation_config.json").unlink()


def record(folder: Path, tokenizer: Any) -> list[dict[str, Any]]:
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    recorded = []
    for messages in CONVERSATIONS:
        start = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt").input_ids
        tokens = model.generate(start, do_sample=False, max_new_tokens=NEW_TOKENS)[0]
        logits = model(tokens[None]).logits[0, -1, : SMALL["vocab_size"]]
        answer = tokens[start.shape[1] :].tolist()
        recorded.append({"messages": messages, "start": start[0].tolist(), "answer": answer, "next": logits.tolist()})
    return recorded


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scale", choices=["small", "full"])
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()
    hub, recorded = arguments.out / "hub", {}
    torch.manual_seed(5)
    if arguments.scale == "full":
        for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
            hf_hub_download(REAL, name, local_dir=hub / REAL)
        recorded[REAL] = record(hub / REAL, AutoTokenizer.from_pretrained(hub / REAL))
    else:
        for repository, kind in STAND_INS.items():
            write_stand_in(hub / repository, kind)
            path = str(hub / repository / "tokenizer.json")
            recorded[repository] = record(
                hub / repository, PreTrainedTokenizerFast(tokenizer_file=path, chat_template=CHATML)
            )
    (arguments.out / "language.json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    main()
