"""The Hamming scan, bit-sliced.

A block holds 512 codes as planes: one cache line for each bit position, with that bit of every code. With
z zeros in a code x, and s of its ones at the positions where the query q has a one,

    distance = bits + |q| − (2s + z),

and likewise with the positions where q has a zero, if those are fewer. So a query reads at most half the
planes, and sums them with carry-save adders (Harley and Seal) into a counter that starts at z. That takes
only AND, OR and XOR, on as many codes at once as a register has bits, and needs no popcount instruction.
"""

from collections.abc import Callable
from functools import cache
from typing import Self

import numpy as np

from lookalike.base.threads import map_spans
from lookalike.base.types import Array, Bools, Bytes
from lookalike.files.saved import Contents, array_in
from lookalike.kernels import simd
from lookalike.kernels.arrays import F64x1, F64x2, Flags, I64x1, I64x2, Out, U8x2, U64x3, aligned_zeros
from lookalike.kernels.compile import inline, kernel, subroutine
from lookalike.kernels.simd import Vector
from lookalike.kernels.topk import Collector, Found, offer
from lookalike.search.structure import Structure, scan

BLOCK = 512
_WORDS = BLOCK // 64  # In a plane.
_LANES = simd.REGISTER_BYTES // 8
_GROUP = 16  # Planes added between carries into the counter's high digits.
_TILE_BYTES = 24 * 1024  # Every query passes over this much while it lies in the first-level cache.
_SECONDS_A_BIT = 1.5e-12


