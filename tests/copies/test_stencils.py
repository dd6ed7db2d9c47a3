import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from lookalike.copies import Picture, compare, comparison
from lookalike.copies.stencils import contours_part
from tests.shapes.drawings import blob


def silhouette(wobble=0.0):
    image = Image.new("L", (330, 330))
    ImageDraw.Draw(image).polygon((1.5 * (blob(0) + wobble * (blob(1) - blob(2)))).ravel().tolist(), 255)
    return image


def jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=25)
    return file.getvalue()


def test_silhouettes_of_one_kind_are_told_apart_without_a_full_comparison(monkeypatch):
    monkeypatch.setattr(comparison, "differences", None)
    assert compare(silhouette(), silhouette(0.12)).kind == "similar"


@pytest.mark.parametrize("bar", [None, 0, 255])
def test_a_caption_across_the_contour_gets_a_full_comparison(bar):
    pen = ImageDraw.Draw(captioned := silhouette())
    if bar is not None:
        pen.rectangle((0, 200, 330, 240), bar)
    pen.text((40, 205), "Sample text here", 0 if bar else 255, ImageFont.load_default(24))
    assert not contours_part(Picture(silhouette()), Picture(captioned), np.eye(3))


@pytest.mark.parametrize(
    "edit",
    [
        jpeg,
        lambda image: image.resize((190, 190), Image.Resampling.NEAREST),
        lambda image: image.rotate(9, Image.Resampling.BILINEAR, expand=True),
        lambda image: np.uint8(40 + 0.6 * np.array(image)),
    ],
)
def test_edited_silhouettes_are_still_copies(edit):
    assert compare(silhouette(), edit(silhouette())).is_copy
