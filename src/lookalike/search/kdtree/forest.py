"""Trees of row numbers over one matrix of rows, searched under a budget of comparisons."""

from typing import Any, Self

import numpy as np

from lookalike.base.types import Array, Bools
from lookalike.files.saved import Contents, array_in, require
from lookalike.kernels.topk import Collector
from lookalike.search.flat import Flat, working_type
from lookalike.search.kdtree import best_bin_first, forest_building
from lookalike.search.kdtree.forest_building import ForestArrays, Recipe
from lookalike.search.kdtree.shared import LastFilter, check_size, rounding, share_out
from lookalike.search.structure import Structure

_EVERY_NODE = np.empty((0, 0), np.uint8)


class Forest(Structure):
    kind = "kd-forest"

    def __init__(self, rows: Array, arrays: ForestArrays, distance_kind: int) -> None:
        self._rows, self._arrays, self.distance_kind = rows, arrays, distance_kind
        self._flat, self._filter = Flat(rows, distance_kind), LastFilter()

    @classmethod
    def build(cls, rows: Array, distance_kind: int, recipe: Recipe) -> Self:
        check_size(len(rows))
        return cls(rows, forest_building.build(rows, recipe), distance_kind)

    @classmethod
    def restore(cls, contents: Contents, count: int, width: int, distance_kind: int) -> Self:
        """A forest from its `contents`, checked so that no kernel can stray outside its arrays."""
        rows = array_in(contents, "rows", "uint8 float32 float64", count, width)
        axes = array_in(contents, "axes", "int32", None, None)
        trees, leaves = axes.shape
        require(trees and leaves.bit_count() == 1, "its trees are incomplete")
        require(axes.min() >= 0 and axes.max() < width, "a split has no such dimension")
        members = array_in(contents, "members", "int32", trees, None)
        require(members.min() >= 0 and members.max() < count, "a leaf has no such row")
        starts = array_in(contents, "starts", "int64", leaves + 1)
        ascending = (starts[1:] > starts[:-1]).all()
        require(
            ascending and starts[0] == 0 and starts[-1] == members.shape[1], "its leaves are out of order"
        )
        planes = array_in(contents, "planes", "float64", trees, leaves, 3)
        return cls(rows, ForestArrays(members, starts, axes, planes), distance_kind)

    def __len__(self) -> int:
        return len(self._rows)

    def rows(self) -> Array:
        return self._rows

    def contents(self) -> Contents:
        return {"rows": self._rows, **self._arrays._asdict()}

    def exact(self) -> Structure:
        return self._flat

    def _occupied(self, allowed: Bools) -> Array:
        """For each tree and node, whether an allowed row lies under it."""
        members, starts, axes, _ = self._arrays
        trees, size = axes.shape
        occupied = np.zeros((trees, 2 * size), np.bool_)
        occupied[:, size:] = np.logical_or.reduceat(allowed[members], starts[:-1], axis=1)
        while size := size // 2:
            children = occupied[:, 2 * size : 4 * size]
            occupied[:, size : 2 * size] = children[:, ::2] | children[:, 1::2]
        return occupied.view(np.uint8)

    def collect(
        self,
        queries: Array,
        found: Collector,
        allowed: Bools,
        budget: int | None = None,
        best_first: bool = True,
    ) -> None:
        """Compare each query with at most `budget` rows, or with k if that is more."""
        budget = len(self) if budget is None else min(budget, len(self))
        budget = budget if found.by_radius else max(budget, found.room)
        queries = queries.astype(working_type(self._rows), copy=False)
        occupied = self._filter.get(allowed, self._occupied) if len(allowed) else _EVERY_NODE
        rules = self.distance_kind, allowed, occupied, budget, best_first
        forest = self._rows, *self._arrays, *rules
        slack = rounding(queries.dtype, queries.shape[1])

        def step(first: int, end: int) -> int:
            arguments: tuple[Any, ...] = *forest, queries, first, end, *slack, *found
            return best_bin_first.search(*arguments)

        share_out(step, len(queries))
