"""Drawing what was found on top of an image."""

import colorsys
import zlib
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lookalike.files.images import ImageSource, load_image
from lookalike.geometry.detections import Detection

_ENOUGH_PIXELS = 1024  # On the shorter side. An image of twice that or more is reduced.


def colour_of(label: str) -> tuple[int, ...]:
    """A bright colour that is the same for a label in every picture."""
    hue = zlib.crc32(label.encode(errors="replace")) / 2**32
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.7, 1))


def draw_detections(image: ImageSource, detections: Sequence[Detection]) -> Image.Image:
    """The image with each object's label and score, and its edges if it has them or else its box."""
    loaded = load_image(image, at_least=_ENOUGH_PIXELS)
    picture = Image.fromarray(loaded.pixels)
    scale = np.divide(picture.size, loaded.size)
    width = max(2, min(picture.size) // 300)
    font = ImageFont.load_default(7 * width)
    draw = ImageDraw.Draw(picture)
    for found in reversed(detections):  # The best comes last, on top.
        colour = colour_of(found.label)
        x0, y0, x1, y1 = (np.tile(scale, 2) * found.box).tolist()
        if found.edges is None:
            draw.rectangle((x0, y0, x1, y1), outline=colour, width=width)
        else:
            for ink, thickness in (("black", width + 2), (colour, width)):  # Visible on any background.
                for ends in found.edges * scale:
                    draw.line(ends.ravel().tolist(), ink, thickness)
        caption, corner = f"{found.label} {found.score:.2f}", (max(x0, 0), max(y0 - 9 * width, 0))
        draw.rectangle(draw.textbbox(corner, caption, font), colour)
        draw.text(corner, caption, "black", font)
    return picture
