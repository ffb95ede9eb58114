"""Draws the training clips. Coordinates run from 0 to 1, with y pointing down."""

import math
import random
from dataclasses import dataclass

import torch
from torch import Tensor

from attributes import Attributes

SIDE = 96
FRAMES = 17
SUBJECT_RADIUS = 0.135
TRAVEL = 0.46

Rgb = tuple[int, int, int]

Y, X = torch.meshgrid(*[(torch.arange(SIDE) + 0.5) / SIDE] * 2, indexing="ij")
TIME = torch.linspace(-0.5, 0.5, FRAMES).view(-1, 1, 1)

# Zenith, middle and horizon.
SKY_COLOURS: dict[str, tuple[Rgb, Rgb, Rgb]] = {
    "day": ((84, 172, 226), (128, 200, 234), (184, 226, 236)),
    "sunset": ((66, 48, 112), (168, 94, 144), (250, 164, 116)),
    "night": ((8, 11, 32), (17, 24, 58), (42, 50, 92)),
}
# Far, middle and near.
GROUND_COLOURS: dict[str, tuple[Rgb, Rgb, Rgb]] = {
    "sea": ((70, 184, 196), (34, 152, 174), (16, 118, 146)),
    "hills": ((134, 192, 132), (84, 164, 94), (44, 124, 72)),
    "desert": ((226, 184, 136), (208, 152, 100), (178, 116, 76)),
}
# The factor and the haze that each sky lays on the ground.
LIGHT: dict[str, tuple[Rgb, Rgb]] = {
    "day": ((255, 255, 255), (0, 0, 0)),
    "sunset": ((178, 128, 138), (34, 10, 26)),
    "night": ((62, 72, 98), (4, 6, 16)),
}
SUBJECT_COLOURS: dict[str, Rgb] = {
    "red": (232, 40, 44),
    "yellow": (255, 218, 36),
    "blue": (30, 76, 244),
    "white": (250, 250, 252),
}
HEADINGS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
STARS = ((0.08, 0.1), (0.3, 0.31), (0.42, 0.07), (0.56, 0.22), (0.68, 0.42), (0.93, 0.33), (0.13, 0.44), (0.9, 0.06))


@dataclass(frozen=True)
class Layout:
    """Everything about a clip that its prompt leaves open."""

    horizon: float
    sun: float
    phase: float
    centre: tuple[float, float]
    # Takes the place of the straight line through `centre`.
    path: tuple[Tensor, Tensor] | None = None

    @staticmethod
    def draw(rng: random.Random) -> "Layout":
        return Layout(
            horizon=rng.uniform(0.62, 0.68),
            sun=rng.uniform(0.66, 0.82),
            phase=rng.uniform(-1.0, 1.0),
            centre=(rng.uniform(0.44, 0.56), rng.uniform(0.41, 0.51)),
        )


def rgb(colour: Rgb) -> Tensor:
    return torch.tensor(colour).view(3, 1, 1) / 255


def inside(distance: Tensor, softness: float = 1.3) -> Tensor:
    """Coverage of a shape from its signed distance, with an edge `softness` pixels wide."""
    return (0.5 - distance * (SIDE / softness)).clamp(0, 1)


def paint(canvas: Tensor, colour: Tensor, coverage: Tensor) -> Tensor:
    return canvas + (colour - canvas) * coverage.unsqueeze(-3)


def draw_sky(sky: str, layout: Layout) -> Tensor:
    zenith, middle, horizon = map(rgb, SKY_COLOURS[sky])
    height = Y / layout.horizon
    canvas = paint(paint(zenith, middle, (height / 0.55).clamp(0, 1)), horizon, ((height - 0.55) / 0.45).clamp(0, 1))
    away = torch.hypot(X - layout.sun, Y - (layout.horizon - 0.05 if sky == "sunset" else 0.16))
    light = rgb({"day": (255, 248, 214), "sunset": (255, 222, 164), "night": (214, 222, 240)}[sky])
    canvas = paint(canvas, light, torch.exp(-((away / 0.17) ** 2)) * (0.14 if sky == "night" else 0.42))
    disc = inside(away - (0.085 if sky == "sunset" else 0.06), 1.8)
    if sky == "night":
        disc = disc * (1 - inside(torch.hypot(X - layout.sun + 0.035, Y - 0.14) - 0.052, 1.8))
        for x, y in STARS:
            canvas = paint(canvas, light, 0.75 * torch.exp(-((torch.hypot(X - x, Y - y) / 0.012) ** 2)))
    else:
        cloud = rgb((236, 246, 252) if sky == "day" else (214, 134, 156))
        for x, y, width, tall in ((0.0, 0.2, 0.15, 0.035), (-0.02, 0.17, 0.075, 0.045)):
            puff = torch.hypot((X - (1 - layout.sun) - x) / width, (Y - y) / tall)
            canvas = paint(canvas, cloud, 0.6 * inside((puff - 1) * tall, 2.5))
    return paint(canvas, light, disc)


