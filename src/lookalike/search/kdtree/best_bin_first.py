"""Best Bin First (Beis and Lowe, 1997): visit the bins in order of their distance from the query.

The branches not taken wait in one queue for all the trees. With a stack in its place, the same loop is the
ordinary search, which backs up the tree. A bin's distance follows from its parent's by changing one term, as
in Arya and Mount (1993). Bins end at the cuts, even in a spill tree, whose leaves hold rows beyond them.
"""

import numpy as np

from lookalike.base.types import Array
from lookalike.kernels import simd
from lookalike.kernels.arrays import Anyx2, Anyx3, F64x1, F64x2, Flags, I32x2, I64x1, I64x2, Out, U8x2
from lookalike.kernels.compile import inline, kernel, subroutine
from lookalike.kernels.distances import SQUARED_L2, distance, prefetch_row
from lookalike.kernels.topk import Found, offer
from lookalike.search.kdtree.shared import WORK_A_CALL


@inline
def _push(gaps: Array, bins: Array, size: int, gap: float, bin_: int, by_gap: bool) -> None:
    at = size
    while by_gap and at and gap < gaps[(at - 1) >> 1]:
        gaps[at], bins[at] = gaps[(at - 1) >> 1], bins[(at - 1) >> 1]
        at = (at - 1) >> 1
    gaps[at], bins[at] = gap, bin_


@inline
def _pop(gaps: Array, bins: Array, last: int, by_gap: bool) -> tuple[float, int]:
    if not by_gap:
        return gaps[last], bins[last]
    nearest, at = (gaps[0], bins[0]), 0
    while 2 * at + 1 < last:
        child = 2 * at + 1 + (gaps[2 * at + 2] < gaps[2 * at + 1])
        if gaps[child] >= gaps[last]:
            break
        gaps[at], bins[at] = gaps[child], bins[child]
        at = child
    gaps[at], bins[at] = gaps[last], bins[last]
    return nearest


@subroutine
def _measure(kind: int, queries: Array, query: int, stored: Array, rows: Array, found: Found) -> None:
    for row in rows:
        offer(found, query, distance(kind, queries, query, stored, row), row)


@kernel
def search(
    stored: Anyx2, members: I32x2, starts: I64x1, axes: I32x2, planes: Anyx3, kind: int,
    allowed: Flags, occupied: U8x2, budget: int, best_first: bool,
    queries: Anyx2, first: int, end: int, factor: float, term: float,
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> int:  # fmt: skip
    """Search for `queries[first:end]`, or as many as there is time for. Returns the next."""
    found = distances, rows, counts, bounds, by_radius
    trees, leaves = axes.shape
    shift, filtered = simd.lowest_bit(leaves) + 1, len(allowed) > 0
    gaps, bins = np.empty(trees * leaves), np.empty(trees * leaves, np.int64)
    met, marks = np.empty(budget, np.int64), np.zeros(len(stored) // 64 + 1, np.int64)
    effort = 0
    for query in range(first, end):
        begun = size = count = measured = 0
        while count < budget and (size or begun < trees):
            if begun < trees and (best_first or not size):
                gap, tree, node = 0.0, begun, 1
                begun += 1
            else:
                size -= 1
                gap, bin_ = _pop(gaps, bins, size, best_first)
                tree, node = bin_ >> shift, bin_ & (2 * leaves - 1)
            limit = bounds[query] * factor + term
            if gap > limit:
                continue
            while node < leaves and (not filtered or occupied[tree, node]):
                value = np.float64(queries[query, axes[tree, node]])
                across = abs(value - planes[tree, node, 0])
                outside = max(planes[tree, node, 1] - value, value - planes[tree, node, 2], 0.0)
                step = (across - outside) * (across + outside if kind == SQUARED_L2 else 1.0)
                node, far_gap = 2 * node + (value > planes[tree, node, 0]), gap + max(step, 0.0)
                if far_gap <= limit and (not filtered or occupied[tree, node ^ 1]):
                    _push(gaps, bins, size, far_gap, (tree << shift) + (node ^ 1), best_first)
                    size += 1
                effort += 64
            if node < leaves:
                continue
            # Rows are measured one leaf late, which gives them time to arrive from memory.
            ready = count
            for slot in range(starts[node - leaves], starts[node - leaves + 1]):
                row = members[tree, slot]
                is_new = not (marks[row >> 6] >> (row & 63)) & 1
                if is_new and count < budget and (not filtered or allowed[row]):
                    marks[row >> 6] |= 1 << (row & 63)
                    met[count] = row
                    count += 1
                    prefetch_row(stored, row)
            _measure(kind, queries, query, stored, met[measured:ready], found)
            measured = ready
        _measure(kind, queries, query, stored, met[measured:count], found)
        for row in met[:count]:
            marks[row >> 6] = 0
        compared[query] += count
        effort += count * (stored.shape[1] + 64) + 256
        if effort > WORK_A_CALL // 2:
            return query + 1
    return end
