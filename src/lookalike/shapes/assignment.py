"""The one-to-one pairing with the greatest total gain, by Jonker and Volgenant's shortest augmenting paths.

Gains are small whole numbers, so a path's length, whether its last column is taken, and that column's number
fit one float exactly. One vector minimum then picks the next column, and prefers a free one among equals.
"""

import numpy as np

from lookalike.base.types import Array, Ints
from lookalike.kernels.arrays import F32x1, I16x3, I64x1, I64x2, Out
from lookalike.kernels.compile import kernel
from lookalike.kernels.simd import convert, least, load, minimum, splat, store
from lookalike.shapes.costs import LANES, MOST_POINTS

_TAKEN = MOST_POINTS
_STEP = 2 * _TAKEN
_NEVER = 1e30


def assigned_partners(gains: Array) -> Ints:
    """Shapes × rows: each row's column. A pair that gains nothing stands for two outliers."""
    count, points, _ = gains.shape
    owners = np.full((count, points), -1)
    keys, tags = np.empty((2, points), np.float32)
    rows, bases, columns, lengths = np.empty((4, points), np.int64)
    _assign(gains, gains.max(axis=1).astype(np.int64), keys, tags, rows, bases, columns, lengths, owners)
    return np.argsort(owners, axis=1)


@kernel
def _assign(
    gains: I16x3,
    prices: Out[I64x2],
    keys: Out[F32x1],
    tags: Out[F32x1],
    rows: Out[I64x1],
    bases: Out[I64x1],
    columns: Out[I64x1],
    lengths: Out[I64x1],
    owners: Out[I64x2],
) -> None:
    count, points, _ = gains.shape
    step, never = splat(np.float32(_STEP), LANES), splat(np.float32(_NEVER), LANES)
    for shape in range(count):
        for column in range(points):
            tags[column] = prices[shape, column] * _STEP + column
        for newcomer in range(points):
            for first in range(0, points, LANES):
                store(keys, first, never)
            rows[0], bases[0], last = newcomer, 0, 0
            while True:
                base, lowest = splat(np.float32(bases[last] * _STEP), LANES), never
                for first in range(0, points, LANES):
                    gain = convert(
                        load(gains, (shape * points + rows[last]) * points + first, LANES), np.float32
                    )
                    key = minimum(load(keys, first, LANES), load(tags, first, LANES) - gain * step + base)
                    store(keys, first, key)
                    lowest = minimum(lowest, key)
                chosen = int(least(lowest))
                column = columns[last] = chosen % _TAKEN
                length = lengths[last] = chosen // _STEP
                if not chosen & _TAKEN:
                    break
                keys[column] = tags[column] = _NEVER
                last += 1
                row = rows[last] = owners[shape, column]
                bases[last] = length - prices[shape, column] + gains[shape, row, column]
            # The path is found again backwards, which costs less than recording it in the loop above.
            end = last
            while end >= 0:
                column, at = columns[end], 0
                while bases[at] + prices[shape, column] - gains[shape, rows[at], column] != lengths[end]:
                    at += 1
                owners[shape, column], end = rows[at], at - 1
            for at in range(last + 1):
                column = columns[at]
                prices[shape, column] += length - lengths[at]
                tags[column] = prices[shape, column] * _STEP + _TAKEN + column
