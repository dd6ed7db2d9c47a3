"""An image's segments as shape indexing uses them. Pixels count from the image's centre."""

from typing import NamedTuple, Self

import numpy as np

from lookalike.base.types import Array, Doubles
from lookalike.kernels.arrays import F64x1, F64x2, Out
from lookalike.kernels.compile import kernel

_MOST_LINES = 1000
_BESIDE = 25.0  # Pixels.
_PARALLEL = 0.2  # A sine.


class Lines(NamedTuple):
    """Segments, the most prominent first."""

    ends: Array  # n × 2 complex points
    table: Doubles  # The line (a, b, c) with ax + by + c = 0, the middle's x and y, and half the length.
    crowding: Doubles  # How many segments like it lie beside it, itself included. Chance matches need many.

    @classmethod
    def of(cls, ends: Array) -> Self:
        spans, middles = ends[:, 1] - ends[:, 0], ends.mean(axis=1)
        normals = 1j * spans / np.abs(spans)
        offsets = -(normals.conj() * middles).real
        table = np.column_stack(
            [normals.real, normals.imag, offsets, middles.real, middles.imag, np.abs(spans) / 2]
        )
        lines = cls(ends, table, np.zeros(len(ends)))
        _count_alike(table, lines.crowding)
        return lines.take(np.argsort(-lines.prominence, kind="stable")[:_MOST_LINES])

    def take(self, rows: Array | slice) -> Self:
        return type(self)(*(column[rows] for column in self))

    @property
    def lengths(self) -> Doubles:
        return 2 * self.table[:, 5]

    @property
    def prominence(self) -> Doubles:
        return self.lengths / np.sqrt(self.crowding)


@kernel
def _count_alike(table: F64x2, counts: Out[F64x1]) -> None:
    for row in range(len(table)):
        a, b, half = table[row, 0], table[row, 1], table[row, 5]
        for other in range(len(table)):
            x, y = table[other, 3] - table[row, 3], table[other, 4] - table[row, 4]
            if (
                abs(a * x + b * y) < _BESIDE
                and abs(b * x - a * y) < half + table[other, 5]
                and abs(a * table[other, 1] - b * table[other, 0]) < _PARALLEL
            ):
                counts[row] += min(1.0, table[other, 5] / half) ** 2
