"""Scenes pasted together from crops that their objects fill.

A crop alone teaches neither where an object ends nor what is none, and a network describes it differently
from the same object in a scene. Crops and backdrops get the same soft edges, so an edge marks no object.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from lookalike.base.types import Doubles
from lookalike.geometry import boxes

SIZE = 80.0
"""The usual size of a pasted object, in pixels."""

_SPREAD = 1.3  # Objects are up to this much larger or smaller.
_ROOM = 3.3  # The canvas's sides, in those of the objects
_WIDEST_FRINGE, _OVERHANG, _TRIES = 0.25, 0.08, 20


def collage(
    crops: Sequence[tuple[Image.Image, Doubles]],
    backdrop: Callable[[], Image.Image],
    rng: np.random.Generator,
) -> tuple[Image.Image, dict[int, Doubles]]:
    """A scene from pictures with their objects' boxes, and the new boxes of those that found room."""
    shapes = np.array([boxes.sides(box) / boxes.sizes(box) for _, box in crops]) * SIZE
    size = np.maximum(_ROOM * np.sqrt(SIZE * shapes.max(axis=0)), 1.6 * shapes.max(axis=0))
    canvas = _background(backdrop, size, shapes[0], rng)
    placed: dict[int, Doubles] = {}
    for number, (picture, box) in enumerate(crops):
        sides = shapes[number] * _SPREAD ** rng.uniform(-1, 1)
        starts = rng.uniform(-_OVERHANG * sides, size - (1 - _OVERHANG) * sides, (_TRIES, 2))
        tries = np.hstack([starts, starts + sides])
        others = np.array(list(placed.values())).reshape(-1, 4)
        if (free := (boxes.overlaps(tries, others) < 0.04).all(axis=1)).any():
            scale = sides / boxes.sides(box)
            corner, piece = np.rint(starts[free][0] - box[:2] * scale), np.ceil(picture.size * scale)
            _paste(canvas, picture, corner, piece, rng)
            placed[number] = np.tile(corner, 2) + box * np.tile(piece / picture.size, 2)
    return canvas, placed


def _background(
    backdrop: Callable[[], Image.Image], size: Doubles, shape: Doubles, rng: np.random.Generator
) -> Image.Image:
    canvas, y = Image.new("RGB", (round(size[0]), round(size[1]))), -rng.uniform(0, shape[1] / 2)
    while y < size[1]:
        height, x = max(shape[1], SIZE / 2) * rng.uniform(0.7, 1.7), -rng.uniform(0, shape[0] / 2)
        while x < size[0]:
            piece = backdrop()
            width = max(height * piece.width / piece.height, SIZE / 4)
            _paste(canvas, piece, np.floor([x, y]), np.ceil([width, height]) + 1, rng)
            x += width
        y += height
    return canvas


def _paste(
    canvas: Image.Image, piece: Image.Image, corner: Doubles, size: Doubles, rng: np.random.Generator
) -> None:
    """The piece's border pixels continue outwards, and fade over a random distance."""
    pixels = np.asarray(piece.resize((int(size[0]), int(size[1])), Image.Resampling.BICUBIC))
    fringes = np.ceil(rng.uniform(0.02, _WIDEST_FRINGE, (2, 2)) * size.min()).astype(int)
    down, across = (
        np.pad(np.ones(n), fringe, "linear_ramp") for n, fringe in zip(pixels.shape, fringes, strict=False)
    )
    opacity = Image.fromarray((255 * np.outer(down, across)).astype(np.uint8))
    padded = Image.fromarray(np.pad(pixels, (*fringes, (0, 0)), "edge"))
    canvas.paste(padded, (int(corner[0]) - fringes[1, 0], int(corner[1]) - fringes[0, 0]), opacity)


def invented_backdrop(crop: Image.Image, rng: np.random.Generator) -> Image.Image:
    """For want of any background: a small part of a crop, enlarged and turned, or blotches of its colours."""
    side = round(SIZE)
    if rng.random() < 0.5:
        part = math.sqrt(crop.width * crop.height) * rng.uniform(0.15, 0.4)
        part = min(part, *crop.size)
        x, y = rng.uniform(0, np.subtract(crop.size, part)).tolist()
        piece = crop.resize((side, side), Image.Resampling.BICUBIC, (x, y, x + part, y + part))
        return piece.transpose(Image.Transpose(int(rng.integers(7))))
    colours = np.asarray(crop).reshape(-1, 3)
    blotches = Image.fromarray(
        colours[rng.integers(len(colours), size=np.rint(20 ** rng.random(2)).astype(int))]
    )
    return blotches.resize((side, side), rng.choice([Image.Resampling.NEAREST, Image.Resampling.BICUBIC]))
