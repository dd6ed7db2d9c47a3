"""Compiled loops on grey images: Gaussian blur, and reading between pixels."""

import math
from functools import lru_cache

import numpy as np

from lookalike.base.types import Array, Floats
from lookalike.kernels.arrays import F32x1, F32x2, Out
from lookalike.kernels.compile import inline, kernel

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
"""The weights of red, green and blue in a grey level."""


def blurred(grey: Array, sigma: float, out: Floats | None = None) -> Floats:
    """A Gaussian blur, for which the border's pixels continue outwards."""
    grey, taps = np.ascontiguousarray(grey, np.float32), _taps(sigma)
    out = np.empty_like(grey) if out is None else out
    _blur(grey, taps, np.empty(grey.shape[1] + len(taps) - 1, np.float32), out)
    return out


@lru_cache(64)
def _taps(sigma: float) -> Floats:
    reach = math.ceil(3 * sigma)
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.asarray(taps / taps.sum(), np.float32)


@kernel
def _blur(grey: F32x2, taps: F32x1, line: Out[F32x1], out: Out[F32x2]) -> None:
    height, width = grey.shape
    reach = len(taps) // 2
    inner = line[reach:]
    for y in range(height):
        result = out[y]
        for x in range(width):
            inner[x] = 0
            result[x] = 0
        for tap in range(len(taps)):
            row, weight = grey[min(max(y + tap - reach, 0), height - 1)], taps[tap]
            for x in range(width):
                inner[x] += weight * row[x]
        for x in range(reach):
            line[x], inner[width + x] = inner[0], inner[width - 1]
        for tap in range(len(taps)):
            row, weight = line[tap:], taps[tap]
            for x in range(width):
                result[x] += weight * row[x]


@inline
def between_pixels(grey: F32x2, x: float, y: float) -> float:
    """Bilinear interpolation at array coordinates, which are clamped to the image."""
    height, width = grey.shape
    x, y = min(max(x, 0.0), width - 1.0), min(max(y, 0.0), height - 1.0)
    left, top = int(x), int(y)
    right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
    upper = grey[top, left] + (x - left) * (grey[top, right] - grey[top, left])
    lower = grey[bottom, left] + (x - left) * (grey[bottom, right] - grey[bottom, left])
    return upper + (y - top) * (lower - upper)  # type: ignore[no-any-return]
