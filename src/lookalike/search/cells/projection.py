"""From rows to the short vectors that cells and codes describe.

L2 distance between the short vectors only has to follow the true metric roughly, since it only picks a
shortlist. So histograms go through a square root, and inner products through one more coordinate that gives
all rows the same length (Bachrach and others, 2014).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lookalike.base.threads import spans
from lookalike.base.types import Array, Floats, Ints
from lookalike.files.saved import Contents, array_in, require
from lookalike.hashing.rotations import principal_axes, random_rotation
from lookalike.kernels import simd
from lookalike.kernels.arrays import Anyx1, Anyx2, F32x1, F32x2, I16x3, Out, round_up
from lookalike.kernels.compile import kernel
from lookalike.kernels.distances import CHI_SQUARED, INTERSECTION, NEGATIVE_DOT
from lookalike.kernels.products import PANEL, make_panels, multiply, quantise
from lookalike.search.flat import working_type

STEP = 16  # Short vectors have a multiple of this many dimensions.
WIDEST = 1024  # The scan's 16-bit sums have room for this many.
_SAMPLE = 8192


def _embed(rows: Array, kind: int, longest: float, as_queries: bool) -> Array:
    if kind in (CHI_SQUARED, INTERSECTION):
        return np.sqrt(rows, dtype=working_type(rows))
    if kind != NEGATIVE_DOT:
        return rows
    lengths = np.linalg.norm(rows.astype(np.float64), axis=1, keepdims=True)
    if as_queries:
        columns = [rows * (longest / lengths.clip(1e-30)), np.zeros_like(lengths)]
    else:
        columns = [rows, np.sqrt((longest**2 - lengths**2).clip(0))]
    return np.concatenate(columns, axis=1, dtype=working_type(rows))


@dataclass(frozen=True, eq=False)
class Projection:
    kind: int
    longest: float  # The greatest length of a row. Only inner products need it.
    mean: Array
    axes: Floats  # short dimensions × long dimensions

    @classmethod
    def principal(cls, rows: Array, kind: int, rng: np.random.Generator) -> Self:
        """Onto as many principal axes as a code can hold, in order."""
        longest = 0.0
        if kind == NEGATIVE_DOT:
            pieces = (rows[start:stop].astype(np.float64) for start, stop in spans(len(rows), 4096))
            longest = max(float(np.linalg.norm(piece, axis=1).max()) for piece in pieces)
        sample = rows[np.sort(rng.choice(len(rows), min(len(rows), _SAMPLE), replace=False))]
        mean, axes = principal_axes(_embed(sample, kind, longest, False).astype(working_type(rows)), WIDEST)
        padded = np.zeros((round_up(axes.shape[1], STEP), len(mean)), np.float32)
        padded[: axes.shape[1]] = axes.T
        return cls(kind, longest, mean.astype(working_type(rows)), padded)

    def narrowed(self, width: int, rng: np.random.Generator) -> "Projection":
        """Onto the first axes only, turned so that each coordinate takes an equal share of rounding error."""
        axes = (random_rotation(width, rng) @ self.axes[:width]).astype(np.float32)
        return Projection(self.kind, self.longest, self.mean, axes)

    @classmethod
    def restore(cls, contents: Contents, rows: Array, kind: int) -> Self:
        length = rows.shape[1] + (kind == NEGATIVE_DOT)
        mean = array_in(contents, "mean", np.dtype(working_type(rows)).name, length)
        axes = array_in(contents, "axes", "float32", None, length)
        require(0 < len(axes) <= WIDEST and len(axes) % STEP == 0, "the codes have an impossible width")
        return cls(kind, float(contents["longest"]), mean, axes)

    def contents(self) -> Contents:
        return {"longest": self.longest, "mean": self.mean, "axes": self.axes}

    @property
    def width(self) -> int:
        return len(self.axes)

    @cached_property
    def _panels(self) -> tuple[Array, Array]:
        panels, _, units = make_panels(self.axes, np.zeros(len(self.mean), np.float32))
        return panels, units

    def apply(self, rows: Array, as_queries: bool = False) -> tuple[Floats, Floats]:
        """The short vectors, and the squared length of each long one, less the mean."""
        short, squares = np.empty((len(rows), self.width), np.float32), np.empty(len(rows), np.float32)
        _project(_embed(rows, self.kind, self.longest, as_queries), self.mean, *self._panels, short, squares)
        return short, squares

    def shortlists_by_width(self, queries: Array, neighbours: Array, tail_share: float, k: int) -> Ints:
        """For the first STEP, 2 × STEP… axes, the length of shortlist that would hold 98% of the k nearest.

        `neighbours` holds each query's nearest rows in order. Only those compete, so the results err low.
        """
        count, length, _ = neighbours.shape
        short, squares = self.apply(neighbours.reshape(count * length, -1))
        steps = short.reshape(count, length, -1, STEP)
        offsets = steps - self.apply(queries, as_queries=True)[0].reshape(count, 1, -1, STEP)
        heads, kept = (np.einsum("qnsd,qnsd->qns", terms, terms).cumsum(axis=2) for terms in (offsets, steps))
        estimates = heads + tail_share * (squares.reshape(count, length, 1) - kept)
        ranks = estimates.argsort(axis=1, kind="stable").argsort(axis=1)[:, :k]
        return np.asarray(np.quantile(ranks, 0.98, axis=(0, 1)) + 1, np.int64)


@kernel
def _project(
    rows: Anyx2, mean: Anyx1, panels: I16x3, axis_units: F32x1, short: Out[F32x2], squares: Out[F32x1]
) -> None:
    length, width = 2 * panels.shape[1], short.shape[1]
    tile = min(len(rows), 32)
    whole, units = np.zeros((tile, length), np.int16), np.empty(tile, np.float32)
    dots = np.empty((tile, len(panels) * PANEL), np.float32)
    for first in range(0, len(rows), 32):
        count = min(tile, len(rows) - first)
        for at in range(count):
            squares[first + at], units[at] = quantise(rows, first + at, mean, whole, at * length)
        multiply(panels, whole, count, dots)
        for at in range(count):
            for axis in range(0, width, STEP):
                scales = simd.load(axis_units, axis, STEP) * simd.splat(units[at], STEP)
                simd.store(short, (first + at) * width + axis, simd.load(dots[at], axis, STEP) * scales)
