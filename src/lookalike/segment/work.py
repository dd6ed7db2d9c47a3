"""Parallel work that shows its progress."""

from collections.abc import Callable, Iterator, Sequence

from lookalike.base.progress import task
from lookalike.base.threads import Item, Result, parallel_map

_FEWEST_SHOWN = 5


def worked_through(doing: str, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`function(item)` in order. A few items get no bar, so that each small image does not flash one."""
    if len(items) < _FEWEST_SHOWN:
        yield from parallel_map(function, items)
        return
    with task(doing, len(items)) as advance:
        for result in parallel_map(function, items):
            advance(1)
            yield result
