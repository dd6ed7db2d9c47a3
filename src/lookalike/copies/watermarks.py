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

_FEWEST_PIXELS, _LEAST_ROOM = 60, 60
_MOST_OPACITY, _MOST_UNPROVEN, _MOST_ON_BLANK = 0.93, 0.7, 0.55

# Shares of the mark's outline
_MOST_VANISHED, _LEAST_FRESH, _STRAY = 0.003, 0.08, 0.01
_LEAST_CROSSING_IF_FADED, _LEAST_CROSSING, _LEAST_CROSSING_IN_TWO_INKS = 0.18, 0.22, 0.42
_MOST_LOST = 0.12  # Of the fresh edges
_MOST_DETAIL_COVERED, _LEAST_OF_ONE_INK = 0.75, 0.92
_INKS = (-9, 64, 96, 128, 160, 192, 264)  # Grey levels

_FEWEST_JUDGED, _LEAST_JUDGED = 40, 0.02  # Pixels, and a share of the strokes
_HIDDEN, _SHOWN, _CLEARLY_SHOWN = 0.2, 0.6, 0.8
_FADED, _EVIDENCE_OF_FADING = 0.92, 3.0
_LEAST_SHARPNESS, _CUT_OUT, _MOST_UNEVEN, _MOST_TINT = 0.55, 0.75, 1.4, 6.0
_FEW_STROKES, _MANY_STROKES, _STROKES_OF_A_WORD = 3, 6, 9
_LEAST_PROMINENCE, _LEAST_PROMINENCE_OF_TWO_INKS, _THIN = 12, 20, 2.8  # Thick strokes need more.
_LEAST_DENSITY, _DENSITY_OF_GLYPHS, _LEAST_FILL, _LEAST_HOLES = 1.15, 1.27, 0.09, 0.01
_LEAST_OVERLAP, _MOST_OVERLAP = 0.25, 3.0

# Shares of the picture's side
_SMALLEST, _LARGE, _ACROSS, _WHOLE, _CORNER = 0.08, 0.3, 0.85, 0.94, 0.25
_TALLER_THAN_TEXT, _BOLDER_THAN_TEXT = 0.12, 0.006


def watermark_area(found: Differences, laid: Overlay, drawn: bool) -> tuple[Bools, float] | None:
    """Where the copy bears a watermark, if it does, and the evidence that it is not the source that does.

    A `drawn` source is mostly blank, as a page or a chart is.
    """
    if found.faintly_changed.sum() < _FEWEST_PIXELS or max(_extents(found.faintly_changed)) < _SMALLEST:
        return None
    mark = _Mark(found)
    if not mark.strokes.any() or mark.sharpness < _LEAST_SHARPNESS:
        return None
    if not _stands_out(mark):
        return None
    if mark.opacity > _MOST_OPACITY and not (mark.is_tiled and min(mark.extents) > 2 * _LARGE):
        return None
    if not (evidence := mark.own_edges(busy_ground=not drawn)):
        return None
    if mark.showing_through is not None and mark.showing_through < _HIDDEN:
        return None
    return (mark.area, evidence) if (_suits_a_drawing if drawn else _suits_a_photograph)(mark, laid) else None


def _stands_out(mark: "_Mark") -> bool:
    """Two views of an object differ in streaks too, but these go both ways and fade into the rest."""
    word = max(mark.strokes_crossed) >= _STROKES_OF_A_WORD
    if mark.has_one_ink:
        return word or mark.thickness < _THIN or mark.prominence > _LEAST_PROMINENCE
    least = _LEAST_PROMINENCE_OF_TWO_INKS * np.clip(mark.thickness / _THIN, 1, 1.5)
    return bool(mark.prominence > (least if word or mark.showing_through is not None else 3 * least))


