"""A segmentation drawn on its image, with a legend."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lookalike.base.types import Bytes
from lookalike.files.labelled import Legend
from lookalike.geometry.transforms import Size, scaled_size

_LONGEST_SIDE, _SHORTEST_WIDTH = 2048, 240
_TINT = 0.45


def labels_at(labels: Bytes, size: Size) -> Bytes:
    return np.asarray(Image.fromarray(labels).resize(size, Image.Resampling.NEAREST))


def draw_overlay(
    image: Image.Image, labels: Bytes, legend: Legend, *, all_classes: bool = False
) -> Image.Image:
    """The legend names the classes that appear, or else all, so that the frames of a video have one size."""
    size = scaled_size(
        image.size, min(max(1, _SHORTEST_WIDTH / image.width), _LONGEST_SIDE / max(image.size))
    )
    labels = labels_at(labels, size)
    colours = legend.rgb[labels]
    pixels = np.array(Image.blend(image.resize(size, reducing_gap=2), Image.fromarray(colours), _TINT))
    rims = np.zeros(labels.shape, bool)
    rims[1:] = labels[1:] != labels[:-1]
    rims[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    pixels[rims] = colours[rims]
    return with_legend(
        Image.fromarray(pixels), legend, range(len(legend)) if all_classes else np.unique(labels).tolist()
    )


def with_legend(picture: Image.Image, legend: Legend, numbers: range | list[int]) -> Image.Image:
    """The picture, with a swatch and a name for each of these classes below it."""
    unit = max(4, picture.width // 200)
    font, line = ImageFont.load_default(3 * unit), 5 * unit
    width = math.ceil(max(font.getlength(legend.names[number]) for number in numbers)) + 7 * unit
    columns = max(1, picture.width // width)
    whole = Image.new(
        "RGB", (picture.width, picture.height + unit + line * math.ceil(len(numbers) / columns)), "white"
    )
    whole.paste(picture)
    draw = ImageDraw.Draw(whole)
    for place, number in enumerate(numbers):
        x, y = unit + place % columns * width, picture.height + unit + place // columns * line
        draw.rectangle((x, y, x + 3 * unit, y + 3 * unit), tuple(legend.rgb[number].tolist()), "grey")
        draw.text((x + 4 * unit, y + 1.5 * unit), legend.names[number], "black", font, "lm")
    return whole
