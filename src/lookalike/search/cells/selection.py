"""Finding the lowest few of an array of float32, inside kernels.

Bisecting on the value takes a few vector counts, where a heap would mispredict a branch at every step. Each
array needs `PADDING` spare places after its values.
"""

import numpy as np

from lookalike.base.types import Array
from lookalike.kernels import simd
from lookalike.kernels.compile import inline, subroutine

PADDING = 16
_STEPS = np.arange(PADDING, dtype=np.int32)


@inline
def numbers_from(first: int) -> simd.Vector:
    return simd.load(_STEPS, 0, PADDING) + simd.splat(np.int32(first), PADDING)


@inline
def append(values: Array, count: int, lanes: simd.Vector, chosen: int) -> int:
    """Put those of 16 lanes whose bits are `chosen` after `count` values. It may overwrite the padding."""
    if simd.HAS_COMPRESS:
        simd.store(values, count, simd.compress(lanes, chosen))
        return int(count + simd.count_ones(chosen))
    spilled = simd.stack(values.dtype, PADDING)
    simd.store(spilled, 0, lanes)
    while chosen:
        values[np.uint64(count)] = spilled[simd.lowest_bit(chosen)]
        chosen, count = simd.without_lowest_bit(chosen), count + 1
    return count


@inline
def count_at_most(values: Array, count: int, limit: float | np.float32) -> int:
    """`cut_off` must have filled the padding."""
    limits, under = simd.splat(np.float32(limit), PADDING), 0
    for at in range(0, count, PADDING):
        under += simd.count_ones(simd.lanes_at_most(simd.load(values, at, PADDING), limits))
    return under


@subroutine
def cut_off(values: Array, count: int, wanted: int, slack: int) -> np.float32:
    """A limit that `wanted` to `wanted + slack` values do not exceed. More do, only if they tie with it."""
    simd.store(values, count, simd.splat(values[0], PADDING))
    lowest = highest = simd.load(values, 0, PADDING)
    for at in range(PADDING, count, PADDING):
        lanes = simd.load(values, at, PADDING)
        lowest, highest = simd.minimum(lowest, lanes), simd.maximum(highest, lanes)
    simd.store(values, count, simd.splat(np.float32(np.inf), PADDING))
    low, high = simd.least(lowest), -simd.least(simd.splat(np.float32(0), PADDING) - highest)
    within, middle = count, low + np.float32(0.5) * (high - low)
    while within > wanted + slack and low < middle < high:
        under = count_at_most(values, count, middle)
        enough = under >= wanted
        low, high, within = (low, middle, under) if enough else (middle, high, within)
        middle = low + np.float32(0.5) * (high - low)
    ties_at_low = within > wanted + slack and count_at_most(values, count, low) >= wanted
    return np.float32(low if ties_at_low else high)


@subroutine
def keep_lowest(values: Array, places: Array, count: int, wanted: int, slack: int) -> tuple[int, np.float32]:
    """Keep the `wanted` to `wanted + slack` lowest values with their places, in the order they had.

    Returns how many, and their limit. Of many values that tie with it, the first stay.
    """
    limit = cut_off(values, count, wanted, slack)
    surplus = count_at_most(values, count, limit) - wanted - slack
    for at in range(count - 1, -1, -1):
        if surplus <= 0:
            break
        if values[at] == limit:
            values[at] = np.nan
            surplus -= 1
    kept, limits = 0, simd.splat(limit, PADDING)
    for first in range(0, count, PADDING):
        lanes, their_places = simd.load(values, first, PADDING), simd.load(places, first, PADDING)
        hits = simd.lanes_at_most(lanes, limits)
        append(values, kept, lanes, hits)
        kept = append(places, kept, their_places, hits)
    return min(kept, wanted + slack), limit
