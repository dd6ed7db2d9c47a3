"""Pictures for the tests of inspection, and a stand-in for the network, which is slow."""

import numpy as np

from lookalike.features.dinov2 import PATCH, Dinov2
from lookalike.features.feature import resized

SPOT = 70, 20  # Its centre (x, y).


def part(seed, *, spotted=False):
    """Grey stripes of 90 × 60 pixels under noise, perhaps with a red spot."""
    rng = np.random.default_rng(seed)
    stripes = 130 + 40 * np.sin(np.arange(90) / 2 + rng.uniform(0, 6))
    pixels = (stripes[:, None] + rng.normal(0, 3, (60, 90, 3))).astype(np.uint8)
    if spotted:
        pixels[SPOT[1] - 4 : SPOT[1] + 4, SPOT[0] - 4 : SPOT[0] + 4] = 255, 0, 0
    return pixels


def use_colours_as_patches(monkeypatch):
    def patches(self, pixels, size):
        colours = np.asarray(resized(pixels, size[0] // PATCH, size[1] // PATCH), np.float32)
        return np.pad(colours + 1, ((0, 0), (0, 0), (0, 381)))

    monkeypatch.setattr(Dinov2, "patches", patches)
    monkeypatch.setattr(Dinov2, "prepare", lambda self: None)
