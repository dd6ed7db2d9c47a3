"""The Hamming scan, bit-sliced.

With z zeros in a code x, and s of its ones at the positions where the query q has a one,

    distance = bits + |q| − (2s + z),

and likewise with the positions where q has a zero, if those are fewer. So a query reads at most half the
planes, and sums them with carry-save adders (Harley and Seal) into a counter that starts at z. That takes
only AND, OR and XOR, on as many codes at once as a register has bits, and needs no popcount instruction.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from lookalike.base.types import Array
from lookalike.kernels import simd
from lookalike.kernels.arrays import F64x1, F64x2, Flags, I64x1, I64x2, Out, U8x2, U64x2
from lookalike.kernels.compile import inline, kernel, subroutine
from lookalike.kernels.simd import Vector
from lookalike.kernels.topk import Found, offer

BLOCK = 512  # Codes to a cache line of each plane.
_WORDS = BLOCK // 64
_LANES = simd.REGISTER_BYTES // 8
_GROUP = 16  # Planes added between carries into the counter's high digits.
_STRIP = 32 * BLOCK  # Codes that a lone query takes from one group of planes before it turns to the next.
_RUN = 16  # Blocks that a batch fetches together: memory gives shorter runs of a plane at half the speed.
_TILE_BYTES = (
    24 * 1024
)  # Every query of a batch passes over this much while it lies in the first-level cache.
_FEWEST_FOR_TILES = 3


def scanner(digits: int, queries: int) -> Callable[..., None]:
    """The kernel for so many queries. With the counter's length fixed, it can live in registers."""
    return _tile_scanner(digits) if queries >= _FEWEST_FOR_TILES else _strip_scanner(digits)


@inline
def _choose_planes(query: Array, bits: int, blank: int, step: int, offsets: Array) -> tuple[int, int, int]:
    """List the planes to sum. Returns their padded number, and (a, b) with distance = a + b × counter."""
    ones = 0
    for byte in query:
        ones += simd.count_ones(byte)
    wanted = 1 if 2 * ones <= bits else 0
    count = 0
    for bit in range(bits):
        offsets[count] = bit * step
        count += ((query[bit >> 3] >> (7 - (bit & 7))) & 1) == wanted
    while count % _GROUP:
        offsets[count] = blank * step
        count += 1
    return (count, ones + bits, -1) if wanted else (count, ones - bits, 1)


@inline
def _add(digit: Vector, first: Vector, second: Vector) -> tuple[Vector, Vector]:
    """A full adder in every bit position: the new digit, and the carry."""
    differ = first ^ second
    return differ ^ digit, (first & second) | (differ & digit)


@inline
def _add_four(
    planes: Array, base: int, offsets: Array, at: int, ones: Vector, twos: Vector
) -> tuple[Vector, Vector, Vector]:
    a = simd.load(planes, base + simd.load_as(offsets, at, offsets.dtype), _LANES)
    b = simd.load(planes, base + simd.load_as(offsets, at + 1, offsets.dtype), _LANES)
    ones, first = _add(ones, a, b)
    c = simd.load(planes, base + simd.load_as(offsets, at + 2, offsets.dtype), _LANES)
    d = simd.load(planes, base + simd.load_as(offsets, at + 3, offsets.dtype), _LANES)
    ones, second = _add(ones, c, d)
    twos, carry = _add(twos, first, second)
    return ones, twos, carry


@inline
def _start_counter(planes: Array, base: int, step: int, counter: Array, digits: int) -> None:
    for digit in range(digits):
        simd.store(counter, digit * _LANES, simd.load(planes, base + digit * step, _LANES))


