"""The scan under a weighted Hamming distance, which adds up one table entry for each byte of a code.

The entries are 16 bits wide, so that one addition serves many queries. They are rounded down and only rule
rows out: the few that remain are measured in full.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from lookalike.base.types import Array, Bools, Bytes, Doubles
from lookalike.files.saved import Contents
from lookalike.kernels import simd
from lookalike.kernels.arrays import F64x1, F64x2, Flags, I64x1, I64x2, Out, U8x2
from lookalike.kernels.compile import inline, kernel
from lookalike.kernels.topk import Collector, offer
from lookalike.search.structure import Structure, scan

_LANES = 16
_LARGEST_SUM = 65_000
_SECONDS_A_BYTE = 3e-10


def byte_costs(weights: Doubles) -> Doubles:
    """For each byte of a code, the weight of each of the 256 ways in which it can differ."""
    # On this grid every sum is exact, so ties do not depend on the order of adding.
    grid = math.ulp(2 * weights.sum())
    padded = np.pad(np.floor(weights / grid) * grid, (0, -len(weights) % 8))
    return padded.reshape(-1, 8) @ np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0)


class WeightedCodes(Structure):
    kind = "weighted codes"

    def __init__(self, codes: Bytes, costs: Doubles) -> None:
        self._codes, self._costs = codes, costs

    def __len__(self) -> int:
        return len(self._codes)

    def rows(self) -> Bytes:
        return self._codes

    def contents(self) -> Contents:
        return {"codes": self._codes}

    def collect(self, queries: Bytes, found: Collector, allowed: Bools) -> None:
        lanes = _LANES if len(queries) > 1 else 1
        run = _scanner(self._codes.shape[1], lanes)

        def step(first: int, end: int, first_row: int, end_row: int, into: Collector) -> None:
            run(self._codes, first_row, end_row, self._costs, queries[first:end], allowed, *into)

        scan(step, found, len(self), _SECONDS_A_BYTE * (self._codes.shape[1] + 2) / min(lanes, len(queries)))


@inline
def _distance(costs: Array, queries: Array, query: int, codes: Array, row: int, size: int) -> float:
    total = 0.0
    for byte in range(size):
        own = simd.load_as(queries, query * size + byte, np.uint8)
        differing = own ^ simd.load_as(codes, row * size + byte, np.uint8)
        total += simd.load_as(costs, 256 * byte + np.int64(differing), np.float64)
    return total


@inline
def _limit(bound: float, unit: float) -> float:
    return min(max(bound / unit, 0.0), _LARGEST_SUM) + 1


@cache
def _scanner(size: int, lanes: int) -> Callable[..., None]:
    """The kernel for codes of so many bytes. With that fixed, the loop over a code unrolls."""

    @kernel
    def scan_weighted(
        codes: U8x2, first_row: int, end_row: int, costs: F64x2, queries: U8x2, allowed: Flags,
        distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
        by_radius: bool,
    ) -> None:  # fmt: skip
        found, total = (distances, rows, counts, bounds, by_radius), 0.0
        for byte in range(size):
            total += costs[byte, 255]
        unit = max(total / _LARGEST_SUM, 1e-300)
        tables, limits = np.zeros((size, 256, lanes), np.uint16), np.zeros(lanes, np.uint16)
        for first in range(0, len(queries), lanes):
            used = min(lanes, len(queries) - first)
            for lane in range(used):
                limits[lane] = _limit(bounds[first + lane], unit)
                compared[first + lane] += end_row - first_row
                for byte in range(size):
                    for value in range(256):
                        tables[byte, value ^ queries[first + lane, byte], lane] = costs[byte, value] * (
                            1 / unit
                        )
            for row in range(first_row, end_row):
                sums = simd.splat(np.uint16(0), lanes)
                for start in range(0, size - 3, 4):  # Loads are the bottleneck, so one fetches four bytes.
                    word = np.int64(simd.load_as(codes, row * size + start, np.uint32))
                    for byte in range(4):
                        sums += simd.load(
                            tables, (256 * (start + byte) + (word >> 8 * byte & 255)) * lanes, lanes
                        )
                for byte in range(size & -4, size):
                    stored = simd.load_as(codes, row * size + byte, np.uint8)
                    sums += simd.load(tables, (256 * byte + stored) * lanes, lanes)
                hits = simd.lanes_at_most(sums, simd.load(limits, 0, lanes)) & np.uint64((1 << used) - 1)
                while hits and (len(allowed) == 0 or allowed[row]):
                    query = first + simd.lowest_bit(hits)
                    hits = simd.without_lowest_bit(hits)
                    offer(found, query, _distance(costs, queries, query, codes, row, size), row)
                    limits[query - first] = _limit(bounds[query], unit)

    return scan_weighted
