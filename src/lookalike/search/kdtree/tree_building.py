"""The layout of the exact tree, and how it is built.

Every split is at the median, so the shape follows from the number of rows, and no child is pointed to. Leaf i
of 2^depth holds the slots from i·count / 2^depth on, and stores its points dimension by dimension. A search
takes three levels in one step: `boxes[n]` holds the bounding boxes of the nodes 8n to 8n + 7, for every third
level counting up from the leaves. Node 0 stands above the top one of those levels.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from lookalike.base.threads import parallel_map, spans
from lookalike.base.types import Array
from lookalike.kernels import simd
from lookalike.kernels.arrays import Anyx1, Anyx2, Anyx3, I32x1, Out, aligned_zeros
from lookalike.kernels.compile import inline, kernel
from lookalike.search.kdtree.shared import select

LEAF = 32  # The most rows in a leaf. Saved trees depend on this and on FAN.
FAN = 8
_VALUES_IN_CACHE = 1 << 16


class TreeArrays(NamedTuple):
    points: Array  # The leaves end to end, and LEAF values more for the last vector load.
    order: Array  # The row in each slot.
    boxes: Array  # nodes × (low, high for each dimension) × FAN
    firsts: Array  # The smallest row under each node.
    axes: Array  # For each inner node, the dimension that it splits
    cuts: Array  # and the median there.


def depth_for(count: int) -> int:
    return ((count - 1) // LEAF).bit_length()


def shapes_for(count: int, width: int) -> dict[str, tuple[int, ...]]:
    leaves = 1 << depth_for(count)
    return {
        "points": (count * width + LEAF,),
        "order": (count,),
        "boxes": (-(-2 * leaves // FAN), 2 * width, FAN),
        "firsts": (2 * leaves,),
        "axes": (leaves,),
        "cuts": (leaves,),
    }


WHOLE_NUMBERS = ("order", "firsts", "axes")  # These are int32; the others have the dtype of the rows.


@inline
def slots_of(node: int, level: int, count: int) -> tuple[int, int]:
    """The first slot under a node, and the number of them."""
    place = node - (1 << level)
    start = (place * count) >> level
    return start, (((place + 1) * count) >> level) - start


def build(rows: Array) -> TreeArrays:
    count, width = rows.shape
    depth = depth_for(count)
    tree = TreeArrays._make(
        aligned_zeros(shape, np.int32 if name in WHOLE_NUMBERS else rows.dtype)
        for name, shape in shapes_for(count, width).items()
    )
    tree.order[:] = np.arange(count, dtype=np.int32)
    columns = np.empty((width, count), rows.dtype)
    for start, stop in spans(count, max(_VALUES_IN_CACHE // width, 16)):
        columns[:, start:stop] = rows[start:stop].T
    for level in range(depth + 1):
        # A subtree that fits the cache is finished in one go.
        last = depth if (count >> level) * (width + 2) <= _VALUES_IN_CACHE else level
        grow = partial(_grow_subtree, columns, tree, level, last)
        list(parallel_map(grow, range(1 << level, 2 << level)))
        if last == depth:
            break
    return tree


def _grow_subtree(columns: Array, tree: TreeArrays, level: int, last: int, root: int) -> None:
    room = (columns.shape[1] >> level) + 1
    lefts, rights = np.empty((2, room), np.int32)
    _grow(columns, root, level, last, np.empty(room, columns.dtype), lefts, rights, *tree)


@inline
def _extent(values: Array) -> tuple[float, float]:
    size = len(values)
    if size < 8:
        low = high = values[0]
        for at in range(size):
            low, high = min(low, values[at]), max(high, values[at])
        return np.float64(low), np.float64(high)
    lows = highs = simd.load(values, size - 8, 8)
    for at in range(0, size - 8, 8):
        some = simd.load(values, at, 8)
        lows, highs = simd.minimum(lows, some), simd.maximum(highs, some)
    negated = simd.splat(np.float64(0), 8) - simd.convert(highs, np.float64)
    return simd.least(simd.convert(lows, np.float64)), -simd.least(negated)


@inline
def _misplaced(
    keys: Array, rows: Array, cut: float, cut_row: np.int32, on_left: np.bool_, places: Array
) -> np.int64:
    """List the places on one side whose rows belong on the other."""
    count = np.uint64(0)
    for at in range(len(keys)):
        places[count] = at
        count += np.uint64(((keys[at] < cut) | ((keys[at] == cut) & (rows[at] < cut_row))) != on_left)
    return np.int64(count)


@inline
def _swap(values: Array, half: int, lefts: Array, rights: Array, count: np.int64) -> None:
    for at in range(count):
        left, right = np.uint32(lefts[at]), np.uint32(half + rights[at])
        values[left], values[right] = values[right], values[left]


@kernel
def _grow(
    columns: Out[Anyx2], root: int, root_level: int, last_level: int,
    spare: Out[Anyx1], lefts: Out[I32x1], rights: Out[I32x1],
    points: Out[Anyx1], order: Out[I32x1], boxes: Out[Anyx3], firsts: Out[I32x1], axes: Out[I32x1],
    cuts: Out[Anyx1],
) -> None:  # fmt: skip
    """Box and split the nodes from `root` down to `last_level`. Of equal keys, the smaller rows go left."""
    width, count = columns.shape
    depth = simd.lowest_bit(len(axes))
    for level in range(root_level, last_level + 1):
        for node in range(root << (level - root_level), (root + 1) << (level - root_level)):
            start, size = slots_of(node, level, count)
            rows = order[start : start + size]
            first = rows[0]
            for at in range(size):
                first = min(first, rows[at])
            firsts[node] = first
            widest, boxed = -1.0, (depth - level) % 3 == 0
            for axis in range(width):
                values = columns[axis, start : start + size]
                low, high = _extent(values)
                if boxed:
                    boxes[node // FAN, 2 * axis, node % FAN] = low
                    boxes[node // FAN, 2 * axis + 1, node % FAN] = high
                if level == depth:
                    leaf = points[start * width + axis * size :]
                    for at in range(size):
                        leaf[at] = values[at]
                elif high - low > widest:
                    widest, axes[node] = high - low, axis
            if level == depth:
                continue
            keys, half = columns[axes[node], start : start + size], slots_of(2 * node, level + 1, count)[1]
            cut, ties = select(keys, half, spare)
            cuts[node], cut_row = cut, np.int32(0)
            if ties:
                equal = 0
                for at in range(size):
                    lefts[equal] = rows[at]
                    equal += keys[at] == cut
                cut_row = np.int32(select(lefts[:equal], ties, rights)[0])
            swaps = _misplaced(keys[:half], rows[:half], cut, cut_row, np.bool_(True), lefts)
            _misplaced(keys[half:], rows[half:], cut, cut_row, np.bool_(False), rights)
            _swap(rows, half, lefts, rights, swaps)
            for axis in range(width):
                _swap(columns[axis, start : start + size], half, lefts, rights, swaps)
