"""Straight line segments in an image.

Edge points are the ridges of the colour gradient, placed to a fraction of a pixel. A segment grows from the
strongest free point over neighbours that lie on its line and run its way, and is then joined with others
that continue it. Polarity is ignored, since an object's outline keeps going when the background changes.
"""

import math

import numpy as np
from scipy.ndimage import gaussian_filter

from lookalike.base.types import Array, Bytes, Doubles
from lookalike.kernels.arrays import F32x2, F32x3, F64x2, Flags, I32x2, I64x1, Out
from lookalike.kernels.compile import inline, kernel, subroutine

_BLUR = 1.0
_FAINTEST, _ALWAYS_SEEN = 0.5, 2.5  # Gradients, in grey levels a pixel. Between them, the noise decides.
_ALIGNED = math.cos(math.radians(22.5))
_OFF_LINE = 1.0
_FEWEST_POINTS = 6
_MOST_PIECES = 4000

# A piece is a row of the sums of 1, x, y, xx, xy and yy over its points, and then its two ends.
_ENDS = 6


def find_segments(pixels: Bytes, shortest: float = 8.0) -> Doubles:
    """The segments of an RGB image as n × 2 ends × (x, y), longest first. Pixel centres lie at halves."""
    if min(pixels.shape[:2]) < 5:
        return np.empty((0, 2, 2))
    smooth = gaussian_filter(pixels, _BLUR, output=np.float32, mode="nearest", radius=3, axes=(0, 1))
    strength, normals = np.zeros(pixels.shape[:2], np.float32), np.zeros((*pixels.shape[:2], 2), np.float32)
    _gradients(smooth, strength, normals)
    floor = float(np.clip(2 * np.median(strength[::4, ::4]), _FAINTEST, _ALWAYS_SEEN))
    point_at, points = np.full(strength.shape, -1, np.int32), np.empty((strength.size, 5))
    points = points[: _ridges(strength, normals, floor, point_at, points)]
    pieces = np.empty((len(points) // _FEWEST_POINTS + 1, _ENDS + 4))
    seeds = np.argsort(-points[:, 4], kind="stable")
    pieces = pieces[
        : _grow(points, point_at, seeds, np.ones(len(points), bool), np.empty_like(seeds), pieces)
    ]
    pieces = pieces[np.argsort(-pieces[:, 0], kind="stable")[:_MOST_PIECES]]
    _join(pieces)
    segments = pieces[pieces[:, 0] > 0, _ENDS:].reshape(-1, 2, 2) + 0.5
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    return segments[np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths >= shortest)]]


@inline
def _main_axis(xx: float, xy: float, yy: float) -> tuple[float, float, float]:
    """The leading eigenvector of a symmetric 2 × 2 matrix, and its eigenvalue."""
    value = (xx + yy) / 2 + math.sqrt((xx - yy) ** 2 / 4 + xy * xy)
    x, y = (value - yy, xy) if xx > yy else (xy, value - xx)
    length = math.sqrt(x * x + y * y) + 1e-20
    return x / length, y / length, value


@kernel
def _gradients(image: F32x3, strength: Out[F32x2], normals: Out[F32x3]) -> None:
    """Di Zenzo's gradient, which also sees an edge between colours of equal brightness."""
    for y in range(1, image.shape[0] - 1):
        for x in range(1, image.shape[1] - 1):
            xx = xy = yy = 0.0
            for channel in range(3):
                dx = image[y, x + 1, channel] - image[y, x - 1, channel]
                dy = image[y + 1, x, channel] - image[y - 1, x, channel]
                xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
            normals[y, x, 0], normals[y, x, 1], value = _main_axis(xx, xy, yy)
            strength[y, x] = math.sqrt(value / 12)


@kernel
def _ridges(strength: F32x2, normals: F32x3, floor: float, point_at: Out[I32x2], points: Out[F64x2]) -> int:
    """List each edge point's x, y, normal and strength."""
    count = 0
    for y in range(2, strength.shape[0] - 2):
        for x in range(2, strength.shape[1] - 2):
            here = strength[y, x]
            if here < floor:
                continue
            dx = 1 if abs(normals[y, x, 0]) > abs(normals[y, x, 1]) else 0
            before, after = strength[y - 1 + dx, x - dx], strength[y + 1 - dx, x + dx]
            if before < here >= after:
                peak = (after - before) / (2 * (2 * here - before - after))
                points[count, 0], points[count, 1] = x + peak * dx, y + peak * (1 - dx)
                points[count, 2], points[count, 3], points[count, 4] = (
                    normals[y, x, 0],
                    normals[y, x, 1],
                    here,
                )
                point_at[y, x] = count
                count += 1
    return count


