"""Arithmetic on rows of x0, y0, x1, y1."""

import numpy as np

from lookalike.base.types import Array, Doubles
from lookalike.geometry.transforms import transformed


def sides(boxes: Array) -> Array:
    """Widths and heights."""
    return np.asarray(boxes[..., 2:] - boxes[..., :2])


def centres(boxes: Array) -> Array:
    return np.asarray((boxes[..., 2:] + boxes[..., :2]) / 2)


def areas(boxes: Array) -> Array:
    return np.asarray(sides(boxes).prod(axis=-1))


def sizes(boxes: Array) -> Array:
    """The roots of the areas. This is what an object's size means throughout, whatever its shape."""
    return np.asarray(np.sqrt(areas(boxes)))


def around(middles: Array, extents: Array) -> Doubles:
    """The boxes with these centres and sides."""
    return np.concatenate([middles - extents / 2, middles + extents / 2], axis=-1, dtype=np.float64)


def bounds(points: Array) -> Doubles:
    """The smallest box that holds n × 2 points."""
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def moved(frame: Array, boxes: Array) -> Doubles:
    """Where a transform that keeps the axes takes n boxes."""
    return np.sort(transformed(frame, boxes.reshape(-1, 2)).reshape(-1, 2, 2), axis=1).reshape(-1, 4)


def clipped(boxes: Array, size: tuple[int, int]) -> Doubles:
    return np.asarray(boxes.clip(0, size * 2), np.float64)


def contain(boxes: Array, points: Array) -> Array:
    """Boxes × points flags."""
    return np.asarray(((boxes[:, None, :2] <= points) & (points < boxes[:, None, 2:])).all(axis=2))


def shared_areas(first: Array, second: Array) -> Array:
    low, high = np.maximum(first[:, None, :2], second[:, :2]), np.minimum(first[:, None, 2:], second[:, 2:])
    common = np.maximum(high - low, 0)
    return np.asarray(common[..., 0] * common[..., 1])


def overlaps(first: Array, second: Array) -> Array:
    """The intersection over the union, for each of the first boxes with each of the second."""
    shared = shared_areas(first, second)
    union = areas(first)[:, None] + areas(second) - shared
    return np.asarray(shared / np.maximum(union, 1e-12))


def unrivalled(boxes: Array, scores: Array, overlap: float) -> list[int]:
    """The rows that remain, best first, when each box removes the weaker ones that overlap it so much."""
    rivals, kept = overlaps(boxes, boxes) > overlap, list[int]()
    for row in np.argsort(-scores, kind="stable").tolist():
        if not rivals[row, kept].any():
            kept.append(row)
    return kept


def shifts(boxes: Array, targets: Array) -> Array:
    """What takes each box to its target: a move in its own sides, and the logarithm of a stretch."""
    own = sides(boxes)
    return np.hstack([(centres(targets) - centres(boxes)) / own, np.log(sides(targets) / own)])


def shifted(boxes: Array, by: Array) -> Doubles:
    """The inverse of `shifts`."""
    own = sides(boxes)
    return around(centres(boxes) + by[:, :2] * own, own * np.exp(by[:, 2:]))
