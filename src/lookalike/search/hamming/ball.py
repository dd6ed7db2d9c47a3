"""A short code as a memory address (Salakhutdinov and Hinton; Torralba, Fergus and Weiss).

A query visits every address within the radius, so its cost does not depend on the number of codes. Nearly
all addresses are empty. A bitmap says which are not, and probes that differ only in their low bits read the
same cache line of it.
"""

import numpy as np

from lookalike.base.threads import spans
from lookalike.base.types import Array, Bools, Bytes
from lookalike.kernels import simd
from lookalike.kernels.arrays import F64x1, F64x2, Flags, I64x1, I64x2, Out, U64x1, aligned_zeros
from lookalike.kernels.compile import inline, kernel
from lookalike.kernels.topk import Collector, offer
from lookalike.search.buckets import U32x1, U32x2, locate, row_at
from lookalike.search.hamming.bit_planes import BitPlanes
from lookalike.search.hamming.lookup import Lookup

_SECONDS_A_PROBE = 4e-9
_SPARE_ADDRESS_BITS = 6  # At most one address in 2⁶ is occupied, unless the codes are too short for that.
_PROBES_AT_ONCE = 512
_ROWS_A_CALL = 1 << 22


class Ball(Lookup):
    def __init__(self, planes: BitPlanes, codes: Bytes, bits: int) -> None:
        super().__init__(planes, codes, np.array([bits], np.int64), _SECONDS_A_PROBE)
        self._address_bits = min(bits, len(codes).bit_length() + _SPARE_ADDRESS_BITS)
        self._occupied = aligned_zeros((-(-(1 << self._address_bits) // 64),), np.uint64)
        for start, stop in spans(len(codes), _ROWS_A_CALL):
            _occupy(self._keys[start:stop], self._address_bits, self._occupied)
        del self._keys  # A row's address is its code.
        self._moves = np.empty_like(self._flips)
        _addresses(self._flips, self._address_bits, self._moves)

    def _look_up(self, keys: Array, allowed: Bools, unfinished: Bools, found: Collector) -> None:
        _visit_balls(
            keys, self._flips, self._moves, self._shells, self._lengths[0], self._occupied, self._address_bits,
            *self._buckets, allowed, unfinished, *found,
        )  # fmt: skip


@inline
def _address(code: int, address_bits: int) -> int:
    """A code's bit in the bitmap, folded if codes are few. The address of a ^ b is that of a ^ that of b."""
    return (code ^ code >> address_bits) & ((1 << address_bits) - 1)


@kernel
def _addresses(codes: U32x1, address_bits: int, addresses: Out[U32x1]) -> None:
    for at in range(len(codes)):
        addresses[at] = _address(codes[at], address_bits)


@kernel
def _occupy(codes: U32x2, address_bits: int, occupied: Out[U64x1]) -> None:
    for row in range(len(codes)):
        address = _address(codes[row, 0], address_bits)
        occupied[address >> 6] |= np.uint64(1) << np.uint64(address & 63)


@kernel
def _visit_balls(
    codes: U32x2, flips: U32x1, moves: U32x1, shells: I64x1, bits: int, occupied: U64x1, address_bits: int,
    starts: U32x2, entries: U32x2, allowed: Flags, unfinished: Out[Flags],
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> None:  # fmt: skip
    found = distances, rows, counts, bounds, by_radius
    probes, places = np.empty(_PROBES_AT_ONCE, np.int64), np.empty((_PROBES_AT_ONCE, 3), np.int64)
    widest = len(shells) - 2
    for query in range(len(codes)):
        code, done = np.int64(codes[query, 0]), -1
        home = _address(code, address_bits)
        while done + 1 <= min(bounds[query], bits):
            # A known radius is covered at once. The k nearest are sought a shell at a time.
            radius = int(min(bounds[query], bits)) if by_radius else done + 1
            if radius > widest:
                unfinished[query] = True
                break
            for first in range(shells[done + 1], shells[radius + 1], _PROBES_AT_ONCE):
                end, hits = min(first + _PROBES_AT_ONCE, shells[radius + 1]), np.uint64(0)
                for at in range(first, end):
                    simd.prefetch(occupied, (home ^ simd.load_as(moves, at, np.uint32)) >> 6)
                for at in range(first, end):
                    address = home ^ simd.load_as(moves, at, np.uint32)
                    word = simd.load_as(occupied, address >> 6, np.uint64)
                    if (word >> np.uint64(address & 63)) & np.uint64(1):
                        probes[hits] = code ^ flips[at]
                        hits += np.uint64(1)
                locate(starts, entries, probes, np.int64(hits), places)
                for at in range(np.int64(hits)):
                    apart, taken = float(simd.count_ones(probes[at] ^ code)), 0
                    for entry in range(places[at, 0], places[at, 1]):
                        row = row_at(entries, entry, places[at, 2])
                        if row < entries.shape[1] and (len(allowed) == 0 or allowed[row]):
                            offer(found, query, apart, row)
                            taken += 1
                            if taken == rows.shape[1] and not by_radius:
                                break  # Later copies of this code would lose the tie.
                    compared[query] += taken
            done = radius