def _suits_a_photograph(mark: "_Mark", laid: Overlay) -> bool:
    """Against a clear sky nothing can show through, so there the shape and the place must tell."""
    shown, extent = (mark.showing_through or 0) > _SHOWN, max(mark.extents)
    grey_ink = _has_grey_ink(mark, laid)
    if shown and mark.is_even and mark.sharpness > _CUT_OUT and mark.has_holes:
        return True  # A solid logo in whatever colour, with letters cut out
    if not (grey_ink or mark.has_glyphs or extent > 2 * _LARGE):  # A patch of another colour
        return False
    if not mark.is_lettered:
        from_corner_to_corner = min(mark.extents) > _ACROSS and mark.has_one_ink
        no_shadow = mark.is_light or mark.sharpness > _CUT_OUT
        return grey_ink and (from_corner_to_corner or (shown and no_shadow))
    if not shown and mark.opacity > _MOST_UNPROVEN and extent < 1.5 * _LARGE:
        return False
    if shown or (extent > _LARGE and max(mark.strokes_crossed) >= _MANY_STROKES):
        return True
    return (extent > _LARGE or (mark.is_in_a_corner and mark.has_glyphs)) and mark.has_one_ink


def _suits_a_drawing(mark: "_Mark", laid: Overlay) -> bool:
    """Here a pale line, bar or sentence is content. A watermark lies across the content, or dwarfs it."""
    word = min(mark.strokes_crossed) > 1 and mark.fill > _LEAST_FILL
    if mark.opacity > _MOST_UNPROVEN or not (mark.is_tiled or (word and mark.has_glyphs)):
        return False
    if max(mark.extents) > _LARGE and mark.overlap > _LEAST_OVERLAP:
        return mark.overlap < _MOST_OVERLAP or _has_grey_ink(mark, laid)
    bold = mark.thickness > _BOLDER_THAN_TEXT * min(mark.strokes.shape)
    return mark.opacity < _MOST_ON_BLANK and min(mark.extents) > _TALLER_THAN_TEXT and (bold or mark.is_tiled)


