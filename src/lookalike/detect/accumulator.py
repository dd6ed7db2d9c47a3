"""The Hough transform's accumulator: votes go in, and their densest places come out."""

import math
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from lookalike.base.errors import InputError, whole_number
from lookalike.base.types import Array, Doubles, Ints
from lookalike.kernels.arrays import F32x1, F32x2, F64x1, F64x2, I64x1, I64x2, Out
from lookalike.kernels.compile import kernel

_MOST_AXES, _MOST_BINS = 5, 1 << 26
_REACH = 2  # In bins: how far the Gaussian window of mean shift is read
_STEPS, _SETTLED = 12, 0.03


class Peaks(NamedTuple):
    """Modes of the votes, strongest first."""

    places: Doubles
    """n × axes."""
    strengths: Doubles
    """The weight of the votes under a Gaussian window whose deviation is one bin."""


class Accumulator:
    """A grid of `bins` between the corners `low` and `high`. Votes outside it are dropped.

    Each bin also keeps the mean of its votes, so peaks are found more finely than the grid, in memory that
    does not grow with the votes. Along an axis with one bin, a peak is simply the mean of its votes.

    >>> votes = Accumulator(low=(0, 0), high=(10, 10), bins=(10, 10)).add([[2, 7], [2.5, 7], [8, 1]])
    >>> votes.peaks(1).places.round(1)
    array([[2.2, 7. ]])
    """

    def __init__(self, low: ArrayLike, high: ArrayLike, bins: ArrayLike) -> None:
        self._low, high = np.array(low, np.float64, ndmin=1), np.array(high, np.float64, ndmin=1)
        counts = [whole_number("bins", count) for count in np.atleast_1d(bins).tolist()]
        self._bins = np.array(counts, np.int64)
        if not self._low.shape == high.shape == self._bins.shape or not 0 < len(counts) <= _MOST_AXES:
            raise InputError(f"low, high and bins must each have a number for each of 1 to {_MOST_AXES} axes")
        self._widths = (high - self._low) / self._bins
        if not all(0 < width < math.inf for width in self._widths):
            raise InputError(f"low must lie below high, and both be finite, not {self._low} and {high}")
        if math.prod(counts) > _MOST_BINS:
            raise InputError(f"an accumulator holds at most {_MOST_BINS:,} bins, not {math.prod(counts):,}")
        self._sums = np.zeros((math.prod(counts), 1 + len(counts)))

    @property
    def votes(self) -> Doubles:
        """The weight in each bin, with the shape `bins`."""
        return self._sums[:, 0].reshape(self._bins)

    def add(self, places: ArrayLike, weights: ArrayLike | None = None) -> "Accumulator":
        """Cast votes at n × axes places. Each weighs 1 unless `weights` says otherwise."""
        places = np.ascontiguousarray(places, np.float32)
        if places.shape[1:] != self._bins.shape:
            raise InputError(f"places must have the shape n × {len(self._bins)}, not {places.shape}")
        weights = np.ascontiguousarray(np.ones(len(places)) if weights is None else weights, np.float32)
        if (
            weights.shape != (len(places),)
            or not 0 <= weights.min(initial=0) <= weights.max(initial=0) < np.inf
        ):
            raise InputError("weights must hold a finite number of at least 0 for each place")
        _add(places, weights, self._low, 1 / self._widths, self._bins, self._sums)
        return self

    def peaks(self, most: int) -> Peaks:
        """Up to `most` modes, by mean shift from the grid's highest local maxima."""
        smooth, wide = self.votes, tuple((self._bins > 1).tolist())
        for axis in np.flatnonzero(wide):
            smooth = ndimage.correlate1d(smooth, [0.5, 1, 0.5], axis, mode="constant")
        highest = ndimage.maximum_filter(smooth, [3 if each else 1 for each in wide], mode="constant")
        seeds = np.flatnonzero((smooth == highest) & (smooth > 0))
        # Tied bins are all maxima, and lead to one mode. So there are seeds to spare.
        seeds = seeds[np.argsort(-smooth.ravel()[seeds], kind="stable")[: 2 * whole_number("most", most) + 8]]
        places = np.column_stack(np.unravel_index(seeds, smooth.shape)) + 0.5
        strengths = np.zeros(len(seeds))
        _mean_shift(self._sums, self._bins, _neighbourhood(wide), places, strengths)
        order = np.argsort(-strengths, kind="stable")
        order = order[: min(most, _distinct(places, order))]
        return Peaks(self._low + places[order] * self._widths, strengths[order])


@cache
def _neighbourhood(wide: tuple[bool, ...]) -> Ints:
    steps: Array = np.array(list(product(*(range(-_REACH, _REACH + 1) if each else [0] for each in wide))))
    return np.ascontiguousarray(steps[np.square(steps).sum(axis=1) <= _REACH**2 + 1], np.int64)


@kernel
def _add(places: F32x2, weights: F32x1, low: F64x1, scales: F64x1, bins: I64x1, sums: Out[F64x2]) -> None:
    for vote in range(len(places)):
        at = 0
        for axis in range(len(bins)):
            place = (places[vote, axis] - low[axis]) * scales[axis]
            if not 0 <= place < bins[axis]:
                at = -1
                break
            at = at * bins[axis] + int(place)
        if at >= 0:
            sums[at, 0] += weights[vote]
            for axis in range(len(bins)):
                sums[at, axis + 1] += weights[vote] * (places[vote, axis] - low[axis]) * scales[axis]


@kernel
def _mean_shift(sums: F64x2, bins: I64x1, steps: I64x2, places: Out[F64x2], strengths: Out[F64x1]) -> None:
    axes = len(bins)
    total = np.empty(axes + 1)
    for seed in range(len(places)):
        place = places[seed]
        for _ in range(_STEPS):
            for axis in range(axes + 1):
                total[axis] = 0
            for step in range(len(steps)):
                at = 0
                for axis in range(axes):
                    index = int(place[axis]) + steps[step, axis]
                    if not 0 <= index < bins[axis]:
                        at = -1
                        break
                    at = at * bins[axis] + index
                if at < 0 or sums[at, 0] == 0:
                    continue
                square, share = 0.0, 1 / sums[at, 0]
                for axis in range(axes):
                    if bins[axis] > 1:
                        square += (sums[at, axis + 1] * share - place[axis]) ** 2
                window = math.exp(-0.5 * square)
                for axis in range(axes + 1):
                    total[axis] += window * sums[at, axis]
            strengths[seed], moved = total[0], 0.0
            if total[0] == 0:
                break
            for axis in range(axes):
                moved = max(moved, abs(total[axis + 1] / total[0] - place[axis]))
                place[axis] = total[axis + 1] / total[0]
            if moved < _SETTLED:
                break


@kernel
def _distinct(places: F64x2, order: Out[I64x1]) -> int:
    """Move to the front of `order` those places that lie a bin from all before them, and count them."""
    count = 0
    for at in range(len(order)):
        apart = True
        for earlier in range(count):
            square = 0.0
            for axis in range(places.shape[1]):
                square += (places[order[at], axis] - places[order[earlier], axis]) ** 2
            apart = apart and square >= 1
        if apart:
            order[count] = order[at]
            count += 1
    return count
