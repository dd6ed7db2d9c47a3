"""Printing: results on standard output, progress and notices on standard error."""

import json
import re
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from lookalike.base.progress import Advance, Reporter

if TYPE_CHECKING:
    from rich.progress import Progress

_LOG_SECONDS = 5.0
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def printable(text: str) -> str:
    """Text on one line, with nothing left in it that a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def say(line: str) -> None:
    """Print a line of the result."""
    print(printable(line))


def say_json(record: object) -> None:
    """Print a record as one line of JSON."""
    print(json.dumps(record), flush=True)


def counted(count: int, noun: str) -> str:
    """Such as "1 image" or "1,200 images"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class TerminalReporter(Reporter):
    """Draws bars on a terminal, and writes a line every few seconds to a log."""

    def __init__(self) -> None:
        self._bars: Progress | None = None
        self._said: set[str] = set()

    def notice(self, message: str) -> None:
        if message not in self._said:  # The stages of one command may each meet the same thing.
            self._said.add(message)
            print(printable(message), file=sys.stderr)

    def task(self, description: str, total: int | None) -> AbstractContextManager[Advance]:
        return (self._bar if sys.stderr.isatty() else self._log)(printable(description), total)

    @contextmanager
    def _log(self, description: str, total: int | None) -> Iterator[Advance]:
        started = shown = time.monotonic()
        done = 0

        def advance(steps: int) -> None:
            nonlocal done, shown
            done += steps
            now = time.monotonic()
            if done and now - shown >= max(_LOG_SECONDS, (now - started) / 20):
                shown = now
                left = timedelta(seconds=round((now - started) * ((total or done) - done) / done))
                self.notice(f"{description}: {done:,}" + (f" of {total:,}, {left} left" if total else ""))

        yield advance

    @contextmanager
    def _bar(self, description: str, total: int | None) -> Iterator[Advance]:
        bars = self._bars = self._bars or _new_bars()
        task = bars.add_task(description, total=total, left="left" if total else "")
        bars.start()
        try:
            yield lambda steps: bars.advance(task, steps)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()


def _new_bars() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.fields[left]}"),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),  # Results scroll above the bars, but a pipe keeps them.
    )
