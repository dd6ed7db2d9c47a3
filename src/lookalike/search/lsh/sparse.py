"""Sparse vectors, and the distances between them. Nothing here grows with the number of dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.types import Array, Doubles, Ints
from lookalike.files.saved import Contents, array_in, require
from lookalike.files.vectors import refuse_non_finite
from lookalike.kernels import simd
from lookalike.kernels.arrays import F64x1, F64x2, I32x1, I64x1, I64x2, Out
from lookalike.kernels.compile import inline, kernel, subroutine
from lookalike.kernels.distances import L1
from lookalike.kernels.topk import offer
from lookalike.search.metrics import LARGEST_VALUE

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SKETCH_BITS = 15


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Compressed rows with ascending columns, in the fixed types that the kernels take."""

    starts: Ints
    columns: Ints
    values: Doubles
    width: int

    @classmethod
    def checked(cls, matrix: Any, name: str, as_directions: bool) -> Self:
        """A copy of a dense or sparse matrix. Directions are made as `Metric` makes them for "cosine"."""
        from scipy import sparse

        rows = sparse.csr_array(matrix.astype(np.float64))
        rows.sum_duplicates()
        refuse_non_finite(rows, name)
        if len(large := np.flatnonzero(np.abs(rows.data) > LARGEST_VALUE)):
            row = np.searchsorted(rows.indptr, large[0], "right") - 1
            raise InputError(
                f"row {row} of {name} holds a value beyond ±{LARGEST_VALUE:g}: scale the data down"
            )
        if as_directions:
            lengths = np.sqrt(rows.power(2).sum(axis=1))
            rows.data /= np.repeat(np.where(lengths > 0, lengths, 1), np.diff(rows.indptr))
            rows = sparse.hstack([rows, sparse.csr_array((lengths == 0)[:, None])], "csr")
        return cls(rows.indptr.astype(np.int64), rows.indices.astype(np.int64), rows.data, rows.shape[1])

    @classmethod
    def join(cls, pieces: Sequence["SparseRows"]) -> Self:
        starts = np.concatenate([[0], *(np.diff(piece.starts) for piece in pieces)]).cumsum()
        columns = np.concatenate([piece.columns for piece in pieces])
        return cls(starts, columns, np.concatenate([piece.values for piece in pieces]), pieces[0].width)

    @classmethod
    def restore(cls, contents: Contents, count: int, width: int) -> Self:
        starts = array_in(contents, "starts", "int64", count + 1)
        require(starts[0] == 0 and (starts[1:] >= starts[:-1]).all(), "its sparse rows overlap")
        columns = array_in(contents, "columns", "int64", starts[-1])
        return cls(starts, columns, array_in(contents, "values", "float64", starts[-1]), width)

    def contents(self) -> Contents:
        return {"starts": self.starts, "columns": self.columns, "values": self.values}

    def as_csr(self) -> Any:
        from scipy import sparse

        return sparse.csr_array((self.values, self.columns, self.starts), self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, chosen: slice | Array) -> "SparseRows":
        firsts = self.starts[:-1][chosen]
        sizes = self.starts[1:][chosen] - firsts
        starts = np.concatenate([[0], sizes]).cumsum()
        taken = np.repeat(firsts - starts[:-1], sizes) + np.arange(starts[-1])
        return SparseRows(starts, self.columns[taken], self.values[taken], self.width)


@inline
def scatter(column: int | np.int64, bits: int) -> np.int64:
    """A number below 2^bits, far from those of nearby columns (Fibonacci hashing)."""
    return np.int64(np.uint64(column) * _GOLDEN >> np.uint64(64 - bits))


@inline
def _term(kind: int, difference: float) -> float:
    return abs(difference) if kind == L1 else difference * difference


@subroutine
def _distance(kind: int, columns: Array, values: Array, other_columns: Array, other_values: Array) -> float:
    at, other, total = 0, 0, 0.0
    while at < len(columns) and other < len(other_columns):
        mine, theirs = columns[at] <= other_columns[other], other_columns[other] <= columns[at]
        total += _term(kind, values[at] * mine - other_values[other] * theirs)
        at += mine
        other += theirs
    for value in values[at:]:
        total += _term(kind, value)
    for value in other_values[other:]:
        total += _term(kind, value)
    return total


@kernel
def rank_sparse(
    kind: int, starts: I64x1, columns: I64x1, values: F64x1,
    query_starts: I64x1, query_columns: I64x1, query_values: F64x1,
    candidates: I32x1, firsts: I64x1, ends: I64x1,
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> None:  # fmt: skip
    """Offer each query the rows `candidates[firsts[query]:ends[query]]`.

    Merging two lists of columns is slow, so a lower bound comes first. It reads the query from a sketch, in
    which columns that share a cell keep the larger magnitude.
    """
    found, sketch = (distances, rows, counts, bounds, by_radius), np.zeros(1 << _SKETCH_BITS)
    for query in range(len(firsts)):
        if firsts[query] == ends[query]:
            continue
        own_columns = query_columns[query_starts[query] : query_starts[query + 1]]
        own_values = query_values[query_starts[query] : query_starts[query + 1]]
        own_size = 0.0
        for at in range(len(own_columns)):
            cell = scatter(own_columns[at], _SKETCH_BITS)
            sketch[cell] = max(sketch[cell], abs(own_values[at]))
            own_size += _term(kind, own_values[at])
        for row in candidates[firsts[query] : ends[query]]:
            first, end, size, shared = starts[row], starts[row + 1], own_size, 0.0
            for at in range(first, end):
                cell = scatter(simd.load_as(columns, at, np.int64), _SKETCH_BITS)
                own, value = simd.load_as(sketch, cell, np.float64), abs(simd.load_as(values, at, np.float64))
                size += _term(kind, value)
                shared += min(own, value) if kind == L1 else own * value
            if size * (1 - 1e-9) - 2 * shared <= bounds[query]:
                apart = _distance(kind, own_columns, own_values, columns[first:end], values[first:end])
                offer(found, query, apart, row)
        compared[query] += ends[query] - firsts[query]
        for column in own_columns:
            sketch[scatter(column, _SKETCH_BITS)] = 0
