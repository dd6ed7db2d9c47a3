"""Features that worker processes import by name."""

import itertools
import os
from contextlib import suppress

_calls = itertools.count()


def dying(pixels, mark, spare, signal):
    """The first process other than `spare` to describe ten images kills itself."""
    if next(_calls) == 10 and os.getpid() != spare:
        with suppress(FileExistsError):
            os.close(os.open(mark, os.O_CREAT | os.O_EXCL))
            os.kill(os.getpid(), signal)
    return pixels[::40, ::40].ravel()
