"""The global shape cue of Leibe and Schiele: the mask itself, as a small picture."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from lookalike.base.types import Bytes, Floats
from lookalike.features.feature import Feature
from lookalike.files.images import ImageError
from lookalike.shapes.silhouettes import BLANK, silhouette

_CELLS = 24
_REACH = 2.2  # From the centre to the picture's edge, in the shape's root-mean-square radii.


class GlobalShape(Feature):
    """How much of each of 24 × 24 cells the shape covers, once centred and scaled. It is not turned."""

    name = "mask"
    metric = "l2"
    side = 192
    reads_silhouettes = True

    def describe(self, pixels: Bytes) -> Floats:
        inside = silhouette(pixels) > 0
        if not inside.any():
            raise ImageError("the image", BLANK)
        places = np.array(np.nonzero(inside))[::-1] + 0.5
        centre, reach = places.mean(axis=1), _REACH * np.sqrt(places.var(axis=1).sum() + 1 / 6)
        corner, side = np.floor(centre - reach), np.ceil(2 * reach) + 1
        square = Image.fromarray(inside).crop((*corner, *(corner + side))).convert("F")
        box = (*(centre - reach - corner), *(centre + reach - corner))
        cells = np.asarray(square.resize((_CELLS, _CELLS), Image.Resampling.BILINEAR, box))
        return np.asarray(gaussian_filter(cells, 0.4).ravel() / (255 * _CELLS), np.float32)
