"""Multi-index hashing (Norouzi, Punjani and Fleet): a long code is cut into m pieces, each with a table.

Step s looks in table s mod m at the keys that differ from the query's in s div m bits. A code that steps
0 to s have all missed differs in more than s bits, so the search ends when s reaches the distance wanted.

Real codes crowd into few buckets. So 64 more bits of each code lie beside its entry, and a bucket is read in
one sweep that rules most of it out.
"""

import math

import numpy as np

from lookalike.base.threads import map_spans
from lookalike.base.types import Array, Bools, Bytes
from lookalike.kernels import simd
from lookalike.kernels.arrays import F64x1, F64x2, Flags, I64x1, I64x2, Out, U8x2, U32x1, U32x2
from lookalike.kernels.compile import inline, kernel, subroutine
from lookalike.kernels.topk import Collector, Found, offer
from lookalike.search.buckets import KEY_BITS, locate, row_at
from lookalike.search.hamming.bit_planes import BitPlanes
from lookalike.search.hamming.lookup import LEFT_TO_SCAN, Lookup, cut_code

_SECONDS_AN_ENTRY = 1e-9  # Work is counted in entries swept.
_ENTRIES_A_PROBE = 25
_ENTRIES_A_CANDIDATE = 10
_ROWS_A_CALL = 1 << 18
_AT_ONCE = 256