def _extents(where: Bools) -> list[float]:
    """The height and width of a part, as shares of the picture's."""
    return [
        float(np.ptp(np.flatnonzero(lines)) / len(lines)) for lines in (where.any(axis=1), where.any(axis=0))
    ]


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
        # The share of the way to white or to black that each pixel has gone is even all over a stroke.
        shares = self._shares = np.abs(self._change) / np.where(self._change > 0, 255 - old, old).clip(
            _LEAST_ROOM
        )
        changed = grown(found.faintly_changed, 1) & self._inner & (np.abs(self._change) > 2)
        self.strokes = changed & (shares > 0.45 * local_maximum(shares, 2))
        self._rim = self.strokes & ~shrunk(self.strokes, 1)
        self._old, self._new, self._added = (_Edges(*gradient(grey)) for grey in (old, new, self._change))
        self._noise = 1.0 + 2 * spread(self._added.length[self._inner & ~self.area])

    def own_edges(self, busy_ground: bool) -> float:
        """How far its edges outnumber lost ones. 0 if they are the source's, or if some have vanished."""
        old, new, added, noise = self._old, self._new, self._added, self._noise
        edges = self.area & self._inner & (added.length > noise)
        outline = edges & grown(self._rim, 1)
        dulling = (
            12 if (self.showing_through or 0) > 2 * _HIDDEN else 6
        )  # The most that the ink may dull an edge
        count, vanished = outline.sum(), (edges & (old.length > noise + dulling * new.nearby)).sum()
        if count < _FEWEST_PIXELS or vanished > _MOST_VANISHED * count:
            return 0.0
        fresh, lost = (
            (outline & (added.length > noise + 1.5 * each.nearby)).sum() / count for each in (old, new)
        )
        evidence = float((fresh * count + 10) / (lost * count + 10))
        if fresh > _LEAST_FRESH and lost < _MOST_LOST * fresh:
            return evidence
        if (
            not busy_ground
            or old.length[self.area].sum() > _MOST_DETAIL_COVERED * old.length[self._inner].sum()
        ):
            return 0.0
        # On a busy ground all edges are near old ones. A mark's cross those, and a shifted object's do not.
        sines = np.abs(added.down * old.across - added.across * old.down)
        crossing = (sines > 0.6 * added.length * old.length)[outline].mean()
        if (self.showing_through or 0) > _CLEARLY_SHOWN:
            contrast = np.median(new.length[self._judged] / old.length[self._judged])
            if contrast > 1 / _FADED:  # Ink never raises contrast.
                return 0.0
            if contrast < _FADED and crossing > _LEAST_CROSSING_IF_FADED:
                return _EVIDENCE_OF_FADING
        if self.has_one_ink:
            return evidence if crossing > _LEAST_CROSSING and lost < fresh + _STRAY else 0.0
        return evidence if crossing > _LEAST_CROSSING_IN_TWO_INKS and fresh > 3 * lost + _STRAY else 0.0

    @property
    def prominence(self) -> float:
        """Its strength, as a multiple of the differences elsewhere."""
        elsewhere = spread(self._found.smooth[self._found.shared & ~self.area])
        return float(np.median(np.abs(self._change[self.strokes])) / max(elsewhere, 1e-3))

    @property
    def is_even(self) -> bool:
        """Whether it is about as strong all over."""
        weak, strong = np.quantile(self._shares[self.strokes], [0.25, 0.9])
        return bool(strong < _MOST_UNEVEN * weak)

    @property
    def has_holes(self) -> bool:
        holes = ndimage.binary_fill_holes(self.strokes) & ~self.strokes
        return bool(shrunk(holes, 1).sum() > _LEAST_HOLES * self.strokes.sum())

    @property
    def is_light(self) -> bool:
        return bool(self._change[self.strokes].mean() > 0)

    @cached_property
    def sharpness(self) -> float:
        """The share of its strength that it loses within two pixels of its rim. A shadow fades slowly."""
        highest, lowest = (local_maximum(each, 2)[self._rim] for each in (self._shares, -self._shares))
        return float(np.median(highest + lowest) / np.median(self._shares[self.strokes]))

    @cached_property
    def has_one_ink(self) -> bool:
        """Whether nearly all of it has moved towards one grey level. Outlined letters have two."""
        old, change = self._found.expected[self.strokes], self._change[self.strokes]
        return any(((ink - old) * change > 0).mean() > _LEAST_OF_ONE_INK for ink in _INKS)

    @cached_property
    def opacity(self) -> float:
        """The least with which white or black could have made the stronger strokes."""
        old, new = self._found.expected[self.strokes], self._found.actual[self.strokes]
        return float(
            np.quantile(np.abs(new - old) / np.where(new > old, 255 - old, old).clip(_LEAST_ROOM), 0.85)
        )

    @cached_property
    def showing_through(self) -> float | None:
        """How well the source's edges keep their direction inside the strokes, up to 1, if there are any."""
        old, new, judged = self._old, self._new, self._judged
        if judged.sum() < max(_FEWEST_JUDGED, _LEAST_JUDGED * self.strokes.sum()):
            return None
        along = (old.down * new.down + old.across * new.across)[judged]
        return float(np.mean(along / (old.length * np.maximum(new.length, 0.15 * old.length))[judged]))

    @cached_property
    def _judged(self) -> Bools:
        """The source's edges that lie well inside a stroke."""
        return np.asarray(shrunk(self.strokes, 2) & (self._old.length > self._noise))

    @cached_property
    def overlap(self) -> float:
        """How much of the source's detail it covers, compared with a mark that lies anywhere."""
        detail = self._old.length > 4
        return float(detail[self.strokes].mean() / max(detail[self._inner].mean(), 1e-6))

    @cached_property
    def extents(self) -> list[float]:
        return _extents(self.strokes)

    @property
    def is_in_a_corner(self) -> bool:
        centre = np.mean(np.nonzero(self.strokes), axis=1) / self.strokes.shape
        return bool(np.abs(centre - 0.5).min() > 0.5 - _CORNER)

    @property
    def fill(self) -> float:
        """The share of the ellipse around it that it inks. A chart's line inks less than a word does."""
        spans = math.sqrt(max(np.linalg.det(np.cov(np.nonzero(self.strokes))), 1))
        return float(self.strokes.sum() / (4 * math.pi * spans))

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
    def is_tiled(self) -> bool:
        """Whether it runs from one border to the other, in several rows and columns."""
        return max(self.extents) > _WHOLE and min(self.strokes_crossed) > _FEW_STROKES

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
        return bool(areas[intricate].sum() > 0.3 * areas.sum() and self._density > _DENSITY_OF_GLYPHS)
