"""Bilinear interpolation at places that do not depend on where a tile begins."""

import numpy as np

from lookalike.base.types import Array, Doubles, Floats
from lookalike.kernels.arrays import F32x1, F32x3, I64x2, Out
from lookalike.kernels.compile import kernel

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
