"""Four-bit codes of each row's offset r from its cell's centre c, and the scan that ranks them.

    |q − x|² ≈ |q − c|² + |r|² − 2 (q − c) · r

Rounding r to r̂ shrinks its products, so each row keeps the factor |r|² / (r̂ · r) that undoes that on
average, as RaBitQ does for one bit (Gao and Long, 2024). Four bits cost a CPU little more than one, through
its byte multiply-add, and leave a shortlist only two or three times k.

A cell is a run of blocks of 32 slots. A block has a 64-byte line for each four dimensions, two bytes a slot.
"""

import math
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from lookalike.base.threads import map_spans
from lookalike.base.types import Array, Bools, Floats
from lookalike.files.saved import Contents, array_in, require
from lookalike.kernels import simd
from lookalike.kernels.arrays import F32x1, F32x2, F32x3, Flags, I32x1, I32x2, I64x1, Out, U8x3, aligned_zeros
from lookalike.kernels.compile import inline, kernel, subroutine
from lookalike.search.bisection import first_at_least
from lookalike.search.cells.projection import Projection

BLOCK = 32
# What the projection drops of a row counts half: near neighbours share some of it, but not all.
TAIL_SHARE = 0.5
_LEVEL = 0.335  # Standard deviations between levels: the best for 16 even levels of a Gaussian.
_QUERY_LENGTH = 126.0  # No coordinate can then overflow a byte, nor any product 16 bits.
NONE_HIDDEN = np.empty((0, 0), np.int32)


