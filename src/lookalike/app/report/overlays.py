"""Drawing what was found on top of an image."""

import colorsys
import zlib
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

from lookalike.base.types import Bools
from lookalike.files.depth import Range
from lookalike.files.images import ImageSource, load_image
from lookalike.geometry.detections import Detection

_ENOUGH_PIXELS = 1024  # On the shorter side. An image of twice that or more is reduced.
_GAP = 12


def colour_of(label: str) -> tuple[int, ...]:
    """A bright colour that is the same for a label in every picture."""
    hue = zlib.crc32(label.encode(errors="replace")) / 2**32
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.55, 1))


def draw_detections(
    image: ImageSource, detections: Sequence[Detection], value_range: Range | None = None
) -> Image.Image:
    """The image with each object's label, score and mask, and its edges if it has them or else its box."""
    loaded = load_image(image, at_least=_ENOUGH_PIXELS, value_range=value_range)
    picture = Image.fromarray(loaded.pixels)
    scale = np.divide(picture.size, loaded.size)
    width = max(2, min(picture.size) // 300)
    font = ImageFont.load_default(7 * width)
    draw = ImageDraw.Draw(picture)
    for found in reversed(detections):
        if found.mask is not None:
            _tint(picture, found.mask, colour_of(found.label))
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


def numbered_mask(image: ImageSource, detections: Sequence[Detection]) -> Image.Image:
    """0 for background and n for the nth object, the best on top: a palette image, or 16-bit beyond 254."""
    width, height = load_image(image, at_least=1).size
    numbers = np.zeros((height, width), np.uint8 if len(detections) < 255 else np.uint16)
    for number, found in reversed(list(enumerate(detections, 1))):
        if found.mask is not None:
            numbers[found.mask] = number
    picture = Image.fromarray(numbers)
    if numbers.dtype == np.uint8:
        picture.putpalette([0, 0, 0, *(part for number in range(1, 256) for part in colour_of(str(number)))])
    return picture


def stacked(pictures: Sequence[Image.Image]) -> Image.Image:
    """One below the other."""
    tops = np.cumsum([0, *(picture.height + _GAP for picture in pictures)]).tolist()
    whole = Image.new("RGB", (max(picture.width for picture in pictures), tops[-1] - _GAP), "white")
    for picture, top in zip(pictures, tops, strict=False):
        whole.paste(picture, (0, top))
    return whole


def _tint(picture: Image.Image, mask: Bools, colour: tuple[int, ...]) -> None:
    """Shade the figure, and draw its rim in full colour so that neighbours of one class stay apart."""
    figure = Image.fromarray(mask).resize(picture.size, Image.Resampling.NEAREST).convert("L")
    if window := figure.getbbox():
        figure = figure.crop(window)
        rim = figure.filter(ImageFilter.FIND_EDGES)
        picture.paste(colour, window, ImageChops.lighter(figure.point(lambda level: level // 3), rim))
