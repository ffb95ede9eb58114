"""Draws the talking starter's faces. Coordinates run from 0 to 1, with y pointing down."""

import random
from dataclasses import dataclass

import torch
from torch import Tensor

from scenes import Rgb, X, Y, inside, paint, rgb

SKINS = ((255, 219, 182), (240, 192, 150), (214, 158, 112), (176, 120, 82), (150, 100, 68))
HAIRS = ((44, 34, 36), (96, 58, 36), (196, 100, 44), (232, 196, 104), (190, 190, 200))
MOUTH = (72, 14, 30)


@dataclass(frozen=True)
class Face:
    skin: Rgb
    hair: Rgb
    wall: Rgb
    shirt: Rgb
    # How far the hair hangs down, and the face's offset from the middle.
    hair_length: float
    offset: tuple[float, float]

    @staticmethod
    def draw(rng: random.Random) -> "Face":
        def near(colour: Rgb, spread: int) -> Rgb:
            red, green, blue = (min(255, max(0, value + rng.randint(-spread, spread))) for value in colour)
            return red, green, blue

        return Face(
            skin=near(rng.choice(SKINS), 6),
            hair=near(rng.choice(HAIRS), 12),
            wall=near((170, 196, 210), 50),
            shirt=near((110, 110, 130), 90),
            hair_length=rng.uniform(0.0, 0.16),
            offset=(rng.uniform(-0.015, 0.015), rng.uniform(-0.008, 0.008)),
        )


DEFAULT_FACE = Face(SKINS[1], HAIRS[1], (150, 205, 220), (60, 90, 170), 0.12, (0.0, 0.0))


def ellipse(x: Tensor, y: Tensor, width: Tensor | float, height: Tensor | float) -> Tensor:
    """Coverage, from the distance to the outline to first order."""
    radius = torch.hypot(x / width, y / height).clamp(min=1e-4)
    return inside((radius - 1) * radius / torch.hypot(x / width**2, y / height**2).clamp(min=1e-3), 1.6)


def render_face(face: Face, opening: Tensor) -> Tensor:
    """A clip of shape [frames, 3, side, side], in [0, 1]. `opening` is the mouth's in each frame, from 0 to 1."""
    x, y = X - 0.5 - face.offset[0], Y - face.offset[1]
    skin, hair = rgb(face.skin), rgb(face.hair)
    canvas = rgb(face.wall) * (1.06 - 0.16 * Y)
    canvas = paint(canvas, hair, ellipse(x, y - 0.36 - face.hair_length, 0.38, 0.3 + face.hair_length))
    canvas = paint(canvas, rgb(face.shirt), ellipse(x, y - 1.08, 0.46, 0.2))
    canvas = paint(canvas, skin, ellipse(x, y - 0.55, 0.31, 0.37))
    canvas = paint(canvas, hair, ellipse(x + 0.04, y - 0.22, 0.27, 0.11))
    eye = x.abs() - 0.125
    canvas = paint(canvas, rgb((244, 120, 120)), 0.3 * torch.exp(-((torch.hypot(eye - 0.07, y - 0.62) / 0.06) ** 2)))
    canvas = paint(canvas, rgb((250, 250, 250)), ellipse(eye, y - 0.48, 0.058, 0.048))
    canvas = paint(canvas, rgb((36, 40, 60)), ellipse(eye, y - 0.485, 0.031, 0.034))
    canvas = paint(canvas, 0.7 * hair, ellipse(eye, y - 0.395 - 4 * eye**2, 0.06, 0.013))
    canvas = paint(canvas, 0.84 * skin, ellipse(x, y - 0.6, 0.035, 0.026))
    wide = opening.view(-1, 1, 1)
    height = 0.011 + 0.055 * wide
    smile = 1.6 * (1 - wide) * x**2
    return paint(canvas, rgb(MOUTH), ellipse(x, y + smile - 0.695 - height, 0.115 - 0.015 * wide, height)).clamp(0, 1)
