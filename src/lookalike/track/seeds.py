"""Small groups of neighbouring matches that one affine map explains.

When few matches are right, four drawn at random are almost never all right. But right matches are neighbours
in both images and agree on scale, which wrong ones seldom are. So each match is tried with its neighbours.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lookalike.base.types import Array, Doubles, Ints
from lookalike.kernels import simd
from lookalike.kernels.arrays import F32x2, F64x2, I64x1, I64x2, Out, round_up
from lookalike.kernels.compile import inline, kernel

_RADIUS, _APART, _TOLERANCE = 80.0, 5.0, 3.0  # In pixels of the level at which the leading match was found
_NEIGHBOURS, _PARTNERS = 20, 8
_FEWEST = 4
_MOST_STRETCH = 5.0


class Seed(NamedTuple):
    leader: int
    affine: Doubles  # 3 × 3, from the object's view to the frame


def find_seeds(matches: Doubles, leaders: Ints) -> Iterator[Seed]:
    """Groups around the `leaders`, the largest first, leaving out those that mostly repeat an earlier one.

    Matches come surest first. Each has x, y and scale in a view, the same in the frame, and the view.
    """
    groups = np.full((len(leaders), _NEIGHBOURS + 1), -1)
    places = np.full((4, round_up(len(matches), 16)), 1e9, np.float32)
    places[:, : len(matches)] = matches.T[[0, 1, 3, 4]]
    near, offsets = np.empty(len(matches), np.int64), np.empty((_NEIGHBOURS, 4))
    _gather(matches, places, leaders, near, offsets, groups)
    sizes, used = (groups >= 0).sum(axis=1), np.zeros(len(matches), bool)
    for row in np.argsort(-sizes, kind="stable")[: (sizes >= _FEWEST).sum()]:
        members = groups[row, groups[row] >= 0]
        if 2 * used[members].sum() <= len(members):
            used[members] = True
            old = np.column_stack([matches[members, :2], np.ones(len(members))])
            affine = np.linalg.solve(old.T @ old, old.T @ matches[members, 3:5]).T
            yield Seed(int(leaders[row]), np.vstack([affine, [0, 0, 1]]))


@inline
def _within_radius(places: Array, lead: Array, near: Array) -> int:
    """List the matches that are near the leader in both images, sixteen at a time."""
    count, width, radius = 0, places.shape[1], simd.splat(np.float32(_RADIUS**2), 16)
    old, new = simd.splat(np.float32(lead[2] ** -2), 16), simd.splat(np.float32(lead[5] ** -2), 16)
    for start in range(0, width, 16):
        x = simd.load(places, start, 16) - simd.splat(np.float32(lead[0]), 16)
        y = simd.load(places, width + start, 16) - simd.splat(np.float32(lead[1]), 16)
        u = simd.load(places, 2 * width + start, 16) - simd.splat(np.float32(lead[3]), 16)
        v = simd.load(places, 3 * width + start, 16) - simd.splat(np.float32(lead[4]), 16)
        hits = simd.lanes_at_most(simd.maximum((x * x + y * y) * old, (u * u + v * v) * new), radius)
        while hits:
            near[count], hits = start + simd.lowest_bit(hits), simd.without_lowest_bit(hits)
            count += 1
    return count


@kernel
def _gather(
    matches: F64x2, places: F32x2, leaders: I64x1, near: Out[I64x1], offsets: Out[F64x2], groups: Out[I64x2]
) -> None:
    for row in range(len(leaders)):
        lead, count = matches[leaders[row]], 0
        old, new = 1 / lead[2], 1 / lead[5]
        for candidate in range(_within_radius(places, lead, near)):
            other = near[candidate]
            larger, smaller = matches[other, 5] * new, matches[other, 2] * old
            if not 0.45 * smaller < larger < 2.2 * smaller or matches[other, 6] != lead[6]:
                continue
            x, y = (matches[other, 0] - lead[0]) * old, (matches[other, 1] - lead[1]) * old
            u, v = (matches[other, 3] - lead[3]) * new, (matches[other, 4] - lead[4]) * new
            gap = min(abs(x) + abs(y), abs(u) + abs(v))
            for at in range(count):  # A blob that is found at two levels counts once.
                gap = min(gap, abs(offsets[at, 0] - x) + abs(offsets[at, 1] - y))
            if gap > _APART:
                near[count], offsets[count, 0], offsets[count, 1] = other, x, y
                offsets[count, 2], offsets[count, 3] = u, v
                count += 1
                if count == _NEIGHBOURS:
                    break
        most, chosen = 0, 0
        for i in range(min(count, _PARTNERS)):
            for j in range(i):
                p, q = offsets[i], offsets[j]
                area = p[0] * q[1] - p[1] * q[0]
                if abs(area) < 4 * _APART**2:
                    continue
                a, b = (p[2] * q[1] - q[2] * p[1]) / area, (q[2] * p[0] - p[2] * q[0]) / area
                c, d = (p[3] * q[1] - q[3] * p[1]) / area, (q[3] * p[0] - p[3] * q[0]) / area
                size = a * d - b * c
                if not 0.3 < size < 3.3 or a * a + b * b + c * c + d * d > _MOST_STRETCH * size:
                    continue
                agreeing, members = 0, 0
                for at in range(count):
                    x, y = offsets[at, 0], offsets[at, 1]
                    error = (a * x + b * y - offsets[at, 2]) ** 2 + (c * x + d * y - offsets[at, 3]) ** 2
                    if error < _TOLERANCE**2 + 0.002 * (x * x + y * y):  # Perspective bends the map.
                        agreeing, members = agreeing + 1, members | 1 << at
                if agreeing > most:
                    most, chosen = agreeing, members
        groups[row, _NEIGHBOURS] = leaders[row]
        for at in range(count):
            if chosen >> at & 1:
                groups[row, at] = near[at]
