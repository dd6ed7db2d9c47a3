"""The exact scan over vectors.

For L2 and inner products, a batch of queries first goes through an integer matrix product whose rounding
error is bounded. That only rules rows out: the few that remain are measured directly. So the answers stay
exact where |q|² + |x|² − 2q·x would cancel, as it does far from the origin.
"""

from functools import cached_property, lru_cache

import numpy as np

from lookalike.base.types import Array, Bools, Doubles, Ints
from lookalike.files.saved import Contents
from lookalike.kernels import simd
from lookalike.kernels.arrays import Anyx1, Anyx2, F32x1, F64x1, F64x2, Flags, I16x3, I64x1, I64x2, Out
from lookalike.kernels.compile import inline, kernel
from lookalike.kernels.distances import (
    INTERSECTION,
    NEGATIVE_DOT,
    SQUARED_L2,
    distance,
    prefetch_row,
    squared_l2,
)
from lookalike.kernels.products import PANEL, four_dots, make_panels, quantise, rounding_error
from lookalike.kernels.topk import Collector, offer
from lookalike.search.structure import Structure, scan

_FEWEST_QUERIES_FOR_PRODUCT = 6
_DIRECT_TILE_BYTES = 16 * 1024
_PRODUCT_TILE_BYTES = 128 * 1024
_SECONDS_A_TERM = 6e-11
_SECONDS_A_PRODUCT = 1.2e-11


def working_type(rows: Array) -> type[np.floating]:
    """The dtype in which queries are compared with these rows."""
    return np.float64 if rows.itemsize == 8 else np.float32


