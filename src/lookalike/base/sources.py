"""What a command has read, so that its reports, tables and models can be as closed as those files.

Readers call `note_source`. Outside `tracking_sources`, which commands and exports enter, that does nothing.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from lookalike.base.permissions import EVERYONE, Readers, Sources

if TYPE_CHECKING:  # That module loads NumPy, which `--help` does without.
    from lookalike.base.types import FilePath

Listing = Callable[[], Iterable["FilePath"]]

# Not a context variable, since images are read on other threads.
_running: list[tuple[Sources, set[Listing]]] = []


@contextmanager
def tracking_sources() -> Iterator[None]:
    entry: tuple[Sources, set[Listing]] = Sources(), set()
    _running.append(entry)
    try:
        yield
    finally:
        _running.remove(entry)


def note_source(path: "FilePath") -> None:
    for sources, _ in _running:
        sources.add(path)


def note_listing(listing: Listing) -> None:
    """Note many files, which are listed only if a result is written."""
    for _, listings in _running:
        listings.add(listing)


def readers_of_result(path: Path) -> Readers:
    """Who may read everything that has been noted so far."""
    readers = EVERYONE
    for sources, listings in _running:
        for listing in list(listings):
            for source in listing():
                sources.add(source)
        readers &= sources.readers(path)
    return readers
