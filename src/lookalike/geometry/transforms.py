"""Transforms of the plane, as 3 × 3 matrices that act on columns (x, y, 1).

Pixel (i, j) covers x from i to i + 1 and y from j to j + 1. So an image spans (0, 0) to (width, height), and
resizing it only multiplies coordinates.
"""

import math

import numpy as np

from lookalike.base.types import Array, Doubles

Size = tuple[int, int]
"""Width and height."""


def transformed(matrix: Doubles, points: Array) -> Doubles:
    """Where n × 2 points go. A stack of matrices gives a stack of results."""
    moved = points @ matrix[..., :2].swapaxes(-1, -2) + matrix[..., None, :, 2]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(moved[..., :2] / moved[..., 2:])


def corners(size: Size) -> Doubles:
    """An image's corners, clockwise from the top left."""
    return np.array([(0, 0), (size[0], 0), size, (0, size[1])], float)


def scaled_size(size: Size | Array, factor: float) -> Size:
    """A size times a factor, in whole pixels."""
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def resizing(old: Size, new: Size) -> Doubles:
    """What resizing an image does to its points."""
    return np.diag([new[0] / old[0], new[1] / old[1], 1.0])


def translation(x: float, y: float) -> Doubles:
    """A shift."""
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def mirroring(width: float) -> Doubles:
    """What swapping an image's left and right does to its points."""
    return np.array([[-1.0, 0, width], [0, 1, 0], [0, 0, 1]])


def inverse(matrix: Doubles) -> Doubles:
    """The transform that undoes it."""
    return np.asarray(np.linalg.inv(matrix), float)


def scale_of(matrix: Doubles) -> float:
    """The factor by which an affine transform enlarges lengths, on average."""
    return math.sqrt(abs(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]))


def turn_of(matrix: Doubles) -> tuple[bool, float]:
    """Whether an affine transform mirrors left and right, and by how many degrees clockwise it then turns."""
    (a, b), (c, d) = matrix[:2, :2].tolist()
    if mirrored := a * d < b * c:
        a, c = -a, -c
    return mirrored, math.degrees(math.atan2(c - b, a + d))
