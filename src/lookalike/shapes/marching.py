"""Marching squares: the closed curves along which a sampled function crosses zero."""

import numpy as np

from lookalike.base.types import Doubles, Floats, Ints
from lookalike.kernels.arrays import F32x2, F64x2, I64x1, Out, U8x2
from lookalike.kernels.compile import kernel


def zero_crossings(values: Floats) -> tuple[Doubles, Ints]:
    """The (x, y) points of all curves, one after another, and where each curve starts and the last ends.

    Curves run clockwise on the screen around positive areas, which join across corners. An area that meets
    the border is closed along it.
    """
    padded = -np.abs(np.pad(values, 1, mode="edge"), dtype=np.float32, order="C")
    padded[1:-1, 1:-1] = values
    inside = padded > 0
    count = np.count_nonzero(inside[1:] != inside[:-1]) + np.count_nonzero(inside[:, 1:] != inside[:, :-1])
    points, starts = np.empty((count, 2)), np.zeros(count // 4 + 1, np.int64)
    curves = _march(padded, np.zeros(padded.shape, np.uint8), points, starts)
    return points - 1, starts[: curves + 1]


@kernel
def _march(values: F32x2, seen: Out[U8x2], points: Out[F64x2], starts: Out[I64x1]) -> int:
    curves = count = 0
    for row in range(1, values.shape[0] - 1):
        for column in range(1, values.shape[1] - 1):
            if values[row, column] <= 0 or values[row, column - 1] > 0 or seen[row, column]:
                continue
            x, y, dx, dy = column, row, -1, 0  # A pixel inside, and the way to one outside.
            while dx != -1 or not seen[y, x]:
                if dx == -1:
                    seen[y, x] = 1
                share = values[y, x] / (values[y, x] - values[y + dy, x + dx])
                points[count, 0], points[count, 1] = x + share * dx, y + share * dy
                count += 1
                if values[y + dy + dx, x + dx - dy] > 0:
                    x, y, dx, dy = x + dx - dy, y + dy + dx, dy, -dx
                elif values[y + dx, x - dy] > 0:
                    x, y = x - dy, y + dx
                else:
                    dx, dy = -dy, dx
            curves += 1
            starts[curves] = count
    return curves
