"""Cutting the short vectors into cells, and choosing the cells that a query visits.

A query whose nearest centre lies at a squared distance d visits those out to d × (1 + gap), with the gap set
so that gap × √(rows in those cells) equals the effort. So a query that lies between many cells visits more of
them, and one in a dense region fewer. For equal recall that scans fewer rows than a fixed number of cells.
"""

import math
from typing import Self

import numpy as np

from lookalike.base.threads import map_spans
from lookalike.base.types import Array, Floats
from lookalike.kernels import simd
from lookalike.kernels.arrays import F32x1, F32x2, F64x2, I16x3, I32x1, Out
from lookalike.kernels.compile import inline, kernel, subroutine
from lookalike.kernels.products import make_panels, multiply, quantise

_ITERATIONS = 8
_TILE = 16
_LANES = 16  # Arrays over cells are padded to whole panels, which hold a multiple of this.


class Centres:
    def __init__(self, points: Floats) -> None:
        self.points = points
        self._origin = np.zeros(points.shape[1], np.float32)
        self._panels, self._squares, self._units = make_panels(points, self._origin)
        self._squares[len(points) :] = np.inf

    def __len__(self) -> int:
        return len(self.points)

    @classmethod
    def fit(cls, sample: Floats, count: int, rng: np.random.Generator) -> Self:
        """Lloyd's k-means. Its integer products make it quick, and the same at any number of threads."""
        centres = cls(sample[rng.choice(len(sample), count, replace=False)])
        for _ in range(_ITERATIONS):
            cells = centres.nearest(sample)
            sizes = np.bincount(cells, minlength=count)
            sums = np.zeros(centres.points.shape)
            _add_by_cell(sample, cells, sums)
            points = (sums / sizes.clip(1)[:, None]).astype(np.float32)
            # A centre with next to no points starts again at a random one, most likely in a crowded cell.
            lonely = sizes < 3
            points[lonely] = sample[rng.integers(len(sample), size=lonely.sum())]
            centres = cls(points)
        return centres

    def nearest(self, short: Floats) -> Array:
        cells = np.empty(len(short), np.int32)
        arrays = self._origin, self._panels, self._squares, self._units
        map_spans(
            lambda start, stop: _assign(short[start:stop], *arrays, cells[start:stop]), len(short), 4096
        )
        return cells

    def weights(self, sizes: Array) -> Floats:
        """The cells' numbers of rows, as `visits` takes them."""
        return np.pad(sizes, (0, len(self._squares) - len(sizes))).astype(np.float32)

    def visits(self, short: Floats, weights: Floats, effort: float, fewest_rows: int) -> tuple[Array, Array]:
        """The cell and the query of each visit. Each query's nearest cell comes before its others.

        Otherwise the visits go cell by cell, so that a batch fetches a cell's codes from memory once.
        """
        return _visit(
            short, self._origin, self._panels, self._squares, self._units, weights, effort, fewest_rows
        )


@kernel
def _add_by_cell(points: F32x2, cells: I32x1, sums: Out[F64x2]) -> None:
    for row in range(len(points)):
        for axis in range(points.shape[1]):
            sums[cells[row], axis] += points[row, axis]


@subroutine
def _distances(
    short: Array, first: int, count: int, origin: Array, panels: Array, squares: Array, units: Array,
    whole: Array, own: Array, apart: Array,
) -> None:  # fmt: skip
    """Fill `apart` with the squared distances from `count` short vectors to every centre."""
    for at in range(count):
        own[at, 0], own[at, 1] = quantise(short, first + at, origin, whole, at * whole.shape[1])
    multiply(panels, whole, count, apart)
    for at in range(count):
        square, twice_unit = simd.splat(own[at, 0], _LANES), simd.splat(own[at, 1] + own[at, 1], _LANES)
        for cell in range(0, len(squares), _LANES):
            dots = simd.load(apart[at], cell, _LANES) * simd.load(units, cell, _LANES) * twice_unit
            simd.store(apart[at], cell, simd.load(squares, cell, _LANES) + square - dots)


@inline
def _nearest(apart: Array) -> int:
    lowest = simd.load(apart, 0, _LANES)
    for cell in range(_LANES, len(apart), _LANES):
        lowest = simd.minimum(lowest, simd.load(apart, cell, _LANES))
    lowest = simd.splat(simd.least(lowest), _LANES)
    for cell in range(0, len(apart), _LANES):
        hits = simd.lanes_at_most(simd.load(apart, cell, _LANES), lowest)
        if hits:
            return int(cell + simd.lowest_bit(hits))
    return 0


