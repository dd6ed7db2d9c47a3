"""Cutting the short vectors into cells by k-means."""

from typing import Self

import numpy as np

from lookalike.base.threads import map_spans
from lookalike.base.types import Array, Floats
from lookalike.kernels import simd
from lookalike.kernels.arrays import F32x1, F32x2, I16x3, I32x1, Out
from lookalike.kernels.compile import inline, kernel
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
        columns = np.ascontiguousarray(sample.T)
        for _ in range(_ITERATIONS):
            cells = centres.nearest(sample)
            sizes = np.bincount(cells, minlength=count)
            sums = np.column_stack([np.bincount(cells, column, count) for column in columns])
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


@kernel
def _assign(
    short: F32x2, origin: F32x1, panels: I16x3, squares: F32x1, units: F32x1, cells: Out[I32x1]
) -> None:
    whole, row_units = np.empty((_TILE, short.shape[1]), np.int16), np.empty(_TILE, np.float32)
    dots = np.empty((_TILE, len(squares)), np.float32)
    for first in range(0, len(short), _TILE):
        count = min(_TILE, len(short) - first)
        for at in range(count):
            row_units[at] = 2 * quantise(short, first + at, origin, whole, at * whole.shape[1])[1]
        multiply(panels, whole, count, dots)
        for at in range(count):
            row, unit = dots[at], simd.splat(row_units[at], _LANES)
            for cell in range(0, len(squares), _LANES):
                products = simd.load(row, cell, _LANES) * simd.load(units, cell, _LANES) * unit
                simd.store(row, cell, simd.load(squares, cell, _LANES) - products)
            cells[first + at] = place_of_lowest(row)


@inline
def place_of_lowest(values: Array) -> int:
    """The first, if several are. There must be a multiple of 16 values."""
    lowest = simd.load(values, 0, _LANES)
    for at in range(_LANES, len(values), _LANES):
        lowest = simd.minimum(lowest, simd.load(values, at, _LANES))
    lowest = simd.splat(simd.least(lowest), _LANES)
    for at in range(0, len(values), _LANES):
        hits = simd.lanes_at_most(simd.load(values, at, _LANES), lowest)
        if hits:
            return int(at + simd.lowest_bit(hits))
    return 0
