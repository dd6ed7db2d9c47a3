"""Refining an affine transform between two grey images on their pixels, after Lucas and Kanade.

Gauss-Newton steps fit the transform together with a change of brightness and contrast. A pixel loses weight
when it differs by more than a small shift could explain, so that a caption or an occlusion does not pull.
"""

import math

import numpy as np

from lookalike.base.types import Doubles, Floats
from lookalike.geometry.transforms import inverse, translation
from lookalike.kernels.arrays import F32x2, F64x1, Out
from lookalike.kernels.compile import kernel

_SAMPLES = 2500
_SETTLED = 0.03  # Pixels
_NOISES = (60.0, 24.0, 12.0, 8.0, 4.0, 4.0, 4.0, 4.0, 4.0)  # Grey levels that are trusted, step by step
_TONE_STEPS = 2  # The first steps leave the transform alone.


def registered(fixed: Floats, moving: Floats, matrix: Doubles) -> tuple[Doubles, float]:
    """A better `matrix` from points of `fixed` to those of `moving`, and the correlation where they agree.

    The images run from 0 to 255, are slightly blurred and have about the same scale. `matrix` must be right
    to within two pixels or so.
    """
    height, width = fixed.shape
    centring = translation(width / 2, height / 2) @ np.diag([width / 2, height / 2, 1])
    state = np.array([*(matrix @ centring)[:2].ravel(), 1, 0])
    stride = max(1, round(math.sqrt(fixed.size / _SAMPLES)))
    rows = np.empty(((height // stride + 1) * (width // stride + 1), 9), np.float32)
    for step, noise in enumerate(_NOISES):
        used = rows[: _linearize(fixed, moving, state, stride, noise, rows)]
        sums = (used.T @ used).astype(float)
        if sums[7, 7] < 16:
            return matrix, 0.0
        free = slice(6 if step < _TONE_STEPS else 0, 8)
        normal = sums[free, free]
        change = np.linalg.solve(normal + np.diag(1e-6 * normal.diagonal() + 1e-3), sums[free, 8])
        state[free] += change
        if noise == _NOISES[-1] and np.abs(change[:6]).max() < _SETTLED:
            break
    # The last three columns hold the moving image, ones, and the fixed image less its prediction.
    moments = sums[6:, 6:] / sums[7, 7]
    spread = moments[::2, ::2] - np.outer(moments[1, ::2], moments[1, ::2])
    explained = state[6] ** 2 * spread[0, 0]
    correlation = math.copysign(math.sqrt(abs(explained / (explained + spread[1, 1] + 1e-6))), state[6])
    return np.vstack([state[:6].reshape(2, 3), [0, 0, 1]]) @ inverse(centring), correlation


@kernel
def _linearize(fixed: F32x2, moving: F32x2, state: F64x1, stride: int, noise: float, rows: Out[F32x2]) -> int:
    """A weighted equation in the eight unknowns for each sample, with the residual as a ninth column."""
    height, width = fixed.shape
    gain, count = state[6], 0
    for y in range(1, height - 1, stride):
        for x in range(1 + y // stride % stride, width - 1, stride):
            u, v = (2 * x + 1) / width - 1, (2 * y + 1) / height - 1
            across = state[0] * u + state[1] * v + state[2] - 0.5
            down = state[3] * u + state[4] * v + state[5] - 0.5
            if not (1 <= across <= moving.shape[1] - 2 and 1 <= down <= moving.shape[0] - 2):
                continue
            left, top = int(across), int(down)
            upper, lower = moving[top, left], moving[top + 1, left]
            rise, fall = moving[top, left + 1] - upper, moving[top + 1, left + 1] - lower
            upper, lower = upper + (across - left) * rise, lower + (across - left) * fall
            value = upper + (down - top) * (lower - upper)
            dx, dy = gain * (rise + (down - top) * (fall - rise)), gain * (lower - upper)
            residual = fixed[y, x] - gain * value - state[7]
            own = ((fixed[y, x + 1] - fixed[y, x - 1]) ** 2 + (fixed[y + 1, x] - fixed[y - 1, x]) ** 2) / 4
            gentler, steeper = min(own, dx * dx + dy * dy), max(own, dx * dx + dy * dy)
            allowed = noise * noise + gentler
            # An edge that only one image has says nothing of the transform.
            weight = allowed / (allowed + residual * residual) * min(1, (4 * gentler + 16) / (steeper + 1))
            row, dx, dy = rows[count], weight * dx, weight * dy
            row[0], row[1], row[2], row[3], row[4], row[5] = dx * u, dx * v, dx, dy * u, dy * v, dy
            row[6], row[7], row[8] = weight * value, weight, weight * residual
            count += 1
    return count
