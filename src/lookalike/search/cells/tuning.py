"""Finding the cheapest effort and shortlist that reach a recall, on rows held out as queries."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from lookalike.base.types import Array, Doubles, Ints
from lookalike.files.saved import Contents, array_in, require
from lookalike.kernels.topk import Collector
from lookalike.search.flat import Flat
from lookalike.search.strangers import relatives, room_for_relatives
from lookalike.search.structure import EVERY_ROW

QUERIES = 1000
DEPTH = 100  # True neighbours kept for each query, so that any k up to this can be tuned for at once.
_FEWEST_TELLING = 20
_STANDARD_ERRORS = 1.5  # The recall measured must clear the one asked for by this many.
_SHARES_LOST_TO_CELLS = 0.9, 0.75, 0.5  # Of the misses allowed; the rest are the shortlist's.
_LEAST_EFFORT, _MOST_EFFORT = 0.01, 1e6


class Setting(NamedTuple):
    effort: float
    shortlist: int
    recall: float  # As measured.
    scanned: float  # Rows a query, on average.


@dataclass(frozen=True, eq=False)
class HeldOut:
    rows: Ints
    hidden: (
        Array  # For each query, the rows that it must not find (see `strangers`): ascending, then padding.
    )
    neighbours: Array  # queries × depth, nearest first
    distances: Array

    @classmethod
    def draw(cls, flat: Flat, rng: np.random.Generator) -> Self:
        rows = np.sort(rng.choice(len(flat), min(QUERIES, len(flat) // 4), replace=False))
        return cls.answer(flat, rows, DEPTH)

    @classmethod
    def answer(cls, flat: Flat, rows: Ints, depth: int) -> Self:
        found = Collector.empty(len(rows), depth + room_for_relatives(len(flat)))
        flat.collect(flat.rows()[rows], found, EVERY_ROW)
        found.sort()
        own = flat.distances_to_self(rows)
        is_hidden = relatives(rows, found.rows, found.distances, own, flat.distance_kind, len(flat))
        hidden = np.sort(np.where(is_hidden, found.rows, len(flat)), axis=1)[
            :, : is_hidden.sum(axis=1).max() + 1
        ]
        shown = np.argsort(is_hidden, axis=1, kind="stable")[:, :depth]
        neighbours, distances = (
            np.take_along_axis(array, shown, 1) for array in (found.rows, found.distances)
        )
        # A row with more copies than were hidden, such as a blank image, would pass at any setting.
        telling = distances[:, 0] != own
        kept = np.flatnonzero(telling if telling.sum() >= _FEWEST_TELLING else np.ones(len(rows)))
        return cls(
            rows[kept], hidden[kept].astype(np.int32), neighbours[kept].astype(np.int32), distances[kept]
        )

    def to_depth(self, flat: Flat, k: int) -> "HeldOut":
        """With at least k neighbours a query. Longer lists vary less in recall, so fewer queries will do."""
        return self if k <= self.neighbours.shape[1] else self.answer(flat, self.rows[::4], k)

    @classmethod
    def restore(cls, contents: Contents, count: int) -> Self:
        rows = array_in(contents, "rows", "int64", None)
        neighbours = array_in(contents, "neighbours", "int32", len(rows), None)
        for numbers in (rows, neighbours):
            require(numbers.min() >= 0 and numbers.max() < count, "it was tuned on rows that are not there")
        hidden = array_in(contents, "hidden", "int32", len(rows), None)
        return cls(rows, hidden, neighbours, array_in(contents, "distances", "float64", *neighbours.shape))

    def contents(self) -> Contents:
        return dict(vars(self))

    def recalls(self, found: Collector) -> Doubles:
        """For each query, the share found of its true neighbours. One that ties with the last counts too."""
        held = np.arange(found.room) < found.counts[:, None]
        near = np.where(held, found.distances, np.inf) <= self.distances[:, found.room - 1, None]
        return np.asarray(near.mean(axis=1))


def tune(
    recall: float,
    k: int,
    longest_shortlist: int,
    in_visited_cells: Callable[[float], Doubles],
    search: Callable[[float, int], tuple[Doubles, float]],
    cost: Callable[[Setting], float],
) -> Setting | None:
    """The cheapest setting that reaches the recall, or None if none does.

    `in_visited_cells(effort)` gives each query's recall if its shortlist lost nothing, and is cheap.
    `search(effort, shortlist)` gives the real ones, and the mean number of rows scanned.
    """
    tried: dict[tuple[float, int], Setting | None] = {}

    def works(effort: float, shortlist: float) -> bool:
        key = effort, round(shortlist)
        if key not in tried:
            recalls, scanned = search(*key)
            tried[key] = Setting(*key, float(recalls.mean()), scanned) if _clears(recalls, recall) else None
        return tried[key] is not None

    def cells_hold(goal: float, effort: float) -> bool:
        return _clears(in_visited_cells(effort), goal)

    for share in _SHARES_LOST_TO_CELLS:
        goal = 1 - share * (1 - recall)
        effort = _least(partial(cells_hold, goal), _LEAST_EFFORT, _MOST_EFFORT, 8)
        if effort is not None:
            _least(partial(works, effort), k, longest_shortlist, 2)
    if not any(tried.values()):
        return None
    # Shortlists grow in whole steps, which may overshoot; the effort takes up the slack.
    best = min(filter(None, tried.values()), key=cost)
    _least(lambda effort: works(effort, best.shortlist), best.effort / 2, best.effort, 2)
    return min(filter(None, tried.values()), key=cost)


def _clears(recalls: Doubles, goal: float) -> bool:
    return bool(recalls.mean() - _STANDARD_ERRORS * recalls.std() / math.sqrt(len(recalls)) >= goal)


def _least(enough: Callable[[float], bool], lowest: float, highest: float, stride: float) -> float | None:
    """The least value that is enough, to within 5%. It climbs from below, where trials are cheap."""
    low = high = lowest
    while not enough(high):
        if high >= highest:
            return None
        low, high = high, min(high * stride, highest)
    while high > 1.05 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
