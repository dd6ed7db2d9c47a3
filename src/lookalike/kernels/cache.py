"""Where compiled kernels are kept between runs.

Numba's own cache misses edits to helpers and changes of flags, and two processes that fill it at once can
corrupt it. So a module's kernels are kept in a folder named after everything that decides their machine
code, and the folder is locked while in use.
"""

import hashlib
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import numba
import numpy as np
from filelock import FileLock
from numba.core.registry import cpu_target

from lookalike.base.places import cache_folder

_SOURCE_ROOT = Path(__file__).parents[2]
_NAME_LENGTH = 20
_SECONDS_KEPT_UNUSED = 30 * 24 * 3600


def folder_for(source: Path) -> Path:
    """The folder for the kernels of the module at `source`."""
    return cache_folder() / "kernels" / _fingerprint(source)


@contextmanager
def caching_in(folder: Path) -> Iterator[bool]:
    """Lock the folder, mark it as used and point Numba at it. Gives False if it cannot be written."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / "lock"))
            os.utime(folder)
        except OSError:
            usable = False
        else:
            usable = True
            stack.callback(setattr, numba.config, "CACHE_DIR", numba.config.CACHE_DIR)
            numba.config.CACHE_DIR = str(folder)
        yield usable


def remove_unused() -> None:
    """Delete the folders that nothing has loaded for a month. Other installed versions keep theirs."""
    oldest = time.time() - _SECONDS_KEPT_UNUSED
    for folder in (cache_folder() / "kernels").glob("[0-9a-f]" * _NAME_LENGTH):
        with suppress(OSError):  # Another process has locked the folder, or has just deleted it.
            if (
                not folder.is_symlink()
                and max(p.stat().st_mtime for p in [folder, *folder.iterdir()]) < oldest
            ):
                with FileLock(folder / "lock", timeout=0):
                    shutil.rmtree(folder, ignore_errors=True)


@cache
def _fingerprint(source: Path) -> str:
    """A digest of a module, the modules of ours that it draws on, the compiler, its flags and the CPU."""
    target = cpu_target.target_context.codegen().magic_tuple()
    flags = numba.config.BOUNDSCHECK, os.environ.get("NUMBA_OPT")
    digest = hashlib.sha256(repr((sys.version, numba.__version__, np.__version__, target, flags)).encode())
    paths = [source, *sorted(Path(__file__).parent.glob("*.py"))]
    for path in paths:
        text = path.read_bytes()
        digest.update(text)
        for module in re.findall(rb"^from (lookalike[\w.]+) import", text, re.MULTILINE):
            imported = _SOURCE_ROOT / (module.decode().replace(".", "/") + ".py")
            if imported not in paths and imported.exists():
                paths.append(imported)
    return digest.hexdigest()[:_NAME_LENGTH]
