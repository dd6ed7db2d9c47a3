"""The exact kd-tree, which stores its rows once, leaf by leaf."""

from functools import cached_property
from typing import Self

import numpy as np

from lookalike.base.types import Array, Bools, Ints
from lookalike.files.saved import Contents, array_in, require
from lookalike.kernels.arrays import Anyx1, Anyx2, I32x1, Out, aligned_zeros
from lookalike.kernels.compile import kernel
from lookalike.kernels.topk import Collector
from lookalike.search.flat import working_type
from lookalike.search.kdtree import tree_building, tree_search
from lookalike.search.kdtree.forest import Forest
from lookalike.search.kdtree.forest_building import Recipe
from lookalike.search.kdtree.shared import LastFilter, check_size, rounding, share_out
from lookalike.search.kdtree.tree_building import WHOLE_NUMBERS, TreeArrays, depth_for, shapes_for, slots_of
from lookalike.search.structure import EVERY_ROW, Structure

_FEWEST_QUERIES_ORDERED = 64
_MOST_QUERIES_ORDERED = 1 << 20


class Tree(Structure):
    """Exact search under `SQUARED_L2` or `L1`, among rows of uint8, float32 or float64."""

    kind = "kd-tree"

    def __init__(self, arrays: TreeArrays, distance_kind: int) -> None:
        self._arrays, self.distance_kind = arrays, distance_kind
        self._filter = LastFilter()
        self._forests: dict[Recipe, Forest] = {}

    @classmethod
    def build(cls, rows: Array, distance_kind: int) -> Self:
        check_size(len(rows))
        if rows.dtype == np.float16:  # Building writes coordinates, and kernels can only read float16.
            rows = rows.astype(np.float32)
        return cls(tree_building.build(rows), distance_kind)

    @classmethod
    def restore(cls, contents: Contents, count: int, width: int, distance_kind: int) -> Self:
        """A tree from its `contents`, checked so that no kernel can stray outside its arrays."""
        real = array_in(contents, "points", "uint8 float32 float64", None).dtype.name
        arrays = TreeArrays._make(
            array_in(contents, name, "int32" if name in WHOLE_NUMBERS else real, *shape)
            for name, shape in shapes_for(count, width).items()
        )
        require(arrays.axes.min() >= 0 and arrays.axes.max() < width, "a split has no such dimension")
        require(arrays.order.min() >= 0 and arrays.order.max() < count, "a leaf has no such row")
        present = np.zeros(count, np.bool_)
        present[arrays.order] = True
        require(present.all(), "a row is in no leaf")
        return cls(arrays, distance_kind)

    def __len__(self) -> int:
        return len(self._arrays.order)

    def rows(self) -> Array:
        return self.take(np.arange(len(self)))

    @cached_property
    def _slots(self) -> Array:
        """The slot of each row."""
        slots = np.empty(len(self), np.int32)
        slots[self._arrays.order] = np.arange(len(self))
        return slots

    def take(self, rows: Ints) -> Array:
        points, _, boxes = self._arrays[:3]
        taken = aligned_zeros((len(rows), boxes.shape[1] // 2), points.dtype)
        _unpack(points, self._slots[rows], len(self), depth_for(len(self)), taken)
        return taken

    def contents(self) -> Contents:
        return self._arrays._asdict()

    def forest(self, recipe: Recipe) -> Forest:
        """The same rows arranged for a search under a budget, built when first needed."""
        if recipe not in self._forests:
            self._forests[recipe] = Forest.build(self.rows(), self.distance_kind, recipe)
        return self._forests[recipe]

    def _open_lanes(self, allowed: Bools) -> Array:
        lanes = np.zeros(len(self._arrays.firsts), np.uint64)
        tree_search.open_lanes(self._arrays.order, allowed, lanes)
        return lanes

    @cached_property
    def _every_lane(self) -> Array:
        return self._open_lanes(EVERY_ROW)

    def collect(self, queries: Array, found: Collector, allowed: Bools) -> None:
        points, order, boxes, firsts, axes, cuts = self._arrays
        queries = queries.astype(working_type(points), copy=False)
        lanes = self._filter.get(allowed, self._open_lanes) if len(allowed) else self._every_lane
        count, width = queries.shape
        sequence, (factor, term) = np.arange(count), rounding(queries.dtype, width)
        if len(queries) >= _FEWEST_QUERIES_ORDERED:
            for start in range(0, len(queries), _MOST_QUERIES_ORDERED):
                some = slice(start, start + _MOST_QUERIES_ORDERED)
                tree_search.leaf_order(axes, cuts, queries[some], sequence[some])
                sequence[some] += start

        def step(first: int, end: int) -> int:
            return tree_search.search(
                points, order, boxes, firsts, lanes, self.distance_kind, queries, sequence, first, end,
                factor, term, *found,
            )  # fmt: skip

        share_out(step, count)


@kernel
def _unpack(points: Anyx1, slots: I32x1, count: int, depth: int, rows: Out[Anyx2]) -> None:
    width = rows.shape[1]
    for row in range(len(slots)):
        slot = slots[row]
        leaf = (((slot + 1) << depth) - 1) // count  # The last one that starts at or before the slot.
        start, size = slots_of((1 << depth) + leaf, depth, count)
        for axis in range(width):
            rows[row, axis] = points[start * width + axis * size + slot - start]
