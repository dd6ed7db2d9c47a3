"""Shapes as polygons, and the pixels that those cover."""

import numpy as np

from lookalike.base.types import Doubles
from lookalike.files.annotations.runs import Runs

_FINE, _MIDDLE = 5, 2  # The middle of column c lies between fine columns 5c + 2 and 5c + 3.
_CIRCLE = np.exp(2j * np.pi * np.arange(64) / 64).view(np.float64).reshape(-1, 2)


def ellipse(centre: Doubles, radii: Doubles | float) -> Doubles:
    """The corners of a polygon that passes for an ellipse."""
    return centre + radii * _CIRCLE


def turned(points: Doubles, pivot: Doubles, degrees: float) -> Doubles:
    """Points turned clockwise, as the image is seen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.asarray(pivot + (points - pivot) @ [[cos, sin], [-sin, cos]])


def turned_box(box: Doubles, degrees: float, pivot: Doubles | None = None) -> Doubles:
    """The upright box around x0, y0, x1, y1 once that is turned, by default about its centre."""
    if not degrees:
        return box
    corners = box[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    corners = turned(corners, corners.mean(axis=0) if pivot is None else pivot, degrees).round(6)
    return np.concatenate([corners.min(axis=0), corners.max(axis=0)])


def fill_polygon(points: Doubles, size: tuple[int, int]) -> Runs:
    """The pixels of an image of this width and height that lie inside n × (x, y) corners.

    They are exactly those that COCO's tools choose, so that mask scores agree with theirs. Those trace each
    side on a grid five times as fine as the pixels, and note where it passes the middle of a column. Here
    each such crossing is computed directly.
    """
    width, height = size
    corners = (_FINE * points + 0.5).astype(np.int64)
    starts, ends = corners, np.roll(corners, -1, axis=0)
    first = np.clip(-((_MIDDLE - np.minimum(starts, ends)[:, 0]) // _FINE), 0, width)
    stop = np.clip((np.maximum(starts, ends)[:, 0] - _MIDDLE - 1) // _FINE + 1, 0, width)
    counts = np.maximum(stop - first, 0)
    columns = np.arange(counts.sum()) + np.repeat(first - np.cumsum(counts) + counts, counts)

    # A side is traced along its longer axis, from its lower end on that axis.
    steep = np.abs(ends - starts).argmax(axis=1) == 1
    backward = np.where(steep, starts[:, 1] > ends[:, 1], starts[:, 0] > ends[:, 0])[:, None]
    x, y = np.repeat(np.where(backward, ends, starts), counts, axis=0).T
    dx, dy = np.repeat(np.where(backward, starts - ends, ends - starts), counts, axis=0).T
    left = _FINE * columns + _MIDDLE

    flat_rows = np.floor(y + dy / dx * (left - x + (dy < 0)) + 0.5)
    slope = dx / np.maximum(dy, 1)
    step = np.rint((left + 0.5 - x) / slope)
    passed = (x + slope * step + 0.5 >= left + 1) == (dx > 0)
    fine_rows = np.where(np.repeat(steep, counts), y + step - passed, flat_rows).astype(np.int64)
    rows = np.clip(-((_MIDDLE - fine_rows) // _FINE), 0, height)
    return Runs.from_crossings(columns * height + rows, size)
