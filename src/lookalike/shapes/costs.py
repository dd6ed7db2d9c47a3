"""What pairing each point of one shape with each point of another would gain.

Contexts are compared by their squared Hellinger distance, not by χ². The two stay within a factor of two of
each other, but on the histograms' roots the first is a matrix product, which bytes make quick and exact.
"""

import numpy as np

from lookalike.base.types import Array, Floats, Ints
from lookalike.kernels.arrays import I16x2, I16x3, Out
from lookalike.kernels.compile import inline, kernel
from lookalike.kernels.simd import Vector, load, maximum, pair_dot8, reinterpret, splat, store

LANES = 32  # A shape's number of points is a multiple of this.
MOST_POINTS = 256  # With gains below 256, their sum over a shape then fits 16 bits.

_SCALE, _SHIFT = 120, 6
UNIT = 2 * _SCALE**2 >> _SHIFT
"""The cost of pairing two histograms that have no bin in common."""
CEILING = 120
"""The cost of leaving two points unpaired, a little over a quarter of `UNIT`."""


def encode(features: Floats) -> Array:
    """Points × features from 0 to 1, as pairs of bytes × points."""
    codes = (features * np.float32(_SCALE) + np.float32(0.5)).astype(np.uint8, order="C")
    return np.ascontiguousarray(codes.view(np.int16).T)


def pairing_gains(queries: Array, candidates: Array) -> Array:
    """Candidates × query points × candidate points: how far each cost stays below `CEILING`, at least 0.

    There is one encoded query, or one for each candidate.
    """
    count, _, points = candidates.shape
    gains = np.empty((count, points, points), np.int16)
    _gains(queries, np.ascontiguousarray(candidates), np.empty((2, points), np.int16), gains)
    return gains


def gains_of(gains: Array, partners: Ints) -> Array:
    """Candidates × query points: what each point gains with its partner."""
    return np.take_along_axis(gains, partners[..., None], axis=2)[..., 0]


@inline
def _dot(left: Vector, right: Vector) -> Vector:
    return pair_dot8(reinterpret(left, np.uint8), reinterpret(right, np.int8))


@inline
def _square_lengths(codes: I16x3, shape: int, lengths: Out[I16x2], row: int) -> None:
    pairs, points = codes.shape[1:]
    for first in range(0, points, LANES):
        sums = splat(np.int16(0), LANES)
        for pair in range(pairs):
            column = load(codes, (shape * pairs + pair) * points + first, LANES)
            sums += _dot(column, column)
        store(lengths, row * points + first, sums)


@inline
def _gain(products: Vector, own: int, theirs: Vector) -> Vector:
    # Sums may wrap on the way; the squared distance itself fits 16 bits without a sign.
    cost = (splat(own, LANES) + theirs - products - products) >> splat(np.int16(_SHIFT), LANES)
    return maximum(splat(np.int16(CEILING), LANES) - cost, splat(np.int16(0), LANES))


@kernel
def _gains(queries: I16x3, candidates: I16x3, lengths: Out[I16x2], gains: Out[I16x3]) -> None:
    count, pairs, points = candidates.shape
    for shape in range(count):
        query = min(shape, len(queries) - 1)
        if query == shape:
            _square_lengths(queries, query, lengths, 0)
        _square_lengths(candidates, shape, lengths, 1)
        for first in range(0, points, LANES):
            theirs = load(lengths, points + first, LANES)
            for row in range(0, points, 4):
                a = b = c = d = splat(np.int16(0), LANES)
                for pair in range(pairs):
                    column = load(candidates, (shape * pairs + pair) * points + first, LANES)
                    a += _dot(splat(queries[query, pair, row], LANES), column)
                    b += _dot(splat(queries[query, pair, row + 1], LANES), column)
                    c += _dot(splat(queries[query, pair, row + 2], LANES), column)
                    d += _dot(splat(queries[query, pair, row + 3], LANES), column)
                at = (shape * points + row) * points + first
                store(gains, at, _gain(a, lengths[0, row], theirs))
                store(gains, at + points, _gain(b, lengths[0, row + 1], theirs))
                store(gains, at + 2 * points, _gain(c, lengths[0, row + 2], theirs))
                store(gains, at + 3 * points, _gain(d, lengths[0, row + 3], theirs))
