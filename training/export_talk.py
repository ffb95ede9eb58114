"""Writes the talking starter as a folder in fp16, with FlashHead's config and a default portrait."""

import argparse
import shutil
from pathlib import Path

import torch
from PIL import Image

from autoencoder import Autoencoder
from export import HERE, write_component, write_json
from faces import DEFAULT_FACE, render_face
from loop import load_trained
from scenes import SIDE
from speech import SEGMENT_FRAMES
from talker import DIM, Listener, Talker

STAGES = ("listener", "talk-autoencoder", "talker")
CARD = {
    "title": "Talking starter (demo)",
    "description": "This is a demo: a tiny model whose cartoon face opens its mouth as a sound gets louder.",
    "credits": [{"source": "Tabreel", "licence": "Apache-2.0"}],
    "demo": {"example": "", "words": {}},
    "defaults": {"negativePrompt": "", "size": f"{SIDE}x{SIDE}", "frames": SEGMENT_FRAMES, "steps": 4, "guidance": 1},
    "bestAt": {"pixels": [SIDE * SIDE, SIDE * SIDE], "frames": [SEGMENT_FRAMES, SEGMENT_FRAMES]},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, default=HERE / "run")
    parser.add_argument("--out", type=Path, default=HERE / "starter-talk")
    arguments = parser.parse_args()
    run, out = arguments.run, arguments.out

    listener, autoencoder, talker = Listener(), Autoencoder(), Talker()
    (out / "logs").mkdir(parents=True, exist_ok=True)
    for name, model in zip(STAGES, (listener, autoencoder, talker), strict=True):
        load_trained(model, run, name)
        shutil.copy(run / f"{name}.jsonl", out / "logs")

    dit, latents = talker.dit.config, torch.load(run / "talk-latents.pt")
    config = {name: dit[name] for name in ("ffn_dim", "freq_dim", "eps", "patch_size", "num_layers")}
    sizes = {"dim": DIM, "in_dim": dit.in_channels, "out_dim": dit.out_channels, "num_heads": dit.num_attention_heads}
    statistics = {f"latents_{name}": latents[name].flatten().tolist() for name in ("mean", "std")}
    write_component(out / "transformer", talker.dit, {"_class_name": "WanModelAudioProject"} | sizes | config)
    write_component(out / "audio_encoder", listener.wav2vec2, listener.wav2vec2.config.to_diff_dict(), "model")
    write_component(out / "tiny_vae", autoencoder, statistics | {"causal": True})
    write_json(out / "tabreel.json", CARD)
    portrait = render_face(DEFAULT_FACE, torch.zeros(1))[0].permute(1, 2, 0)
    Image.fromarray((255 * portrait).round().byte().numpy()).save(out / "portrait.png")


if __name__ == "__main__":
    main()
