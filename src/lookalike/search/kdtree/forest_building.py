"""Building trees of row numbers with small leaves, for searches under a budget.

Randomised trees follow Silpa-Anan and Hartley (2008), and overlapping splits the spill tree of Liu, Moore,
Gray and Yang (2004). Spread is here the variance in a sample, which one stray row does not decide.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lookalike.base.threads import map_spans
from lookalike.base.types import Array, Ints
from lookalike.kernels.arrays import Anyx1, Anyx2, F64x2, I32x1, I64x1, Out
from lookalike.kernels.compile import kernel, subroutine
from lookalike.kernels.distances import prefetch_row
from lookalike.search.kdtree.shared import WORK_A_CALL, select

MOST_COPIES = 8  # Of a row in one spill tree, on average.
_LEAF = 4
_SAMPLE = 128
_LEAST_WEIGHT = 0.4  # On an axis's variance. At over a quarter, an axis just halved loses to its equals.


class Recipe(NamedTuple):
    trees: int
    overlap: float  # The share of a node's rows that go to both of its children.
    seed: int


class ForestArrays(NamedTuple):
    members: Array  # trees × the rows of the leaves, end to end
    starts: Array  # Where each leaf begins, and the last one ends. It is the same in every tree.
    axes: Array  # trees × inner nodes
    planes: Array  # trees × inner nodes × (the cut, and the low and high side of the node's bin on that axis)


def _starts_by_level(count: int, overlap: float) -> list[Ints]:
    """Only the lowest levels overlap, as many as `MOST_COPIES` allows: most neighbours are cut off there."""
    spilling = math.log(MOST_COPIES) // math.log1p(overlap) if overlap else 0
    depth = 0
    while count * (1 + overlap) ** min(spilling, depth) > _LEAF << depth:
        depth += 1
    levels = [np.array([0, count])]
    for level in range(depth):
        sizes = np.diff(levels[-1])
        if sizes.max() <= _LEAF:
            break
        both = sizes + (sizes * overlap).astype(np.int64) * (level >= depth - spilling)
        levels.append(np.append(0, np.column_stack([both // 2, both - both // 2]).cumsum()))
    return levels


def build(rows: Array, recipe: Recipe) -> ForestArrays:
    levels = _starts_by_level(len(rows), recipe.overlap)
    starts = levels[-1]
    shape = recipe.trees, len(starts) - 1
    forest = ForestArrays(
        np.empty((recipe.trees, starts[-1]), np.int32),
        starts,
        np.zeros(shape, np.int32),
        np.zeros((*shape, 3)),
    )
    for tree in range(recipe.trees):
        members = np.arange(len(rows), dtype=np.int32)
        # The first tree is the plain one. The others weigh each axis at random, anew at each node.
        lucks = np.random.default_rng([recipe.seed, tree]).integers(1, 2**31, shape[1]) * (tree > 0)
        for above, below in pairwise(levels):
            members = _split_level(rows, members, above, below, lucks, forest.axes[tree], forest.planes[tree])
        forest.members[tree] = members
    return forest


def _split_level(
    rows: Array, members: Array, above: Ints, below: Ints, lucks: Ints, axes: Array, planes: Array
) -> Array:
    children, room = np.empty(below[-1], np.int32), int(np.diff(above).max()) + 1

    def split(first: int, end: int) -> None:
        keys, spare = np.empty((2, room), rows.dtype)
        _split(rows, members, above, below, lucks, first, end, keys, spare, children, axes, planes)

    map_spans(split, len(above) - 1, max(WORK_A_CALL // (4 * room * (rows.shape[1] + 64)), 1))
    return children


@subroutine
def _widest(rows: Array, members: Array, luck: int, sums: Array, squares: Array) -> int:
    width, sampled, origin = rows.shape[1], min(len(members), _SAMPLE), rows[members[0]]
    for axis in range(width):
        sums[axis] = squares[axis] = 0
    for at in range(1, sampled):
        row = rows[members[at * len(members) // sampled]]
        for axis in range(width):
            offset = np.float64(row[axis]) - np.float64(origin[axis])
            sums[axis] += offset
            squares[axis] += offset * offset
    widest, most = 0, 0.0
    for axis in range(width):
        luck = (luck * 1664525) & 0x7FFFFFFF
        spread = (squares[axis] - sums[axis] ** 2 / sampled) * (1 - (1 - _LEAST_WEIGHT) * luck / 2**31)
        if spread > most:
            widest, most = axis, spread
    return widest


@subroutine
def _take(keys: Array, members: Array, rank: int, lower: bool, spare: Array, into: Array) -> None:
    """Fill `into` with the members whose keys rank below `rank`, or else with the others."""
    cut, ties = select(keys, rank, spare)
    at = taken = 0
    while taken < len(into):
        ties -= keys[at] == cut
        into[taken] = members[at]
        taken += ((keys[at] < cut) | ((keys[at] == cut) & (ties >= 0))) == lower
        at += 1


@kernel
def _split(
    rows: Anyx2, members: I32x1, above: I64x1, below: I64x1, lucks: I64x1, first: int, end: int,
    all_keys: Out[Anyx1], spare: Out[Anyx1], children: Out[I32x1], axes: Out[I32x1], planes: Out[F64x2],
) -> None:  # fmt: skip
    sums, squares = np.empty(rows.shape[1]), np.empty(rows.shape[1])
    for place in range(first, end):
        node, mine = len(above) - 1 + place, members[above[place] : above[place + 1]]
        size = len(mine)
        if size <= _SAMPLE and place + 1 < end:
            for row in members[above[place + 1] : above[place + 2]]:
                prefetch_row(rows, row)
        axis = axes[node] = _widest(rows, mine, lucks[node], sums, squares)
        keys = all_keys[:size]
        for at in range(size):
            keys[at] = rows[np.uint32(mine[at]), axis]
        middle = np.float64(select(keys, size // 2 - 1, spare)[0]) + select(keys, size // 2, spare)[0]
        for side in range(2):
            child = children[below[2 * place + side] : below[2 * place + side + 1]]
            _take(keys, mine, size - len(child) if side else len(child), side == 0, spare, child)
        low, high, step = -np.inf, np.inf, node
        while step > 1:
            if axes[step // 2] == axis:
                cut = planes[step // 2, 0]
                low, high = (max(low, cut), high) if step % 2 else (low, min(high, cut))
            step //= 2
        planes[node, 0], planes[node, 1], planes[node, 2] = middle / 2, low, high
