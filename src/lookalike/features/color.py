"""A joint colour histogram, the first cue of Leibe and Schiele's study of object categories."""

import numpy as np

from lookalike.base.types import Bytes, Floats
from lookalike.features.feature import Feature, resized

_BINS = 8


class Color(Feature):
    """512 shares that sum to 1: 8 levels each of red, green and blue, wherever in the image they are."""

    name = "color"
    metric = "chi2"
    side = 128

    def describe(self, pixels: Bytes) -> Floats:
        red, green, blue = np.asarray(resized(pixels, 128, 128)).reshape(-1, 3).T.astype(np.intp) >> 2
        fine = np.bincount((red * 64 + green) * 64 + blue, minlength=64**3)
        used = np.flatnonzero(fine)
        # A colour is shared between the bins on either side, so a slight shift moves only a little weight.
        place = np.array(np.unravel_index(used, (64, 64, 64))) * ((_BINS - 1) / 63)
        below = np.minimum(place.astype(np.intp), _BINS - 2)
        shares = np.stack([1 - (place - below), place - below])
        histogram = np.zeros(_BINS**3)
        first = np.ravel_multi_index(tuple(below), (_BINS,) * 3)
        for r, g, b in np.ndindex(2, 2, 2):
            weights = fine[used] * shares[r, 0] * shares[g, 1] * shares[b, 2]
            histogram += np.bincount(first + (r * _BINS + g) * _BINS + b, weights, _BINS**3)
        return np.asarray(histogram / histogram.sum(), np.float32)
