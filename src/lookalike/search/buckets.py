"""Hash tables from 32-bit keys to rows, for LSH and for the look-up of binary codes.

A key is scrambled one to one. Its top bits pick a slot, and the rest, its tag, share a word with the row
number. So a table takes 8 to 12 bytes a row, and no two keys are ever confused.
"""

from typing import NamedTuple, Self

import numpy as np

from lookalike.base.threads import parallel_map, spans
from lookalike.base.types import Array
from lookalike.files.saved import Contents, array_in, require
from lookalike.kernels import simd
from lookalike.kernels.arrays import Out, U32x1
from lookalike.kernels.compile import inline, kernel, subroutine

KEY_BITS = 32
KEY_MASK = (1 << KEY_BITS) - 1
_SCRAMBLER = 0x3C6EF373  # Odd, and small enough that its product with a key fits int64.
_ROWS_A_CALL = 1 << 21


class Buckets(NamedTuple):
    """Tables over the same rows. Kernels take its fields as arguments."""

    starts: Array  # tables × (slots + 1): where each slot's entries begin.
    entries: Array  # tables × rows: tag | row, by slot and then by row.

    @classmethod
    def build(cls, keys: Array) -> Self:
        """From uint32 keys, rows × tables."""
        count, tables = keys.shape
        starts = np.zeros((tables, _slots(count) + 1), np.uint32)
        entries = np.empty((tables, count), np.uint32)

        def fill(table: int) -> None:
            column, pieces = np.ascontiguousarray(keys[:, table]), spans(count, _ROWS_A_CALL)
            for piece in pieces:
                _count(column, *piece, starts[table])
            np.cumsum(starts[table], out=starts[table])
            for piece in reversed(pieces):
                _place(column, *piece, starts[table], entries[table])

        list(parallel_map(fill, range(tables)))
        return cls(starts, entries)

    @classmethod
    def restore(cls, contents: Contents, tables: int, count: int) -> Self:
        slots = _slots(count)
        starts = array_in(contents, "starts", "uint32", tables, slots + 1)
        entries = array_in(contents, "entries", "uint32", tables, count)
        for bounds, held in zip(starts, entries, strict=True):
            require(bounds[-1] == count and (bounds[1:] >= bounds[:-1]).all(), "its buckets overlap")
            require((held & np.uint32(slots - 1)).max() < count, "a bucket holds a row that is not there")
        return cls(starts, entries)


def _slots(count: int) -> int:
    return 1 << (count - 1).bit_length()


@inline
def _slot_and_tag(key: int, slots: int) -> tuple[int, int]:
    shifted = ((key & KEY_MASK) * _SCRAMBLER & KEY_MASK) * slots
    return shifted >> KEY_BITS, shifted & KEY_MASK


@kernel
def _count(keys: U32x1, start: int, stop: int, sizes: Out[U32x1]) -> None:
    for row in range(start, stop):
        sizes[_slot_and_tag(keys[row], len(sizes) - 1)[0]] += 1


@kernel
def _place(keys: U32x1, start: int, stop: int, ends: Out[U32x1], entries: Out[U32x1]) -> None:
    """Fill each slot from its end, which thereby becomes its start."""
    for row in range(stop - 1, start - 1, -1):
        slot, tag = _slot_and_tag(keys[row], len(ends) - 1)
        ends[slot] -= 1
        entries[ends[slot]] = tag | row


@subroutine
def locate(starts: Array, entries: Array, probes: Array, count: int, places: Array) -> int:
    """For the first `count` probes (table << 32 | key), write a row (first, end, tag) of `places`.

    Returns the number of entries there. Each pass starts the fetches that the next one needs.
    """
    slots, total = starts.shape[1] - 1, 0
    for at in range(count):
        slot, places[at, 2] = _slot_and_tag(probes[at], slots)
        places[at, 0] = (probes[at] >> KEY_BITS) * (slots + 1) + slot
        simd.prefetch(starts, places[at, 0])
    for at in range(count):
        base, slot = (probes[at] >> KEY_BITS) * entries.shape[1], places[at, 0]
        first, end = simd.load_as(starts, slot, np.uint32), simd.load_as(starts, slot + 1, np.uint32)
        places[at, 0], places[at, 1] = base + first, base + end
        total += places[at, 1] - places[at, 0]
        simd.prefetch(entries, base + first)
    return total


@inline
def row_at(entries: Array, entry: int, tag: int) -> int:
    """The row of an entry with this tag. For another key's entry, a number beyond the last row."""
    row: int = simd.load_as(entries, entry, np.uint32) ^ tag
    return row
