"""From rows to the short vectors that cells and codes describe.

L2 distance between the short vectors only has to follow the true metric roughly, since it only picks a
shortlist. So histograms go through a square root. Rows are centred on their mean, and so are queries, except
under an inner product: there the mean adds the same amount to every row's score.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lookalike.base.types import Array, Floats, Ints
from lookalike.files.saved import Contents, array_in, require
from lookalike.hashing.rotations import principal_axes, random_rotation
from lookalike.kernels import simd
from lookalike.kernels.arrays import Anyx1, Anyx2, F32x1, F32x2, I16x3, Out, round_up
from lookalike.kernels.compile import kernel, subroutine
from lookalike.kernels.distances import CHI_SQUARED, INTERSECTION, NEGATIVE_DOT
from lookalike.kernels.products import make_panels, multiply, quantise
from lookalike.search.flat import working_type

STEP = 16  # Short vectors have a multiple of this many dimensions.
WIDEST = 1024  # The scan's 16-bit sums have room for this many.
TILE = 16  # Rows that go through a matrix product together.
_SAMPLE = 8192


def embedded(rows: Array, kind: int) -> Array:
    """The rows in the space where L2 stands in for the metric."""
    return np.sqrt(rows, dtype=working_type(rows)) if kind in (CHI_SQUARED, INTERSECTION) else rows


@dataclass(frozen=True, eq=False)
class Projection:
    kind: int
    mean: Array
    axes: Floats  # short dimensions × long dimensions

    @classmethod
    def principal(cls, rows: Array, kind: int, rng: np.random.Generator) -> Self:
        """Onto as many principal axes as a code can hold, in order."""
        sample = rows[np.sort(rng.choice(len(rows), min(len(rows), _SAMPLE), replace=False))]
        mean, axes = principal_axes(embedded(sample, kind).astype(working_type(rows)), WIDEST)
        padded = np.zeros((round_up(axes.shape[1], STEP), len(mean)), np.float32)
        padded[: axes.shape[1]] = axes.T
        return cls(kind, mean.astype(working_type(rows)), padded)

    def narrowed(self, width: int, rng: np.random.Generator) -> "Projection":
        """Onto the first axes only, turned so that each coordinate takes an equal share of rounding error."""
        axes = (random_rotation(width, rng) @ self.axes[:width]).astype(np.float32)
        return Projection(self.kind, self.mean, axes)

    @classmethod
    def restore(cls, contents: Contents, rows: Array, kind: int) -> Self:
        length = rows.shape[1]
        mean = array_in(contents, "mean", np.dtype(working_type(rows)).name, length)
        axes = array_in(contents, "axes", "float32", None, length)
        require(0 < len(axes) <= WIDEST and len(axes) % STEP == 0, "the codes have an impossible width")
        return cls(kind, mean, axes)

    def contents(self) -> Contents:
        return {"mean": self.mean, "axes": self.axes}

    @property
    def width(self) -> int:
        return len(self.axes)

    @cached_property
    def panels(self) -> tuple[Array, Array]:
        panels, _, units = make_panels(self.axes, np.zeros(len(self.mean), np.float32))
        return panels, units

    @cached_property
    def query_origin(self) -> Array:
        return np.zeros_like(self.mean) if self.kind == NEGATIVE_DOT else self.mean

    def apply(self, rows: Array, as_queries: bool = False) -> tuple[Floats, Floats]:
        """The short vectors, and the squared length of each long one, less the mean."""
        short, squares = np.empty((len(rows), self.width), np.float32), np.empty(len(rows), np.float32)
        origin = self.query_origin if as_queries else self.mean
        _project(embedded(rows, self.kind), origin, *self.panels, short, squares)
        return short, squares

    def shortlists_by_width(self, queries: Array, neighbours: Array, tail_share: float, k: int) -> Ints:
        """For the first STEP, 2 × STEP… axes, the length of shortlist that would hold 98% of the k nearest.

        `neighbours` holds each query's nearest rows in order. Only those compete, so the results err low.
        """
        count, length, _ = neighbours.shape
        short, squares = self.apply(neighbours.reshape(count * length, -1))
        steps = short.reshape(count, length, -1, STEP)
        asked = self.apply(queries, as_queries=True)[0].reshape(count, 1, -1, STEP)
        if self.kind == NEGATIVE_DOT:
            estimates = -(steps * asked).sum(axis=3).cumsum(axis=2)
        else:
            heads, kept = (np.square(terms).sum(axis=3).cumsum(axis=2) for terms in (steps - asked, steps))
            estimates = heads + tail_share * (squares.reshape(count, length, 1) - kept)
        ranks = estimates.argsort(axis=1, kind="stable").argsort(axis=1)[:, :k]
        return np.asarray(np.quantile(ranks, 0.98, axis=(0, 1)) + 1, np.int64)


@subroutine
def project_tile(
    rows: Array, first: int, count: int, origin: Array, panels: Array, axis_units: Array, whole: Array,
    dots: Array, short: Array, squares: Array,
) -> None:  # fmt: skip
    """Fill `short` and `squares` for `count` rows from `first` on. `whole` and `dots` are working room."""
    width, units = short.shape[1], simd.stack(np.float32, TILE)
    for at in range(count):
        squares[first + at], units[at] = quantise(rows, first + at, origin, whole, at * whole.shape[1])
    multiply(panels, whole, count, dots)
    for at in range(count):
        for axis in range(0, width, STEP):
            scales = simd.load(axis_units, axis, STEP) * simd.splat(units[at], STEP)
            simd.store(short, (first + at) * width + axis, simd.load(dots[at], axis, STEP) * scales)


@kernel
def _project(
    rows: Anyx2, origin: Anyx1, panels: I16x3, axis_units: F32x1, short: Out[F32x2], squares: Out[F32x1]
) -> None:
    whole, dots = (
        np.zeros((TILE, 2 * panels.shape[1]), np.int16),
        np.empty((TILE, len(axis_units)), np.float32),
    )
    for first in range(0, len(rows), TILE):
        count = min(TILE, len(rows) - first)
        project_tile(rows, first, count, origin, panels, axis_units, whole, dots, short, squares)
