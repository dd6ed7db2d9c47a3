"""Multi-scale edge-direction histograms, as in Shakhnarovich, Viola and Darrell's pose estimation."""

import numpy as np

from lookalike.base.types import Array, Bytes, Floats
from lookalike.features.feature import Feature, grey_square
from lookalike.kernels import simd
from lookalike.kernels.arrays import F32x1, F32x2, F32x3, Out
from lookalike.kernels.compile import inline, kernel

_SIDE, _CELL, _DIRECTIONS = 128, 4, 8
_CELLS = _SIDE // _CELL
_WINDOWS = ((2, 1), (4, 2), (8, 2), (16, 2))  # Side and stride, in cells. Each side doubles the last.
_FAINT = 0.02  # A mean gradient below this is mostly noise, and is not scaled up to a full histogram.
_BINS = np.arange(_DIRECTIONS, dtype=np.float32)
# arctan(t) / t as a polynomial in t², in bins, for t from 0 to 1. Unlike arctan2, it vectorises.
_NODES = (np.polynomial.chebyshev.chebpts1(9) + 1) / 2
_ARCTAN = tuple(np.polyfit(_NODES, np.arctan(_NODES**0.5) / _NODES**0.5 * _DIRECTIONS / np.pi, 8).astype("f"))

LENGTH = _DIRECTIONS * sum(((_CELLS - window) // stride + 1) ** 2 for window, stride in _WINDOWS)


class Edges(Feature):
    """11,488 numbers from 0 to 1: 8 directions in overlapping windows of 4 sizes. They keep the layout."""

    name = "edges"
    metric = "l1"
    side = 192

    def describe(self, pixels: Bytes) -> Floats:
        padded = np.empty((_SIDE + 2, _SIDE + 2), np.float32)
        padded[1:-1, 1:-1] = grey_square(pixels, _SIDE)
        padded[0], padded[-1] = padded[1], padded[-2]
        padded[:, 0], padded[:, -1] = padded[:, 1], padded[:, -2]
        cells, vector = np.zeros((_CELLS, _CELLS, _DIRECTIONS), np.float32), np.empty(LENGTH, np.float32)
        _cell_histograms(padded, _BINS, np.empty(_SIDE, np.float32), np.empty(_SIDE, np.float32), cells)
        _window_histograms(cells, vector)
        return np.sqrt(vector, out=vector)


@inline
def _gradients(image: Array, y: int, strengths: Array, directions: Array) -> None:
    """Sobel's, along a row. Directions count bins from 0 to 8: dark-to-light and light-to-dark are alike."""
    above, row, below = image[y], image[y + 1], image[y + 2]
    two, quarter, half_turn = np.float32(2), np.float32(0.25), np.float32(_DIRECTIONS)
    for x in range(_SIDE):
        dx = (above[x + 2] - above[x]) + two * (row[x + 2] - row[x]) + (below[x + 2] - below[x])
        dy = (below[x] - above[x]) + two * (below[x + 1] - above[x + 1]) + (below[x + 2] - above[x + 2])
        ratio, series = min(abs(dx), abs(dy)) / max(abs(dx), abs(dy), np.float32(1e-30)), np.float32(0)
        for coefficient in _ARCTAN:
            series = series * (ratio * ratio) + coefficient
        angle = series * ratio if abs(dy) <= abs(dx) else half_turn / two - series * ratio
        directions[x] = half_turn - angle if dx * dy < 0 else angle
        strengths[x] = quarter * np.sqrt(dx * dx + dy * dy)


@kernel
def _cell_histograms(
    padded: F32x2, bins: F32x1, strengths: Out[F32x1], directions: Out[F32x1], cells: Out[F32x3]
) -> None:
    """Share each pixel's strength between its two nearest directions."""
    centres, zero = simd.load(bins, 0, _DIRECTIONS), simd.splat(np.float32(0), _DIRECTIONS)
    one, last = simd.splat(np.float32(1), _DIRECTIONS), simd.splat(np.float32(_DIRECTIONS - 1), _DIRECTIONS)
    for y in range(_SIDE):
        _gradients(padded, y, strengths, directions)
        for cell in range(_CELLS):
            at = (y // _CELL * _CELLS + cell) * _DIRECTIONS
            sums = simd.load(cells, at, _DIRECTIONS)
            for x in range(cell * _CELL, (cell + 1) * _CELL):
                gap = simd.splat(directions[x], _DIRECTIONS) - centres
                share = simd.maximum(one - simd.maximum(gap, zero - gap), gap - last)  # Bin 0 is also bin 8.
                sums += simd.maximum(share, zero) * simd.splat(strengths[x], _DIRECTIONS)
            simd.store(cells, at, sums)


@kernel
def _window_histograms(sums: Out[F32x3], vector: Out[F32x1]) -> None:
    """A window is four of the size before, so `sums` grows in place from cells to the largest windows."""
    filled = 0
    for window, stride in _WINDOWS:
        across, down = window // 2 * _DIRECTIONS, window // 2 * _DIRECTIONS * _CELLS
        faint = np.float32(_FAINT * (window * _CELL) ** 2)
        for y in range(0, _CELLS - window + 1, stride):
            for x in range(0, _CELLS - window + 1, stride):
                at = (y * _CELLS + x) * _DIRECTIONS
                total = simd.load(sums, at, _DIRECTIONS)
                for step in (across, down, across + down):
                    total += simd.load(sums, at + step, _DIRECTIONS)
                simd.store(sums, at, total)
                simd.store(vector, filled, total / simd.splat(simd.total(total) + faint, _DIRECTIONS))
                filled += _DIRECTIONS
