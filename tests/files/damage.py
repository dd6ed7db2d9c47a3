"""Seeded damage to files, and what every reader owes a damaged one."""

import re
import time
import tracemalloc
from contextlib import contextmanager

import numpy as np

from lookalike import LookalikeError

_WORD = re.compile(rb"(-?[\w.]+)")
_WILD = [b"", b"0", b"-1", b"0.5", b"4294967295", b"9" * 400, b"1e300", b"nan", b"\0", b"\xff", b'"', b"\n"]
_COUNTS = [b"\xff\xff\xff\x7f", b"\x7f\xff\xff\xff", b"\xff" * 4, bytes(4)]


def damaged(whole, count, seed=0):
    """Copies that are cut, or have flipped bits, huge counts, or swapped, repeated or wild words."""
    rng = np.random.default_rng(seed)
    for turn in range(count):
        at, pieces = rng.integers(len(whole)), _WORD.split(whole)
        one, other = 2 * rng.integers(len(pieces) // 2, size=2) + 1
        match turn % 7:
            case 0:
                pieces = [whole[:at]]
            case 1:
                pieces = [whole[:at], bytes([whole[at] ^ 1 << rng.integers(8)]), whole[at + 1 :]]
            case 2:
                pieces = [whole[:at], _COUNTS[rng.integers(len(_COUNTS))], whole[at + 4 :]]
            case 3:
                pieces[one], pieces[other] = pieces[other], pieces[one]
            case 4:
                pieces = [whole[: at + rng.integers(40)], whole[at:]]
            case _:
                pieces[one] = _WILD[rng.integers(len(_WILD))]
        yield b"".join(pieces)


@contextmanager
def cheaply(seconds=5, megabytes=100):
    """Fails if the block takes more CPU time, or more of the memory that Python and NumPy hand out."""
    tracemalloc.start()
    start = time.process_time()
    try:
        yield
        assert time.process_time() - start < seconds
        assert tracemalloc.get_traced_memory()[1] < megabytes * 2**20
    finally:
        tracemalloc.stop()


def read_or_refused(path, read, count, megabytes=100):
    """Put damaged copies in the file's place. `read` must pass or name a fault, and some must be refused."""
    whole, refused = path.read_bytes(), 0
    read()
    with cheaply(5 + count / 10, megabytes):
        for data in damaged(whole, count):
            path.write_bytes(data)
            try:
                read()
            except LookalikeError:
                refused += 1
    assert refused > count / 10


def sparse_file(path, size, start=b""):
    """A file of this size that takes no room on disk."""
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)
    return path
