import os
import subprocess
import sys

import numpy as np
import pytest

from lookalike.kernels.arrays import Anyx1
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


def run(tmp_path, start=0, **environment):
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
    assert run(tmp_path, start=3, NUMBA_BOUNDSCHECK="0") == "18.0\n"
    assert list((tmp_path / "cache").rglob("*.nbc"))
    assert "IndexError" in run(tmp_path, start=3, NUMBA_BOUNDSCHECK="1")


def test_kernels_run_with_nowhere_to_cache(tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert run(tmp_path) == "6.0\n"
