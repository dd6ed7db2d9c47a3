"""A short code as a memory address (Salakhutdinov and Hinton; Torralba, Fergus and Weiss).

A query visits every address within the radius, so its cost does not depend on the number of codes. Nearly
all addresses are empty. A bitmap says which are not, and probes that differ only in their low bits read the
same cache line of it. A second copy, with other bits lowest, does the same for further probes: the 466 within
radius 2 of a 30-bit code then touch 101 lines.
"""

import numpy as np

from lookalike.base.threads import spans
from lookalike.base.types import Bools, Bytes
from lookalike.kernels import simd
from lookalike.kernels.arrays import (
    F64x1,
    F64x2,
    Flags,
    I64x1,
    I64x2,
    Out,
    U8x2,
    U32x1,
    U32x2,
    U64x1,
    aligned_zeros,
)
from lookalike.kernels.compile import inline, kernel
from lookalike.kernels.topk import Collector, offer
from lookalike.search.buckets import locate, row_at
from lookalike.search.hamming.bit_planes import BitPlanes
from lookalike.search.hamming.lookup import LEFT_TO_SCAN, Lookup, cut_code

_SECONDS_A_PROBE = 4e-9
_SPARE_ADDRESS_BITS = 6  # At most one address in 2⁶ is occupied, unless the codes are too short for that.
_LINE_BITS = 9
_LINE_MASK = (1 << _LINE_BITS) - 1
_PROBES_AT_ONCE = 512
_ROWS_A_CALL = 1 << 21


class Ball(Lookup):
    def __init__(self, planes: BitPlanes, codes: Bytes, bits: int) -> None:
        super().__init__(planes, codes, np.array([bits], np.int64), _SECONDS_A_PROBE)
        self._address_bits = max(min(bits, len(codes).bit_length() + _SPARE_ADDRESS_BITS), 2 * _LINE_BITS)
        self._occupied = aligned_zeros(((2 << self._address_bits) // 64,), np.uint64)
        for start, stop in spans(len(codes), _ROWS_A_CALL):
            _occupy(self._keys[start:stop], self._address_bits, self._occupied)
        del self._keys  # A row's address is its code.
        self._moves = np.empty(len(self._flips), np.int64)
        _plan_moves(self._flips, self._address_bits, self._moves)

    def _look_up(self, queries: Bytes, found: Collector, allowed: Bools) -> int:
        return _visit_balls(
            queries, self._flips, self._moves, self._shells, self._lengths, self._occupied,
            self._address_bits, self._buckets.starts, self._buckets.entries, allowed, *found,
        )  # fmt: skip


@inline
def _address(code: int, address_bits: int) -> int:
    """A code's bit in the bitmap, folded if codes are few. The address of a ^ b is that of a ^ that of b."""
    return (code ^ code >> address_bits) & ((1 << address_bits) - 1)


@inline
def _swapped(address: int) -> int:
    """The address within the second copy, where the two lowest groups of bits have changed places."""
    differing = (address ^ address >> _LINE_BITS) & _LINE_MASK
    return address ^ differing ^ differing << _LINE_BITS


@kernel
def _plan_moves(flips: U32x1, address_bits: int, moves: Out[I64x1]) -> None:
    """What each flip does to an address. The bit above the address says which copy to read."""
    for at in range(len(flips)):
        move = _address(flips[at], address_bits)
        second = not move & _LINE_MASK and _swapped(move) != move
        moves[at] = 1 << address_bits | _swapped(move) if second else move


@kernel
def _occupy(codes: U32x2, address_bits: int, occupied: Out[U64x1]) -> None:
    for row in range(len(codes)):
        first = _address(codes[row, 0], address_bits)
        for address in (first, 1 << address_bits | _swapped(first)):
            occupied[address >> 6] |= np.uint64(1) << np.uint64(address & 63)


@inline
def _moved(home: int, move: int, address_bits: int) -> int:
    return (_swapped(home) if move >> address_bits else home) ^ move


@kernel
def _visit_balls(
    queries: U8x2, flips: U32x1, moves: I64x1, shells: I64x1, lengths: I64x1, occupied: U64x1,
    address_bits: int, starts: U32x2, entries: U32x2, allowed: Flags,
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> int:  # fmt: skip
    found = distances, rows, counts, bounds, by_radius
    probes, places = np.empty(_PROBES_AT_ONCE, np.int64), np.empty((_PROBES_AT_ONCE, 3), np.int64)
    widest, bits = len(shells) - 2, lengths[0]
    codes, left = np.empty((len(queries), len(lengths)), np.uint32), 0
    for query in range(len(queries)):
        cut_code(queries, query, lengths, codes)
    for query in range(len(codes)):
        code, done = codes[query, 0], -1
        home = _address(code, address_bits)
        next_home = _address(codes[min(query + 1, len(codes) - 1), 0], address_bits)
        while done + 1 <= min(bounds[query], bits):
            # A known radius is covered at once. The k nearest are sought a shell at a time.
            radius = int(min(bounds[query], bits)) if by_radius else done + 1
            if radius > widest:
                compared[query] = LEFT_TO_SCAN
                left += 1
                break
            for first in range(shells[done + 1], shells[radius + 1], _PROBES_AT_ONCE):
                end, hits = min(first + _PROBES_AT_ONCE, shells[radius + 1]), 0
                for at in range(first, end):
                    move = simd.load_as(moves, at, np.int64)
                    simd.prefetch(occupied, _moved(next_home, move, address_bits) >> 6)
                    address = _moved(home, move, address_bits)
                    word = simd.load_as(occupied, address >> 6, np.uint64)
                    if (word >> np.uint64(address & 63)) & np.uint64(1):
                        probes[hits] = code ^ flips[at]
                        hits += 1
                locate(starts, entries, probes, hits, places)
                for at in range(hits):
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
    return left
