"""Pictures with the detail of photographs, each decided by a seed."""

from functools import cache

import numpy as np
from PIL import Image


@cache
def _pixels(seed, size):
    rng, total = np.random.default_rng(seed), 128
    for cells, strength in ((4, 25), (11, 25), (30, 16)):
        grey, tint = (
            rng.normal(0, strength, (cells, cells, 1)),
            rng.normal(0, strength / 3, (cells, cells, 3)),
        )
        layer = Image.fromarray((128 + grey + tint).clip(0, 255).astype(np.uint8))
        total = total + np.asarray(layer.resize(size, Image.Resampling.BICUBIC), float) - 128
    return total.clip(0, 255).astype(np.uint8)


def scene(seed, size=(160, 120)):
    return Image.fromarray(_pixels(seed, size))
