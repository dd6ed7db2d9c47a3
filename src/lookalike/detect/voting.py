"""The loops over votes and boxes. Places are in cells, and the first cell has its centre at (0.5, 0.5)."""

import math

import numpy as np

from lookalike.kernels.arrays import F32x1, F32x2, F32x3, F64x1, F64x2, I32x2, I64x1, I64x2, Out, U8x3
from lookalike.kernels.compile import kernel

SHEET_SPAN = 1.25
"""A sheet is a square picture of a box and its surroundings, which spans this many times the box's sides."""


@kernel
def cast_votes(
    points: F32x2, scales: F32x1, words: I64x2, shares: F32x2, starts: I64x1, seen: F32x2, priors: F32x1,
    places: Out[F32x2], weights: Out[F32x1], sources: Out[I32x2],
) -> None:  # fmt: skip
    vote = 0
    for patch in range(len(points)):
        x, y, scale = points[patch, 0], points[patch, 1], scales[patch]
        growth = np.float32(math.log(scale))
        for match in range(words.shape[1]):
            word, share = words[patch, match], shares[patch, match]
            if not share > 0:
                continue
            for row in range(starts[word], starts[word + 1]):
                places[vote, 0], places[vote, 1] = x + scale * seen[row, 0], y + scale * seen[row, 1]
                places[vote, 2], places[vote, 3] = growth + seen[row, 2], seen[row, 3]
                weights[vote] = share * priors[row]
                sources[vote, 0], sources[vote, 1] = patch, row
                vote += 1


@kernel
def weigh_support(
    places: F32x2, weights: F32x1, peak: F64x1, widths: F64x1, rows: Out[I64x1], support: Out[F32x1]
) -> int:
    """List the votes near a peak, each with its weight under a Gaussian window, and count them."""
    count, across, down, deep = 0, 1 / widths[0], 1 / widths[1], 1 / widths[2]
    for vote in range(len(places)):
        square = ((places[vote, 0] - peak[0]) * across) ** 2 + ((places[vote, 1] - peak[1]) * down) ** 2
        square += ((places[vote, 2] - peak[2]) * deep) ** 2
        if square < 4:
            rows[count], support[count] = vote, weights[vote] * math.exp(-0.5 * square)
            count += 1
    return count


@kernel
def back_project(
    here: F64x2, there: F64x2, examples: I64x1, support: F32x1, figures: U8x3, sums: Out[F32x3]
) -> None:
    """Lay each vote's piece of its example's figure where its patch is. Sum the figure, and the weight.

    `here` and `there` hold each patch's box, on the sheet of `sums` and on its example's, from 0 to 1.
    """
    side, stored = sums.shape[1], figures.shape[1]
    for vote in range(len(here)):
        figure = figures[examples[vote]]
        x0, y0, x1, y1 = (
            here[vote, 0] * side,
            here[vote, 1] * side,
            here[vote, 2] * side,
            here[vote, 3] * side,
        )
        left, top = there[vote, 0] * stored, there[vote, 1] * stored
        width, height = there[vote, 2] * stored - left, there[vote, 3] * stored - top
        across, down = 1 / (x1 - x0), 1 / (y1 - y0)
        for y in range(max(int(y0 + 0.5), 0), min(int(y1 + 0.5), side)):
            v = (y + 0.5 - y0) * down
            row, fading = (
                figure[min(max(int(top + v * height), 0), stored - 1)],
                support[vote] * 16 * v * (1 - v),
            )
            for x in range(max(int(x0 + 0.5), 0), min(int(x1 + 0.5), side)):
                u = (x + 0.5 - x0) * across
                weight = fading * u * (1 - u)
                sums[0, y, x] += weight * row[min(max(int(left + u * width), 0), stored - 1)] * (1 / 255)
                sums[1, y, x] += weight


@kernel
def read_boxes(cells: F32x3, boxes: F64x2, columns: int, rows: int, out: Out[F32x2]) -> None:
    """Add the leading channels, read bilinearly on a grid over each box's sheet. Outside they are zero."""
    channels = out.shape[1] // (columns * rows)
    for box in range(len(boxes)):
        width, height = (
            (boxes[box, 2] - boxes[box, 0]) * SHEET_SPAN,
            (boxes[box, 3] - boxes[box, 1]) * SHEET_SPAN,
        )
        left, top = (boxes[box, 0] + boxes[box, 2] - width) / 2, (boxes[box, 1] + boxes[box, 3] - height) / 2
        for i in range(rows):
            y = top + (i + 0.5) * height / rows - 0.5
            for j in range(columns):
                x = left + (j + 0.5) * width / columns - 0.5
                if not (-1 < y < cells.shape[0] and -1 < x < cells.shape[1]):
                    continue
                into = out[box, (i * columns + j) * channels :]
                for row in range(max(int(y + 1) - 1, 0), min(int(y + 1) + 1, cells.shape[0])):
                    for column in range(max(int(x + 1) - 1, 0), min(int(x + 1) + 1, cells.shape[1])):
                        share, cell = (
                            np.float32((1 - abs(y - row)) * (1 - abs(x - column))),
                            cells[row, column],
                        )
                        for channel in range(channels):
                            into[channel] += share * cell[channel]
