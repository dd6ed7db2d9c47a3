"""The one hook through which long work reports progress and notices.

The library prints nothing. The command line installs a `Reporter`; without one, notices go to the
`lookalike` logger.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]


class Reporter:
    """Receives progress and notices. Subclass it to show them."""

    def task(self, description: str, total: int | None) -> AbstractContextManager[Advance]:
        """Open a task of `total` steps (None if unknown); the context gives a function that counts steps."""
        return nullcontext(lambda steps: None)

    def notice(self, message: str) -> None:
        """Tell the user something that does not stop the work."""
        logging.getLogger("lookalike").warning(message)


_reporter: ContextVar[Reporter] = ContextVar("reporter", default=Reporter())  # noqa: B039 - stateless


@contextmanager
def reporting_to(reporter: Reporter) -> Iterator[None]:
    """Send the progress and notices of the enclosed work to `reporter`."""
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Report a piece of long work: `with task("Describing", n) as advance: advance(1)`."""
    return _reporter.get().task(description, total)


def notice(message: str) -> None:
    """Tell the user something that does not stop the work."""
    _reporter.get().notice(message)
