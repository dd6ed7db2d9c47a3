"""Telling a caption from other local changes, such as a face that has turned or a bird that has come.

A caption lies in a few long bands, and brings many sharp strokes that the source does not have. It may cover
what was there, but does not put other words in its place.
"""

import math

import numpy as np

from lookalike.base.types import Bools, Floats
from lookalike.copies.differences import Differences, spread, steepness
from lookalike.geometry.filtering import blurred

_MOST_BANDS, _MOST_THICKNESS, _LEAST_ELONGATION = 3, 0.36, 2.0
_GAP = 3  # Pixels
_INK, _LEAST_STROKES = 10.0, 4
_LEAST_SHARPENING = 1.1
_MOST_HIDDEN = 0.45  # Of the source's detail. A band that holds more is the subject itself.


def caption_area(found: Differences, changed: Bools, tilt: float) -> Bools | None:
    """The bands that hold all that has changed, if they are captions. `tilt` is that of the copy's axes."""
    ys, xs = np.ix_(*(np.arange(side, dtype=np.float32) for side in changed.shape))
    for degrees in dict.fromkeys((0, 90, -tilt, 90 - tilt)):
        cosine, sine = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        along, across = xs * cosine + ys * sine, ys * cosine - xs * sine
        levels = np.unique(np.rint(across[changed]))
        bands = np.split(levels, np.flatnonzero(np.diff(levels) > 2 * _GAP) + 1)
        if len(bands) > _MOST_BANDS or sum(map(np.ptp, bands)) > _MOST_THICKNESS * np.ptp(
            across[found.shared]
        ):
            continue
        area = np.zeros_like(changed)
        for band in bands:
            strip = (across >= band[0] - _GAP) & (across <= band[-1] + _GAP) & found.shared
            extent = along[strip & changed]
            strip &= (along >= extent.min() - _GAP) & (along <= extent.max() + _GAP)
            if np.ptp(extent) < _LEAST_ELONGATION * np.ptp(band) or not _is_written(
                found, strip, abs(sine) > 0.7
            ):
                break
            area |= strip
        else:
            hidden = np.square(found.slope[area]).sum() / np.square(found.slope[found.shared]).sum().clip(1)
            return area if hidden <= _MOST_HIDDEN else None
    return None


def _is_written(found: Differences, strip: Bools, upright: bool) -> bool:
    box = np.ix_(strip.any(axis=1), strip.any(axis=0))
    inside, fine = strip[box], found.fine[box]
    now, before = steepness(found.actual[box])[inside], steepness(found.expected[box])[inside]
    if spread(now) < _LEAST_SHARPENING * spread(before) and spread(now**2) < _LEAST_SHARPENING**2 * spread(
        before**2
    ):
        return False
    if _replaces_marks(found.expected[box][inside], found.actual[box][inside], before):
        return False
    ink = (fine - blurred(fine, 2.0) > _INK) & inside
    strokes = np.diff(ink, axis=int(not upright)).sum(axis=int(not upright)) // 2
    return bool(strokes.max() >= _LEAST_STROKES)


def _replaces_marks(old: Floats, new: Floats, steep: Floats) -> bool:
    """Whether both have one plain ground, to which marks that stood on it have given way."""
    ground = np.median(old)
    was_ground, is_ground = np.abs(old - ground) < _INK, np.abs(new - ground) < _INK
    marks = (np.abs(old - ground) > 4 * _INK) & (steep > _INK)
    plain = min(was_ground.mean(), is_ground.mean()) > 0.4
    return bool(plain and (marks & is_ground).sum() > max(8, 0.1 * marks.sum()))
