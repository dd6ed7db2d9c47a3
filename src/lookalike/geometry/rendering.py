"""What a camera sees of a triangle mesh. Points are in the camera's frame.

Both sides of a triangle hide what lies behind it. One with a corner behind the camera is left out.
"""

import math
from typing import NamedTuple

import numpy as np

from lookalike.base.types import Array, Bools, Doubles, Ints
from lookalike.geometry.cameras import Camera
from lookalike.kernels.arrays import F64x1, F64x2, I32x2, I64x2, Out
from lookalike.kernels.compile import inline, kernel

_CRACK = 1e-9  # Triangles overlap by this share, so that rounding opens no gap between them.


class Rendering(NamedTuple):
    triangles: Array  # Height × width: the triangle at each pixel's centre, where `depth` is finite.
    depth: Doubles  # Along the camera's axis; inf where there is nothing.

    @property
    def mask(self) -> Bools:
        return np.isfinite(self.depth)


def render(vertices: Doubles, triangles: Ints, camera: Camera) -> Rendering:
    """The nearest triangle at each pixel, and its depth."""
    nearest, nearness = np.zeros(camera.size[::-1], np.int32), np.zeros(camera.size[::-1])
    flat = _flattened(vertices)
    flat[:, :2] = flat[:, :2] * camera.focal + camera.centre - 0.5
    _rasterize(flat, np.ascontiguousarray(triangles, np.int64), nearest, nearness)
    with np.errstate(divide="ignore"):
        return Rendering(nearest, 1 / nearness)


def visible(points: Doubles, vertices: Doubles, triangles: Ints, tolerance: float) -> Bools:
    """Which points (n × 3) lie no more than `tolerance` behind the surface. No pixels are involved."""
    flat = _flattened(points)
    order = np.argsort(flat[:, 0])
    found, nearness = np.zeros(len(points)), np.empty(len(points))
    _probe(_flattened(vertices), np.ascontiguousarray(triangles, np.int64), flat[order], found)
    nearness[order] = found
    return (points[:, 2] > 0) & (nearness * (points[:, 2] - tolerance) <= 1)


def _flattened(points: Doubles) -> Doubles:
    """x/z, y/z and the nearness 1/z, which varies linearly over a triangle's image. Zeros if behind."""
    nearness = 1 / np.where(points[:, 2] > 0, points[:, 2], np.inf)
    return np.stack([points[:, 0] * nearness, points[:, 1] * nearness, nearness], axis=1)


@inline
def _nearness_at(flat: Array, a: int, b: int, c: int, x: float, y: float) -> float:
    """That of a triangle at (x, y), or 0 if it is not there."""
    ax, ay, bx, by = flat[a, 0] - x, flat[a, 1] - y, flat[b, 0] - x, flat[b, 1] - y
    cx, cy = flat[c, 0] - x, flat[c, 1] - y
    u, v, w = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
    area = u + v + w
    if abs(area) < 1e-14 or min(u / area, v / area, w / area) < -_CRACK:
        return 0.0
    return float(u * flat[a, 2] + v * flat[b, 2] + w * flat[c, 2]) / float(area)


@inline
def _extent(flat: Array, a: int, b: int, c: int, axis: int) -> tuple[float, float]:
    return min(flat[a, axis], flat[b, axis], flat[c, axis]), max(flat[a, axis], flat[b, axis], flat[c, axis])


@kernel
def _rasterize(flat: F64x2, triangles: I64x2, nearest: Out[I32x2], nearness: Out[F64x2]) -> None:
    height, width = nearest.shape
    for triangle in range(len(triangles)):
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        if _extent(flat, a, b, c, 2)[0] <= 0:
            continue
        (left, right), (top, bottom) = _extent(flat, a, b, c, 0), _extent(flat, a, b, c, 1)
        for y in range(math.ceil(max(top, 0)), math.floor(min(bottom, height - 1)) + 1):
            for x in range(math.ceil(max(left, 0)), math.floor(min(right, width - 1)) + 1):
                here = _nearness_at(flat, a, b, c, x, y)
                if here > nearness[y, x]:
                    nearest[y, x], nearness[y, x] = triangle, here


@kernel
def _probe(flat: F64x2, triangles: I64x2, points: F64x2, nearness: Out[F64x1]) -> None:
    """The surface's nearness at points that are sorted by x."""
    for triangle in range(len(triangles)):
        a, b, c = triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]
        if _extent(flat, a, b, c, 2)[0] <= 0:
            continue
        (left, right), (top, bottom) = _extent(flat, a, b, c, 0), _extent(flat, a, b, c, 1)
        at, stop = 0, len(points)
        while at < stop:
            middle = (at + stop) // 2
            at, stop = (middle + 1, stop) if points[middle, 0] < left else (at, middle)
        while at < len(points) and points[at, 0] <= right:
            if top <= points[at, 1] <= bottom:
                nearness[at] = max(nearness[at], _nearness_at(flat, a, b, c, points[at, 0], points[at, 1]))
            at += 1
