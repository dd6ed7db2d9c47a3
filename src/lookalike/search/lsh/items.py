"""What an `LSHIndex` stores, and the exact distances to it: to some candidates, or to every row."""

from dataclasses import dataclass

import numpy as np

from lookalike.base.threads import spans
from lookalike.base.types import Array, Bools, Ints
from lookalike.files.saved import Contents
from lookalike.kernels.arrays import Anyx2, F64x1, F64x2, I32x1, I64x1, I64x2, Out
from lookalike.kernels.compile import kernel
from lookalike.kernels.distances import distance, prefetch_row
from lookalike.kernels.topk import Collector, offer
from lookalike.search.flat import Flat, working_type
from lookalike.search.lsh.sparse import SparseRows, rank_sparse
from lookalike.search.structure import Structure, scan

_SECONDS_A_CALL = 0.1
_BYTES_AHEAD = 2048


@dataclass(frozen=True, eq=False)
class Items:
    """Vectors as the metric has transformed them, with what a fitted hasher made of the originals."""

    vectors: Array | SparseRows
    hashed: Array | None = None  # Packed bits for stored rows; margins for queries.

    @property
    def shape(self) -> tuple[int, ...]:
        return self.vectors.shape

    def __getitem__(self, chosen: slice | Array) -> "Items":
        return Items(self.vectors[chosen], None if self.hashed is None else self.hashed[chosen])


class ItemScan(Structure):
    kind = "exact"

    def __init__(self, items: Items, distance_kind: int) -> None:
        self.items, self.distance_kind, vectors = items, distance_kind, items.vectors
        self._stored = vectors if isinstance(vectors, SparseRows) else Flat(vectors, distance_kind)
        if isinstance(vectors, SparseRows):
            self.values_a_row = len(vectors.values) / len(vectors)
            self.seconds_a_row = 3e-8 + 1.5e-9 * self.values_a_row
        else:
            self.values_a_row = vectors.shape[1]
            self.seconds_a_row = 1e-8 + 7e-11 * vectors[0].nbytes

    def __len__(self) -> int:
        return self.items.shape[0]

    def rows(self) -> Items:
        return self.items

    def contents(self) -> Contents:
        return {**self._stored.contents(), "codes": self.items.hashed}

    def collect(self, queries: Items, found: Collector, allowed: Bools) -> None:
        if isinstance(self._stored, Flat):
            self._stored.collect(np.asarray(queries.vectors), found, allowed)
            return

        def step(first: int, end: int, first_row: int, end_row: int, into: Collector) -> None:
            rows = np.arange(first_row, end_row, dtype=np.int32)
            rows = rows[allowed[first_row:end_row]] if len(allowed) else rows
            firsts = np.zeros(end - first, np.int64)
            self._rank(queries, first, rows, firsts, firsts + len(rows), into)

        scan(step, found, len(self), self.seconds_a_row)

    def rank(self, queries: Items, first: int, candidates: Array, edges: Ints, found: Collector) -> None:
        """Offer query i of `found`, `queries[first + i]`, the rows `candidates[edges[i]:edges[i + 1]]`."""
        for start, stop in spans(int(edges[-1]), int(_SECONDS_A_CALL / self.seconds_a_row) + 1):
            inside = np.minimum(np.maximum(edges, start), stop)
            self._rank(queries, first, candidates, inside[:-1], inside[1:], found)

    def _rank(
        self, queries: Items, first: int, rows: Array, firsts: Ints, ends: Ints, found: Collector
    ) -> None:
        stored, asked, kind = self.items.vectors, queries.vectors, self.distance_kind
        if isinstance(stored, SparseRows):
            assert isinstance(asked, SparseRows)
            rank_sparse(
                kind, stored.starts, stored.columns, stored.values,
                asked.starts[first:], asked.columns, asked.values, rows, firsts, ends, *found,
            )  # fmt: skip
        else:
            batch = np.asarray(asked[first : first + len(firsts)], working_type(stored))
            _rank_dense(kind, stored, batch, rows, firsts, ends, *found)


@kernel
def _rank_dense(
    kind: int, stored: Anyx2, queries: Anyx2, candidates: I32x1, firsts: I64x1, ends: I64x1,
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> None:  # fmt: skip
    found = distances, rows, counts, bounds, by_radius
    ahead = min(_BYTES_AHEAD // (stored.shape[1] * stored.itemsize) + 1, 16)
    for query in range(len(queries)):
        for at in range(firsts[query], ends[query]):
            prefetch_row(stored, candidates[min(at + ahead, ends[-1] - 1)])
            row = candidates[at]
            apart = distance(kind, queries, query, stored, row)
            if apart <= bounds[query]:
                offer(found, query, apart, row)
        compared[query] += ends[query] - firsts[query]
