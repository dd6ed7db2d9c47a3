"""The scan under a weighted Hamming distance, which adds up one table entry for each half byte of a code.

A table is 16 bytes, so one shuffle looks up a whole register of codes (André, Kermarrec and Le Scouarnec).
The entries are rounded down and only rule rows out: the few that remain are measured in full. They are scaled
to the query's current bound, not to the largest weight, so bytes suffice however unequal the weights are.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from lookalike.base.types import Array, Bools, Bytes, Doubles, Ints
from lookalike.files.saved import Contents
from lookalike.kernels import simd
from lookalike.kernels.arrays import F64x1, F64x2, Flags, I64x1, I64x2, Out, U8x2, U8x3, aligned_zeros
from lookalike.kernels.compile import inline, kernel, subroutine
from lookalike.kernels.topk import Collector, Found, offer
from lookalike.search.hamming.byte_operations import TABLE_ENTRIES, add_capped, look_up
from lookalike.search.structure import Structure, scan

_BLOCK = simd.REGISTER_BYTES  # Codes whose first bytes lie together, then their second bytes, and so on.
_TOGETHER = 4  # Queries of a batch that share each load of the codes.
_TILE_BYTES = (
    16 * 1024
)  # Every query of a batch passes over this much while it lies in the first-level cache.
_LONGEST_SUMMED_IN_BYTES = 16
_GROUP = 8  # A longer code is summed in groups of so many bytes, and the groups in 16 bits.
_RESCALE_BELOW = 0.75  # Tables are made anew once the bound has shrunk to this share.
_SECONDS_A_BYTE = 1e-9 / _BLOCK


def byte_costs(weights: Doubles) -> Doubles:
    """For each byte of a code, the weight of each of the 256 ways in which it can differ."""
    # On this grid every sum is exact, so ties do not depend on the order of adding.
    grid = math.ulp(2 * weights.sum())
    padded = np.pad(np.floor(weights / grid) * grid, (0, -len(weights) % 8))
    return padded.reshape(-1, 8) @ np.unpackbits(np.arange(256, dtype=np.uint8)[None], axis=0)


class WeightedCodes(Structure):
    """The blocks depend on the CPU and are quick to make, so the codes are saved as rows."""

    kind = "weighted codes"

    def __init__(self, codes: Bytes, costs: Doubles) -> None:
        (self._count, size), self._costs = codes.shape, costs
        whole, rest = divmod(self._count, _BLOCK)
        self._blocks = aligned_zeros((whole + 1, size, _BLOCK), np.uint8)
        self._blocks[:whole] = codes[: whole * _BLOCK].reshape(whole, _BLOCK, size).transpose(0, 2, 1)
        self._blocks[whole, :, :rest] = codes[whole * _BLOCK :].T

    def __len__(self) -> int:
        return int(self._count)

    def rows(self) -> Bytes:
        rows = np.ascontiguousarray(self._blocks.transpose(0, 2, 1))
        return rows.reshape(-1, len(self._costs))[: self._count]

    def take(self, rows: Ints) -> Bytes:
        return self._blocks[rows // _BLOCK, :, rows % _BLOCK]

    def contents(self) -> Contents:
        return {"codes": self.rows()}

    def collect(self, queries: Bytes, found: Collector, allowed: Bools) -> None:
        size = len(self._costs)
        run = _scanner(size, _TOGETHER if len(queries) > 2 else 1)

        def step(first: int, end: int, first_row: int, end_row: int, into: Collector) -> None:
            run(self._blocks, first_row, end_row, self._costs, queries[first:end], allowed, *into)

        scan(step, found, self._count, _SECONDS_A_BYTE * size * (1 + 1 / len(queries)), _BLOCK)


@subroutine
def _set_limit(bound: float, costs: Array, code: Array, tables: Array, scale: Array) -> int:
    """The largest sum of entries that a wanted row can have. `scale[0]` turns a weight into an entry."""
    size = len(costs)
    # A group's sum stops at 255, so the bound's share of a group must lie well below that.
    largest = 250 if size <= _LONGEST_SUMMED_IN_BYTES else min(160 * size // _GROUP, 65_000)
    bound = min(max(bound, 1e-280), 1e280)
    if bound * scale[0] < _RESCALE_BELOW * largest:
        gain = scale[0] = largest / bound
        for byte in range(size):
            low, high = code[byte] & 15, code[byte] >> 4
            for value in range(TABLE_ENTRIES):
                tables[byte, 0, value] = min(costs[byte, value ^ low] * gain, 255.0)
                tables[byte, 1, value] = min(costs[byte, (value ^ high) << 4] * gain, 255.0)
    return int(bound * scale[0]) + 1


@subroutine
def _offer_hits(
    hits: int, block: Array, first_row: int, end_row: int, costs: Array, code: Array, allowed: Array,
    found: Found, query: int,
) -> None:  # fmt: skip
    while hits:
        lane = simd.lowest_bit(hits)
        hits = simd.without_lowest_bit(hits)
        row = first_row + lane
        if row < end_row and (len(allowed) == 0 or allowed[row]):
            distance = 0.0
            for byte in range(len(code)):
                differing = code[byte] ^ simd.load_as(block, byte * _BLOCK + lane, np.uint8)
                distance += simd.load_as(costs, 256 * byte + np.int64(differing), np.float64)
            offer(found, query, distance, row)


@inline
def _sum_entries(
    blocks: Array, start: int, tables: Array, table: int, stride: int, count: int, together: int, sums: Array
) -> None:
    """Sum over `count` bytes of a block, for several queries whose tables lie `stride` apart."""
    half, four = simd.splat(np.uint8(15), _BLOCK), simd.splat(np.uint8(4), _BLOCK)
    for query in range(together):
        simd.store(sums, query * _BLOCK, simd.splat(np.uint8(0), _BLOCK))
    for byte in range(count):
        codes = simd.load(blocks, start + byte * _BLOCK, _BLOCK)
        low, high = codes & half, codes >> four
        for query in range(together):
            at = table + query * stride + 2 * TABLE_ENTRIES * byte
            both = add_capped(
                look_up(simd.load(tables, at, TABLE_ENTRIES), low),
                look_up(simd.load(tables, at + TABLE_ENTRIES, TABLE_ENTRIES), high),
            )
            simd.store(sums, query * _BLOCK, add_capped(simd.load(sums, query * _BLOCK, _BLOCK), both))


@inline
def _sum_groups(
    blocks: Array, start: int, tables: Array, table: int, stride: int, size: int, together: int, sums: Array,
    totals: Array,
) -> None:  # fmt: skip
    for query in range(together):
        simd.store(totals, query * _BLOCK, simd.splat(np.uint16(0), _BLOCK))
    for byte in range(0, size, _GROUP):
        own, count = table + 2 * TABLE_ENTRIES * byte, min(_GROUP, size - byte)
        _sum_entries(blocks, start + byte * _BLOCK, tables, own, stride, count, together, sums)
        for query in range(together):
            group = simd.convert(simd.load(sums, query * _BLOCK, _BLOCK), np.uint16)
            simd.store(totals, query * _BLOCK, add_capped(simd.load(totals, query * _BLOCK, _BLOCK), group))


@cache
def _scanner(size: int, together: int) -> Callable[..., None]:
    """The kernel for codes of so many bytes. With both numbers fixed, the sums stay in registers."""
    stride, room, tile = 2 * TABLE_ENTRIES * size, together * _BLOCK, _TILE_BYTES // (size * _BLOCK) + 1

    @kernel
    def scan_weighted(
        blocks: U8x3, first_row: int, end_row: int, costs: F64x2, queries: U8x2, allowed: Flags,
        distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
        by_radius: bool,
    ) -> None:  # fmt: skip
        found, padded = (distances, rows, counts, bounds, by_radius), len(queries) + together
        # The tables of the queries that pad the last group exceed their limit of 0 for every row.
        tables, limits = np.ones((padded, size, 2, TABLE_ENTRIES), np.uint8), np.zeros(padded, np.uint16)
        scales = np.zeros((len(queries), 1))
        for query in range(len(queries)):
            limits[query] = _set_limit(bounds[query], costs, queries[query], tables[query], scales[query])
            compared[query] += end_row - first_row
        sums, totals = simd.stack(np.uint8, room), simd.stack(np.uint16, room)
        hits, end_block = simd.stack(np.uint64, together), (end_row - 1) // _BLOCK + 1
        for first_block in range(first_row // _BLOCK, end_block, tile):
            for first in range(0, len(queries), together):
                for block in range(first_block, min(first_block + tile, end_block)):
                    start, table, any_hit = block * size * _BLOCK, first * stride, np.uint64(0)
                    if size <= _LONGEST_SUMMED_IN_BYTES:
                        _sum_entries(blocks, start, tables, table, stride, size, together, sums)
                    else:
                        _sum_groups(blocks, start, tables, table, stride, size, together, sums, totals)
                    for at in range(together):
                        limit = simd.load_as(limits, first + at, np.uint16)
                        hits[at] = (
                            simd.lanes_at_most(
                                simd.load(sums, at * _BLOCK, _BLOCK), simd.splat(np.uint8(limit), _BLOCK)
                            )
                            if size <= _LONGEST_SUMMED_IN_BYTES
                            else simd.lanes_at_most(
                                simd.load(totals, at * _BLOCK, _BLOCK), simd.splat(limit, _BLOCK)
                            )
                        )
                        any_hit |= hits[at]
                    for at in range(together if any_hit else 0):
                        if hits[at]:
                            query = first + at
                            code, row = queries[query], block * _BLOCK
                            _offer_hits(
                                hits[at], blocks[block], row, end_row, costs, code, allowed, found, query
                            )
                            limits[query] = _set_limit(
                                bounds[query], costs, code, tables[query], scales[query]
                            )

    return scan_weighted
