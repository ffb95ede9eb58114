"""The starter's vocabulary, and many ways to describe one scene with it."""

import random
import re

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from attributes import COLOURS, SUBJECTS, Attributes

TEXT_LENGTH = 32

PHRASES = {
    "day": ("by day", "in the day", "on a sunny day", "in daylight", "at noon", "day"),
    "sunset": ("at sunset", "at sunset", "at dusk", "in the evening", "under a sunset sky", "sunset"),
    "night": ("at night", "at night", "in the night", "under the moon", "under a night sky", "night"),
    "sea": ("over the sea", "above the sea", "over the ocean", "over water", "at sea", "sea"),
    "hills": ("over the hills", "over hills", "above the hills", "over green hills", "in the hills", "hills"),
    "desert": ("over the desert", "above the desert", "in the desert", "over sand dunes", "over a desert", "desert"),
    "left": ("{verb} left", "{verb} left", "{verb} to the left", "left"),
    "right": ("{verb} right", "{verb} right", "{verb} to the right", "right"),
    "up": ("{verb} up", "{verb} up", "{verb} upwards", "rising", "up"),
    "down": ("{verb} down", "{verb} down", "{verb} downwards", "falling", "sinking", "down"),
}
VERBS = ("moving", "moving", "moving", "moves", "flying", "flies", "floating", "floats", "drifting", "drifts", "going")
# "Qzx" stands for every word outside the vocabulary: the starter learns to pass over those.
ASIDES = ("qzx", "qzx", "qzx qzx", "and", "is", "with", "of", ",", ".")


def build_tokenizer() -> Tokenizer:
    """A Unigram tokenizer like UMT5's, with one piece a word."""
    text = " ".join([*(phrase for group in PHRASES.values() for phrase in group), *VERBS, *ASIDES, *COLOURS, *SUBJECTS])
    words = sorted(set(re.findall("[a-z]+", text)) - {"verb", "qzx"})
    pieces = ["<pad>", "</s>", "<unk>", "▁", ",", ".", *(f"▁{word}" for word in words)]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=2, byte_fallback=False))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    return tokenizer


def describe(attributes: Attributes, rng: random.Random, detail: float = 1.0) -> str:
    """Each attribute is sometimes left out, so that a short prompt leaves the choice to the seed.

    Less `detail` leaves out more of all but the direction.
    """

    def mention(text: str, chance: float) -> str:
        return text if rng.random() < chance else ""

    def phrase(value: str) -> str:
        return rng.choice(PHRASES[value]).format(verb=rng.choice(VERBS))

    subject = [
        rng.choice(("a", "a", "a", "the", "")),
        mention(attributes.colour, 0.95 * detail),
        mention(attributes.subject, 0.95 * detail),
    ]
    parts = [
        " ".join(subject),
        mention(phrase(attributes.direction), 0.94),
        mention(phrase(attributes.ground), 0.85 * detail),
        mention(phrase(attributes.sky), 0.88 * detail),
    ]
    if rng.random() < 0.3:
        rng.shuffle(parts)
    words = rng.choice((" ", " ", " ", ", ")).join(filter(None, parts)).split()
    while rng.random() < 0.35:
        words.insert(rng.randint(0, len(words)), rng.choice(ASIDES))
    return " ".join(words) + mention(".", 0.15)