class BitPlanes(Structure):
    kind = "bit planes"

    def __init__(self, blocks: Array, count: int, bits: int) -> None:
        # blocks × planes × 8 words. In the order read: one plane of zeros, the digits of z, the code's bits.
        self._blocks, self._count, self._bits = blocks, count, bits

    @classmethod
    def build(cls, codes: Bytes, bits: int) -> Self:
        blocks = aligned_zeros(_shape(len(codes), bits), np.uint64)
        map_spans(lambda a, b: _slice(codes[a * BLOCK : b * BLOCK], bits, blocks[a:b]), len(blocks), 512)
        return cls(blocks, len(codes), bits)

    @classmethod
    def restore(cls, contents: Contents, count: int, bits: int) -> Self:
        return cls(array_in(contents, "blocks", "uint64", *_shape(count, bits)), count, bits)

    def contents(self) -> Contents:
        return {"blocks": self._blocks}

    def __len__(self) -> int:
        return self._count

    def rows(self) -> Bytes:
        codes = np.empty((self._count, -(-self._bits // 8)), np.uint8)
        blocks = self._blocks
        map_spans(lambda a, b: _unslice(blocks[a:b], self._bits, codes[a * BLOCK : b * BLOCK]), len(blocks), 512)
        return codes

    def collect(self, queries: Bytes, found: Collector, allowed: Bools) -> None:
        run = _scanner(_digits(self._bits))

        def step(first_query: int, end_query: int, first_row: int, end_row: int, into: Collector) -> None:
            run(self._blocks, self._bits, first_row, end_row, queries[first_query:end_query], allowed, *into)

        scan(step, found, self._count, _SECONDS_A_BIT * max(self._bits, 32), BLOCK)


def _digits(bits: int) -> int:
    """The binary digits of the counter, which reaches at most 1.5 × bits."""
    return max((3 * bits // 2).bit_length(), 5)


def _shape(count: int, bits: int) -> tuple[int, int, int]:
    return -(-count // BLOCK), bits + _digits(bits) + 1, _WORDS


@inline
def _transpose(square: Array) -> None:
    """Transpose a 64 × 64 matrix of bits in place, by swapping ever smaller quarters."""
    mask = np.uint64(0xFFFFFFFF)
    for half in (32, 16, 8, 4, 2, 1):
        shift = np.uint64(half)
        for start in range(0, 64, 2 * half):
            for row in range(start, start + half):
                swapped = ((square[row] >> shift) ^ square[row + half]) & mask
                square[row] ^= swapped << shift
                square[row + half] ^= swapped
        mask ^= mask << np.uint64(half // 2)


@kernel
def _slice(codes: U8x2, bits: int, blocks: Out[U64x3]) -> None:
    square, zeros = np.empty(64, np.uint64), np.empty(64, np.uint64)
    for first in range(0, len(codes), 64):
        planes, word = blocks[first // BLOCK], first % BLOCK // 64
        zeros[:] = bits
        for first_bit in range(0, bits, 64):
            square[:] = 0
            for row in range(min(64, len(codes) - first)):
                for byte in range(min(8, codes.shape[1] - first_bit // 8)):
                    square[row] |= np.uint64(codes[first + row, first_bit // 8 + byte]) << np.uint64(8 * byte)
                zeros[row] -= np.uint64(simd.count_ones(square[row]))
            _transpose(square)
            for bit in range(min(64, bits - first_bit)):
                # np.packbits fills a byte from the top.
                planes[first_bit + bit - bits, word] = square[bit ^ 7]
        _transpose(zeros)
        for digit in range(len(planes) - bits - 1):
            planes[1 + digit, word] = zeros[digit]


@kernel
def _unslice(blocks: U64x3, bits: int, codes: Out[U8x2]) -> None:
    square = np.empty(64, np.uint64)
    for first in range(0, len(codes), 64):
        for first_bit in range(0, bits, 64):
            square[:] = 0
            for bit in range(min(64, bits - first_bit)):
                square[bit ^ 7] = blocks[first // BLOCK, first_bit + bit - bits, first % BLOCK // 64]
            _transpose(square)
            for row in range(min(64, len(codes) - first)):
                for byte in range(min(8, codes.shape[1] - first_bit // 8)):
                    codes[first + row, first_bit // 8 + byte] = square[row] >> np.uint64(8 * byte)


@inline
def _choose_planes(query: Array, bits: int, first_plane: int, offsets: Array) -> tuple[int, int, int]:
    """List the planes to sum. Returns their padded number, and (a, b) with distance = a + b × counter."""
    ones = 0
    for byte in query:
        ones += simd.count_ones(byte)
    wanted = 1 if 2 * ones <= bits else 0
    count = 0
    for bit in range(bits):
        offsets[count] = (first_plane + bit) * _WORDS
        count += ((query[bit >> 3] >> (7 - (bit & 7))) & 1) == wanted
    while count % _GROUP:
        offsets[count] = 0
        count += 1
    return (count, ones + bits, -1) if wanted else (count, ones - bits, 1)


@inline
def _add(digit: Vector, first: Vector, second: Vector) -> tuple[Vector, Vector]:
    """A full adder in every bit position: the new digit, and the carry."""
    differ = first ^ second
    return differ ^ digit, (first & second) | (differ & digit)


@inline
def _add_four(
    blocks: Array, base: int, offsets: Array, at: int, ones: Vector, twos: Vector
) -> tuple[Vector, Vector, Vector]:
    a = simd.load(blocks, base + simd.load_as(offsets, at, np.int32), _LANES)
    b = simd.load(blocks, base + simd.load_as(offsets, at + 1, np.int32), _LANES)
    ones, first = _add(ones, a, b)
    c = simd.load(blocks, base + simd.load_as(offsets, at + 2, np.int32), _LANES)
    d = simd.load(blocks, base + simd.load_as(offsets, at + 3, np.int32), _LANES)
    ones, second = _add(ones, c, d)
    twos, carry = _add(twos, first, second)
    return ones, twos, carry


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


@subroutine
def _offer_hits(
    counter: Array, limits: Array, first_row: int, end_row: int, constant: int, sign: int, allowed: Array,
    found: Found, query: int,
) -> None:  # fmt: skip
    digits, bounds, by_radius = len(counter) - 1, found[3], found[4]
    for lane in range(_LANES):
        hits = counter[digits, lane]
        while hits:
            bit = simd.lowest_bit(hits)
            hits = simd.without_lowest_bit(hits)
            row = first_row + 64 * lane + bit
            if row >= end_row or (len(allowed) and not allowed[row]):
                continue
            value = 0
            for digit in range(digits):
                value |= np.int64((counter[digit, lane] >> np.uint64(bit)) & np.uint64(1)) << digit
            offer(found, query, float(constant + sign * value), row)
    # Rows come in order, so a later one that ties with the k-th has lost.
    _set_limit(limits, query, bounds[query] - (not by_radius), constant, sign)


@cache
def _scanner(digits: int) -> Callable[..., None]:
    """The scan for a counter of a fixed length, which can then live in registers."""
    counter_words = digits * _LANES

    @kernel
    def scan_planes(
        blocks: U64x3, bits: int, first_row: int, end_row: int, queries: U8x2, allowed: Flags,
        distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
        by_radius: bool,
    ) -> None:  # fmt: skip
        found = distances, rows, counts, bounds, by_radius
        stride = blocks.shape[1] * _WORDS
        offsets = np.empty((len(queries), bits // 2 + _GROUP + 1), np.int32)
        plans = np.empty((len(queries), 3), np.int64)
        limits = np.empty((len(queries), digits + 1), np.int64)
        for query in range(len(queries)):
            used, constant, sign = _choose_planes(queries[query], bits, 1 + digits, offsets[query])
            plans[query, 0], plans[query, 1], plans[query, 2] = used, constant, sign
            _set_limit(limits, query, bounds[query], constant, sign)
            compared[query] += end_row - first_row
        counter = simd.stack(np.uint64, counter_words)
        spilled = np.empty((digits + 1, _LANES), np.uint64)
        tile = max(_TILE_BYTES // (8 * stride), 1) * BLOCK
        for tile_row in range(first_row, end_row, tile):
            # The next tile is fetched a little at a time, since skipping planes defeats the CPU's own prefetch.
            ahead, horizon = (tile_row + tile) // BLOCK * stride, (tile_row + 2 * tile) // BLOCK * stride
            for query in range(len(queries)):
                first_offset = query * offsets.shape[1]
                end_offset = first_offset + plans[query, 0]
                for row in range(tile_row, min(tile_row + tile, end_row), 64 * _LANES):
                    base = (row >> 9) * stride + ((row >> 6) & 7)
                    for digit in range(digits):
                        plane = simd.load(blocks, base + (1 + digit) * _WORDS, _LANES)
                        simd.store(counter, digit * _LANES, plane)
                    # Each plane counts twice, so the sum goes in from the counter's second digit.
                    ones, twos = simd.load(counter, _LANES, _LANES), simd.load(counter, 2 * _LANES, _LANES)
                    fours, eights = simd.load(counter, 3 * _LANES, _LANES), simd.load(counter, 4 * _LANES, _LANES)
                    for at in range(first_offset, end_offset, _GROUP):
                        if ahead < horizon:
                            for line in range(_GROUP * _LANES // 4):
                                simd.prefetch(blocks, ahead + line * _WORDS)
                            ahead += _GROUP * _LANES // 4 * _WORDS
                        ones, twos, a = _add_four(blocks, base, offsets, at, ones, twos)
                        ones, twos, b = _add_four(blocks, base, offsets, at + 4, ones, twos)
                        fours, first = _add(fours, a, b)
                        ones, twos, a = _add_four(blocks, base, offsets, at + 8, ones, twos)
                        ones, twos, b = _add_four(blocks, base, offsets, at + 12, ones, twos)
                        fours, second = _add(fours, a, b)
                        eights, carry = _add(eights, first, second)
                        for digit in range(5, digits):
                            plane = simd.load(counter, digit * _LANES, _LANES)
                            simd.store(counter, digit * _LANES, plane ^ carry)
                            carry &= plane
                    simd.store(counter, _LANES, ones)
                    simd.store(counter, 2 * _LANES, twos)
                    simd.store(counter, 3 * _LANES, fours)
                    simd.store(counter, 4 * _LANES, eights)
                    # counter > t exactly when counter + ~t carries out of the top digit.
                    hits = simd.splat(np.uint64(0), _LANES)
                    for digit in range(digits):
                        inverse = simd.load_as(limits, query * (digits + 1) + digit, np.uint64)
                        plane = simd.load(counter, digit * _LANES, _LANES)
                        _, hits = _add(hits, plane, simd.splat(inverse, _LANES))
                    hits ^= simd.splat(simd.load_as(limits, query * (digits + 1) + digits, np.uint64), _LANES)
                    if simd.any_bit(hits):
                        for digit in range(digits):
                            simd.store(spilled, digit * _LANES, simd.load(counter, digit * _LANES, _LANES))
                        simd.store(spilled, digits * _LANES, hits)
                        constant, sign = plans[query, 1], plans[query, 2]
                        _offer_hits(spilled, limits, row, end_row, constant, sign, allowed, found, query)

    return scan_planes
