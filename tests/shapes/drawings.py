"""Shapes for the tests of contours and matching."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lookalike.shapes import Outline


def letter(text, size=48):
    """Black on white, with a margin."""
    image = Image.new("L", (2 * size, 2 * size), 255)
    ImageDraw.Draw(image).text((size // 2, size // 4), text, 0, ImageFont.load_default(size))
    return image


def blob(seed, count=400):
    """A smooth polygon with no symmetry."""
    rng, angles = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, count, endpoint=False)
    radii = 60 + sum(rng.uniform(3, 9) * np.cos(k * angles + rng.uniform(0, 7)) for k in range(1, 7))
    return 110 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def turned(points, degrees):
    """Clockwise on the screen, about the origin."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return points @ [[cos, sin], [-sin, cos]]


def outline(*polygons):
    return Outline.from_polygons(polygons)