@inline
def _add_group(planes: Array, base: int, offsets: Array, at: int, counter: Array, digits: int) -> None:
    # Each plane counts twice, so the sum goes in from the counter's second digit.
    ones, twos = simd.load(counter, _LANES, _LANES), simd.load(counter, 2 * _LANES, _LANES)
    ones, twos, a = _add_four(planes, base, offsets, at, ones, twos)
    ones, twos, b = _add_four(planes, base, offsets, at + 4, ones, twos)
    fours, first = _add(simd.load(counter, 3 * _LANES, _LANES), a, b)
    ones, twos, a = _add_four(planes, base, offsets, at + 8, ones, twos)
    ones, twos, b = _add_four(planes, base, offsets, at + 12, ones, twos)
    fours, second = _add(fours, a, b)
    eights, carry = _add(simd.load(counter, 4 * _LANES, _LANES), first, second)
    simd.store(counter, _LANES, ones)
    simd.store(counter, 2 * _LANES, twos)
    simd.store(counter, 3 * _LANES, fours)
    simd.store(counter, 4 * _LANES, eights)
    for digit in range(5, digits):
        plane = simd.load(counter, digit * _LANES, _LANES)
        simd.store(counter, digit * _LANES, plane ^ carry)
        carry &= plane


@inline
def _set_limit(limits: Array, query: int, bound: float, constant: int, sign: int) -> None:
    """Spell out, a word for each digit, the value t for which the rows wanted have counter > t (or <= t)."""
    largest = (1 << (limits.shape[1] - 1)) - 1
    distance = int(min(np.floor(bound), 4.0 * largest))
    # Clamping lets too many rows through, never too few: `offer` has the last word.
    limit = constant - distance - 1 if sign < 0 else distance - constant
    everything = sign < 0 and limit < 0
    limit = largest if everything else min(max(limit, 0), largest)
    for digit in range(limits.shape[1] - 1):
        limits[query, digit] = ((limit >> digit) & 1) - 1
    limits[query, -1] = -1 if sign > 0 or everything else 0


@inline
def _hits(counter: Array, digits: int, limits: Array, query: int) -> Vector:
    """A bit for each row within the limit: counter > t exactly when counter + ~t carries out of the top."""
    carry, start = simd.splat(np.uint64(0), _LANES), query * (digits + 1)
    for digit in range(digits):
        inverse = simd.splat(simd.load_as(limits, start + digit, np.uint64), _LANES)
        _, carry = _add(carry, simd.load(counter, digit * _LANES, _LANES), inverse)
    return carry ^ simd.splat(simd.load_as(limits, start + digits, np.uint64), _LANES)


@subroutine
def _offer_hits(
    counter: Array, limits: Array, first_row: int, end_row: int, constant: int, sign: int, allowed: Array,
    found: Found, query: int,
) -> None:  # fmt: skip
    digits, (_, rows, counts, bounds, by_radius) = len(counter) - 1, found
    for lane in range(_LANES):
        hits = counter[digits, lane]
        while hits:
            bit = simd.lowest_bit(hits)
            hits = simd.without_lowest_bit(hits)
            row = first_row + 64 * lane + bit
            if row >= end_row or (len(allowed) and not allowed[row]):
                continue
            value = np.int64(0)
            for digit in range(digits):
                value |= np.int64((counter[digit, lane] >> np.uint64(bit)) & np.uint64(1)) << digit
            offer(found, query, float(constant + sign * value), row)
    full = not by_radius and counts[query] == rows.shape[1]
    # Rows come in order, so a later one that ties with the k-th has lost.
    _set_limit(limits, query, bounds[query] - full, constant, sign)


