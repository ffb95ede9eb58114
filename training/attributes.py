"""What a scene can show, and which combinations training never sees."""

import itertools
import json
import random
from pathlib import Path
from typing import NamedTuple

SKIES = ("day", "sunset", "night")
GROUNDS = ("sea", "hills", "desert")
SUBJECTS = ("ball", "balloon", "kite", "star")
COLOURS = ("red", "yellow", "blue", "white")
DIRECTIONS = ("left", "right", "up", "down")


class Attributes(NamedTuple):
    sky: str
    ground: str
    subject: str
    colour: str
    direction: str


# The starter's score is measured on these, so no network may train on them.
HELD_OUT = [Attributes(**row) for row in json.loads((Path(__file__).parent / "held-out.json").read_text())]
TRAINING = [
    combination
    for combination in itertools.starmap(Attributes, itertools.product(SKIES, GROUNDS, SUBJECTS, COLOURS, DIRECTIONS))
    if combination not in HELD_OUT
]


def with_another_subject(attributes: Attributes, rng: random.Random) -> Attributes:
    """The same place and motion, with any training subject and colour."""
    kept = (attributes.sky, attributes.ground, attributes.direction)
    return rng.choice([other for other in TRAINING if (other.sky, other.ground, other.direction) == kept])
