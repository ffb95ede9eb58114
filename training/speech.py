"""Synthesises speech with espeak-ng, and cuts it into the windows that a listening model hears."""

import io
import random
import subprocess
import wave

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

RATE = 16_000
FPS = 25
SAMPLES_A_FRAME = RATE // FPS
WINDOW_FRAMES = 200
SEGMENT_FRAMES = 33
NEW_FRAMES = 28

# The score is measured with other voices, en-us+f4 and en-gb-scotland, and with other words.
VOICES = ("en", "en+f1", "en+f2", "en+m2", "en+m3", "en+m7", "de", "fr+f3", "es+m1", "it+f5", "en+klatt", "en+croak")
ONSETS = ("", *"bdfghjklmnprstvwz", "sh", "ch", "th", "st", "br", "pl")
NUCLEI = (*"aeiou", "ee", "oo", "ay", "ow")
CODAS = ("", "", *"nmstdrlk", "ng")


def babble(rng: random.Random) -> str:
    def word() -> str:
        syllables = (rng.choice(ONSETS) + rng.choice(NUCLEI) + rng.choice(CODAS) for _ in range(rng.randint(1, 3)))
        return "".join(syllables) + rng.choice(("", "", "", "", "", ",", ".", "?"))

    return " ".join(word() for _ in range(30))


def synthesise(rng: random.Random) -> Tensor:
    voice = ["-v", rng.choice(VOICES), "-s", str(rng.randint(120, 210)), "-p", str(rng.randint(20, 80))]
    spoken = subprocess.run(["espeak-ng", "--stdout", *voice, babble(rng)], capture_output=True, check=True).stdout
    with wave.open(io.BytesIO(spoken)) as file:
        rate, data = file.getframerate(), file.readframes(len(spoken))
    samples = torch.frombuffer(bytearray(data), dtype=torch.int16).float() / 32768
    size = (1, len(samples) * RATE // rate)
    return interpolate(samples.view(1, 1, 1, -1), size, mode="bicubic", antialias=True).flatten()


def beeps(rng: random.Random) -> Tensor:
    """Tones between pauses, so that the mouth also follows sounds that are not speech."""
    pieces = []
    for _ in range(25):
        time = torch.arange(rng.randint(RATE // 16, RATE // 2)) / RATE
        tone = rng.uniform(0.2, 0.5) * torch.sin(2 * torch.pi * 110 * 2 ** rng.uniform(0, 4) * time)
        pieces.append(pad(tone, (0, rng.randint(RATE // 8, RATE))))
    return torch.cat(pieces)


def recordings(rng: random.Random, count: int) -> list[Tensor]:
    return [beeps(rng) if index % 12 == 0 else synthesise(rng) for index in range(count)]


def loudness(samples: Tensor) -> Tensor:
    return samples.view(-1, SAMPLES_A_FRAME).square().mean(1).sqrt()


def draw_window(rng: random.Random, pool: list[Tensor], is_first: bool) -> tuple[Tensor, Tensor]:
    """A normalised window that ends with a segment, and how far the mouth is open in each of its frames."""
    recording, length = rng.choice(pool), WINDOW_FRAMES * SAMPLES_A_FRAME
    heard = min(length, len(recording), SAMPLES_A_FRAME * NEW_FRAMES * (1 if is_first else rng.randint(2, 12)))
    start = rng.randint(0, len(recording) - heard)
    voice = recording[start : start + heard] / recording.std()
    if rng.random() < 0.2:
        pause = rng.choice((0, rng.randint(0, heard), heard - rng.randint(0, RATE)))
        voice[pause : pause + rng.randint(RATE // 2, 4 * RATE)] = 0
    hiss = rng.choice((0, 10 ** rng.uniform(-3, -1))) * torch.randn(heard)
    window = pad(voice + hiss, (length - heard, 0))
    opening = torch.tanh(loudness(pad(voice, (length - heard, 0))) / 1.7)
    return (window - window.mean()) / (window.var(correction=0) + 1e-7).sqrt(), opening
