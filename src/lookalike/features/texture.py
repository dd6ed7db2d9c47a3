"""Histograms of Gaussian derivatives at several scales, the texture cue of Leibe and Schiele."""

import numpy as np
from scipy.ndimage import gaussian_filter

from lookalike.base.types import Bytes, Floats
from lookalike.features.feature import Feature, grey_square

_SIDE, _SCALES = 128, (1, 2, 4, 8)
# Small derivatives are by far the most common, so the bins widen away from zero.
_STRENGTHS = np.array([0.002, 0.004, 0.008, 0.014, 0.022, 0.034, 0.05, 0.07, 0.1, 0.14], np.float32)
_SIGNED = np.concatenate([-_STRENGTHS[-2::-2], _STRENGTHS[::2]])
_BINS = len(_STRENGTHS) + 1


class Texture(Feature):
    """968 shares that sum to 1: at 4 scales, joint histograms of (Dx, Dy) and of (gradient, Laplacian)."""

    name = "texture"
    metric = "chi2"
    side = 192

    def describe(self, pixels: Bytes) -> Floats:
        image = grey_square(pixels, _SIDE)
        histograms, blurred_by = [], 0
        for scale in _SCALES:
            image, blurred_by = gaussian_filter(image, np.sqrt(scale**2 - blurred_by**2), truncate=3), scale
            left, right, above, below = image[1:-1, :-2], image[1:-1, 2:], image[:-2, 1:-1], image[2:, 1:-1]
            # Multiplying by the scale for each order of derivative lets all scales share the bins.
            dx, dy = (right - left) * (scale / 2), (below - above) * (scale / 2)
            laplacian = (left + right + above + below - 4 * image[1:-1, 1:-1]) * scale**2
            for first, second in (
                (_bin(dx, _SIGNED), _bin(dy, _SIGNED)),
                (_bin(np.sqrt(dx * dx + dy * dy), _STRENGTHS), _bin(laplacian, _SIGNED)),
            ):
                histograms.append(np.bincount((first * _BINS + second).ravel(), minlength=_BINS**2))
        counts = np.concatenate(histograms)
        return np.asarray(counts / counts.sum(), np.float32)


def _bin(values: Floats, edges: Floats) -> Bytes:
    """Which bin each value falls in. For so few edges, comparing with all beats a binary search."""
    bins: Bytes = (values >= edges[:, None, None]).sum(axis=0, dtype=np.uint8)
    return bins
