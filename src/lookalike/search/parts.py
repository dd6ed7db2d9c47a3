"""A part of an index: one immutable structure, the ids of its rows, and which of them are still there."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from lookalike.base.errors import InputError
from lookalike.base.types import Bools, Doubles, Ints
from lookalike.kernels.arrays import F64x2, I64x1, I64x2
from lookalike.kernels.compile import kernel
from lookalike.kernels.topk import Collector
from lookalike.search.results import RaggedNeighbors
from lookalike.search.structure import EVERY_ROW, Rows, Structure

# The ids that a search may return, or a function from an array of ids to an array of booleans.
Among = ArrayLike | set[int] | frozenset[int] | Callable[[Ints], ArrayLike] | None
# How to search one structure, for indexes with settings per call.
Collect = Callable[[Structure, Rows, Collector, Bools], None]

_FIRST_ROOM = 32


def as_ids(values: object, name: str) -> Ints:
    try:
        array = np.atleast_1d(np.asarray(list(values) if isinstance(values, set | frozenset) else values))
    except ValueError as error:
        raise InputError(f"{name} must be a flat list of 64-bit whole numbers") from error
    if array.size and (array.ndim != 1 or array.dtype.kind not in "iu" or array.max() >= 2**63):
        hint = "; np.flatnonzero turns a mask into ids" if array.dtype == bool else ""
        raise InputError(
            f"{name} must be a flat list of 64-bit whole numbers, not {array.shape} {array.dtype}{hint}"
        )
    return array.astype(np.int64).reshape(-1)


@dataclass(frozen=True, eq=False)
class Part:
    structure: Structure
    ids: Ints  # Ascending, so that the smaller row is the smaller id.
    alive: Bools = field(default_factory=lambda: EVERY_ROW)
    removed: int = 0
    built: bool = False  # False while the rows wait in a plain scan for their proper structure.

    def __len__(self) -> int:
        return len(self.ids) - self.removed

    def live_ids(self) -> Ints:
        return self.ids[self.alive] if self.removed else self.ids

    def live_rows(self) -> Rows:
        return self.structure.rows()[self.alive] if self.removed else self.structure.rows()

    def locate(self, ids: Ints) -> tuple[Bools, Ints]:
        """Which of the ids live here, and the rows of those."""
        first, last = int(self.ids[0]), int(self.ids[-1])
        dense = last - first == len(self.ids) - 1
        rows = ids.clip(first, last) - first if dense else np.searchsorted(self.ids[:-1], ids)
        here = self.ids[rows] == ids
        if self.removed:
            here &= self.alive[rows]
        return here, rows[here]

    def without(self, rows: Ints) -> "Part":
        if not len(rows):
            return self
        alive = self.alive.copy() if self.removed else np.ones(len(self.ids), np.bool_)
        alive[rows] = False
        return replace(self, alive=alive, removed=len(alive) - int(np.count_nonzero(alive)))

    def among(self, among: Among) -> "Part":
        """This part as a filter sees it."""
        if callable(among):
            passed = np.asarray(among(self.live_ids().copy()))
            if passed.dtype != bool or passed.shape != (len(self),):
                raise InputError("a function given as among must return one boolean for each id")
            among = self.live_ids()[passed]
        alive = np.zeros(len(self.ids), np.bool_)
        alive[self.locate(as_ids(among, "among"))[1]] = True
        return replace(self, alive=alive, removed=len(alive) - int(np.count_nonzero(alive)))

    def nearest(self, queries: Rows, k: int, collect: Collect) -> tuple[Ints, Doubles, Ints]:
        """The ids of the min(k, len(self)) nearest rows, their distances, and the rows compared."""
        found = Collector.empty(queries.shape[0], min(k, len(self)))
        collect(self.structure, queries, found, self.alive)
        if found.is_short():  # An approximate search can come back with too few.
            short = np.flatnonzero(found.counts < found.room)
            again = Collector.empty(len(short), found.room)
            self.structure.exact().collect(queries[short], again, self.alive)
            if again.is_short():  # Rows were checked when they were added, so a saved file has gone bad.
                raise InputError("the index is damaged: restore it from a copy, or build it again")
            found.distances[short], found.rows[short], found.counts[short] = again[:3]
            found.compared[short] += again.compared
        found.sort()
        return self.ids[found.rows], found.distances, found.compared

    def within(self, queries: Rows, radius: float, collect: Collect) -> RaggedNeighbors:
        first = Collector.empty(queries.shape[0], _FIRST_ROOM, radius)
        collect(self.structure, queries, first, self.alive)
        near, complete = self._packed(first)
        if complete:
            return near
        # The first pass counted what it had no room for. Queries that need about the same room go together.
        pieces = [(near.owners, near.flat_ids, near.flat_distances)]
        rooms = np.ceil(np.log(first.counts.clip(_FIRST_ROOM) / _FIRST_ROOM) / np.log(4))
        for room in np.unique(rooms[rooms > 0]):
            crowded = np.flatnonzero(rooms == room)
            again = Collector.empty(len(crowded), int(first.counts[crowded].max()), radius)
            collect(self.structure, queries[crowded], again, self.alive)
            more, _ = self._packed(again)
            pieces.append((crowded[more.owners], more.flat_ids, more.flat_distances))
        owners, ids, distances = (np.concatenate(column) for column in zip(*pieces, strict=True))
        return RaggedNeighbors.gather(
            owners, ids, distances, np.argsort(owners, kind="stable"), first.compared
        )

    def _packed(self, found: Collector) -> tuple[RaggedNeighbors, bool]:
        """The finds of the queries that had room for all of theirs, and whether every query had."""
        found.sort()
        ids, distances, offsets, complete = _pack(found.distances, found.rows, found.counts, self.ids)
        return RaggedNeighbors(ids, distances, offsets, found.compared), complete


@kernel
def _pack(distances: F64x2, rows: I64x2, counts: I64x1, ids: I64x1) -> tuple[Ints, Doubles, Ints, bool]:
    offsets, complete = np.zeros(len(counts) + 1, np.int64), True
    for query in range(len(counts)):
        fits = counts[query] <= rows.shape[1]
        offsets[query + 1] = offsets[query] + (counts[query] if fits else 0)
        complete &= fits
    flat_ids, flat_distances = np.empty(offsets[-1], np.int64), np.empty(offsets[-1])
    for query in range(len(counts)):
        for at in range(offsets[query + 1] - offsets[query]):
            flat_ids[offsets[query] + at] = ids[rows[query, at]]
            flat_distances[offsets[query] + at] = distances[query, at]
    return flat_ids, flat_distances, offsets, complete
