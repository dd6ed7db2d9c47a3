"""The thread pool that every parallel loop shares.

Kernels release the GIL and run here, not under Numba's `parallel=True`, which survives neither a fork
nor two calling threads.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from lookalike.base.errors import InputError, whole_number

Item = TypeVar("Item")
Result = TypeVar("Result")

_chosen: int | None = None
_worker = threading.local()


def set_threads(count: int | None) -> None:
    """Cap the threads that Lookalike uses. None restores `LOOKALIKE_THREADS`, or else every core."""
    global _chosen
    _chosen = None if count is None else whole_number("threads", count)


def thread_count() -> int:
    """The number of threads that parallel work may use."""
    if _chosen is not None:
        return _chosen
    if text := os.environ.get("LOOKALIKE_THREADS", "").strip():
        if not text.isdecimal() or int(text) < 1:
            raise InputError(f"LOOKALIKE_THREADS must be a whole number of at least 1, not {text!r}")
        return int(text)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "lookalike", initializer=lambda: setattr(_worker, "busy", True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child inherits the pool but not its threads.


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` in order, working only a few items ahead so that memory stays bounded."""
    threads = thread_count()
    # A worker that waited for other workers could deadlock the pool, so nested loops run in place.
    if threads == 1 or hasattr(_worker, "busy"):
        yield from map(function, items)
        return
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(_pool(threads).submit(copy_context().run, function, item))
            if len(running) >= 4 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Cut range(total) into (start, stop) pieces of `size`, the last perhaps shorter."""
    return [(start, min(start + size, total)) for start in range(0, total, size)]


def map_spans(function: Callable[[int, int], Result], total: int, size: int) -> list[Result]:
    """Run `function(start, stop)` over range(total) in pieces of `size`, in parallel.

    The pieces do not depend on the number of threads, so neither do the results.
    """
    if total <= size:
        return [function(0, total)]
    return list(parallel_map(lambda span: function(*span), spans(total, size)))