@dataclass(frozen=True, eq=False)
class Codes:
    starts: Array  # Cell c has the blocks starts[c]:starts[c + 1].
    slots: Array  # The row in each slot, or -1.
    lines: Array  # blocks × width / 4 × 64 bytes
    terms: Floats  # blocks × 2 × 32: what a row adds to its estimate, and the factor on its product.

    @classmethod
    def encode(cls, rows: Array, projection: Projection, centres: Floats, cells: Array) -> Self:
        sizes = np.bincount(cells, minlength=len(centres))
        starts = np.concatenate([[0], np.cumsum(-(-sizes // BLOCK))])
        order = np.argsort(cells, kind="stable")
        places = np.arange(len(rows)) + np.repeat(BLOCK * starts[:-1] - (np.cumsum(sizes) - sizes), sizes)
        slots = np.full(starts[-1] * BLOCK, -1, np.int32)
        slots[places] = order
        lines = aligned_zeros((starts[-1], projection.width // 4, 2 * BLOCK), np.uint8)
        terms = aligned_zeros((starts[-1], 2, BLOCK), np.float32)

        def encode_span(start: int, stop: int) -> None:
            members = order[start:stop]
            _encode(
                *projection.apply(rows[members]), centres, cells[members], places[start:stop], lines, terms
            )

        map_spans(encode_span, len(rows), 2048)
        return cls(starts, slots, lines, terms)

    @classmethod
    def restore(cls, contents: Contents, count: int, centres: Floats) -> Self:
        starts = array_in(contents, "starts", "int64", len(centres) + 1)
        require(starts[0] == 0 and (starts[1:] >= starts[:-1]).all(), "its cells overlap")
        blocks = int(starts[-1])
        slots = array_in(contents, "slots", "int32", blocks * BLOCK)
        require(slots.max() < count, "a cell holds a row that is not there")
        lines = array_in(contents, "lines", "uint8", blocks, centres.shape[1] // 4, 2 * BLOCK)
        return cls(starts, slots, lines, array_in(contents, "terms", "float32", blocks, 2, BLOCK))

    def contents(self) -> Contents:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def cells_of_rows(self) -> Array:
        taken = np.flatnonzero(self.slots >= 0)
        cells = np.zeros(self.slots.max() + 1, np.int32)
        cells[self.slots[taken]] = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))[
            taken // BLOCK
        ]
        return cells

    def eligible(self, allowed: Bools) -> tuple[Array, Array]:
        """For each block, a bit for each slot that may be returned; and for each cell, how many those are."""
        masks, sizes = np.empty(len(self.lines), np.int32), np.zeros(len(self.starts) - 1, np.int64)
        _mark(self.starts, self.slots, allowed, masks, sizes)
        return masks, sizes

    def shortlists(
        self, short: Floats, centres: Floats, visits: tuple[Array, Array], masks: Array, length: int,
        compared: Array, hidden: Array,
    ) -> tuple[Array, Array]:  # fmt: skip
        """About `length` rows for each query, and their exact number. Adds the rows scanned to `compared`.

        Unless `hidden` is empty, query i passes over the ascending rows hidden[i].
        """
        arrays = self.starts, self.slots, self.lines, self.terms
        return _scan(short, centres, *visits, *arrays, masks, length, compared, hidden)


@kernel
def _encode(
    short: F32x2,
    squares: F32x1,
    centres: F32x2,
    cells: I32x1,
    places: I64x1,
    lines: Out[U8x3],
    terms: Out[F32x3],
) -> None:
    width, quarter = short.shape[1], short.shape[1] // 4
    offset, levels = np.empty(width), np.empty(width, np.uint8)
    for row in range(len(short)):
        squared, kept, agreement = 0.0, 0.0, 0.0
        for axis in range(width):
            offset[axis] = short[row, axis] - centres[cells[row], axis]
            squared += offset[axis] ** 2
            kept += float(short[row, axis]) ** 2
        gain = math.sqrt(width / squared) / _LEVEL if squared > 0 else 0.0
        for axis in range(width):
            level = min(max(np.floor(offset[axis] * gain) + 8, 0.0), 15.0)
            levels[axis] = level
            agreement += (level - 7.5) * offset[axis]
        block, slot = divmod(places[row], BLOCK)
        terms[block, 0, slot] = squared + TAIL_SHARE * (squares[row] - kept)
        terms[block, 1, slot] = 2 * squared / agreement if agreement > 0 else 0.0
        for line in range(quarter):
            lines[block, line, 2 * slot] = levels[line] | levels[line + quarter] << 4
            lines[block, line, 2 * slot + 1] = levels[line + 2 * quarter] | levels[line + 3 * quarter] << 4


@kernel
def _mark(starts: I64x1, slots: I32x1, allowed: Flags, masks: Out[I32x1], sizes: Out[I64x1]) -> None:
    for cell in range(len(sizes)):
        for block in range(starts[cell], starts[cell + 1]):
            mask = 0
            for slot in range(BLOCK):
                row = slots[block * BLOCK + slot]
                mask |= (row >= 0 and (len(allowed) == 0 or allowed[row])) << slot
            masks[block] = mask
            sizes[cell] += simd.count_ones(mask)


@inline
def _round_query(
    short: Array, query: int, centres: Array, cell: int, words: Array
) -> tuple[np.float32, np.float32, int]:
    """Round q − c to bytes, each word holding a line's two weights twice over.

    Returns |q − c|², a unit's worth, and the start of a sum that centres the levels 0 to 15 on zero.
    """
    width, half = short.shape[1], short.shape[1] // 2
    left, right, squares = query * width, cell * width, simd.splat(np.float32(0), 16)
    for axis in range(0, width, 16):
        offset = simd.load(short, left + axis, 16) - simd.load(centres, right + axis, 16)
        squares += offset * offset
    squared = simd.total(squares)
    unit = max(np.sqrt(squared), np.float32(1e-18)) * np.float32(1 / _QUERY_LENGTH)
    gain, sums, byte = (
        simd.splat(np.float32(1) / unit, 8),
        simd.splat(np.int32(0), 8),
        simd.splat(np.int32(255), 8),
    )
    for axis in range(0, half, 8):
        low = simd.load(short, left + axis, 8) - simd.load(centres, right + axis, 8)
        high = simd.load(short, left + half + axis, 8) - simd.load(centres, right + half + axis, 8)
        first, second = simd.convert(low * gain, np.int32), simd.convert(high * gain, np.int32)
        sums += first + second
        pairs = (first & byte) | (second & byte) * simd.splat(np.int32(256), 8)
        simd.store(words, axis, pairs * simd.splat(np.int32(0x10001), 8))
    return squared, unit, -(15 * simd.total(sums) // 2)


@inline
def _weights(words: Array, at: int) -> simd.Vector:
    return simd.reinterpret(simd.splat(simd.load_as(words, at, np.int32), 16), np.int8)


@inline
def _block_products(lines: Array, block: int, words: Array, start: int, ahead: int) -> simd.Vector:
    """The sums may wrap around on the way, but end in range."""
    quarter, nibble = lines.shape[1], simd.splat(np.uint8(15), 64)
    low, high = simd.splat(np.int16(start), BLOCK), simd.splat(np.int16(0), BLOCK)
    for line in range(quarter):
        simd.prefetch(lines, (ahead * quarter + line) * 64)
        both = simd.load(lines, (block * quarter + line) * 64, 64)
        shifted = simd.reinterpret(
            simd.reinterpret(both, np.uint16) >> simd.splat(np.uint16(4), BLOCK), np.uint8
        )
        low += simd.pair_dot8(both & nibble, _weights(words, line))
        high += simd.pair_dot8(shifted & nibble, _weights(words, line + quarter))
    return simd.convert(low + high, np.float32)


@subroutine
def _shrink(estimates: Array, places: Array, count: int, length: int, slack: int) -> tuple[int, float]:
    """Keep the `length` to `length + slack` lowest estimates, in order. Returns how many, and a bound.

    Bisecting on the value takes a few vector counts, where a heap would mispredict a branch at every step.
    """
    simd.store(estimates, count, simd.splat(estimates[0], 16))
    lowest = highest = simd.load(estimates, 0, 16)
    for at in range(16, count, 16):
        lanes = simd.load(estimates, at, 16)
        lowest, highest = simd.minimum(lowest, lanes), simd.maximum(highest, lanes)
    simd.store(estimates, count, simd.splat(np.float32(np.inf), 16))
    low, high = simd.least(lowest), -simd.least(simd.splat(np.float32(0), 16) - highest)
    below, within = 0, count  # Under `low`, and at most `high`.
    middle = low + np.float32(0.5) * (high - low)
    while within > length + slack and low < middle < high:
        limit, under = simd.splat(middle, 16), 0
        for at in range(0, count, 16):
            under += simd.count_ones(simd.lanes_at_most(simd.load(estimates, at, 16), limit))
        enough = under >= length
        low, below = (low, below) if enough else (middle, under)
        high, within = (middle, under) if enough else (high, within)
        middle = low + np.float32(0.5) * (high - low)
    sure = low if below else np.float32(np.nan)  # Not -inf, which a damaged file can make an estimate.
    kept, room = np.uint64(0), length + slack - below  # Of many equal estimates, the first stay.
    for at in range(count):
        estimate = estimates[at]
        estimates[kept], places[kept] = estimate, places[at]
        certain = estimate <= sure
        close = (not certain) & (estimate <= high) & (room > 0)
        room -= close
        kept += np.uint64(certain | close)
    return int(kept), high


@subroutine
def _holds(ascending: Array, value: int) -> bool:
    place = first_at_least(ascending, value)
    return bool(place < len(ascending) and ascending[place] == value)


@kernel
def _scan(
    short: F32x2, centres: F32x2, cells: I32x1, owners: I32x1, starts: I64x1, slots: I32x1, lines: U8x3,
    terms: F32x3, masks: I32x1, length: int, compared: Out[I64x1], hidden: I32x2,
) -> tuple[I32x2, I64x1]:  # fmt: skip
    queries, crowded = len(short), 2 * length + 8
    estimates = np.empty((queries, crowded + BLOCK + 16), np.float32)
    places = np.empty((queries, crowded + BLOCK), np.int32)
    counts, bounds = np.zeros(queries, np.int64), np.full(queries, np.float32(3e38))
    words, spilled = np.empty(short.shape[1] // 2, np.int32), simd.stack(np.float32, BLOCK)
    for visit in range(len(cells)):
        cell, query, following = cells[visit], owners[visit], min(visit + 1, len(cells) - 1)
        for axis in range(0, short.shape[1], 16):
            simd.prefetch(short, owners[following] * short.shape[1] + axis)
        squared, unit, start = _round_query(short, query, centres, cell, words)
        mine, my_places, count, bound = estimates[query], places[query], counts[query], bounds[query]
        scanned, end = 0, starts[cell + 1]
        for block in range(starts[cell], end):
            mask = np.uint64(simd.load_as(masks, block, np.uint32))
            if not mask:
                continue
            scanned += simd.count_ones(mask)
            ahead = block + 1 if block + 1 < end else starts[cells[following]]
            for at in range(0, 2 * BLOCK, 16):
                simd.prefetch(terms, 2 * BLOCK * ahead + at)
            products = _block_products(lines, block, words, start, ahead) * simd.splat(unit, BLOCK)
            own = simd.load(terms, 2 * BLOCK * block, BLOCK) + simd.splat(squared, BLOCK)
            apart = own - products * simd.load(terms, 2 * BLOCK * block + BLOCK, BLOCK)
            hits = simd.lanes_at_most(apart, simd.splat(bound, BLOCK)) & mask
            simd.store(spilled, 0, apart)
            while hits:
                lane = simd.lowest_bit(hits)
                hits = simd.without_lowest_bit(hits)
                place = block * BLOCK + lane
                mine[np.uint64(count)], my_places[np.uint64(count)] = spilled[lane], place
                count += len(hidden) == 0 or not _holds(hidden[query], slots[place])
            if count > crowded:
                count, bound = _shrink(mine, my_places, count, length, length // 4)
        counts[query], bounds[query] = count, bound
        compared[query] += scanned
    for query in range(queries):
        if counts[query] > length:
            counts[query], _ = _shrink(estimates[query], places[query], counts[query], length, length // 16)
        for at in range(counts[query]):
            places[query, at] = slots[places[query, at]]
    return places, counts
