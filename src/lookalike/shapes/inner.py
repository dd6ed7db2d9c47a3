"""Inner distances (Ling and Jacobs): the shortest ways between contour points that stay inside the shape.

They hardly change when a limb bends, as straight distances do.
"""

import numpy as np

from lookalike.base.types import Floats
from lookalike.kernels.arrays import F32x1, F32x2, F32x3, I32x2, Out
from lookalike.kernels.compile import inline, kernel
from lookalike.kernels.simd import lanes_at_most, load, minimum, splat, store
from lookalike.shapes.costs import LANES, MOST_POINTS

# A way is one integer: its length, with the perimeter as 2²¹, above the number of its first point.
_PERIMETER = 1 << 21
_NO_WAY = (1 << 30) - MOST_POINTS


def inner_offsets(polygon: Floats) -> Floats:
    """Like `offsets_between`, with each way straightened: as long as it is, and in its first direction.

    The polygon runs clockwise on the screen.
    """
    count = len(polygon)
    x, y = np.append(polygon, polygon[:1], axis=0).T.copy()
    dx, dy = np.diff(x), np.diff(y)
    # Outside a kernel nothing is fused, so that an edge's own ends lie on it exactly.
    sides = dx * (y[:-1, None] - y[:-1]) - dy * (x[:-1, None] - x[:-1])
    ways, offsets = np.full((count, count), _NO_WAY, np.int32), np.empty((2, count, count), np.float32)
    _find_ways(x, y, sides, _PERIMETER / (float(np.hypot(dx, dy).sum()) or 1), ways, offsets)
    return offsets


@inline
def _starts_inward(sides: F32x2, start: int, end: int) -> bool:
    within_last, within_next = sides[end, start - 1] > 0, sides[end, start] > 0
    convex = sides[start - 1, start] > 0
    return bool(within_last & within_next if convex else within_last | within_next)


@inline
def _crosses_an_edge(x: F32x1, y: F32x1, sides: F32x2, start: int, end: int) -> bool:
    count, zero = len(sides), splat(np.float32(0), LANES)
    dx, dy = splat(x[end] - x[start], LANES), splat(y[end] - y[start], LANES)
    level = dx * splat(y[start], LANES) - dy * splat(x[start], LANES)
    for first in range(0, count, LANES):
        ends = load(sides, start * count + first, LANES) * load(sides, end * count + first, LANES)
        tails = dx * load(y, first, LANES) - dy * load(x, first, LANES)
        heads = dx * load(y, first + 1, LANES) - dy * load(x, first + 1, LANES)
        if (lanes_at_most(tails, level) ^ lanes_at_most(heads, level)) & ~lanes_at_most(zero, ends):
            return True
    return False


@kernel
def _find_ways(x: F32x1, y: F32x1, sides: F32x2, scale: float, ways: Out[I32x2], offsets: Out[F32x3]) -> None:
    count = len(ways)
    for start in range(count):
        ways[start, start] = start
        for end in range(start):
            if (
                end == start - 1
                or start - end == count - 1
                or (
                    _starts_inward(sides, start, end)
                    and _starts_inward(sides, end, start)
                    and not _crosses_an_edge(x, y, sides, start, end)
                )
            ):
                dx, dy = x[end] - x[start], y[end] - y[start]
                # One is added so that a way never goes round by a point that it can pass.
                length = int(np.sqrt(dx * dx + dy * dy) * scale) + 1
                ways[start, end], ways[end, start] = length * MOST_POINTS + end, length * MOST_POINTS + start
    only_length = splat(np.int32(-MOST_POINTS), LANES)
    for via in range(count):  # Floyd and Warshall
        for start in range(count):
            if start != via and ways[start, via] < _NO_WAY:
                so_far = splat(ways[start, via], LANES)
                for first in range(0, count, LANES):
                    longer = so_far + (load(ways, via * count + first, LANES) & only_length)
                    store(
                        ways, start * count + first, minimum(load(ways, start * count + first, LANES), longer)
                    )
    for start in range(count):
        for end in range(count):
            hop = ways[start, end] % MOST_POINTS
            dx, dy = x[hop] - x[start], y[hop] - y[start]
            stretch = np.float32(ways[start, end] // MOST_POINTS) / (
                np.sqrt(dx * dx + dy * dy) * np.float32(scale) + np.float32(1e-3)
            )
            offsets[0, end, start], offsets[1, end, start] = dx * stretch, dy * stretch