@cache
def _strip_scanner(digits: int) -> Callable[..., None]:
    """A lone query waits on memory, so it streams through a few planes at a time and touches no others."""

    @kernel
    def scan_strips(
        planes: U64x2, first_row: int, end_row: int, queries: U8x2, allowed: Flags,
        distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
        by_radius: bool,
    ) -> None:  # fmt: skip
        found = distances, rows, counts, bounds, by_radius
        blank, step = len(planes) - 1, planes.shape[1]
        bits, width = blank - digits, 64 * _LANES
        offsets, limits = (
            np.empty(bits // 2 + _GROUP + 1, np.int64),
            np.empty((len(queries), digits + 1), np.int64),
        )
        counters = np.empty((_STRIP // width, digits + 1, _LANES), np.uint64)
        for query in range(len(queries)):
            used, constant, sign = _choose_planes(queries[query], bits, blank, step, offsets)
            _set_limit(limits, query, bounds[query], constant, sign)
            compared[query] += end_row - first_row
            for strip_row in range(first_row, end_row, _STRIP):
                base, size = strip_row // 64, (min(_STRIP, end_row - strip_row) - 1) // width + 1
                for part in range(size):
                    _start_counter(planes, bits * step + base + part * _LANES, step, counters[part], digits)
                for at in range(0, used, _GROUP):
                    for part in range(size):
                        _add_group(planes, base + part * _LANES, offsets, at, counters[part], digits)
                for part in range(size):
                    hits = _hits(counters[part], digits, limits, query)
                    if simd.any_bit(hits):
                        simd.store(counters[part], digits * _LANES, hits)
                        row = strip_row + part * width
                        _offer_hits(
                            counters[part], limits, row, end_row, constant, sign, allowed, found, query
                        )

    return scan_strips


@inline
def _fetch(planes: Array, first_row: int, end_row: int, blocks: Array, stride: int) -> None:
    """Copy a run of each plane into blocks, in which a query finds all its planes close together."""
    step = planes.shape[1]
    for plane in range(len(planes)):
        for block in range((end_row - first_row - 1) // BLOCK + 1):
            source = plane * step + first_row // 64 + block * _WORDS
            simd.prefetch(planes, source + 3 * step)
            simd.store(blocks, block * stride + plane * _WORDS, simd.load(planes, source, _WORDS))


@cache
def _tile_scanner(digits: int) -> Callable[..., None]:
    """A batch is bound by arithmetic, so all its queries share each tile of codes."""
    counter_words = digits * _LANES

    @kernel
    def scan_tiles(
        planes: U64x2, first_row: int, end_row: int, queries: U8x2, allowed: Flags,
        distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
        by_radius: bool,
    ) -> None:  # fmt: skip
        found = distances, rows, counts, bounds, by_radius
        blank = len(planes) - 1
        bits, stride = blank - digits, (len(planes) | 1) * _WORDS
        offsets = np.empty((len(queries), bits // 2 + _GROUP + 1), np.int32)
        plans, limits = np.empty((len(queries), 3), np.int64), np.empty((len(queries), digits + 1), np.int64)
        for query in range(len(queries)):
            used, constant, sign = _choose_planes(queries[query], bits, blank, _WORDS, offsets[query])
            plans[query, 0], plans[query, 1], plans[query, 2] = used, constant, sign
            _set_limit(limits, query, bounds[query], constant, sign)
            compared[query] += end_row - first_row
        memory = np.empty(_RUN * stride + _WORDS, np.uint64)
        blocks = memory[-np.int64(memory.ctypes.data) % 64 // 8 :]
        counter, spilled = simd.stack(np.uint64, counter_words), np.empty((digits + 1, _LANES), np.uint64)
        tile = max(_TILE_BYTES // (8 * stride), 1) * BLOCK
        for run_row in range(first_row, end_row, _RUN * BLOCK):
            run_end = min(run_row + _RUN * BLOCK, end_row)
            _fetch(planes, run_row, run_end, blocks, stride)
            for tile_row in range(run_row, run_end, tile):
                for query in range(len(queries)):
                    first_offset = query * offsets.shape[1]
                    for row in range(tile_row, min(tile_row + tile, run_end), 64 * _LANES):
                        base = ((row - run_row) >> 9) * stride + ((row >> 6) & 7)
                        _start_counter(blocks, base + bits * _WORDS, _WORDS, counter, digits)
                        for at in range(first_offset, first_offset + plans[query, 0], _GROUP):
                            _add_group(blocks, base, offsets, at, counter, digits)
                        hits = _hits(counter, digits, limits, query)
                        if simd.any_bit(hits):
                            for digit in range(digits):
                                simd.store(
                                    spilled, digit * _LANES, simd.load(counter, digit * _LANES, _LANES)
                                )
                            simd.store(spilled, digits * _LANES, hits)
                            constant, sign = plans[query, 1], plans[query, 2]
                            _offer_hits(spilled, limits, row, end_row, constant, sign, allowed, found, query)

    return scan_tiles
