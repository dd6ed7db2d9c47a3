"""Matching two closed contours in order, by dynamic programming, with points left out where that pays.

Every starting point is tried, each in a lane of its own: from one start to the next, the same cell of the
table needs the next gain in its row, so all starts read theirs with one load.
"""

import numpy as np

from lookalike.base.types import Array, Ints
from lookalike.kernels.arrays import I16x2, I16x3, Out, aligned_zeros
from lookalike.kernels.compile import kernel
from lookalike.kernels.simd import load, maximum, reinterpret, splat, store
from lookalike.shapes.costs import LANES

_SLIP = 4  # One contour may run ahead of the other by this fraction of its length.


def ordered_totals(gains: Array) -> Ints:
    """Shapes × starts: the most that pairs in order can gain, when the candidate is read from that start."""
    count, points, _ = gains.shape
    totals = np.empty((count, points), np.int16)
    twice, best = np.empty((points, 2 * points), np.int16), aligned_zeros((points + 1, LANES), np.int16)
    _follow(gains, points // _SLIP, twice, best, totals)
    return totals.view(np.uint16).astype(np.int64)


def ordered_partners(gains: Array) -> Ints:
    """For one table of gains, each row's column in the best ordered matching, or -1."""
    points, start = len(gains), int(ordered_totals(gains[None]).argmax())
    steps = np.arange(points)
    allowed = np.roll(gains, -start, axis=1) * (np.abs(steps[:, None] - steps) <= points // _SLIP)
    best = np.zeros((points + 1, points + 1), np.int64)
    for row in range(points):
        best[row + 1, 1:] = np.maximum.accumulate(np.maximum(best[row, 1:], best[row, :-1] + allowed[row]))
    partners, row, column = np.full(points, -1), points, points
    while best[row, column]:
        if best[row, column] == best[row - 1, column]:
            row -= 1
        elif best[row, column] == best[row, column - 1]:
            column -= 1
        else:
            row, column = row - 1, column - 1
            partners[row] = (column + start) % points
    return partners


@kernel
def _follow(gains: I16x3, slip: int, twice: Out[I16x2], best: Out[I16x2], totals: Out[I16x2]) -> None:
    count, points, _ = gains.shape
    zero = splat(np.uint16(0), LANES)
    for shape in range(count):
        for row in range(points):
            for first in range(0, points, LANES):
                piece = load(gains, (shape * points + row) * points + first, LANES)
                store(twice, 2 * row * points + first, piece)
                store(twice, (2 * row + 1) * points + first, piece)
        for first in range(0, points, LANES):
            for column in range(points + 1):
                store(best, column * LANES, zero)
            left = zero
            for row in range(points):
                low = max(row - slip, 0)
                left = diagonal = reinterpret(load(best, low * LANES, LANES), np.uint16)
                for column in range(low, min(row + slip + 1, points)):
                    above = reinterpret(load(best, (column + 1) * LANES, LANES), np.uint16)
                    gain = reinterpret(load(twice, 2 * row * points + first + column, LANES), np.uint16)
                    left = maximum(left, maximum(above, diagonal + gain))
                    store(best, (column + 1) * LANES, left)
                    diagonal = above
            store(totals, shape * points + first, left)
