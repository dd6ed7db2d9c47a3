"""Reaching a Dask scheduler, as a standard executor."""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from lookalike.base.errors import InputError
from lookalike.base.extras import from_extra
from lookalike.base.progress import notice

_CONNECT_SECONDS = 10


@contextmanager
def executor_at(address: str) -> Iterator[Executor]:
    """Dask runs the task of a lost worker again on another."""
    distributed = from_extra("cluster", "distributed", "--scheduler")
    for name in ("distributed", "distributed.client"):  # Its failures also arrive as errors.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    if not address.strip():  # Dask would start a cluster of its own.
        raise InputError("--scheduler needs an address, such as tcp://head:8786")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            notice("The scheduler has no workers yet; waiting for them")
        yield client.get_executor(pure=False)
