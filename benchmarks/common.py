"""What the benchmarks share: data, timing, threads and Markdown tables."""

import gzip
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from lookalike.base.threads import set_threads

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("LOOKALIKE_DATASETS", ROOT.parent / "shared" / "data"))
FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))  # Debian's package
SCRATCH = ROOT / "build" / "benchmarks"
FIGURES = ROOT / "docs" / "figures"


def fashion_mnist(part):
    """Rows of 784 bytes and their classes, for the part "train" or "t10k"."""
    images = gzip.decompress((FASHION / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((FASHION / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784), np.frombuffer(
        labels, np.uint8, offset=8
    )


def cached(name, compute):
    """An array that is slow to make, kept between runs."""
    path = SCRATCH / f"{name}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, compute())
    return np.load(path)


def timed(function):
    """The function's result and the seconds that it took."""
    start = time.perf_counter()
    result = function()
    return result, time.perf_counter() - start


def cpu_timed(function, *arguments, **options):
    """The function's result and its processor time, which other work on the machine does not distort."""
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def best_seconds(*functions, repeats=5):
    """The best time of each function. They take turns, so that a busy spell hits all of them alike."""
    for function in functions:
        function()
    rounds = [[timed(function)[1] for function in functions] for _ in range(repeats)]
    return np.min(rounds, axis=0).tolist()


@contextmanager
def threads(count):
    """Hold Lookalike, BLAS and OpenMP to the same number of threads."""
    set_threads(count)
    with threadpool_limits(count):
        yield
    set_threads(None)


def run_parts(*usual, **others):
    """Run the functions that the command line names, or else the `usual` ones."""
    parts = {part.__name__: part for part in usual}
    for name in sys.argv[1:] or parts:
        (parts | others)[name]()


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print()
