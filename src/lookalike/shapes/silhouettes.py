"""Telling a shape from its background, in a picture of either polarity."""

from typing import Literal

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from lookalike.base.errors import InputError
from lookalike.base.types import Array, Bools, Bytes, Floats

Foreground = Literal["light", "dark"] | None
BLANK = "it is blank: no shape stands out from the background"

_FAINTEST = 12  # Less contrast than this is noise, unless the picture is a mask of small numbers.
_MOST_PIECES, _ABOVE_NOISE = 32, 8  # Noise falls into more pieces, and stays under so many of its medians.
_CLEAR_BORDER = 0.9  # A colour that takes this share of the border is the background.
_BOLDEST = 0.45  # No square this wide, as a share of the picture, fits inside a stroke.
_LEAST_CONVEX = 32  # Pixels a side. In a smaller picture, too much passes for convex.
_GAP = 0.02  # The widest gap that is closed in a line drawing, as a share of the drawing's size.
_EIGHT_WAYS = np.ones((3, 3), bool)


def silhouette(pixels: Bytes, foreground: Foreground = None) -> Floats:
    """Height × width values that are positive on the shape, and cross zero where its edge lies.

    A picture with no shape in it gives no positive value.
    """
    if foreground not in (None, "light", "dark"):
        raise InputError(f"foreground must be 'light', 'dark' or None, not {foreground!r}")
    background = _median(border(pixels))
    contrast = _contrast(pixels, background)
    flat = np.mean(border(contrast) == 0) >= _CLEAR_BORDER
    if foreground or not flat:
        background = _background(pixels, foreground)
        contrast = _contrast(pixels, background)
    counts = np.bincount(contrast.ravel(), minlength=256)
    level = _split(counts)
    if flat:
        level = _lowered_to_pale_parts(contrast, level)
    elif not _is_tidy(contrast > level):
        if not counts[_FAINTEST:].any():
            level = 255
        elif ndimage.label(contrast > level)[1] > _MOST_PIECES:  # Otsu's method may have split the noise.
            level = max(level, _ABOVE_NOISE * float(np.median(contrast)) + 0.5)
    return contrast - np.float32(level)


def filled(drawing: Floats) -> Floats:
    """The silhouette that a line drawing encloses, once its small gaps are closed."""
    lines = drawing > 0
    if not lines.any():
        return drawing
    reach = 1 + round(_GAP / 2 * max(np.ptp(along) for along in np.nonzero(lines)))
    thick = ndimage.maximum_filter(np.pad(lines, reach + 1), 2 * reach + 1)
    solid = ndimage.minimum_filter(ndimage.binary_fill_holes(thick), 2 * reach + 1)
    inner = slice(reach + 1, -reach - 1)
    return np.where(solid[inner, inner] & ~lines, drawing.max(), drawing)


def border(image: Array) -> Array:
    """The pixels along the four sides."""
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _median(colours: Bytes) -> Array:
    return np.asarray(np.sort(colours, axis=0)[len(colours) // 2])


def _contrast(pixels: Bytes, colour: Array) -> Bytes:
    """How far each pixel is from a colour, in the channel that differs most."""
    channels = zip(pixels.transpose(2, 0, 1).copy(), colour, strict=True)
    return np.asarray(np.maximum.reduce([np.maximum(c, own) - np.minimum(c, own) for c, own in channels]))


def _split(counts: Array) -> float:
    """Halfway between the means of the two classes into which Otsu's method splits a histogram."""
    below, moment = np.cumsum(counts, dtype=float), np.cumsum(counts * np.arange(len(counts)), dtype=float)
    above = below[-1] - below
    low, high = moment / np.maximum(below, 1), (moment[-1] - moment) / np.maximum(above, 1)
    spread = below * above * (high - low) ** 2
    best = spread.argmax()
    # The small excess keeps the level off the whole numbers, where an edge would have no side.
    return float(low[best] + high[best]) / 2 + 1e-3 if spread[best] else float(len(counts))


def _background(pixels: Bytes, foreground: Foreground) -> Array:
    step = max(1, min(pixels.shape[:2]) // 256)
    pixels = pixels[::step, ::step]
    channel = pixels[..., pixels.var(axis=(0, 1)).argmax()]
    high = channel > _split(np.bincount(channel.ravel()))
    if not high.any():
        return _median(border(pixels))
    if foreground:
        high_is_shape = (pixels[high].mean() > pixels[~high].mean()) == (foreground == "light")
    else:
        high_is_shape = _is_shape(high)
    return _median(pixels[high != high_is_shape])


def _is_shape(region: Bools) -> bool:
    """Whether the shape is this region rather than the rest of the picture."""
    share = border(region).mean()
    if 1 - _CLEAR_BORDER < share < _CLEAR_BORDER:
        # A tight crop, such as of a letter H, may leave most of the border to the shape.
        cropped = _looks_cropped(region)
        if cropped != _looks_cropped(~region):
            return cropped
    return bool(share <= 0.5)


def _looks_cropped(region: Bools) -> bool:
    """Whether one piece of it reaches all four sides and cuts the rest apart, as strokes or a convex part."""
    pieces = ndimage.label(region, _EIGHT_WAYS)[0]
    main = pieces == np.bincount(pieces[region]).argmax()
    # The outermost pixels of a smooth edge may be too faint to count.
    spans = main[:2].any() and main[-2:].any() and main[:, :2].any() and main[:, -2:].any()
    rest = np.bincount(ndimage.label(~main)[0].ravel())[1:]
    if not spans or np.count_nonzero(rest > rest.sum() / 100) < 2:
        return False
    if not ndimage.minimum_filter(main, 1 + int(_BOLDEST * min(main.shape)), mode="constant").any():
        return True
    rim = np.argwhere(main & ~ndimage.binary_erosion(main))
    return bool(min(main.shape) >= _LEAST_CONVEX and ConvexHull(rim).volume - main.sum() < rest.sum() / 10)


def _is_tidy(region: Bools) -> bool:
    """Whether a region is made of solid areas, as noise is not."""
    return bool(ndimage.minimum_filter(region, 3).sum() > region.sum() / 2)


def _lowered_to_pale_parts(contrast: Bytes, level: float) -> float:
    """On a flat background, any solid area of another colour belongs to the shape, however pale."""
    while True:
        pale = (contrast > 0) & (contrast < level)
        enough = 0.03 * np.count_nonzero(contrast > level)
        if np.count_nonzero(pale) <= enough:
            return level
        # Blurred edges and JPEG's ripples are pale too, but they are not level.
        lowest, highest = ndimage.minimum_filter(contrast, 5), ndimage.maximum_filter(contrast, 5)
        solid = pale & (highest - lowest <= lowest // 4)
        if np.count_nonzero(solid) <= enough:
            return level
        level = float(np.median(contrast[solid])) / 2 + 1e-3
