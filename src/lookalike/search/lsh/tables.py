"""The LSH search: gather the rows in a query's buckets, and rank them by the exact distance."""

from dataclasses import asdict
from itertools import pairwise

import numpy as np

from lookalike.base.threads import map_spans
from lookalike.base.types import Array, Bools
from lookalike.files.saved import Contents
from lookalike.kernels.arrays import Flags, I32x1, I64x1, Out, U32x2
from lookalike.kernels.compile import kernel
from lookalike.kernels.topk import Collector
from lookalike.search.buckets import KEY_BITS, Buckets, locate, row_at
from lookalike.search.lsh.functions import Functions
from lookalike.search.lsh.items import Items, ItemScan
from lookalike.search.lsh.plan import Plan
from lookalike.search.structure import Structure

_MOST_QUERIES_A_TASK = 64
_PROBES_A_TASK = 1 << 18
_PROBES_AT_ONCE = 128
_ENTRIES_A_CALL = 1 << 19


class Tables(Structure):
    kind = "lsh tables"

    def __init__(
        self, stored: ItemScan, plan: Plan, functions: Functions, reach: float, buckets: Buckets
    ) -> None:
        self._stored, self._functions, self._buckets = stored, functions, buckets
        self.plan = plan
        self.reach = reach  # The plan finds most pairs up to this distance.

    def __len__(self) -> int:
        return len(self._stored)

    def rows(self) -> Items:
        return self._stored.items

    def exact(self) -> Structure:
        return self._stored

    def contents(self) -> Contents:
        tables = {"plan": asdict(self.plan), "functions": self._functions.contents(), "reach": self.reach}
        return {**self._stored.contents(), **tables, "buckets": self._buckets._asdict()}

    def collect(
        self, queries: Items, found: Collector, allowed: Bools, probes: int = 1, until_found: bool = False
    ) -> None:
        """Look in `probes` buckets of each table. `until_found` lets a query stop once it has something."""
        tables = self.plan.tables
        stages = sorted({0, tables, *(4**n for n in range(5) if until_found and 4**n < tables)})

        def step(start: int, stop: int) -> None:
            mine, keys = found.span(start, stop), self._functions.probes(queries[start:stop], probes)
            for first_table, end_table in pairwise(stages):
                self._visit(queries, start, keys, first_table, end_table, allowed, mine)

        most = min(self._functions.rows_at_once(self._stored.values_a_row), _MOST_QUERIES_A_TASK)
        map_spans(step, queries.shape[0], min(most, _PROBES_A_TASK // (tables * probes) + 1))

    def _visit(
        self, queries: Items, start: int, keys: Array, first_table: int, end_table: int, allowed: Bools,
        found: Collector,
    ) -> None:  # fmt: skip
        candidates = np.empty(len(self) + _ENTRIES_A_CALL + 1, np.int32)
        edges, first = np.zeros(len(keys) + 1, np.int64), 0
        while first < len(keys):
            done = _gather(
                keys[first:], first_table, end_table, *self._buckets, allowed, found.counts[first:],
                candidates, edges,
            )  # fmt: skip
            into = found.span(first, first + done)
            self._stored.rank(queries, start + first, candidates, edges[: done + 1], into)
            first += done


@kernel
def _gather(
    keys: U32x2, first_table: int, end_table: int, starts: U32x2, entries: U32x2, allowed: Flags,
    counts: I64x1, candidates: Out[I32x1], edges: Out[I64x1],
) -> int:  # fmt: skip
    """List the distinct rows in each query's buckets, skipping queries that have found some already.

    Returns the number of queries dealt with, which is fewer than all if there is much to read.
    """
    tables, count = entries.shape
    a_table = keys.shape[1] // tables
    probes, places = np.empty(_PROBES_AT_ONCE, np.int64), np.empty((_PROBES_AT_ONCE, 3), np.int64)
    seen = np.zeros(count // 64 + 1, np.uint64)
    held = read = 0
    for query in range(len(keys)):
        end = 0 if counts[query] else end_table * a_table
        for first in range(first_table * a_table, end, _PROBES_AT_ONCE):
            size = min(_PROBES_AT_ONCE, end - first)
            for at in range(size):
                probes[at] = (first + at) // a_table << KEY_BITS | keys[query, first + at]
            read += locate(starts, entries, probes, size, places)
            for at in range(size):
                for entry in range(places[at, 0], places[at, 1]):
                    row = row_at(entries, entry, places[at, 2])
                    if row < count and (len(allowed) == 0 or allowed[np.uint64(row)]):
                        word, bit = np.uint64(row >> 6), np.uint64(1) << np.uint64(row & 63)
                        candidates[np.uint64(held)] = row
                        held += not seen[word] & bit
                        seen[word] |= bit
        edges[query + 1] = held
        if read > _ENTRIES_A_CALL:
            return query + 1
        for listed in candidates[edges[query] : held]:
            seen[listed >> 6] = 0
    return len(keys)
