"""A dense grid of gradient histograms with a little colour, normalised for local contrast."""

import math
from functools import cache

import numpy as np
from PIL import Image

from lookalike.base.types import Bytes, Floats
from lookalike.kernels.arrays import F32x3, Out, U8x2, U8x3
from lookalike.kernels.compile import kernel

_BINS = 16  # Around the whole circle. Opposite ones are also added up, since contrast may be reversed.
_HALF = _BINS // 2
CHANNELS = _BINS + _HALF + 3
"""Signed directions, unsigned directions, brightness against the neighbouring cells, and two of chroma."""

_NOISE = 4.0  # In grey levels across two pixels. Fainter gradients are not raised to full contrast.
_SIGNED, _BRIGHTNESS, _CHROMA = 0.7, 0.25, 1 / 50


def gradient_cells(picture: Image.Image, cell: int) -> Floats:
    """Rows × columns × `CHANNELS` for a picture made of whole cells of `cell` pixels a side."""
    rows, columns = picture.height // cell, picture.width // cell
    sums = np.zeros((rows + 2, columns + 2, _BINS), np.float32)
    _pool(np.asarray(picture.convert("L")), _directions(), cell, sums)
    cells = np.empty((rows, columns, CHANNELS), np.float32)
    _normalise(sums, np.asarray(picture.reduce(cell).convert("YCbCr")), cells)
    return cells


@cache
def _directions() -> Bytes:
    """The direction, in 256ths of a turn, of each gradient that bytes can give."""
    steps = np.arange(-255, 256)
    return np.asarray(np.rint(np.arctan2(steps[:, None], steps) * (128 / np.pi)) % 256, np.uint8)


@kernel
def _pool(grey: U8x2, directions: U8x2, cell: int, sums: Out[F32x3]) -> None:
    """Share each gradient between two directions and four cells. `sums` has a cell to spare on each side."""
    height, width = grey.shape
    line, flat = np.zeros(sums.shape[1] * _BINS, np.float32), sums.reshape(len(sums), -1)
    step = np.float32(1 / cell)
    for y in range(height):
        above, row, below = grey[max(y - 1, 0)], grey[y], grey[min(y + 1, height - 1)]
        for x in range(width):
            dx = np.int64(row[min(x + 1, width - 1)]) - np.int64(row[max(x - 1, 0)])
            dy = np.int64(below[x]) - np.int64(above[x])
            strength, direction = math.sqrt(np.float32(dx * dx + dy * dy)), directions[dy + 255, dx + 255]
            lower, part = direction // 16, strength * np.float32(direction % 16) * np.float32(1 / 16)
            place = (np.float32(x) + np.float32(0.5)) * step + np.float32(0.5)
            left = int(place)
            right = place - np.float32(left)
            first, second = np.uint64(left * _BINS + lower), np.uint64(left * _BINS + (lower + 1) % _BINS)
            line[first] += (strength - part) - right * (strength - part)
            line[second] += part - right * part
            line[first + np.uint64(_BINS)] += right * (strength - part)
            line[second + np.uint64(_BINS)] += right * part
        top = int((y + 0.5) / cell + 0.5)
        down = np.float32(((y + 0.5) / cell + 0.5 - top) / cell**2)
        up, upper_row, lower_row = step * step - down, flat[top], flat[top + 1]
        for at in range(len(line)):
            upper_row[at] += up * line[at]
            lower_row[at] += down * line[at]
            line[at] = 0


@kernel
def _normalise(sums: F32x3, colours: U8x3, cells: Out[F32x3]) -> None:
    rows, columns = cells.shape[:2]
    energy = np.zeros((rows, columns), np.float32)
    for y in range(rows):
        for x in range(columns):
            for at in range(_BINS):
                energy[y, x] += sums[y + 1, x + 1, at]
    for y in range(rows):
        for x in range(columns):
            nearby, light = 0.0, 0.0
            for i in range(y - 1, y + 2):
                for j in range(x - 1, x + 2):
                    row, column = min(max(i, 0), rows - 1), min(max(j, 0), columns - 1)
                    nearby += energy[row, column]
                    light += colours[row, column, 0]
            scale = np.float32(1 / (nearby / 18 + energy[y, x] / 2 + _NOISE))
            own, out = sums[y + 1, x + 1], cells[y, x]
            for at in range(_BINS):
                out[at] = np.float32(_SIGNED) * math.sqrt(max(own[at], np.float32(0)) * scale)
            for at in range(_HALF):
                out[_BINS + at] = math.sqrt(max(own[at] + own[at + _HALF], np.float32(0)) * scale)
            out[-3] = _BRIGHTNESS * (colours[y, x, 0] - light / 9) * scale
            out[-2], out[-1] = _CHROMA * (colours[y, x, 1] - 128.0), _CHROMA * (colours[y, x, 2] - 128.0)
