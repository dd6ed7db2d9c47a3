"""A part of an index: one immutable structure, the ids of its rows, and which of them are still there."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from lookalike.base.errors import InputError
from lookalike.base.types import Bools, Doubles, Ints
from lookalike.kernels.topk import Collector
from lookalike.search.structure import EVERY_ROW, Rows, Structure

# The ids that a search may return, or a function from an array of ids to an array of booleans.
Among = ArrayLike | set[int] | frozenset[int] | Callable[[Ints], ArrayLike] | None
# How to search one structure, for indexes with settings per call.
Collect = Callable[[Structure, Rows, Collector, Bools], None]

_FIRST_ROOM = 32


def as_ids(values: object, name: str) -> Ints:
    array = np.atleast_1d(np.asarray(list(values) if isinstance(values, set | frozenset) else values))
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
            alive = np.asarray(among(self.ids.copy()))
            if alive.dtype != bool or alive.shape != self.ids.shape:
                raise InputError("a function given as among must return one boolean for each id")
            alive = alive & self.alive if self.removed else alive.copy()
        else:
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
            found.distances[short], found.rows[short], found.counts[short] = again[:3]
            found.compared[short] += again.compared
        found.sort()
        return self.ids[found.rows], found.distances, found.compared

    def within(self, queries: Rows, radius: float, collect: Collect) -> tuple[Ints, Ints, Doubles, Ints]:
        """The query, id and distance of each pair within the radius, and the rows compared for each query."""
        first = Collector.empty(queries.shape[0], _FIRST_ROOM, radius)
        collect(self.structure, queries, first, self.alive)
        pieces = [_pairs(first, np.arange(queries.shape[0]))]
        # The first pass counted what it had no room for. Queries that need about the same room go together.
        rooms = np.ceil(np.log(first.counts.clip(_FIRST_ROOM) / _FIRST_ROOM) / np.log(4))
        for room in np.unique(rooms[rooms > 0]):
            crowded = np.flatnonzero(rooms == room)
            again = Collector.empty(len(crowded), int(first.counts[crowded].max()), radius)
            collect(self.structure, queries[crowded], again, self.alive)
            pieces.append(_pairs(again, crowded))
        owners, rows, distances = (np.concatenate(column) for column in zip(*pieces, strict=True))
        return owners, self.ids[rows], distances, first.compared


def _pairs(found: Collector, queries: Ints) -> tuple[Ints, Ints, Doubles]:
    """The finds of the queries that had room for all of theirs, each query's in order."""
    found.sort()
    counts = np.where(found.counts <= found.room, found.counts, 0)
    held = np.arange(found.room) < counts[:, None]
    return np.repeat(queries, counts), found.rows[held], found.distances[held]