class MultiIndex(Lookup):
    def __init__(self, planes: BitPlanes, codes: Bytes, bits: int) -> None:
        # Pieces of about log₂ n bits leave about one code in a bucket.
        pieces = max(round(bits / math.log2(max(len(codes), 256))), -(-bits // KEY_BITS))
        lengths = (bits + np.arange(pieces, dtype=np.int64)[::-1]) // pieces
        super().__init__(planes, codes, lengths, _SECONDS_AN_ENTRY * _ENTRIES_A_PROBE)
        entries, slots = self._buckets.entries, self._buckets.starts.shape[1] - 1
        self._sketches = np.empty(entries.shape, np.int64)
        map_spans(
            lambda start, stop: _sketch_entries(
                self._keys, lengths, entries, slots, start, stop, self._sketches
            ),
            len(codes),
            _ROWS_A_CALL // pieces + 1,
        )
        steps = range(min(pieces * (len(self._shells) - 1), bits + 1))
        sizes = [math.comb(lengths[step % pieces], step // pieces) for step in steps]
        self._probes_before = np.cumsum([0, *sizes], dtype=np.int64)

    def _look_up(self, queries: Bytes, found: Collector, allowed: Bools) -> int:
        return _step_outwards(
            queries, self._keys, self._sketches, self._lengths, self._flips, self._shells,
            self._probes_before, self._budget * _ENTRIES_A_PROBE, self._buckets.starts, self._buckets.entries,
            allowed, *found,
        )  # fmt: skip


@inline
def _sketch(keys: Array, row: int, lengths: Array, own: int) -> int:
    """As many bits of the pieces after `own` as a word holds."""
    sketch = held = 0
    for later in range(own + 1, own + len(lengths)):
        if held >= 64:
            break
        piece = later - len(lengths) if later >= len(lengths) else later
        sketch |= keys[row, piece] << held
        held += lengths[piece]
    return sketch


@kernel
def _sketch_entries(
    keys: U32x2, lengths: I64x1, entries: U32x2, slots: int, start: int, stop: int, sketches: Out[I64x2]
) -> None:
    for table in range(len(entries)):
        for at in range(start, stop):
            simd.prefetch(keys, (entries[table, min(at + 16, stop - 1)] & (slots - 1)) * len(lengths))
            sketches[table, at] = _sketch(keys, entries[table, at] & (slots - 1), lengths, table)


@subroutine
def _measure(
    keys: Array, stored: Array, candidates: Array, count: int, step: int, found: Found, query: int
) -> None:
    pieces, bounds = keys.shape[1], found[3]
    for row in candidates[:count]:
        apart, first_step = 0, step
        for piece in range(pieces):
            own = simd.load_as(keys, query * pieces + piece, np.uint32)
            differing = simd.count_ones(own ^ simd.load_as(stored, row * pieces + piece, np.uint32))
            apart += differing
            first_step = min(first_step, differing * pieces + piece)
        if apart <= bounds[query] and first_step == step:  # Otherwise an earlier step has offered it.
            offer(found, query, float(apart), row)


@inline
def _is_hopeless(step: int, last: int, probes_before: Array, spent: int, budget: int, certain: bool) -> bool:
    """Whether to leave a query to the scan. Unless it is `certain`, the last step may yet come sooner."""
    if step >= len(probes_before) - 1 or (certain and last >= len(probes_before) - 1):
        return True
    if certain:
        return bool((probes_before[last + 1] - probes_before[step]) * _ENTRIES_A_PROBE > budget)
    likely = min((step + last) // 2, len(probes_before) - 2)
    left = probes_before[likely + 1] - probes_before[step]
    return bool(8 * spent > budget and left * (spent / probes_before[step]) > budget)


@kernel
def _step_outwards(
    queries: U8x2, stored: U32x2, sketches: I64x2, lengths: I64x1, flips: U32x1, shells: I64x1,
    probes_before: I64x1, budget: int, starts: U32x2, entries: U32x2, allowed: Flags,
    distances: Out[F64x2], rows: Out[I64x2], counts: Out[I64x1], bounds: Out[F64x1], compared: Out[I64x1],
    by_radius: bool,
) -> int:  # fmt: skip
    found, pieces = (distances, rows, counts, bounds, by_radius), len(lengths)
    probes, places = np.empty(_AT_ONCE, np.int64), np.empty((_AT_ONCE, 3), np.int64)
    candidates, bits = np.empty(_AT_ONCE, np.int64), lengths.sum()
    keys, left = np.empty((len(queries), len(lengths)), np.uint32), 0
    for query in range(len(queries)):
        cut_code(queries, query, lengths, keys)
    for query in range(len(keys)):
        step = spent = 0
        while step <= min(bounds[query], bits):
            last = int(min(bounds[query], bits))
            if spent > budget or _is_hopeless(step, last, probes_before, spent, budget, by_radius):
                spent = budget + 1
                break
            home = step % pieces << KEY_BITS | keys[query, step % pieces]
            sketch = _sketch(keys, query, lengths, step % pieces)
            shell, size = shells[step // pieces], probes_before[step + 1] - probes_before[step]
            for first in range(0, size, _AT_ONCE):
                count, held = min(_AT_ONCE, size - first), 0
                for at in range(count):
                    probes[at] = home ^ flips[shell + first + at]
                swept = locate(starts, entries, probes, count, places)
                spent += count * _ENTRIES_A_PROBE + swept
                if spent > budget:
                    break
                compared[query] += swept
                for at in range(count):
                    simd.prefetch(sketches, places[at, 0])
                for at in range(count):
                    spare = int(min(bounds[query], bits)) - step // pieces
                    for entry in range(places[at, 0], places[at, 1]):
                        if simd.count_ones(simd.load_as(sketches, entry, np.int64) ^ sketch) > spare:
                            continue
                        row = row_at(entries, entry, places[at, 2])
                        if row < len(stored) and (len(allowed) == 0 or allowed[row]):
                            simd.prefetch(stored, row * pieces)
                            candidates[held] = row
                            held += 1
                            spent += _ENTRIES_A_CANDIDATE
                            if held == _AT_ONCE:
                                _measure(keys, stored, candidates, held, step, found, query)
                                held, spare = 0, int(min(bounds[query], bits)) - step // pieces
                _measure(keys, stored, candidates, held, step, found, query)
            step += 1
        if spent > budget:
            compared[query] = LEFT_TO_SCAN
            left += 1
    return left
