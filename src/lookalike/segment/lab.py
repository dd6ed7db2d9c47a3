"""sRGB to CIE Lab, in bytes."""

import numpy as np

from lookalike.base.types import Bytes
from lookalike.kernels.arrays import F32x1, Out, U8x2
from lookalike.kernels.compile import kernel

_STEPS = 16383
_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92).astype(np.float32)
_SHARES = np.arange(_STEPS + 2) / _STEPS
_ROOTS = np.where(_SHARES > 216 / 24389, np.cbrt(_SHARES), _SHARES * 841 / 108 + 4 / 29).astype(np.float32)


def to_lab(pixels: Bytes) -> Bytes:
    """L times 2.55, and a and b plus 128."""
    lab = np.empty(pixels.shape, np.uint8)
    _convert(np.ascontiguousarray(pixels).reshape(-1, 3), _LINEAR * _STEPS, _ROOTS, lab.reshape(-1, 3))
    return lab


@kernel
def _convert(pixels: U8x2, linear: F32x1, roots: F32x1, lab: Out[U8x2]) -> None:
    for at in range(len(pixels)):
        red, green, blue = linear[pixels[at, 0]], linear[pixels[at, 1]], linear[pixels[at, 2]]
        x = roots[int(0.433953 * red + 0.376219 * green + 0.189828 * blue + 0.5)]  # As shares of D65 white.
        y = roots[int(0.212671 * red + 0.715160 * green + 0.072169 * blue + 0.5)]
        z = roots[int(0.017758 * red + 0.109477 * green + 0.872765 * blue + 0.5)]
        lab[at, 0] = int(2.55 * (116 * y - 16) + 0.5)
        lab[at, 1] = int(500 * (x - y) + 128.5)
        lab[at, 2] = int(200 * (y - z) + 128.5)
