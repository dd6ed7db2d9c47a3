"""Exact search: depth first, nearest box first, skipping each box that lies beyond the k-th distance.

Boxes and leaves are measured many lanes at a time, which rounds differently from `distance`. So those figures
only rule rows out, with room for the rounding. The others wait, and are measured and offered at the end, by
when most have been ruled out too.
"""

from typing import Any

import numpy as np

from lookalike.base.types import Array
from lookalike.kernels import simd
from lookalike.kernels.arrays import Anyx1, Anyx2, Anyx3, F64x1, F64x2, Flags, I32x1, I64x1, I64x2, Out, U64x1
from lookalike.kernels.compile import inline, kernel, subroutine
from lookalike.kernels.distances import SQUARED_L2, distance
from lookalike.kernels.simd import Vector
from lookalike.kernels.topk import Found, offer
from lookalike.search.kdtree.shared import WORK_A_CALL
from lookalike.search.kdtree.tree_building import FAN, LEAF, slots_of

_BEST = 16  # Up to this many best distances are kept in order in a vector.
_MOST_WAITING = 128
_STACK = 12 * FAN  # Enough for 2³¹ rows.
_ONE = np.uint64(1)

Fields = tuple[Any, ...]


@kernel
def open_lanes(order: I32x1, allowed: Flags, lanes: Out[U64x1]) -> None:
    """Set a bit for each allowed row of a leaf, and for each of a node's FAN boxes that holds such a row."""
    leaves = len(lanes) // 2
    for node in range(leaves, 2 * leaves):
        start, size = slots_of(node, simd.lowest_bit(leaves), len(order))
        bits = (1 << size) - 1
        if len(allowed):
            rows, bits = order[start : start + size], 0
            for lane in range(size):
                bits |= int(allowed[np.uint32(rows[lane])]) << lane
        lanes[node] = bits
    for node in range(2 * leaves - 1, 0, -1):
        lanes[node // FAN] |= np.uint64(lanes[node] != 0) << np.uint64(node % FAN)


@kernel
def leaf_order(axes: I32x1, cuts: Anyx1, queries: Anyx2, sequence: Out[I64x1]) -> None:
    """Order queries by where they fall in the tree, so that each finds the last one's leaves in the cache."""
    nodes, level_size = np.empty(len(queries), np.uint32), 1
    for query in range(len(queries)):
        nodes[query] = 1
    while level_size < min(len(axes), len(queries)):
        for query in range(len(queries)):
            node = nodes[query]
            nodes[query] = 2 * node + (queries[query, np.uint32(axes[node])] > cuts[node])
        level_size *= 2
    starts = np.zeros(level_size + 1, np.int64)
    for node in nodes:
        starts[node - level_size + 1] += 1
    for place in range(level_size):
        starts[place + 1] += starts[place]
    for query in range(len(queries)):
        sequence[starts[nodes[query] - level_size]] = query
        starts[nodes[query] - level_size] += 1


@inline
def _to_boxes(kind: int, queries: Array, query: int, boxes: Array, node: int) -> Vector:
    width, real = queries.shape[1], queries.dtype
    sums = zero = simd.splat(real.type(0), FAN)
    for axis in range(width):
        at = (node * width + axis) * 2 * FAN
        here = simd.splat(simd.load_as(queries, query * width + axis, real), FAN)
        low, high = simd.load(boxes, at, FAN), simd.load(boxes, at + FAN, FAN)
        gaps = simd.maximum(
            simd.maximum(simd.convert(low, real) - here, here - simd.convert(high, real)), zero
        )
        sums = sums + gaps * gaps if kind == SQUARED_L2 else sums + gaps
    return sums


@inline
def _to_leaf(kind: int, queries: Array, query: int, points: Array, start: int, size: int) -> Vector:
    width, real = queries.shape[1], queries.dtype
    sums = simd.splat(real.type(0), LEAF)
    for axis in range(width):
        here = simd.splat(simd.load_as(queries, query * width + axis, real), LEAF)
        there = simd.convert(simd.load(points, start * width + axis * size, LEAF), real)
        gaps = here - there
        sums = sums + gaps * gaps if kind == SQUARED_L2 else sums + simd.maximum(gaps, there - here)
    return sums


@inline
def _rank(values: Vector, own: Vector, lane: int, lanes: np.uint64) -> int:
    """How many of the marked lanes come before `lane`, whose value fills `own`."""
    earlier = simd.lanes_at_most(values, own) & ((_ONE << np.uint64(lane)) - _ONE)
    return simd.count_ones(lanes & (earlier | ~simd.lanes_at_most(own, values)))  # type: ignore[no-any-return]


@inline
def _with_value(best: Vector, value: Vector, real: Any) -> Vector:
    """Insert into ascending lanes, dropping the last, with no branch to mispredict."""
    room = simd.stack(real, 32)
    simd.store(room, 0, simd.splat(real.type(-1), _BEST))
    simd.store(room, _BEST, best)
    return simd.minimum(best, simd.maximum(simd.load(room, _BEST - 1, _BEST), value))


@subroutine
def _offer_waiting(
    tree: Fields, queries: Array, query: int, work: Fields, count: int, limit: float, found: Found
) -> None:
    points, order, _, _, lanes, kind = tree
    near, spots, ranked, point = work
    leaves, width, kept = len(lanes) // 2, queries.shape[1], np.uint64(0)
    for at in range(count):
        value = near[at]
        near[kept], spots[kept] = value, spots[at]
        kept += np.uint64(value <= limit)
    count = np.int64(kept)  # type: ignore[assignment]
    if count <= _BEST:  # Offered nearest first, each row stays where it is put.
        values = simd.load(near, 0, _BEST)
        for at in range(count):
            ranked[np.uint64(_rank(values, simd.splat(near[at], _BEST), at, (_ONE << kept) - _ONE))] = spots[
                at
            ]
        spots = ranked
    for at in range(count):
        start, size = slots_of(spots[at] // LEAF, simd.lowest_bit(leaves), len(order))
        lane = spots[at] % LEAF
        for axis in range(width):
            point[0, axis] = points[np.uint64(start * width + axis * size + lane)]
        offer(found, query, distance(kind, queries, query, point, 0), order[np.uint64(start + lane)])


@subroutine
def _loses_ties(tree: Fields, queries: Array, query: int, node: int, corner: Array, found: Found) -> bool:
    """Whether the rows under a node can at best tie with the k-th, and all have larger numbers than it."""
    _, _, boxes, firsts, _, kind = tree
    distances, rows, _, bounds, _ = found
    for end in (0, rows.shape[1] - 1):  # The k-th row is at one end or the other.
        if distances[query, end] == bounds[query] and firsts[node] < rows[query, end]:
            return False
    for axis in range(queries.shape[1]):
        low, high = boxes[node // FAN, 2 * axis, node % FAN], boxes[node // FAN, 2 * axis + 1, node % FAN]
        corner[0, axis] = min(max(queries[query, axis], low), high)
    return bool(distance(kind, queries, query, corner, 0) >= bounds[query])


@subroutine
def _search_one(
    tree: Fields, queries: Array, query: int, factor: float, term: float, stack: Fields, work: Fields,
    found: Found,
) -> tuple[int, int]:  # fmt: skip
    """Returns the numbers of rows compared and of nodes visited."""
    points, order, boxes, _, lanes, kind = tree
    nodes, gaps, values, first_best = stack
    near, spots, _, point = work
    _, rows, counts, bounds, by_radius = found
    real, leaves = queries.dtype, len(lanes) // 2
    keeps_best = rows.shape[1] <= _BEST and not by_radius
    best = simd.load(first_best, 0, _BEST)
    limit, tied = real.type(bounds[query] * factor + term), np.inf
    nodes[0], gaps[0] = 0, 0
    height, compared, visited = 1, 0, 0
    waiting: Any = np.int64(0)  # For a literal, Numba would compile `_offer_waiting` once more.
    while height:
        height -= 1
        node, gap = nodes[np.uint64(height)], gaps[np.uint64(height)]
        if gap > limit or (gap >= tied and _loses_ties(tree, queries, query, node, point, found)):
            continue
        visited += 1
        hits = lanes[np.uint64(node)]
        if node < leaves:
            to_boxes = _to_boxes(kind, queries, query, boxes, node)
            hits = left = hits & simd.lanes_at_most(to_boxes, simd.splat(limit, FAN))
            simd.store(values, 0, to_boxes)
            height += simd.count_ones(hits)
            while left:
                lane, left = simd.lowest_bit(left), simd.without_lowest_bit(left)
                gap = simd.load_as(values, lane, real)
                place = np.uint64(height - 1 - _rank(to_boxes, simd.splat(gap, FAN), lane, hits))
                nodes[place], gaps[place] = node * FAN + lane, gap
            continue
        start, size = slots_of(node, simd.lowest_bit(leaves), len(order))
        compared += simd.count_ones(hits)
        to_rows = _to_leaf(kind, queries, query, points, start, size)
        hits &= simd.lanes_at_most(to_rows, simd.splat(limit, LEAF))
        if not hits:
            continue
        simd.prefetch(order, start)
        simd.prefetch(order, start + size - 1)
        simd.store(values, 0, to_rows)
        while hits:
            lane, hits = simd.lowest_bit(hits), simd.without_lowest_bit(hits)
            value = simd.load_as(values, lane, real)
            near[np.uint64(waiting)], spots[np.uint64(waiting)] = value, node * LEAF + lane
            waiting += 1
            best = _with_value(best, simd.splat(value, _BEST), real)
        if keeps_best:
            simd.store(values, 0, best)
            limit = min(limit, real.type(values[_BEST - 1] * factor + term))
        if waiting > _MOST_WAITING or not keeps_best:
            _offer_waiting(tree, queries, query, work, waiting, limit, found)
            limit, waiting = min(limit, real.type(bounds[query] * factor + term)), np.int64(0)
            if counts[query] == rows.shape[1] and not by_radius:
                tied = bounds[query] / factor - term
    _offer_waiting(tree, queries, query, work, waiting, limit, found)
    return compared, visited


@kernel
def search(
    points: Anyx1, order: I32x1, boxes: Anyx3, firsts: I32x1, lanes: U64x1, kind: int,
    queries: Anyx2, sequence: I64x1, first: int, end: int, factor: float, term: float,
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> int:  # fmt: skip
    """Search for the queries `sequence[first:end]`, or as many as there is time for. Returns the next."""
    tree, found = (points, order, boxes, firsts, lanes, kind), (distances, rows, counts, bounds, by_radius)
    real, width, room = queries.dtype, queries.shape[1], rows.shape[1]
    first_best = np.empty(_BEST, real)
    for lane in range(_BEST):  # Spare lanes are filled, so that the k-th distance is always in the last.
        first_best[lane] = -1 if lane < _BEST - room else np.inf
    stack = np.empty(_STACK, np.int64), np.empty(_STACK, real), np.empty(LEAF, real), first_best
    near, spots = np.empty(_MOST_WAITING + LEAF, real), np.empty(_MOST_WAITING + LEAF, np.int64)
    work = near, spots, np.empty(_BEST, np.int64), np.empty((1, width), real)
    effort = 0
    for at in range(first, end):
        query, coming = sequence[at], sequence[min(at + 2, end - 1)]
        simd.prefetch(queries, coming * width)
        simd.prefetch(counts, coming)
        simd.prefetch(bounds, coming)
        simd.prefetch(compared, coming)
        for column in (0, room // 2, room - 1):
            simd.prefetch(distances, coming * room + column)
            simd.prefetch(rows, coming * room + column)
        seen, visited = _search_one(tree, queries, query, factor, term, stack, work, found)
        compared[query] += seen
        effort += visited * LEAF * (width + 2) + counts[query] * (width + 256)
        if effort > 2 * WORK_A_CALL:
            return at + 1
    return end