@subroutine
def _line(n: float, x: float, y: float, xx: float, xy: float, yy: float) -> tuple[float, float, float, float]:
    """A point on the least-squares line, and its direction."""
    dx, dy, _ = _main_axis(xx - x * x / n, xy - x * y / n, yy - y * y / n)
    return x / n, y / n, dx, dy


@subroutine
def _set_ends(piece: Array, x: float, y: float, dx: float, dy: float, low: float, high: float) -> None:
    piece[_ENDS], piece[_ENDS + 1] = x + low * dx, y + low * dy
    piece[_ENDS + 2], piece[_ENDS + 3] = x + high * dx, y + high * dy


@kernel
def _grow(
    points: F64x2, point_at: I32x2, seeds: I64x1, free: Out[Flags], members: Out[I64x1], pieces: Out[F64x2]
) -> int:
    count = 0
    for seed in seeds:
        if not free[seed]:
            continue
        cx, cy, dx, dy = points[seed, 0], points[seed, 1], -points[seed, 3], points[seed, 2]
        members[0], free[seed], size, done = seed, False, 1, 0
        sx = sy = xx = xy = yy = 0.0
        while done < size:
            x, y = points[members[done], 0], points[members[done], 1]
            sx, sy, xx, xy, yy, done = sx + x, sy + y, xx + x * x, xy + x * y, yy + y * y, done + 1
            if done >= _FEWEST_POINTS:
                cx, cy, dx, dy = _line(float(done), sx, sy, xx, xy, yy)
            for row in range(max(int(y + 0.5) - 2, 0), min(int(y + 0.5) + 3, point_at.shape[0])):
                for column in range(max(int(x + 0.5) - 2, 0), min(int(x + 0.5) + 3, point_at.shape[1])):
                    other = point_at[row, column]
                    if (
                        other >= 0
                        and free[other]
                        and abs(points[other, 2] * dy - points[other, 3] * dx) >= _ALIGNED
                        and abs((points[other, 0] - cx) * dy - (points[other, 1] - cy) * dx) <= _OFF_LINE
                    ):
                        members[size], free[other] = other, False
                        size += 1
        low = high = 0.0
        for at in range(size):
            free[members[at]] = size < _FEWEST_POINTS
            along = (points[members[at], 0] - cx) * dx + (points[members[at], 1] - cy) * dy
            low, high = min(low, along), max(high, along)
        if size >= _FEWEST_POINTS:
            piece = pieces[count]
            piece[0], piece[1], piece[2], piece[3], piece[4], piece[5] = size, sx, sy, xx, xy, yy
            _set_ends(piece, cx, cy, dx, dy, low, high)
            count += 1
    return count


@subroutine
def _absorb(a: Array, b: Array) -> bool:
    """Move piece b into a, if one line fits the ends of both and the gap is short."""
    first, second = math.hypot(a[8] - a[6], a[9] - a[7]), math.hypot(b[8] - b[6], b[9] - b[7])
    longest = first + second + 4 + min(0.5 * min(first, second), 16.0)
    if abs(a[6] - b[6]) > longest or abs(a[7] - b[7]) > longest:
        return False
    x, y, dx, dy = _line(a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3], a[4] + b[4], a[5] + b[5])
    low = high = 0.0
    for piece in (a, b):
        for end in (_ENDS, _ENDS + 2):
            if abs((piece[end] - x) * dy - (piece[end + 1] - y) * dx) > _OFF_LINE + 0.004 * longest:
                return False
            along = (piece[end] - x) * dx + (piece[end + 1] - y) * dy
            low, high = min(low, along), max(high, along)
    if high - low > longest:
        return False
    for at in range(_ENDS):
        a[at], b[at] = a[at] + b[at], 0.0
    _set_ends(a, x, y, dx, dy, low, high)
    return True


@kernel
def _join(pieces: Out[F64x2]) -> None:
    """Join collinear pieces, which come largest first. One that was absorbed is left with no points."""
    for at in range(len(pieces)):
        a = pieces[at]
        grown = a[0] > 0
        while grown:
            grown = False
            dx, dy = a[8] - a[6], a[9] - a[7]
            near = 6 * math.hypot(dx, dy)
            for other in range(at + 1, len(pieces)):
                b = pieces[other]
                if b[0] > 0 and abs((b[6] - a[6]) * dy - (b[7] - a[7]) * dx) < near and _absorb(a, b):
                    grown = True