class Flat(Structure):
    kind = "exact"

    def __init__(self, rows: Array, distance_kind: int) -> None:
        self._rows, self.distance_kind = rows, distance_kind
        self._working = np.dtype(working_type(rows))

    def __len__(self) -> int:
        return len(self._rows)

    def rows(self) -> Array:
        return self._rows

    def contents(self) -> Contents:
        return {"rows": self._rows}

    def distances_to_self(self, rows: Ints) -> Doubles:
        """Zero, except for inner products and intersections."""
        vectors, own = self._rows[rows].astype(self._working), np.zeros(len(rows))
        if self.distance_kind in (NEGATIVE_DOT, INTERSECTION):
            measure_pairs(self.distance_kind, vectors, vectors, own)
        return own

    @cached_property
    def _centre(self) -> Array:
        """A point amid the rows. The nearer it lies to them, the more rows the product rules out."""
        if self.distance_kind == NEGATIVE_DOT:
            return np.zeros(self._rows.shape[1], self._working)
        sample = self._rows[:: -(-len(self._rows) // 64)]
        return np.asarray(np.median(sample, axis=0), self._working)

    def collect(self, queries: Array, found: Collector, allowed: Bools) -> None:
        rows, kind, width = self._rows, self.distance_kind, self._rows.shape[1]
        queries = queries.astype(self._working, copy=False)
        if len(queries) < _FEWEST_QUERIES_FOR_PRODUCT or kind not in (SQUARED_L2, NEGATIVE_DOT):

            def directly(first: int, end: int, first_row: int, end_row: int, into: Collector) -> None:
                if kind == SQUARED_L2 and width >= 8 and not len(allowed):
                    _scan_by_fours(rows, first_row, end_row, queries[first:end], *into)
                else:
                    _scan_directly(rows, first_row, end_row, kind, queries[first:end], allowed, *into)

            scan(directly, found, len(rows), _SECONDS_A_TERM * (width + 64))
            return
        centre, error = self._centre, rounding_error(width)
        panels_of = lru_cache(1)(lambda first, end: make_panels(queries[first:end], centre))

        def by_product(first: int, end: int, first_row: int, end_row: int, into: Collector) -> None:
            batch, (panels, squares, units) = queries[first:end], panels_of(first, end)
            _scan_by_product(
                rows, first_row, end_row, kind, batch, panels, squares, units, centre, error, allowed, *into
            )

        scan(by_product, found, len(rows), _SECONDS_A_PRODUCT * (width + 16))


@kernel
def measure_pairs(kind: int, queries: Anyx2, rows: Anyx2, distances: Out[F64x1]) -> None:
    """From each query to the row of the same number, or from a single query to every row."""
    for row in range(len(rows)):
        distances[row] = distance(kind, queries, row % len(queries), rows, row)


@kernel
def _scan_directly(
    stored: Anyx2, first_row: int, end_row: int, kind: int, queries: Anyx2, allowed: Flags,
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> None:  # fmt: skip
    found = distances, rows, counts, bounds, by_radius
    tile = max(_DIRECT_TILE_BYTES // (stored.shape[1] * stored.itemsize), 1)
    ahead = tile // 8 + 1
    for tile_row in range(first_row, end_row, tile):
        for query in range(len(queries)):
            seen = 0
            for row in range(tile_row, min(tile_row + tile, end_row)):
                if len(allowed) == 0 or allowed[row]:
                    seen += 1
                    if query == 0 and len(allowed) == 0:
                        prefetch_row(stored, row + ahead)
                    apart = distance(kind, queries, query, stored, row)
                    if apart <= bounds[query]:
                        offer(found, query, apart, row)
            compared[query] += seen


@inline
def _add_squares(sums: simd.Vector, query: simd.Vector, stored: Array, at: int, like: Array) -> simd.Vector:
    difference = query - simd.convert(simd.load(stored, at, 8), like.dtype)
    return sums + difference * difference


@kernel
def _scan_by_fours(
    stored: Anyx2, first_row: int, end_row: int, queries: Anyx2,
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> None:  # fmt: skip
    """Rough squared distances rule most rows out. Four streams of rows draw more from memory than one."""
    found = distances, rows, counts, bounds, by_radius
    width, quarter = stored.shape[1], (end_row - first_row + 3) // 4
    last, margin = (end_row - 1) * width, 1 - 1e-7 * (width + 16)
    for row in range(first_row, first_row + quarter):
        start, apart = row * width, quarter * width
        # A stream that has run out of rows reads the last one again.
        second, third, fourth = (
            min(start + apart, last),
            min(start + 2 * apart, last),
            min(start + 3 * apart, last),
        )
        for query in range(len(queries)):
            a = b = c = d = simd.splat(queries.dtype.type(0), 8)
            for axis in range(0, width - 7, 8):  # Leaving out the last few axes only lowers the sums.
                mine = simd.load(queries, query * width + axis, 8)
                a = _add_squares(a, mine, stored, start + axis, queries)
                b = _add_squares(b, mine, stored, second + axis, queries)
                c = _add_squares(c, mine, stored, third + axis, queries)
                d = _add_squares(d, mine, stored, fourth + axis, queries)
            rough = simd.total(a), simd.total(b), simd.total(c), simd.total(d)
            if margin * min(rough) <= bounds[query]:
                for stream in range(4):
                    near = row + stream * quarter
                    if margin * rough[stream] <= bounds[query] and near < end_row:
                        offer(found, query, squared_l2(queries, query, stored, near), near)
    for query in range(len(queries)):
        compared[query] += end_row - first_row


@inline
def _limit(bound: float, own_term: float) -> float:
    """What a row's share of the lower bound must not exceed, rounded up past float32's error."""
    return bound - own_term + 1e-5 * (abs(bound) + own_term) + 1e-36


@kernel
def _scan_by_product(
    stored: Anyx2, first_row: int, end_row: int, kind: int, queries: Anyx2,
    panels: I16x3, query_squares: F32x1, query_units: F32x1, centre: Anyx1, error: float, allowed: Flags,
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> None:  # fmt: skip
    found = distances, rows, counts, bounds, by_radius
    width = 2 * panels.shape[1]
    tile = min(max(_PRODUCT_TILE_BYTES // (8 * width), 1), 256) * 4
    tile_rows, numbers = np.zeros((tile, width), np.int16), np.empty(tile, np.int64)
    squares, units = np.empty(tile, np.float32), np.zeros(tile, np.float32)
    square_weight, dot_weight = (1 - 1e-5, 2.0) if kind == SQUARED_L2 else (0.0, 1.0)
    limits = np.full(len(query_squares), -np.inf, np.float32)
    for query in range(len(queries)):
        limits[query] = _limit(bounds[query], square_weight * query_squares[query])
    slack = simd.splat(np.float32(error), PANEL)
    next_row = first_row
    while next_row < end_row:
        filled = 0
        while filled < tile and next_row < end_row:
            if len(allowed) == 0 or allowed[next_row]:
                square, unit = quantise(stored, next_row, centre, tile_rows, filled * width)
                squares[filled], units[filled], numbers[filled] = (
                    square_weight * square,
                    dot_weight * unit,
                    next_row,
                )
                filled += 1
            next_row += 1
        compared += filled
        for panel in range(len(panels)):
            lane_units = simd.load(query_units, panel * PANEL, PANEL)
            for first in range(0, filled, 4):
                at = first
                for dots in four_dots(panels, panel, tile_rows, first):
                    own_unit, own_square = (
                        simd.load_as(units, at, np.float32),
                        simd.load_as(squares, at, np.float32),
                    )
                    largest_dots = (dots + slack) * lane_units * simd.splat(own_unit, PANEL)
                    lowest = simd.splat(own_square, PANEL) - largest_dots
                    hits = simd.lanes_at_most(lowest, simd.load(limits, panel * PANEL, PANEL))
                    while hits and at < filled:
                        query = panel * PANEL + simd.lowest_bit(hits)
                        hits = simd.without_lowest_bit(hits)
                        offer(found, query, distance(kind, queries, query, stored, numbers[at]), numbers[at])
                        limits[query] = _limit(bounds[query], square_weight * query_squares[query])
                    at += 1
