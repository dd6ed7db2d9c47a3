"""Binary codes stored as planes, for the Hamming scan.

A plane is a row of words that holds one bit of every code. After the planes of the code's own bits come
those of its number of zeros, lowest digit first, and one blank plane.
"""

from typing import Self

import numpy as np

from lookalike.base.threads import map_spans
from lookalike.base.types import Array, Bools, Bytes, Ints
from lookalike.files.saved import Contents, array_in
from lookalike.kernels import simd
from lookalike.kernels.arrays import Out, U8x2, U64x2, aligned_zeros
from lookalike.kernels.compile import inline, kernel
from lookalike.kernels.topk import Collector
from lookalike.search.hamming.plane_scan import BLOCK, scanner
from lookalike.search.structure import Structure, scan

_SECONDS_A_BIT = 1.5e-12
_ROWS_A_TASK = 512 * BLOCK


class BitPlanes(Structure):
    kind = "bit planes"

    def __init__(self, planes: Array, count: int, bits: int) -> None:
        self._planes, self._count, self._bits = planes, count, bits

    @classmethod
    def build(cls, codes: Bytes, bits: int) -> Self:
        planes = aligned_zeros(_shape(len(codes), bits), np.uint64)
        map_spans(lambda start, stop: _slice(codes, start, stop, bits, planes), len(codes), _ROWS_A_TASK)
        return cls(planes, len(codes), bits)

    @classmethod
    def restore(cls, contents: Contents, count: int, bits: int) -> Self:
        return cls(array_in(contents, "planes", "uint64", *_shape(count, bits)), count, bits)

    def contents(self) -> Contents:
        return {"planes": self._planes}

    def __len__(self) -> int:
        return self._count

    def rows(self) -> Bytes:
        codes = np.empty((self._count, -(-self._bits // 8)), np.uint8)
        map_spans(
            lambda start, stop: _unslice(self._planes, start, stop, self._bits, codes),
            len(codes),
            _ROWS_A_TASK,
        )
        return codes

    def take(self, rows: Ints) -> Bytes:
        if len(rows) > self._count // 64:  # Unpacking every code is then quicker.
            return self.rows()[rows]
        bits = self._planes[: self._bits, rows // 64] >> (rows % 64).astype(np.uint64) & np.uint64(1)
        return np.packbits(bits.T.astype(np.uint8), axis=1)

    def collect(self, queries: Bytes, found: Collector, allowed: Bools) -> None:
        run = scanner(_digits(self._bits), len(queries))

        def step(first_query: int, end_query: int, first_row: int, end_row: int, into: Collector) -> None:
            run(self._planes, first_row, end_row, queries[first_query:end_query], allowed, *into)

        # Fetching the planes costs about as much as four queries do.
        scan(step, found, self._count, _SECONDS_A_BIT * max(self._bits, 32) * (1 + 4 / len(queries)), BLOCK)


def _digits(bits: int) -> int:
    """The binary digits of the counter, which reaches at most 1.5 × bits."""
    return max((3 * bits // 2).bit_length(), 5)


def _shape(count: int, bits: int) -> tuple[int, int]:
    # An odd number of cache lines keeps the planes from competing for the same cache sets.
    return bits + _digits(bits) + 1, (-(-count // BLOCK) | 1) * BLOCK // 64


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
def _slice(codes: U8x2, start: int, stop: int, bits: int, planes: Out[U64x2]) -> None:
    square, zeros = np.empty(64, np.uint64), np.empty(64, np.uint64)
    for first in range(start, stop, 64):
        zeros[:] = bits
        for first_bit in range(0, bits, 64):
            square[:] = 0
            for row in range(min(64, stop - first)):
                for byte in range(min(8, codes.shape[1] - first_bit // 8)):
                    square[row] |= np.uint64(codes[first + row, first_bit // 8 + byte]) << np.uint64(8 * byte)
                zeros[row] -= np.uint64(simd.count_ones(square[row]))
            _transpose(square)
            for bit in range(min(64, bits - first_bit)):
                planes[first_bit + bit, first // 64] = square[bit ^ 7]  # np.packbits starts at a byte's top.
        _transpose(zeros)
        for digit in range(len(planes) - bits - 1):
            planes[bits + digit, first // 64] = zeros[digit]


@kernel
def _unslice(planes: U64x2, start: int, stop: int, bits: int, codes: Out[U8x2]) -> None:
    square = np.empty(64, np.uint64)
    for first in range(start, stop, 64):
        for first_bit in range(0, bits, 64):
            square[:] = 0
            for bit in range(min(64, bits - first_bit)):
                square[bit ^ 7] = planes[first_bit + bit, first // 64]
            _transpose(square)
            for row in range(min(64, stop - first)):
                for byte in range(min(8, codes.shape[1] - first_bit // 8)):
                    codes[first + row, first_bit // 8 + byte] = square[row] >> np.uint64(8 * byte)
