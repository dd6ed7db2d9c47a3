"""From cells to pixels: bilinear interpolation, and the fast guided filter (He and Sun, 2015).

Every sum here has a fixed order, unlike a running sum, so that no result depends on where a tile begins.
"""

import numpy as np

from lookalike.base.types import Array, Bytes, Doubles, Floats
from lookalike.kernels.arrays import F32x1, F32x2, F32x3, I64x2, Out, U8x3
from lookalike.kernels.compile import kernel

_FLATNESS = 12.0**2  # Lab levels, squared. Weaker contrast is smoothed over.
_LEAST = 1e-3

Taps = tuple[Array, Floats]
"""For each place along an axis, the two samples around it, and the second one's share."""


def centres(start: int, stop: int, ratio: float) -> Doubles:
    """The centres of these pixels, counted in samples of which a pixel spans `ratio`."""
    return (np.arange(start, stop) + 0.5) * ratio - 0.5


def taps(places: Doubles, start: int, stop: int) -> Taps:
    """For an array that holds the samples from `start` to `stop`."""
    places = places.clip(start, stop - 1)
    below = places.astype(np.int64)
    return np.column_stack([below, np.minimum(below + 1, stop - 1)]) - start, (places - below).astype(
        np.float32
    )


def interpolated(grid: Floats, across: Taps, down: Taps) -> Floats:
    """Rows × columns × channels at other places."""
    result = np.empty((len(down[1]), len(across[1]), grid.shape[2]), np.float32)
    _interpolate(np.ascontiguousarray(grid), *across, *down, result)
    return result


def linear_models(colours: Bytes, probabilities: Floats, radius: int) -> Floats:
    """For each cell and class, the probability as a linear function of colour: 3 slopes and a constant."""
    guide = colours.astype(np.float32) - 128
    means, mean_probabilities = _box_mean(guide, radius), _box_mean(probabilities, radius)

    def covariance(values: Floats, mean_values: Floats) -> Floats:
        products = _box_mean(guide[..., None] * values[..., None, :], radius)
        return products - means[..., None] * mean_values[..., None, :]

    inverse = np.linalg.inv(covariance(guide, means) + _FLATNESS * np.eye(3, dtype=np.float32))
    slopes = inverse @ covariance(probabilities, mean_probabilities)
    constants = mean_probabilities[..., None, :] - means[..., None, :] @ slopes
    return _box_mean(np.concatenate([slopes, constants], axis=2), radius).reshape(*guide.shape[:2], -1)


def combine(models: Floats, across: Taps, down: Taps, lab: Bytes, weights: Floats) -> None:
    """Multiply each pixel's `weights` by what the cells' models make of its colour, and normalise them."""
    line = np.empty(models.shape[1:], np.float32)
    _combine(models, *across, *down, np.ascontiguousarray(lab), line, weights)


def _box_mean(values: Floats, radius: int) -> Floats:
    padded = np.pad(values, [(radius, radius)] * 2 + [(0, 0)] * (values.ndim - 2), "edge")
    for axis in (0, 1):
        lines = padded.swapaxes(0, axis)
        total = lines[: values.shape[axis]].copy("K")
        for shift in range(1, 2 * radius + 1):
            total += lines[shift : shift + len(total)]
        padded = total.swapaxes(0, axis)
    return np.ascontiguousarray(padded * np.float32((2 * radius + 1) ** -2))


@kernel
def _interpolate(
    grid: F32x3, columns: I64x2, rights: F32x1, rows: I64x2, lowers: F32x1, result: Out[F32x3]
) -> None:
    for y in range(len(rows)):
        upper, lower, down = grid[rows[y, 0]], grid[rows[y, 1]], lowers[y]
        for x in range(len(columns)):
            left, right, across = np.uint64(columns[x, 0]), np.uint64(columns[x, 1]), rights[x]
            for at in range(grid.shape[2]):
                above = upper[left, at] + across * (upper[right, at] - upper[left, at])
                below = lower[left, at] + across * (lower[right, at] - lower[left, at])
                result[y, x, at] = above + down * (below - above)


@kernel
def _combine(
    models: F32x3, columns: I64x2, rights: F32x1, rows: I64x2, lowers: F32x1, lab: U8x3, line: Out[F32x2],
    weights: Out[F32x3],
) -> None:  # fmt: skip
    classes = np.uint64(weights.shape[2])
    for y in range(len(rows)):
        upper, lower, down = models[rows[y, 0]], models[rows[y, 1]], lowers[y]
        for cell in range(len(line)):
            for at in range(line.shape[1]):
                line[cell, at] = upper[cell, at] + down * (lower[cell, at] - upper[cell, at])
        for x in range(len(columns)):
            left, right, across = line[columns[x, 0]], line[columns[x, 1]], rights[x]
            light, a, b = (
                np.float32(lab[y, x, 0] - 128.0),
                np.float32(lab[y, x, 1] - 128.0),
                np.float32(lab[y, x, 2] - 128.0),
            )
            total, out = np.float32(0), weights[y, x]
            for first in range(classes):
                second, third, fourth = (
                    first + classes,
                    first + classes + classes,
                    first + classes + classes + classes,
                )
                one = light * left[first] + a * left[second] + b * left[third] + left[fourth]
                other = light * right[first] + a * right[second] + b * right[third] + right[fourth]
                out[first] *= max(one + across * (other - one), np.float32(_LEAST))
                total += out[first]
            share = np.float32(1) / total
            for first in range(classes):
                out[first] *= share
