"""Lowe's model fitting: Gauss–Newton steps that bring an object's points onto lines in the image.

Many poses are fitted at once. Pixels count from the image's centre, and the object has a size near 1.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.transform import Rotation

from lookalike.base.types import Array, Doubles
from lookalike.kernels.arrays import F64x1, F64x2, F64x3, Out
from lookalike.kernels.compile import inline, kernel

# A step of 1 in an unknown costs as much as this many squared pixels, which holds still what the lines
# leave free. The unknowns are a turn, a shift across, and the logarithms of distance and focal length.
_DAMPING = np.diag([20.0, 20, 20, 5, 5, 20, 0])
_NEAREST = 1.1  # The camera stays outside the object.
FIXED = 1e12  # A `trust` under which the focal length does not move.


class Poses(NamedTuple):
    rotations: Doubles  # n × 3 × 3
    translations: Doubles  # n × 3
    focals: Doubles  # n

    def take(self, rows: Array) -> Self:
        return type(self)(*(column[rows] for column in self))


def fit_poses(poses: Poses, points: Doubles, lines: Doubles, focal: float, trust: float, steps: int) -> Poses:
    """Move each pose so that its points (n × m × 3) project onto its lines (n × m × 3).

    A line (a, b, c) is ax + by + c = 0, and the length of (a, b) is its weight; zeros are ignored. A matched
    point is two lines. Focal lengths are drawn to `focal`, by `trust` squared pixels for a factor of e.
    """
    points, lines = np.ascontiguousarray(points), np.ascontiguousarray(lines)
    for _ in range(steps):
        sums = np.zeros((len(points), 8, 8))
        _sum_products(*poses, points, lines, np.empty(8), sums)
        sums[:, 6, 6] += trust
        sums[:, 6, 7] += trust * np.log(poses.focals / focal)
        step = -np.linalg.solve(sums[:, :7, :7] + _DAMPING, sums[:, :7, 7:])[..., 0].clip(-0.7, 0.7)
        translations = poses.translations * np.exp(step[:, 5:6])
        translations[:, :2] += step[:, 3:5]
        # A longer lens comes with a greater distance, so that only the perspective changes.
        translations[:, 2] = np.maximum(translations[:, 2] * np.exp(step[:, 6]), _NEAREST)
        turns = Rotation.from_rotvec(step[:, :3]).as_matrix()
        poses = Poses(turns @ poses.rotations, translations, poses.focals * np.exp(step[:, 6]))
    return poses


@inline
def turned(rotations: Array, pose: int, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        rotations[pose, 0, 0] * x + rotations[pose, 0, 1] * y + rotations[pose, 0, 2] * z,
        rotations[pose, 1, 0] * x + rotations[pose, 1, 1] * y + rotations[pose, 1, 2] * z,
        rotations[pose, 2, 0] * x + rotations[pose, 2, 1] * y + rotations[pose, 2, 2] * z,
    )


@kernel
def _sum_products(
    rotations: F64x3,
    translations: F64x2,
    focals: F64x1,
    points: F64x3,
    lines: F64x3,
    row: Out[F64x1],
    sums: Out[F64x3],
) -> None:
    """For each pose, the sum of outer products of rows that hold an error's seven derivatives and itself."""
    for pose in range(len(points)):
        tx, ty, tz = translations[pose, 0], translations[pose, 1], translations[pose, 2]
        for at in range(points.shape[1]):
            a, b = lines[pose, at, 0], lines[pose, at, 1]
            if a == 0 and b == 0:
                continue
            x, y, z = turned(rotations, pose, points[pose, at, 0], points[pose, at, 1], points[pose, at, 2])
            gx, gy = a * focals[pose] / (z + tz), b * focals[pose] / (z + tz)
            across = gx * (x + tx) + gy * (y + ty)
            gz = -across / (z + tz)
            row[0], row[1], row[2] = y * gz - z * gy, z * gx - x * gz, x * gy - y * gx
            row[3], row[4], row[5] = gx, gy, gx * tx + gy * ty + gz * tz
            row[6], row[7] = across + gz * tz, across + lines[pose, at, 2]
            for i in range(7):
                for j in range(8):
                    sums[pose, i, j] += row[i] * row[j]
