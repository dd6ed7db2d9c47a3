"""The scan under a weighted Hamming distance, which adds up one table entry for each byte of a code.

A batch first reads the tables of many queries at once, in 16-bit lanes. Those entries are rounded down, so
they only rule rows out, and the few that remain are measured in full.
"""

import math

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
_FEWEST_QUERIES_FOR_LANES = 3
_FEWEST_ROWS_FOR_LANES = 512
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
        in_lanes = len(queries) >= _FEWEST_QUERIES_FOR_LANES and len(self) >= _FEWEST_ROWS_FOR_LANES
        run = _scan_in_lanes if in_lanes else _scan_directly

        def step(first: int, end: int, first_row: int, end_row: int, into: Collector) -> None:
            run(self._codes, first_row, end_row, self._costs, queries[first:end], allowed, *into)

        share = max(1 / _LANES, 1 / len(queries)) if in_lanes else 1
        scan(step, found, len(self), _SECONDS_A_BYTE * (self._codes.shape[1] + 2) * share)


@inline
def _distance(costs: Array, queries: Array, query: int, codes: Array, row: int) -> float:
    size, total = codes.shape[1], 0.0
    for first in range(0, size - 7, 8):
        word = simd.load_as(codes, row * size + first, np.int64)
        word ^= simd.load_as(queries, query * size + first, np.int64)
        for byte in range(8):
            total += simd.load_as(costs, 256 * (first + byte) + (word >> 8 * byte & 255), np.float64)
    for byte in range(size & -8, size):
        total += costs[byte, codes[row, byte] ^ queries[query, byte]]
    return total


@kernel
def _scan_directly(
    codes: U8x2, first_row: int, end_row: int, costs: F64x2, queries: U8x2, allowed: Flags,
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> None:  # fmt: skip
    found = distances, rows, counts, bounds, by_radius
    for query in range(len(queries)):
        compared[query] += end_row - first_row
        for row in range(first_row, end_row):
            apart = _distance(costs, queries, query, codes, row)
            if apart <= bounds[query] and (len(allowed) == 0 or allowed[row]):
                offer(found, query, apart, row)


@inline
def _limit(bound: float, unit: float) -> float:
    return min(max(bound / unit, 0.0), _LARGEST_SUM) + 1


@kernel
def _scan_in_lanes(
    codes: U8x2, first_row: int, end_row: int, costs: F64x2, queries: U8x2, allowed: Flags,
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> None:  # fmt: skip
    found, size = (distances, rows, counts, bounds, by_radius), codes.shape[1]
    unit = max(costs[:, 255].sum() / _LARGEST_SUM, 1e-300)
    rounded = (costs / unit).astype(np.uint16)
    tables, limits = np.zeros((size, 256, _LANES), np.uint16), np.zeros(_LANES, np.uint16)
    for first in range(0, len(queries), _LANES):
        lanes = min(_LANES, len(queries) - first)
        for lane in range(lanes):
            limits[lane] = _limit(bounds[first + lane], unit)
            compared[first + lane] += end_row - first_row
            for byte in range(size):
                for value in range(256):
                    tables[byte, value, lane] = rounded[byte, value ^ queries[first + lane, byte]]
        used = np.uint64((1 << lanes) - 1)
        for row in range(first_row, end_row):
            sums = simd.splat(np.uint16(0), _LANES)
            for start in range(0, size - 3, 4):
                for byte in range(4):
                    value = simd.load_as(codes, row * size + start + byte, np.uint8)
                    sums += simd.load(tables, (256 * (start + byte) + value) * _LANES, _LANES)
            for byte in range(size & -4, size):
                sums += simd.load(tables, (256 * byte + codes[row, byte]) * _LANES, _LANES)
            hits = simd.lanes_at_most(sums, simd.load(limits, 0, _LANES)) & used
            while hits and (len(allowed) == 0 or allowed[row]):
                lane = simd.lowest_bit(hits)
                hits = simd.without_lowest_bit(hits)
                offer(found, first + lane, _distance(costs, queries, first + lane, codes, row), row)
                limits[lane] = _limit(bounds[first + lane], unit)
