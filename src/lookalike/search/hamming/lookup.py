"""What the structures that look codes up share: pieces of codes as keys, and the fall back on the scan."""

import math
from abc import abstractmethod
from functools import partial

import numpy as np

from lookalike.base.threads import map_spans, parallel_map, spans
from lookalike.base.types import Array, Bools, Bytes, Ints
from lookalike.files.saved import Contents
from lookalike.kernels.arrays import I64x1, Out, U8x2, U32x2
from lookalike.kernels.compile import inline, kernel
from lookalike.kernels.topk import Collector
from lookalike.search.buckets import Buckets
from lookalike.search.hamming.bit_planes import BitPlanes
from lookalike.search.structure import Structure

LEFT_TO_SCAN = -1

_SCAN_SECONDS_A_BIT = 2e-12
_SCAN_SECONDS_A_QUERY = 3e-6
_SECONDS_A_CALL = 0.1
_MOST_QUERIES_A_CALL = 512
_BYTES_A_CALL = 1 << 23


class Lookup(Structure):
    """Tables keyed by pieces of the codes. They are quick to make, so only the codes are saved."""

    kind = BitPlanes.kind

    def __init__(self, planes: BitPlanes, codes: Bytes, lengths: Ints, seconds_a_probe: float) -> None:
        self._planes, self._lengths = planes, lengths
        self._keys = _cut(codes, lengths)
        self._buckets = Buckets.build(self._keys)
        scan_seconds = _SCAN_SECONDS_A_QUERY + _SCAN_SECONDS_A_BIT * max(int(lengths.sum()), 32) * len(codes)
        self._budget = int(scan_seconds / seconds_a_probe)  # The probes that cost as much as a scan.
        self._flips, self._shells = _flips(int(lengths.max()), self._budget)
        self._batch = min(max(int(_SECONDS_A_CALL / scan_seconds), 1), _MOST_QUERIES_A_CALL)

    @abstractmethod
    def _look_up(self, queries: Bytes, found: Collector, allowed: Bools) -> int:
        """Answer the queries, except those that a scan would answer sooner. Returns how many those are.

        They are marked by `LEFT_TO_SCAN` in `found.compared`.
        """

    def __len__(self) -> int:
        return len(self._planes)

    def rows(self) -> Bytes:
        return self._planes.rows()

    def take(self, rows: Ints) -> Bytes:
        return self._planes.take(rows)

    def contents(self) -> Contents:
        return self._planes.contents()

    def collect(self, queries: Bytes, found: Collector, allowed: Bools) -> None:
        if len(queries) <= self._batch:
            left = self._look_up(queries, found, allowed)
        else:
            pieces = spans(len(queries), self._batch)
            left = sum(
                parallel_map(lambda at: self._look_up(queries[slice(*at)], found.span(*at), allowed), pieces)
            )
        if left == len(queries):
            found.counts[:] = found.compared[:] = 0
            self._planes.collect(queries, found, allowed)
        elif left:
            rest = np.flatnonzero(found.compared == LEFT_TO_SCAN)
            again = Collector.empty(len(rest), found.room)._replace(by_radius=found.by_radius)
            again.bounds[:] = found.bounds[rest]
            self._planes.collect(queries[rest], again, allowed)
            found.distances[rest], found.rows[rest], found.counts[rest], found.bounds[rest] = again[:4]
            found.compared[rest] = again.compared


def _flips(length: int, most: int) -> tuple[Array, Ints]:
    """Words of `length` bits with no ones, with one, with two…, and where each of these shells begins.

    A shell ascends, so its words that fit a shorter length come first.
    """
    shells = [np.zeros(1, np.uint32)]
    for ones in range(1, length + 1):
        if sum(map(len, shells)) + math.comb(length, ones) > most:
            break
        below = [shells[-1][: math.comb(top, ones - 1)] | np.uint32(1 << top) for top in range(length)]
        shells.append(np.concatenate(below))
    return np.concatenate(shells), np.cumsum([0, *map(len, shells)], dtype=np.int64)


def _cut(codes: Bytes, lengths: Ints) -> Array:
    keys = np.empty((len(codes), len(lengths)), np.uint32)
    map_spans(partial(_cut_rows, codes, lengths, keys), len(codes), _BYTES_A_CALL // codes.shape[1] + 1)
    return keys


@inline
def cut_code(codes: Array, row: int, lengths: Array, keys: Array) -> None:
    """Write the pieces of one code into its row of `keys`."""
    waiting = held = byte = 0
    for piece in range(len(lengths)):
        while held < lengths[piece]:
            waiting = waiting << 8 | codes[row, byte]
            held += 8
            byte += 1
        held -= lengths[piece]
        keys[row, piece] = waiting >> held
        waiting &= (1 << held) - 1


@kernel
def _cut_rows(codes: U8x2, lengths: I64x1, keys: Out[U32x2], start: int, stop: int) -> None:
    for row in range(start, stop):
        cut_code(codes, row, lengths, keys)
