"""What a search structure must offer, and the threading that all linear scans share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from lookalike.base.threads import parallel_map, spans, thread_count
from lookalike.base.types import Bools, Ints
from lookalike.files.saved import Contents
from lookalike.kernels.arrays import round_up
from lookalike.kernels.topk import Collector

Rows = Any  # A matrix with a row for each item, dense or sparse.
EVERY_ROW: Bools = np.empty(0, np.bool_)  # As `allowed`, it lets every row through.

_SECONDS_A_CALL = 0.05  # Python sees Ctrl-C only between kernel calls.
_WORTH_A_THREAD = 5e-4
_MOST_QUERIES_A_CALL = 2048


class Structure(ABC):
    """An immutable arrangement of rows. It knows row numbers, and nothing of ids, additions or removals."""

    kind: ClassVar[str]  # Its name in saved files and summaries.

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def rows(self) -> Rows:
        """The rows that it was built from, in their order."""

    @abstractmethod
    def collect(self, queries: Rows, found: Collector, allowed: Bools) -> None:
        """Offer `found` the rows near each query, of those that `allowed` marks (all, if it is empty)."""

    @abstractmethod
    def contents(self) -> Contents:
        """What to save. The index that owns the structure restores it."""

    def take(self, rows: Ints) -> Rows:
        """Some of its rows. A structure that has to rebuild `rows()` overrides this."""
        return self.rows()[rows]

    def exact(self) -> "Structure":
        """A structure on the same rows that misses nothing. An approximate structure overrides this."""
        return self


def scan(
    step: Callable[[int, int, int, int, Collector], None],
    found: Collector,
    row_count: int,
    seconds_a_pair: float,
    row_multiple: int = 1,
) -> None:
    """Cover every query and row with calls `step(first_query, end_query, first_row, end_row, found)`.

    `found` there holds just those queries. Threads share out the rows, so that one query gains as much as a
    batch, and each row is fetched from memory once.
    """
    queries = len(found.counts)
    if 0 < queries <= _MOST_QUERIES_A_CALL and seconds_a_pair * queries * row_count < _WORTH_A_THREAD:
        step(0, queries, 0, row_count, found)  # Sharing out so little would take longer than the work.
        return
    for first, end in spans(queries, _MOST_QUERIES_A_CALL):
        seconds_a_row = seconds_a_pair * (end - first)
        lanes = int(seconds_a_row * row_count / _WORTH_A_THREAD)
        lanes = min(lanes, thread_count()) if lanes > 1 else 1
        calls_needed = round_up(int(seconds_a_row * row_count / _SECONDS_A_CALL) + 1, lanes)
        pieces = spans(row_count, round_up(-(-row_count // calls_needed), row_multiple))
        mine = found.span(first, end)
        if lanes == 1:
            for piece in pieces:
                step(first, end, *piece, mine)
            continue
        collectors = [mine, *(mine.sibling() for _ in range(lanes - 1))]
        for at in range(0, len(pieces), lanes):
            calls = [(first, end, *piece, lane) for piece, lane in zip(pieces[at:], collectors, strict=False)]
            list(parallel_map(lambda call: step(*call), calls))
        for other in collectors[1:]:
            mine.absorb(other)
