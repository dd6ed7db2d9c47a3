"""The decorators behind every compiled loop.

Numba's own cache misses edits to helpers and changes of flags, and two processes that fill it at once can
corrupt it. So each kernel has one signature, is compiled under a file lock on its first call, and is cached
in a folder named after everything that decides its machine code.
"""

import hashlib
import inspect
import os
import re
import sys
import threading
import types
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

import numba
import numpy as np
from filelock import FileLock
from numba.core.registry import cpu_target

from lookalike.base.places import cache_folder
from lookalike.base.progress import task
from lookalike.kernels.arrays import WRITABLE, Layout

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would assume away inf, which marks a bound that is not yet set.
_FAST_MATH = {"reassoc", "contract", "nsz"}
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}
_STEP_OPTIONS = {**_OPTIONS, "_nrt": False, "no_cpython_wrapper": True}
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean}
_SOURCE_ROOT = Path(__file__).parents[2]
_compiling = threading.RLock()

if hasattr(os, "register_at_fork"):  # A child forked halfway through a compilation would wait for ever.
    os.register_at_fork(
        before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_compiling.release
    )


def kernel(function: Function) -> Function:
    """Compile a loop that Python calls, with the signature that its annotations give (see `arrays`).

    The kernel releases the GIL. It takes positional arguments only, and arrays must be C-ordered.
    """
    annotations = [parameter.annotation for parameter in inspect.signature(function).parameters.values()]
    generic = [at for at, note in enumerate(annotations) if note not in _SCALARS and not _layout(note).dtype]
    compiled: dict[tuple[np.dtype[Any], ...], Callable[..., Any]] = {}

    def call(*arguments: Any) -> Any:
        dtypes = tuple([arguments[at].dtype for at in generic])
        if dtypes not in compiled:
            signature = tuple(map(_numba_type, annotations, arguments))
            compiled[dtypes] = _compile(function, signature, dtypes)
        return compiled[dtypes](*arguments)

    return cast(Function, update_wrapper(call, function))


def inline(function: Function) -> Function:
    """Compile a step for kernels only: Python must not call it, and it cannot make or return arrays."""
    return cast(Function, numba.njit(function, forceinline=True, **_STEP_OPTIONS))


def subroutine(function: Function) -> Function:
    """Like `inline`, for a step that is too long or too rare to copy into each caller."""
    return cast(Function, numba.njit(function, **_STEP_OPTIONS))


@cache
def cpu_features() -> frozenset[str]:
    """The instruction sets that Numba compiles for, which `NUMBA_CPU_FEATURES` can narrow."""
    features = cpu_target.target_context.codegen().magic_tuple()[2]
    return frozenset(name[1:] for name in features.split(",") if name.startswith("+"))


def _layout(annotation: Any) -> Layout:
    return cast(Layout, get_args(annotation)[1])


def _numba_type(annotation: Any, argument: Any) -> Any:
    if annotation in _SCALARS:
        return _SCALARS[annotation]
    dtype, ndim = _layout(annotation)
    element = numba.from_dtype(np.dtype(dtype or argument.dtype))
    # A writable array converts to a read-only one, so one compilation serves both.
    return numba.types.Array(element, ndim, "C", readonly=WRITABLE not in get_args(annotation))


def _compile(function: Any, signature: tuple[Any, ...], dtypes: tuple[np.dtype[Any], ...]) -> Any:
    constants = [cell.cell_contents for cell in function.__closure__ or ()]
    variant = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    variant.__qualname__ = "_".join(map(str, [function.__name__, *dtypes, *constants]))
    dispatcher = numba.njit(variant, **_OPTIONS)
    with _compiling, ExitStack() as stack:
        folder = cache_folder() / "kernels" / _fingerprint(Path(function.__code__.co_filename))
        if not any(folder.glob(f"*/*.{variant.__qualname__}-*.nbi")):
            stack.enter_context(task("Compiling for this CPU, once"))
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / "lock"))
        except OSError:
            pass  # With nowhere to write, compile on every run.
        else:
            stack.callback(setattr, numba.config, "CACHE_DIR", numba.config.CACHE_DIR)
            numba.config.CACHE_DIR = str(folder)
            dispatcher.enable_caching()
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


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
    return digest.hexdigest()[:20]