def draw_ground(canvas: Tensor, attributes: Attributes, layout: Layout) -> Tensor:
    factor, haze = map(rgb, LIGHT[attributes.sky])
    for depth, colour in enumerate(GROUND_COLOURS[attributes.ground]):
        angle = layout.phase + 2.3 * depth
        if attributes.ground == "sea":
            relief = 0.007 * depth * torch.sin(X * (26 - 4 * depth) + angle + 2.4 * TIME) if depth else 0 * X
        elif attributes.ground == "hills":
            relief = 0.05 * torch.sin(X * (8.5 - 1.5 * depth) + angle)
        else:
            relief = 0.07 * torch.sin(X * (3.6 - 0.4 * depth) + angle).abs().sqrt() - 0.04
        canvas = paint(canvas, rgb(colour) * factor + haze, inside(layout.horizon + 0.11 * depth + relief - Y))
    return canvas


def subject_path(direction: str, layout: Layout) -> tuple[Tensor, Tensor]:
    """The subject's centre in each frame, as x and y of shape [frames, 1, 1]."""
    if layout.path:
        return layout.path
    dx, dy = HEADINGS[direction]
    return layout.centre[0] + dx * TRAVEL * TIME, layout.centre[1] + dy * TRAVEL * TIME


def outline(subject: str, x: Tensor, y: Tensor) -> Tensor:
    """Signed distance to the subject, in units of its radius."""
    if subject == "ball":
        return torch.hypot(x, y) - 1
    if subject == "balloon":
        body = torch.hypot(x * (1.16 + 0.22 * y.clamp(-1, 1)), y * 0.94) - 1
        return torch.minimum(body, torch.maximum(x.abs() - (y - 0.9) * 0.7, y - 1.28))
    if subject == "kite":
        return (x.abs() + torch.maximum(-(y + 0.25), (y + 0.25) * 0.62) - 1.02) * 0.75
    wedge = ((torch.atan2(x, -y) + math.pi / 5) % (2 * math.pi / 5) - math.pi / 5).abs()
    return torch.hypot(x, y) * torch.cos(wedge - 1.04) - 0.64


def draw_subject(canvas: Tensor, attributes: Attributes, layout: Layout) -> Tensor:
    centre_x, centre_y = subject_path(attributes.direction, layout)
    x, y = (X - centre_x) / SUBJECT_RADIUS, (Y - centre_y) / SUBJECT_RADIUS
    colour = rgb(SUBJECT_COLOURS[attributes.colour])
    if attributes.subject in ("balloon", "kite"):
        string = torch.maximum((x - 0.13 * torch.sin(4 * (y - 1.2))).abs() - 0.05, (y - 1.6).abs() - 0.5)
        canvas = paint(canvas, colour, 0.8 * inside(string * SUBJECT_RADIUS))
    if attributes.subject == "kite":
        surface = colour * (1 - 0.14 * inside(x * (y + 0.25) * SUBJECT_RADIUS * 2)).unsqueeze(-3)
    else:
        from_light = (x + 0.35) ** 2 + (y + 0.4) ** 2
        surface = colour * (1 - 0.12 * from_light.clamp(0, 2.2)).unsqueeze(-3)
        surface = paint(surface, rgb((255, 255, 255)), 0.45 * torch.exp(-from_light.clamp(0, 2) / 0.07))
    return paint(canvas, surface, inside(outline(attributes.subject, x, y) * SUBJECT_RADIUS))


def render(attributes: Attributes, layout: Layout) -> Tensor:
    """A clip of shape [frames, 3, side, side], in [0, 1]."""
    return draw_subject(draw_ground(draw_sky(attributes.sky, layout), attributes, layout), attributes, layout)
