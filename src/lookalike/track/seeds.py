"""Small groups of neighbouring matches that one affine map explains.

When few matches are right, four drawn at random are almost never all right. But right matches are neighbours
in both images and agree on scale, which wrong ones seldom are. So each match is tried with its neighbours.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lookalike.base.types import Doubles, Ints
from lookalike.kernels.arrays import F64x2, I64x1, I64x2, Out
from lookalike.kernels.compile import kernel

_RADIUS, _APART, _TOLERANCE = 80.0, 5.0, 3.0  # In pixels of the level at which the leading match was found
_NEIGHBOURS, _PARTNERS = 24, 10
_FEWEST = 4
_MOST_STRETCH = 5.0


class Seed(NamedTuple):
    leader: int
    affine: Doubles  # 3 × 3, from the object's view to the frame


def find_seeds(matches: Doubles, leaders: Ints) -> Iterator[Seed]:
    """Groups around the `leaders`, the largest first, leaving out those that mostly repeat an earlier one.

    Matches come surest first. Each has x, y and scale in a view, the same in the frame, and the view's number.
    """
    groups = np.full((len(leaders), _NEIGHBOURS + 1), -1)
    _gather(matches, leaders, np.empty(_NEIGHBOURS, np.int64), np.empty((_NEIGHBOURS, 4)), groups)
    sizes, used = (groups >= 0).sum(axis=1), np.zeros(len(matches), bool)
    for row in np.argsort(-sizes, kind="stable")[: (sizes >= _FEWEST).sum()]:
        members = groups[row, groups[row] >= 0]
        if 2 * used[members].sum() <= len(members):
            used[members] = True
            old = np.column_stack([matches[members, :2], np.ones(len(members))])
            affine = np.linalg.lstsq(old, matches[members, 3:5])[0].T
            yield Seed(int(leaders[row]), np.vstack([affine, [0, 0, 1]]))


@kernel
def _gather(
    matches: F64x2, leaders: I64x1, near: Out[I64x1], offsets: Out[F64x2], groups: Out[I64x2]
) -> None:
    for row in range(len(leaders)):
        lead, count = matches[leaders[row]], 0
        old, new = 1 / lead[2], 1 / lead[5]
        for other in range(len(matches)):
            x, y = (matches[other, 0] - lead[0]) * old, (matches[other, 1] - lead[1]) * old
            u, v = (matches[other, 3] - lead[3]) * new, (matches[other, 4] - lead[4]) * new
            if max(x * x + y * y, u * u + v * v) > _RADIUS**2 or matches[other, 6] != lead[6]:
                continue
            zoom = matches[other, 5] * new / (matches[other, 2] * old)
            fresh = 0.45 < zoom < 2.2 and min(x * x + y * y, u * u + v * v) > _APART**2
            for at in range(count):  # A blob that is found at two levels counts once.
                fresh &= abs(offsets[at, 0] - x) + abs(offsets[at, 1] - y) > _APART or (
                    abs(offsets[at, 2] - u) + abs(offsets[at, 3] - v) > _APART
                )
            if fresh:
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
