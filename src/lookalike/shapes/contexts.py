"""Shape contexts (Belongie, Malik and Puzicha): where the rest of a shape lies, seen from a point on it.

A context is a histogram over the logarithm of distance and over direction. Each point is shared among the
four nearest bins, so that a context changes smoothly with the shape.
"""

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.types import Array, Floats
from lookalike.kernels.arrays import F32x1, F32x2, F32x3, I32x2, Out, round_up
from lookalike.kernels.compile import inline, kernel
from lookalike.kernels.simd import (
    Vector,
    convert,
    load,
    maximum,
    minimum,
    reinterpret,
    splat,
    store,
    where_at_most,
)

RADII, DIRECTIONS = 5, 12
BINS = RADII * DIRECTIONS

_NEAREST, _FARTHEST = 0.125, 2.0  # The centres of the first and last ring of bins, in mean distances.
_PER_OCTAVE = (RADII - 1) / np.log2(_FARTHEST / _NEAREST)
_LANES = 8


def shape_contexts(points: Array, tangents: Array | None = None, *, others: Array | None = None) -> Floats:
    """A histogram of 5 distances × 12 directions for each of n × 2 points: n × 60, each row summing to 1.

    Distances count in units of the mean distance. With unit `tangents`, directions are measured from them,
    which makes the contexts invariant to rotation. What is counted is `others`, by default the points.
    """
    sets = [np.asarray(p, np.float32) for p in (points, points if others is None else others)]
    if not all(p.shape[1:] == (2,) and len(p) > 1 and np.isfinite(p).all() for p in sets):
        raise InputError("shape contexts need two or more finite (x, y) points")
    if tangents is not None and (np.shape(tangents) != sets[0].shape or not np.isfinite(tangents).all()):
        raise InputError("shape contexts need one finite tangent for each point")
    return histograms(offsets_between(*sets), tangents)


def offsets_between(points: Floats, others: Floats) -> Floats:
    """2 × others × points: the x and the y of the way from each point to each other."""
    offsets = np.repeat(others.T[..., None], len(points), axis=2)
    offsets -= points.T.copy()[:, None]
    return offsets


def histograms(offsets: Floats, tangents: Array | None) -> Floats:
    """The contexts that the offsets from each point make."""
    _, others, count = offsets.shape
    frames = np.zeros((2, round_up(count, _LANES)), np.float32)
    if tangents is None:
        frames[0] = 1
    else:
        frames[:, :count] = np.transpose(tangents)
    if count % _LANES:
        offsets = np.pad(offsets, [(0, 0), (0, 0), (0, -count % _LANES)])
    found = np.empty((count, BINS), np.float32)
    cells, shares = np.empty((others, _LANES), np.int32), np.empty((others, 4 * _LANES), np.float32)
    _count(offsets, frames, cells, shares, np.empty(_LANES * _ROOM, np.float32), found)
    return found


# While counting there is a spare ring, and a spare direction that stands for the first.
_ROW = DIRECTIONS + 1
_ROOM = (RADII + 1) * _ROW


@inline
def _all(value: float) -> Vector:
    return splat(np.float32(value), _LANES)


@inline
def _direction(x: Vector, y: Vector) -> Vector:
    """The angle of (x, y) in turns, from 0 to 1, to within a third of a degree."""
    zero = _all(0)
    wide, high = maximum(x, zero - x), maximum(y, zero - y)
    slope = (high - wide) / (high + wide + _all(1e-20))
    angle = _all(0.125) + slope * (_all(0.1547) - _all(0.0297) * slope * slope)
    angle += where_at_most(x, zero, _all(0.5) - angle - angle)
    return angle + where_at_most(y, zero, _all(1) - angle - angle)


@inline
def _octaves(square: Vector) -> Vector:
    """The binary logarithm of a square's root, to within 0.05: a float's bits are nearly its logarithm."""
    return convert(reinterpret(square, np.int32), np.float32) * _all(2.0**-24) - _all(63.5)


@inline
def _bin(place: Vector, last: float) -> tuple[Vector, Vector]:
    """The bin below a place, and the share of the bin above."""
    place = minimum(maximum(place, _all(0)), _all(last))
    below = convert(convert(place - _all(0.49999), np.int32), np.float32)
    return below, maximum(place - below, _all(0))


@kernel
def _count(
    offsets: F32x3, frames: F32x2, cells: Out[I32x2], shares: Out[F32x2], room: Out[F32x1], found: Out[F32x2]
) -> None:
    others, width = offsets.shape[1:]
    length = np.float32(0)
    for other in range(others):
        for point in range(width):
            across, down = offsets[0, other, point], offsets[1, other, point]
            length += np.sqrt(across * across + down * down)
    scale = _all(others * len(found) / (length * _NEAREST + 1e-30))
    for first in range(0, width, _LANES):
        cos, sin = load(frames, first, _LANES) * scale, load(frames, width + first, _LANES) * scale
        for other in range(others):
            dx = load(offsets, other * width + first, _LANES)
            dy = load(offsets, (others + other) * width + first, _LANES)
            x, y = dx * cos + dy * sin, dy * cos - dx * sin
            square = x * x + y * y
            ring, outward = _bin(_octaves(square) * _all(_PER_OCTAVE), RADII - 1)
            sector, onward = _bin(_direction(x, y) * _all(DIRECTIONS), DIRECTIONS - 1e-3)
            # The direction of a very near point means little, and that of the point itself nothing.
            weight = minimum(square * _all(16), _all(1))
            outward *= weight
            inward, backward = weight - outward, _all(1) - onward
            store(cells, other * _LANES, convert(ring * _all(_ROW) + sector, np.int32))
            store(shares, 4 * other * _LANES, inward * backward)
            store(shares, (4 * other + 1) * _LANES, inward * onward)
            store(shares, (4 * other + 2) * _LANES, outward * backward)
            store(shares, (4 * other + 3) * _LANES, outward * onward)
        for cell in range(len(room)):
            room[cell] = 0
        for other in range(others):
            for lane in range(_LANES):
                at = np.uint32(lane * _ROOM + cells[other, lane])
                room[at] += shares[other, lane]
                room[at + np.uint32(1)] += shares[other, _LANES + lane]
                room[at + np.uint32(_ROW)] += shares[other, 2 * _LANES + lane]
                room[at + np.uint32(_ROW + 1)] += shares[other, 3 * _LANES + lane]
        for lane in range(min(_LANES, len(found) - first)):
            mass = np.float32(1e-20)
            for cell in range(_ROOM):
                mass += room[np.uint32(lane * _ROOM + cell)]
            for radius in range(RADII):
                row = lane * _ROOM + radius * _ROW
                room[row] += room[row + DIRECTIONS]
                for step in range(DIRECTIONS):
                    found[first + lane, radius * DIRECTIONS + step] = room[np.uint32(row + step)] / mass
