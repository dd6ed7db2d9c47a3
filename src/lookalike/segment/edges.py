"""From cells to pixels, along the image's edges: the fast guided filter (He and Sun, 2015).

Every sum here has a fixed order, unlike a running sum, so that no result depends on where a tile begins.
"""

import numpy as np

from lookalike.base.types import Array, Bytes, Floats
from lookalike.kernels.arrays import F32x1, F32x2, F32x3, I32x3, I64x2, Out, U8x3
from lookalike.kernels.compile import kernel
from lookalike.kernels.simd import load, maximum, splat, store, total
from lookalike.segment.interpolation import Taps
from lookalike.segment.textons import LANES, in_vectors

FLATNESS = 12.0**2
"""Lab levels, squared. Weaker contrast is smoothed over."""

_LEAST = 1e-3


def linear_models(colours: Bytes, probabilities: Floats, radius: int) -> Floats:
    """Each cell's probabilities as a linear function of colour: constants, then 3 rows of slopes."""
    height, width, classes = probabilities.shape
    guide = colours.astype(np.float32) - 128
    factors, values = np.dstack([np.ones_like(guide[..., 0]), guide]), np.dstack([probabilities, guide])
    moments = box_mean((factors[..., None] * values[..., None, :]).reshape(height, width, -1), radius)
    models = np.empty((height, width, 4 * classes), np.float32)
    _regress(moments.reshape(height * width, 4, -1), FLATNESS, models.reshape(height * width, 4, -1))
    return box_mean(models, radius)


def combined(models: Floats, across: Taps, down: Taps, lab: Bytes, leaves: Array, weights: Floats) -> Floats:
    """What the cells' models make of each pixel's colour, times its leaves' `weights`, normalised."""
    shape = (*lab.shape[:2], weights.shape[1])
    # A pixel's last vector runs over into the next pixel, and the last pixel's into spare room.
    line, result = np.zeros(models[0].size + LANES, np.float32), np.empty(np.prod(shape) + LANES, np.float32)
    _combine(models, *across, *down, np.ascontiguousarray(lab), leaves, in_vectors(weights), line, result)
    return result[:-LANES].reshape(shape)


def box_mean(values: Floats, radius: int) -> Floats:
    """Of each channel, over a square. The border's values continue outwards."""
    height, width, channels = values.shape
    line, means = np.empty((width + 2 * radius) * channels, np.float32), np.zeros(values.shape, np.float32)
    _box(np.ascontiguousarray(values).reshape(height, -1), channels, radius, line, means.reshape(height, -1))
    return means


@kernel
def _box(values: F32x2, channels: int, radius: int, line: Out[F32x1], means: Out[F32x2]) -> None:
    height, length = values.shape
    margin, share = radius * channels, np.float32(1 / (2 * radius + 1) ** 2)
    inner = line[margin:]
    for y in range(height):
        for at in range(length):
            inner[at] = 0
        for shift in range(-radius, radius + 1):
            row = values[min(max(y + shift, 0), height - 1)]
            for at in range(length):
                inner[at] += share * row[at]
        for at in range(margin):
            line[at], inner[length + at] = inner[at % channels], inner[length - channels + at % channels]
        result = means[y]
        for shift in range(2 * radius + 1):
            row = line[shift * channels :]
            for at in range(length):
                result[at] += row[at]


@kernel
def _regress(moments: F32x3, flatness: float, models: Out[F32x3]) -> None:
    """A cell's moments are the means of (1, L, a, b) times (probabilities, L, a, b)."""
    classes = models.shape[2]
    for cell in range(len(models)):
        m, out = moments[cell], models[cell]
        x, y, z = m[0, classes], m[0, classes + 1], m[0, classes + 2]
        xx, xy, xz = m[1, classes] - x * x + flatness, m[1, classes + 1] - x * y, m[1, classes + 2] - x * z
        yy, yz = m[2, classes + 1] - y * y + flatness, m[2, classes + 2] - y * z
        zz = m[3, classes + 2] - z * z + flatness
        # The inverse of the covariance, by cofactors.
        ixx, ixy, ixz = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
        iyy, iyz, izz = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
        scale = 1 / (xx * ixx + xy * ixy + xz * ixz)
        for at in range(classes):
            mean = m[0, at]
            px, py, pz = (
                scale * (m[1, at] - x * mean),
                scale * (m[2, at] - y * mean),
                scale * (m[3, at] - z * mean),
            )
            sx, sy, sz = (
                ixx * px + ixy * py + ixz * pz,
                ixy * px + iyy * py + iyz * pz,
                ixz * px + iyz * py + izz * pz,
            )
            out[0, at], out[1, at], out[2, at], out[3, at] = mean - sx * x - sy * y - sz * z, sx, sy, sz


@kernel
def _combine(
    models: F32x3, columns: I64x2, rights: F32x1, rows: I64x2, lowers: F32x1, lab: U8x3, leaves: I32x3,
    weights: F32x2, line: Out[F32x1], result: Out[F32x1],
) -> None:  # fmt: skip
    cells, size = models.shape[1:]
    classes, padded = size // 4, weights.shape[1]
    zero, least = splat(np.float32(0), LANES), splat(np.float32(_LEAST), LANES)
    for y in range(len(rows)):
        upper, lower = rows[y, 0] * cells * size, rows[y, 1] * cells * size
        for at in range(0, cells * size, 4):
            above, below = load(models, upper + at, 4), load(models, lower + at, 4)
            store(line, at, above + splat(lowers[y], 4) * (below - above))
        for x in range(len(columns)):
            across, sums, start = splat(rights[x], LANES), zero, (y * len(columns) + x) * classes
            for first in range(0, classes, LANES):
                left, right = columns[x, 0] * size + first, columns[x, 1] * size + first
                one, other, weight = load(line, left, LANES), load(line, right, LANES), zero
                for channel in range(3):
                    colour, offset = (
                        splat(np.float32(lab[y, x, channel] - 128.0), LANES),
                        (channel + 1) * classes,
                    )
                    one += colour * load(line, left + offset, LANES)
                    other += colour * load(line, right + offset, LANES)
                for tree in range(len(leaves)):
                    weight += load(weights, leaves[tree, y, x] * padded + first, LANES)
                product = weight * maximum(one + across * (other - one), least)
                store(result, start + first, product)
                sums += product
            share = splat(np.float32(1) / total(sums), LANES)
            for first in range(start, start + classes, LANES):
                store(result, first, share * load(result, first, LANES))
