"""Refining an affine transform between two grey images on their pixels, after Lucas and Kanade.

Gauss-Newton steps fit the transform together with a change of brightness and contrast. A pixel loses weight
when it differs by more than a small shift could explain, so that a caption or an occlusion does not pull.
"""

import math

import numpy as np

from lookalike.base.types import Doubles, Floats
from lookalike.geometry.filtering import between_pixels
from lookalike.geometry.transforms import translation
from lookalike.kernels.arrays import F32x2, F64x1, F64x2, Out
from lookalike.kernels.compile import kernel

_SAMPLES, _MOST_STEPS = 5000, 12
_SETTLED = 0.02  # Pixels
_NOISE = 4.0  # Grey levels


def registered(fixed: Floats, moving: Floats, matrix: Doubles) -> tuple[Doubles, float]:
    """A better `matrix` from points of `fixed` to those of `moving`, and the correlation where they agree.

    The images run from 0 to 255, are slightly blurred and have about the same scale. `matrix` must be right
    to within two pixels or so.
    """
    height, width = fixed.shape
    centring = translation(width / 2, height / 2) @ np.diag([width / 2, height / 2, 1])
    state = np.array([*(matrix @ centring)[:2].ravel(), 1, 0])
    stride = max(1, round(math.sqrt(fixed.size / _SAMPLES)))
    sums, row = np.empty((9, 9)), np.empty(9)
    noise = 1000.0  # The first pass only matches the tones, and trusts every pixel.
    for step in range(_MOST_STEPS):
        _accumulate(fixed, moving, state, stride, noise, row, sums)
        if sums[7, 7] < 16:
            return matrix, 0.0
        free = slice(0 if step else 6, 8)
        normal = sums[free, free]
        change = np.linalg.solve(normal + np.diag(1e-6 * normal.diagonal() + 1e-3), sums[free, 8])
        state[free] += change
        if step > 2 and np.abs(change[:6]).max() < _SETTLED:
            break
        noise = max(_NOISE, 32 / 2**step)
    # The last three columns hold the moving image, ones, and the fixed image less its prediction.
    moments = sums[6:, 6:] / sums[7, 7]
    spread = moments[::2, ::2] - np.outer(moments[1, ::2], moments[1, ::2])
    explained = state[6] ** 2 * spread[0, 0]
    correlation = math.copysign(math.sqrt(abs(explained / (explained + spread[1, 1] + 1e-6))), state[6])
    return np.vstack([state[:6].reshape(2, 3), [0, 0, 1]]) @ np.linalg.inv(centring), correlation


@kernel
def _accumulate(
    fixed: F32x2, moving: F32x2, state: F64x1, stride: int, noise: float, row: Out[F64x1], sums: Out[F64x2]
) -> None:
    """The weighted normal equations of the eight unknowns, with the residual as a ninth column."""
    height, width = fixed.shape
    gain = state[6]
    for i in range(9):
        for j in range(9):
            sums[i, j] = 0
    for y in range(1, height - 1, stride):
        for x in range(1 + y // stride % stride, width - 1, stride):
            u, v = (2 * x + 1) / width - 1, (2 * y + 1) / height - 1
            across = state[0] * u + state[1] * v + state[2] - 0.5
            down = state[3] * u + state[4] * v + state[5] - 0.5
            if not (1 <= across <= moving.shape[1] - 2 and 1 <= down <= moving.shape[0] - 2):
                continue
            left, right = (
                between_pixels(moving, across - 0.5, down),
                between_pixels(moving, across + 0.5, down),
            )
            above, below = (
                between_pixels(moving, across, down - 0.5),
                between_pixels(moving, across, down + 0.5),
            )
            dx, dy, value = (
                gain * (right - left),
                gain * (below - above),
                between_pixels(moving, across, down),
            )
            residual = fixed[y, x] - gain * value - state[7]
            slope = (fixed[y, x + 1] - fixed[y, x - 1]) ** 2 + (fixed[y + 1, x] - fixed[y - 1, x]) ** 2
            weight = 1 / (1 + residual**2 / (noise**2 + min(slope / 4, dx * dx + dy * dy) * noise / 4)) ** 2
            row[0], row[1], row[2] = dx * u, dx * v, dx
            row[3], row[4], row[5] = dy * u, dy * v, dy
            row[6], row[7], row[8] = value, 1.0, residual
            for i in range(9):
                for j in range(9):
                    sums[i, j] += weight * row[i] * row[j]
