"""Drawing tracked objects on a frame."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lookalike.app.report.overlays import colour_of
from lookalike.base.types import Bytes
from lookalike.files.depth import Range
from lookalike.files.images import ImageSource, load_image

if TYPE_CHECKING:
    from lookalike.track.model import Sighting


def draw_on_image(
    image: ImageSource, sightings: Sequence["Sighting"], value_range: Range | None
) -> Image.Image:
    """`draw_sightings` for a still image, which is reduced if it is large."""
    loaded = load_image(image, at_least=1024, value_range=value_range)
    return draw_sightings(loaded.pixels, sightings, loaded.pixels.shape[1] / loaded.size[0])


def draw_sightings(pixels: Bytes, sightings: Sequence["Sighting"], scale: float = 1) -> Image.Image:
    """Each object's outline, its verified landmarks and their number. `scale` is that of a reduced image."""
    picture = Image.fromarray(pixels).convert("RGB")
    width = max(2, min(picture.size) // 300)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(7 * width)
    for row, found in enumerate(sightings):
        colour = colour_of(found.label)
        for ink, extra in (("black", 1), (colour, 0)):  # Visible on any background
            for ends in found.edges * scale:
                draw.line(np.clip(ends, -1e5, 1e5).ravel().tolist(), ink, width + 2 * extra)
            for point in found.points * scale:
                draw.circle(point.tolist(), width + extra, ink)
        caption, corner = (
            f"{found.label}: {found.inliers} of {found.checked}",
            (width, width * (1 + 10 * row)),
        )
        draw.rectangle(draw.textbbox(corner, caption, font), colour)
        draw.text(corner, caption, "black", font)
    return picture