@kernel
def _assign(
    short: F32x2, origin: F32x1, panels: I16x3, squares: F32x1, units: F32x1, cells: Out[I32x1]
) -> None:
    tile = min(len(short), _TILE)
    whole, own = np.empty((tile, short.shape[1]), np.int16), np.empty((tile, 2), np.float32)
    apart = np.empty((tile, len(squares)), np.float32)
    for first in range(0, len(short), _TILE):
        count = min(tile, len(short) - first)
        _distances(short, first, count, origin, panels, squares, units, whole, own, apart)
        for at in range(count):
            cells[first + at] = _nearest(apart[at])


@inline
def _rows_within(apart: Array, weights: Array, reach: float) -> float:
    limit, rows = simd.splat(np.float32(reach), _LANES), simd.splat(np.float32(0), _LANES)
    for cell in range(0, len(apart), _LANES):
        rows += simd.where_at_most(simd.load(apart, cell, _LANES), limit, simd.load(weights, cell, _LANES))
    return float(simd.total(rows))


@inline
def _reach(
    apart: Array, weights: Array, nearest: int, all_rows: float, effort: float, fewest_rows: int
) -> float:
    """The squared distance out to which a query visits cells."""
    closest = float(apart[nearest])
    scale = max(closest, 1e-30) * effort
    low, high = scale / math.sqrt(all_rows), scale / math.sqrt(weights[nearest])
    while high > 1.05 * low:
        # A trial gap and the gap that its rows would call for lie on opposite sides of the answer.
        gap = math.sqrt(low * high)
        other = scale / math.sqrt(_rows_within(apart, weights, closest + gap))
        low, high = max(low, min(gap, other)), min(high, max(gap, other))
    gap = max(low, 1e-30)
    while weights[nearest] < fewest_rows and _rows_within(apart, weights, closest + gap) < min(
        fewest_rows, all_rows
    ):
        gap = max(1.5 * gap, 0.01 * abs(closest))
        if gap > 1e37:
            break
    return min(closest + gap, 1e38)


@kernel
def _visit(
    short: F32x2, origin: F32x1, panels: I16x3, squares: F32x1, units: F32x1, weights: F32x1, effort: float,
    fewest_rows: int,
) -> tuple[Array, Array]:  # fmt: skip
    queries, cell_count, tile = len(short), len(squares), min(len(short), _TILE)
    whole, own = np.empty((tile, short.shape[1]), np.int16), np.empty((tile, 2), np.float32)
    apart, occupied = np.empty((tile, cell_count), np.float32), np.empty(cell_count, np.float32)
    all_rows = 0.0
    for cell in range(cell_count):
        occupied[cell] = squares[cell] if weights[cell] > 0 else np.inf
        all_rows += weights[cell]
    # A turn is a cell, plus the number of cells unless it is the query's nearest.
    turns, ends, count = np.empty(16 * queries + cell_count + 1, np.int32), np.empty(queries, np.int64), 0
    for first in range(0, queries, _TILE):
        _distances(
            short, first, min(tile, queries - first), origin, panels, occupied, units, whole, own, apart
        )
        for at in range(min(tile, queries - first)):
            if count + cell_count >= len(turns):
                turns = np.concatenate((turns, turns))
            row = apart[at]
            nearest = _nearest(row)
            if weights[nearest] > 0:  # Not so only if the distances overflowed.
                limit = simd.splat(
                    np.float32(_reach(row, weights, nearest, all_rows, effort, fewest_rows)), _LANES
                )
                turns[count], row[nearest] = nearest, np.inf
                count += 1
                for cell in range(0, cell_count, _LANES):
                    hits = simd.lanes_at_most(simd.load(row, cell, _LANES), limit)
                    while hits:
                        turns[count] = cell_count + cell + simd.lowest_bit(hits)
                        hits = simd.without_lowest_bit(hits)
                        count += 1
            ends[first + at] = count
    places = np.zeros(2 * cell_count + 1 if queries > 1 else 0, np.int32)
    if queries > 1:  # A counting sort. One query's turns are in order already.
        for at in range(count):
            places[turns[at] + 1] += 1
        for turn in range(2 * cell_count):
            places[turn + 1] += places[turn]
    cells, owners, start = np.empty(count, np.int32), np.empty(count, np.int32), 0
    for query in range(queries):
        for at in range(start, ends[query]):
            place, turn = at, turns[at]
            if queries > 1:
                place = places[turn]
                places[turn] += 1
            cells[place], owners[place] = turn - cell_count * (turn >= cell_count), query
        start = ends[query]
    return cells, owners
