"""What the exact tree and the forest have in common: medians, rounding, filters and threads.

Both number their nodes as in a heap: the root is 1, and the children of node n are 2n and 2n + 1.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.threads import parallel_map, spans, thread_count
from lookalike.base.types import Array, Bools
from lookalike.kernels.compile import subroutine

WORK_A_CALL = 100_000_000  # Roughly, coordinates compared. Python sees Ctrl-C only between kernel calls.
_MOST_ROWS = 2**31 - 1
_FEWEST_QUERIES_A_THREAD = 32


def check_size(count: int) -> None:
    if count > _MOST_ROWS:
        raise InputError(f"a kd-tree holds at most {_MOST_ROWS:,} vectors, not {count:,}: use several")


@cache
def rounding(real: np.dtype, width: int) -> tuple[float, float]:
    """A factor and a term that cover the difference between two ways of summing one distance."""
    limits = np.finfo(real)
    return 1 + 4 * (width + 32) * float(limits.eps), width * float(limits.tiny)


@subroutine
def select(keys: Array, rank: int, spare: Array) -> tuple[float, int]:
    """The key of this rank, from 0, and how many equal keys rank before it. `spare` is as long as `keys`.

    Each round counts, and then keeps one side of a pivot. Neither loop branches on a key.
    """
    size, luck = len(keys), len(keys)
    while True:
        luck = (luck * 1103515245 + 12345) & 0x7FFFFFFF  # So that no order of the keys is always slow.
        third = size // 3
        start = (luck * (size - 2 * third)) >> 31
        a, b, c = keys[start], keys[start + third], keys[start + 2 * third]
        pivot = max(min(a, b), min(max(a, b), c))
        below = above = 0
        for at in range(size):
            below += keys[at] < pivot
            above += keys[at] > pivot
        kept = np.uint64(0)
        if rank < below:
            for at in range(size):
                key = spare[kept] = keys[at]
                kept += np.uint64(key < pivot)
            size = below
        elif rank >= size - above:
            for at in range(size):
                key = spare[kept] = keys[at]
                kept += np.uint64(key > pivot)
            rank, size = rank - (size - above), above
        else:
            return pivot, rank - below
        keys = spare


class LastFilter:
    """Remembers what was worked out from the last `allowed`, which stays one array until the next removal."""

    def __init__(self) -> None:
        self._last: tuple[Bools, Array] | None = None

    def get(self, allowed: Bools, work_out: Callable[[Bools], Array]) -> Array:
        last = self._last
        if last is None or last[0] is not allowed:
            last = self._last = allowed, work_out(allowed)
        return last[1]


def share_out(step: Callable[[int, int], int], queries: int) -> None:
    """Cover the queries with calls `step(first, end)`, each of which returns where it stopped."""
    if queries <= _FEWEST_QUERIES_A_THREAD or thread_count() == 1:
        first = 0
        while first < queries:
            first = step(first, queries)
        return
    # Work goes out in rounds, so that Ctrl-C leaves no thread with a long run ahead of it.
    left = spans(queries, max(-(-queries // (4 * thread_count())), _FEWEST_QUERIES_A_THREAD))
    while left:
        stops = list(parallel_map(lambda span: step(*span), left))
        left = [(stop, end) for stop, (_, end) in zip(stops, left, strict=True) if stop < end]
