"""Multi-scale edge-direction histograms, as in Shakhnarovich, Viola and Darrell's pose estimation."""

import numpy as np

from lookalike.base.types import Bytes, Floats
from lookalike.features.feature import Feature, grey_square
from lookalike.features.integral import box_sums, integral_image

_SIDE, _CELL, _DIRECTIONS = 128, 4, 8
_WINDOWS = ((2, 1), (4, 2), (8, 2), (16, 2))  # Side and stride, in cells
_FAINT = 0.02  # A mean gradient below this is mostly noise, and is not scaled up to a full histogram.


class Edges(Feature):
    """11,488 numbers from 0 to 1: 8 directions in overlapping windows of 4 sizes. They keep the layout."""

    name = "edges"
    metric = "l1"
    side = 192

    def describe(self, pixels: Bytes) -> Floats:
        table = integral_image(_cell_histograms(grey_square(pixels, _SIDE)))
        histograms = []
        for window, stride in _WINDOWS:
            means = box_sums(table, window, window)[::stride, ::stride].clip(min=0) / (window * _CELL) ** 2
            histograms.append((means / (means.sum(axis=2, keepdims=True) + _FAINT)).ravel())
        return np.asarray(np.sqrt(np.concatenate(histograms)), np.float32)


def _cell_histograms(image: Floats) -> Floats:
    """Each cell's gradient strength by direction. Dark-to-light and light-to-dark count alike."""
    padded = np.pad(image, 1, mode="edge")
    across, down = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
    dx = (across[:-2] + 2 * across[1:-1] + across[2:]) / 4
    dy = (down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]) / 4
    strength, direction = np.sqrt(dx * dx + dy * dy), np.arctan2(dy, dx) * (_DIRECTIONS / np.pi)
    below = np.floor(direction)
    upper_share = (direction - below) * strength
    cells, cell_of = _SIDE // _CELL, np.arange(_SIDE) // _CELL
    first_bin = (cell_of[:, None] * cells + cell_of) * _DIRECTIONS
    histograms = np.zeros(cells * cells * _DIRECTIONS, np.float32)
    for step, share in enumerate((strength - upper_share, upper_share)):
        bins = first_bin + (below.astype(np.intp) + step) % _DIRECTIONS
        histograms += np.bincount(bins.ravel(), share.ravel(), len(histograms))
    return histograms.reshape(cells, cells, _DIRECTIONS)
