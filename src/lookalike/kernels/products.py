"""Matrix products in 16-bit integers, which x86 multiplies twice as fast as float32.

Each vector is scaled to the length `LENGTH` and rounded, so no sum can overflow 32 bits, and a dot product
is off by at most `rounding_error(width)`. One side of a product is laid out in panels of `PANEL` vectors, two
dimensions at a time; the other side stays in rows.
"""

import math

import numpy as np

from lookalike.base.types import Array
from lookalike.kernels import simd
from lookalike.kernels.arrays import Anyx1, Anyx2, F32x1, I16x3, Out, aligned_zeros, round_up
from lookalike.kernels.compile import inline, kernel, subroutine
from lookalike.kernels.simd import Vector

LENGTH = 32000.0
PANEL = max(simd.REGISTER_BYTES // 2, 16)
_PANEL_PAIR = 2 * PANEL


def rounding_error(width: int) -> float:
    """By Cauchy–Schwarz, with room for the float32 arithmetic on either side of the product."""
    return LENGTH * math.sqrt(width) + width / 4 + 1e-4 * LENGTH**2


@subroutine
def quantise(rows: Array, row: int, centre: Array, into: Array, start: int) -> tuple[float, float]:
    """Write `rows[row] - centre` as int16 from `start` on. Returns its squared length and a unit's worth."""
    width, real = rows.shape[1], centre.dtype
    first, whole = row * width, width - width % 32
    squares = simd.splat(real.type(0), 32)
    for at in range(0, whole, 32):
        offset = simd.convert(simd.load(rows, first + at, 32), real) - simd.load(centre, at, 32)
        squares += offset * offset
    squared = float(simd.total(squares))
    for at in range(whole, width):
        squared += (rows[row, at] - centre[at]) ** 2
    unit = max(math.sqrt(squared), 1e-15) / LENGTH  # Shorter vectors would have underflowed above.
    gain = real.type(1 / unit)
    for at in range(0, whole, 32):
        offset = simd.convert(simd.load(rows, first + at, 32), real) - simd.load(centre, at, 32)
        simd.store(
            into, start + at, simd.convert(simd.convert(offset * simd.splat(gain, 32), np.int32), np.int16)
        )
    for at in range(whole, width):
        simd.store(into, start + at, simd.splat(np.int16(np.rint((rows[row, at] - centre[at]) * gain)), 1))
    return squared, unit


def make_panels(vectors: Array, centre: Array) -> tuple[Array, Array, Array]:
    """Vectors less the centre as panels, with the squared length and the unit of each, padded with zeros."""
    padded = round_up(len(vectors), PANEL)
    panels = aligned_zeros((padded // PANEL, -(-vectors.shape[1] // 2), _PANEL_PAIR), np.int16)
    squares, units = np.zeros((2, padded), np.float32)
    _fill_panels(vectors, centre, panels, squares, units)
    return panels, squares, units


@kernel
def _fill_panels(
    vectors: Anyx2, centre: Anyx1, panels: Out[I16x3], squares: Out[F32x1], units: Out[F32x1]
) -> None:
    pairs = panels.shape[1]
    row = np.zeros(2 * pairs, np.int16)
    for vector in range(len(vectors)):
        squares[vector], units[vector] = quantise(vectors, vector, centre, row, 0)
        start = vector // PANEL * pairs * _PANEL_PAIR + 2 * (vector % PANEL)
        for pair in range(pairs):
            simd.store(panels, start + pair * _PANEL_PAIR, simd.load(row, 2 * pair, 2))


@inline
def _products(panel: Vector, rows: Array, at: int) -> Vector:
    return simd.pair_dot16(
        panel, simd.reinterpret(simd.splat(simd.load_as(rows, at, np.int32), PANEL), np.int16)
    )


@inline
def four_dots(panels: Array, panel: int, rows: Array, row: int) -> tuple[Vector, Vector, Vector, Vector]:
    """The products of a panel with four successive rows, each as a vector of float32."""
    pairs, width = panels.shape[1], rows.shape[1]
    a = b = c = d = simd.splat(np.int32(0), PANEL)
    for pair in range(pairs):
        lanes = simd.load(panels, (panel * pairs + pair) * _PANEL_PAIR, _PANEL_PAIR)
        at = row * width + 2 * pair
        a += _products(lanes, rows, at)
        b += _products(lanes, rows, at + width)
        c += _products(lanes, rows, at + 2 * width)
        d += _products(lanes, rows, at + 3 * width)
    real = np.float32
    return simd.convert(a, real), simd.convert(b, real), simd.convert(c, real), simd.convert(d, real)


@inline
def _one_dot(panels: Array, panel: int, rows: Array, row: int) -> Vector:
    pairs, start = panels.shape[1], row * rows.shape[1]
    first, fours = panel * pairs * _PANEL_PAIR, pairs - pairs % 4
    a = b = c = d = simd.splat(np.int32(0), PANEL)  # With one sum, each step would wait for the last.
    for pair in range(0, fours, 4):
        lanes, at = first + pair * _PANEL_PAIR, start + 2 * pair
        a += _products(simd.load(panels, lanes, _PANEL_PAIR), rows, at)
        b += _products(simd.load(panels, lanes + _PANEL_PAIR, _PANEL_PAIR), rows, at + 2)
        c += _products(simd.load(panels, lanes + 2 * _PANEL_PAIR, _PANEL_PAIR), rows, at + 4)
        d += _products(simd.load(panels, lanes + 3 * _PANEL_PAIR, _PANEL_PAIR), rows, at + 6)
    for pair in range(fours, pairs):
        a += _products(simd.load(panels, first + pair * _PANEL_PAIR, _PANEL_PAIR), rows, start + 2 * pair)
    return simd.convert(a + b + (c + d), np.float32)


@subroutine
def multiply(panels: Array, rows: Array, count: int, dots: Array) -> None:
    """Fill `dots[row, vector]` for the first `count` rows and every vector of the panels."""
    width, fours = dots.shape[1], count - count % 4
    for panel in range(len(panels)):
        for row in range(0, fours, 4):
            at = row * width + panel * PANEL
            for lanes in four_dots(panels, panel, rows, row):
                simd.store(dots, at, lanes)
                at += width
        for row in range(fours, count):
            simd.store(dots, row * width + panel * PANEL, _one_dot(panels, panel, rows, row))
