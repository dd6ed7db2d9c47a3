"""The distance between a query and one stored row, taken term by term so that nothing cancels.

Every structure ranks with this, and so all give the same number for the same pair. Lanes add up in the
query's dtype and are totalled in float64, which is exact for rows of bytes.
"""

import numpy as np

from lookalike.base.types import Array
from lookalike.kernels import simd
from lookalike.kernels.compile import inline, subroutine
from lookalike.kernels.simd import Vector

SQUARED_L2, L1, NEGATIVE_DOT, CHI_SQUARED, INTERSECTION = range(5)


@inline
def _terms(kind: int | np.int64, query: Vector, row: Vector, tiny: Vector) -> Vector:
    if kind == NEGATIVE_DOT:
        return query * row
    if kind == INTERSECTION:
        return simd.minimum(query, row)
    difference = query - row
    if kind == SQUARED_L2:
        return difference * difference
    if kind == L1:
        return simd.maximum(difference, row - query)
    return difference * difference / simd.maximum(query + row, tiny)  # A bin empty in both adds nothing.


@inline
def _sum_of_terms(kind: np.int64, queries: Array, query: int, rows: Array, row: int) -> float:
    width, real = rows.shape[1], queries.dtype
    left, right, at, total = query * width, row * width, 0, 0.0
    zero, tiny = real.type(0), real.type(1e-37)
    if width >= 8:
        if width >= 32:
            wide = simd.splat(zero, 32)
            while at + 32 <= width:
                stored = simd.convert(simd.load(rows, right + at, 32), real)
                wide += _terms(kind, simd.load(queries, left + at, 32), stored, simd.splat(tiny, 32))
                at += 32
            total = simd.total(simd.convert(wide, np.float64))
        if at + 8 <= width:
            sums = simd.splat(zero, 8)
            while at + 8 <= width:
                few = simd.convert(simd.load(rows, right + at, 8), real)
                sums += _terms(kind, simd.load(queries, left + at, 8), few, simd.splat(tiny, 8))
                at += 8
            total += simd.total(simd.convert(sums, np.float64))
    while at < width:
        one = simd.convert(simd.load(rows, right + at, 1), real)
        total += simd.total(_terms(kind, simd.load(queries, left + at, 1), one, simd.splat(tiny, 1)))
        at += 1
    return total


@subroutine
def _rarer_distance(kind: int, queries: Array, query: int, rows: Array, row: int) -> float:
    # Each branch passes a constant, and so gets a loop of its own with no test inside.
    if kind == L1:
        return _sum_of_terms(np.int64(L1), queries, query, rows, row)
    if kind == NEGATIVE_DOT:
        return -_sum_of_terms(np.int64(NEGATIVE_DOT), queries, query, rows, row)
    if kind == CHI_SQUARED:
        return 0.5 * _sum_of_terms(np.int64(CHI_SQUARED), queries, query, rows, row)
    return 1.0 - _sum_of_terms(np.int64(INTERSECTION), queries, query, rows, row)


@inline
def squared_l2(queries: Array, query: int, rows: Array, row: int) -> float:
    """`distance` of one kind, for a kernel that should not wait for the others to compile."""
    return _sum_of_terms(np.int64(SQUARED_L2), queries, query, rows, row)


@inline
def distance(kind: int, queries: Array, query: int, rows: Array, row: int) -> float:
    """From `queries[query]` (float32 or float64) to `rows[row]` (that dtype, float16 or uint8)."""
    if kind == SQUARED_L2:
        return _sum_of_terms(np.int64(SQUARED_L2), queries, query, rows, row)
    return _rarer_distance(kind, queries, query, rows, row)


@inline
def prefetch_row(rows: Array, row: int) -> None:
    width, line = rows.shape[1], 64 // rows.itemsize
    for at in range(0, width, line):
        simd.prefetch(rows, row * width + at)
    simd.prefetch(rows, row * width + width - 1)
