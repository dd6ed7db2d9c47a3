import os
import subprocess
import sys
import time

import numpy as np
import pytest
from filelock import FileLock

from lookalike.kernels import simd
from lookalike.kernels.arrays import Anyx1, F32x1, F64x1, I32x1, Out
from lookalike.kernels.compile import kernel

PROGRAM = """
import numpy as np
from lookalike.kernels import simd
from lookalike.kernels.arrays import F32x1
from lookalike.kernels.compile import kernel

@kernel
def add_up(values: F32x1, start: int) -> float:
    return simd.total(simd.load(values, start, 4))

print(add_up(np.arange(8, dtype=np.float32)[:6], {start}))
"""
NOTICE = "Lookalike is compiling for this CPU. That takes some seconds, and later runs reuse the result.\n"


def run(tmp_path, start=0, **environment):
    if not (tmp_path / "program.py").exists():
        (tmp_path / "program.py").write_text(PROGRAM.format(start=start))
    environment = {**os.environ, "LOOKALIKE_CACHE": str(tmp_path / "cache"), **environment}
    done = subprocess.run(
        [sys.executable, tmp_path / "program.py"], env=environment, capture_output=True, text=True
    )
    return done.stdout + done.stderr


def test_each_dtype_gets_its_own_code_and_read_only_arrays_share_it():
    @kernel
    def last(values: Anyx1) -> float:
        return values[-1]

    frozen = np.array([0.25])
    frozen.flags.writeable = False
    assert (last(np.uint8([200])), last(np.array([0.5])), last(frozen)) == (200, 0.5, 0.25)
    with pytest.raises(TypeError):
        last(np.zeros(6)[::2])


def test_the_cache_follows_the_flags(tmp_path):
    assert run(tmp_path, start=3, NUMBA_BOUNDSCHECK="0") == "18.0\n" + NOTICE
    assert list((tmp_path / "cache").rglob("*.nbc"))
    assert "IndexError" in run(tmp_path, start=3, NUMBA_BOUNDSCHECK="1")


def test_kernels_run_with_nowhere_to_cache(tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert run(tmp_path) == "6.0\n" + NOTICE


def test_only_a_run_that_compiles_says_so_and_it_removes_folders_long_unused(tmp_path):
    kernels = tmp_path / "cache" / "kernels"
    days_unused = {"a" * 20: 40, "b" * 20: 20, "c" * 20: 40, "not ours": 40}
    with FileLock(kernels / ("c" * 20) / "lock"):
        for name, days in days_unused.items():
            (kernels / name / "search").mkdir(parents=True)
            for path in [*(kernels / name).iterdir(), kernels / name]:
                os.utime(path, (time.time() - days * 86400,) * 2)
        assert run(tmp_path) == "6.0\n" + NOTICE
    assert [name for name in days_unused if not (kernels / name).exists()] == ["a" * 20]
    assert run(tmp_path) == "6.0\n"


def test_a_kernel_refuses_arrays_that_it_would_misread():
    @kernel
    def double(values: Out[F32x1]) -> None:
        values[0] *= 2

    good, frozen = np.ones(4, np.float32), np.ones(4, np.float32)
    frozen.flags.writeable = False
    shaped = good[::2], good[None], good.reshape(4, *[1] * 63), good[0], [1.0], None
    for bad in frozen, good.astype(np.int32), good.astype(">f4"), good.astype(np.float64), *shaped:
        with pytest.raises(TypeError, match="C-ordered writable 1-d float32"):
            double(bad)
    double(good)
    assert good.tolist() == [2, 1, 1, 1]


def test_every_finite_float16_is_read_exactly():
    @kernel
    def widen(halves: Anyx1, by_vector: Out[F32x1], singly: Out[F64x1]) -> None:
        for at in range(0, len(halves), 16):
            simd.store(by_vector, at, simd.convert(simd.load(halves, at, 16), np.float32))
        for at in range(len(halves)):
            singly[at] = halves[at] * np.float32(1)

    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    by_vector, singly = np.empty(len(halves), np.float32), np.empty(len(halves))
    widen(halves, by_vector, singly)
    assert (by_vector == halves).all() and (singly == halves).all()


def test_lanes_shift_both_ways():
    @kernel
    def shift(values: Out[I32x1]) -> None:
        lanes = simd.load(values, 0, 4) << simd.splat(np.int32(3), 4)
        simd.store(values, 0, lanes >> simd.splat(np.int32(1), 4))

    shift(values := np.int32([0, 1, 5, 9]))
    assert values.tolist() == [0, 4, 20, 36]
