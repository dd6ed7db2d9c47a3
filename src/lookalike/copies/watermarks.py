"""Telling a translucent watermark from other local changes.

A watermark mixes some ink into the picture. It brings sharp edges of its own, which take no notice of what
lies beneath, and it removes none: the picture still shows through. An object hides what is behind it, one
that has moved leaves edges missing, and a change of light or colour follows the outlines that were there.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from lookalike.base.types import Bools, Floats
from lookalike.copies.differences import Differences, gradient, spread
from lookalike.copies.lettering import strokes_crossed
from lookalike.copies.overlay import Overlay
from lookalike.copies.regions import grown, local_maximum, shrunk
from lookalike.geometry.filtering import LUMA, blurred

_FEWEST_PIXELS = 60
_MOST_OPACITY, _MOST_ON_DRAWINGS, _MOST_ON_BLANK = 0.88, 0.7, 0.55

# Shares of the mark's outline
_MOST_VANISHED, _LEAST_FRESH, _STRAY = 0.003, 0.08, 0.01
_LEAST_CROSSING, _LEAST_CROSSING_IN_TWO_INKS = 0.22, 0.42
_MOST_LOST = 0.12  # Of the fresh edges
_MOST_DETAIL_COVERED, _LEAST_OF_ONE_INK = 0.75, 0.92
_INKS = (-9, 64, 96, 128, 160, 192, 264)  # Grey levels

_FEWEST_JUDGED, _LEAST_JUDGED, _HIDDEN, _SHOWN = 40, 0.02, 0.2, 0.6
_LEAST_DENSITY, _FEW_STROKES, _MANY_STROKES = 1.15, 3, 6
_LEAST_OVERLAP, _MOST_TINT = 0.25, 6.0

# Shares of the picture's side
_SMALLEST, _LARGE, _WHOLE, _CORNER = 0.08, 0.3, 0.94, 0.25
_TALLER_THAN_TEXT, _BOLDER_THAN_TEXT = 0.12, 0.006


def watermark_area(found: Differences, laid: Overlay, drawn: bool) -> tuple[Bools, float] | None:
    """Where the copy bears a watermark, if it does, and the evidence that it is not the source that does.

    A `drawn` source is mostly blank, as a page or a chart is.
    """
    if found.faintly_changed.sum() < _FEWEST_PIXELS:
        return None
    mark = _Mark(found)
    if not mark.strokes.any() or mark.opacity > _MOST_OPACITY:
        return None
    if not (evidence := mark.own_edges(busy_ground=not drawn)):
        return None
    if mark.showing_through is not None and mark.showing_through < _HIDDEN:
        return None
    return (
        (mark.area, evidence)
        if (_suits_a_drawing(mark) if drawn else _suits_a_photograph(mark, laid))
        else None
    )


def _suits_a_photograph(mark: "_Mark", laid: Overlay) -> bool:
    """Against a clear sky nothing can show through, so there the shape and the place must tell."""
    shown, extent = (mark.showing_through or 0) > _SHOWN, max(mark.extents)
    if not mark.is_lettered:
        return shown and extent > _SMALLEST and _has_grey_ink(mark, laid)
    if shown or (extent > _LARGE and max(mark.strokes_crossed) >= _MANY_STROKES):
        return True
    return (extent > _LARGE or (mark.is_in_a_corner and mark.has_glyphs)) and mark.has_one_ink


def _suits_a_drawing(mark: "_Mark") -> bool:
    """Here a pale line, bar or sentence is content. A watermark lies across the content, or dwarfs it."""
    fewest = min(mark.strokes_crossed)
    tiled = max(mark.extents) > _WHOLE and fewest > _FEW_STROKES
    word = fewest >= _FEW_STROKES or (fewest > 1 and max(mark.strokes_crossed) > _MANY_STROKES)
    if mark.opacity > _MOST_ON_DRAWINGS or not (tiled or (word and mark.has_glyphs)):
        return False
    if max(mark.extents) > _LARGE and mark.overlap > _LEAST_OVERLAP:
        return True
    bold = mark.thickness > _BOLDER_THAN_TEXT * min(mark.strokes.shape)
    return mark.opacity < _MOST_ON_BLANK and min(mark.extents) > _TALLER_THAN_TEXT and (bold or tiled)


def _has_grey_ink(mark: "_Mark", laid: Overlay) -> bool:
    """Whether the colours beneath the mark have only faded."""
    samples = (pixels[mark.strokes].astype(np.float32) for pixels in (laid.source, laid.copy))
    old, new = ((colours - (colours @ LUMA)[:, None]).ravel() for colours in samples)
    return spread(new - np.clip(old @ new / (old @ old + 1), 0, 1) * old) < _MOST_TINT


@dataclass(frozen=True)
class _Edges:
    down: Floats
    across: Floats

    @cached_property
    def length(self) -> Floats:
        return np.asarray(np.sqrt(self.down**2 + self.across**2))

    @cached_property
    def nearby(self) -> Floats:
        """The steepest within a pixel."""
        return local_maximum(self.length, 1)


class _Mark:
    """All that has changed, measured as one mark."""

    def __init__(self, found: Differences) -> None:
        self._found, self._inner = found, shrunk(found.shared, 2)
        self.area = grown(found.faintly_changed, 3)
        old, new = blurred(found.expected, 0.7), blurred(found.actual, 0.7)
        self._change = new - old
        size = np.abs(self._change)
        self.strokes = found.faintly_changed & self._inner & (size > 0.4 * local_maximum(size, 2))
        self._rim = self.strokes & ~shrunk(self.strokes, 1)
        self._old, self._new, self._added = (_Edges(*gradient(grey)) for grey in (old, new, self._change))
        self._noise = 1.0 + 2 * spread(self._added.length[self._inner & ~self.area])

    def own_edges(self, busy_ground: bool) -> float:
        """How far its edges outnumber lost ones. 0 if they are the source's, or if some have vanished."""
        old, new, added, noise = self._old, self._new, self._added, self._noise
        edges = self.area & self._inner & (added.length > noise)
        outline = edges & grown(self._rim, 1)
        count, vanished = outline.sum(), (edges & (old.length > noise + 6 * new.nearby)).sum()
        if count < _FEWEST_PIXELS or vanished > _MOST_VANISHED * count:
            return 0.0
        fresh, lost = (
            (outline & (added.length > noise + 1.5 * each.nearby)).sum() / count for each in (old, new)
        )
        plain = fresh > _LEAST_FRESH and lost < _MOST_LOST * fresh
        if plain or (busy_ground and self._crosses_busy_ground(outline, fresh, lost)):
            return float((fresh * count + 10) / (lost * count + 10))
        return 0.0

    def _crosses_busy_ground(self, outline: Bools, fresh: float, lost: float) -> bool:
        """There all edges are near old ones. A mark's run across those, and a shifted object's along."""
        old, added = self._old, self._added
        if (
            lost > fresh + _STRAY
            or old.length[self.area].sum() > _MOST_DETAIL_COVERED * old.length[self._inner].sum()
        ):
            return False
        sines = np.abs(added.down * old.across - added.across * old.down)
        crossing = (sines > 0.6 * added.length * old.length)[outline].mean()
        if self.has_one_ink:
            return bool(crossing > _LEAST_CROSSING)
        return bool(crossing > _LEAST_CROSSING_IN_TWO_INKS and fresh > 3 * lost + _STRAY)

    @cached_property
    def has_one_ink(self) -> bool:
        """Whether nearly all of it has moved towards one grey level. Outlined letters have two."""
        old, change = self._found.expected[self.strokes], self._change[self.strokes]
        return any(((ink - old) * change > 0).mean() > _LEAST_OF_ONE_INK for ink in _INKS)

    @cached_property
    def opacity(self) -> float:
        """The least with which white or black could have made the stronger strokes."""
        old, new = self._found.expected[self.strokes], self._found.actual[self.strokes]
        return float(np.quantile(np.abs(new - old) / np.where(new > old, 255 - old, old).clip(60), 0.85))

    @cached_property
    def showing_through(self) -> float | None:
        """How well the source's edges keep their direction inside the strokes, up to 1, if there are any."""
        old, new = self._old, self._new
        judged = shrunk(self.strokes, 2) & (old.length > self._noise)
        if judged.sum() < max(_FEWEST_JUDGED, _LEAST_JUDGED * self.strokes.sum()):
            return None
        along = (old.down * new.down + old.across * new.across)[judged]
        return float(np.mean(along / (old.length * np.maximum(new.length, 0.15 * old.length))[judged]))

    @cached_property
    def overlap(self) -> float:
        """How much of the source's detail it covers, compared with a mark that lies anywhere."""
        detail = self._old.length > 4
        return float(detail[self.strokes].mean() / max(detail[self._inner].mean(), 1e-6))

    @cached_property
    def extents(self) -> list[float]:
        """Its height and width, as shares of the picture's."""
        return list(np.ptp(np.nonzero(self.strokes), axis=1) / self.strokes.shape)

    @property
    def is_in_a_corner(self) -> bool:
        centre = np.mean(np.nonzero(self.strokes), axis=1) / self.strokes.shape
        return bool(np.abs(centre - 0.5).min() > 0.5 - _CORNER)

    @cached_property
    def thickness(self) -> float:
        """Of a typical stroke, in pixels."""
        return float(2 * self.strokes.sum() / self._rim.sum())

    @cached_property
    def strokes_crossed(self) -> tuple[int, int]:
        """By a row, and by a column."""
        return strokes_crossed(self.strokes), strokes_crossed(self.strokes.T)

    @cached_property
    def _density(self) -> float:
        """The growth of its area when narrow gaps are filled. A blob or a lone line has none."""
        reach = round(2 * self.thickness)
        return float((shrunk(grown(self.strokes, reach), reach) | self.strokes).sum() / self.strokes.sum())

    @property
    def is_lettered(self) -> bool:
        """Whether it has several strokes side by side."""
        most = max(self.strokes_crossed)
        return most >= _MANY_STROKES or (most >= _FEW_STROKES and self._density > _LEAST_DENSITY)

    @property
    def has_glyphs(self) -> bool:
        """Whether its strokes lie close together, and much of it is neither dots nor squares."""
        parts, count = ndimage.label(self.strokes, np.ones((3, 3)))
        areas, rims = (np.bincount(parts[each], minlength=count + 1) for each in (self.strokes, self._rim))
        intricate = rims**2 > 6 * math.pi * areas
        return bool(areas[intricate].sum() > 0.3 * areas.sum() and self._density > _LEAST_DENSITY**2)
