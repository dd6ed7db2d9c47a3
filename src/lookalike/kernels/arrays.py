"""Annotations from which `@kernel` reads its one signature, and arrays laid out for vector loads.

`F32x2` is a C-ordered float32 matrix that the kernel only reads; `Out[F32x2]` is one that it may write.
`Anyx2` takes any dtype, and each dtype met is compiled as a function of its own. float16 can only be
read: an element converts to float32 in arithmetic, and a vector of them through `simd.convert`.
"""

import math
from typing import Annotated, NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from lookalike.base.types import Array

CACHE_LINE = 64


class Layout(NamedTuple):
    dtype: str | None
    ndim: int


WRITABLE = "writable"
_T = TypeVar("_T")
Out = Annotated[_T, WRITABLE]

Anyx1 = Annotated[Array, Layout(None, 1)]
Anyx2 = Annotated[Array, Layout(None, 2)]
Anyx3 = Annotated[Array, Layout(None, 3)]
Flags = Annotated[Array, Layout("bool", 1)]
U8x1 = Annotated[Array, Layout("uint8", 1)]
U8x2 = Annotated[Array, Layout("uint8", 2)]
U8x3 = Annotated[Array, Layout("uint8", 3)]
I16x2 = Annotated[Array, Layout("int16", 2)]
I16x3 = Annotated[Array, Layout("int16", 3)]
U16x1 = Annotated[Array, Layout("uint16", 1)]
U16x2 = Annotated[Array, Layout("uint16", 2)]
U16x3 = Annotated[Array, Layout("uint16", 3)]
I32x1 = Annotated[Array, Layout("int32", 1)]
I32x2 = Annotated[Array, Layout("int32", 2)]
I32x3 = Annotated[Array, Layout("int32", 3)]
U32x1 = Annotated[Array, Layout("uint32", 1)]
U32x2 = Annotated[Array, Layout("uint32", 2)]
I64x1 = Annotated[Array, Layout("int64", 1)]
I64x2 = Annotated[Array, Layout("int64", 2)]
U64x1 = Annotated[Array, Layout("uint64", 1)]
U64x2 = Annotated[Array, Layout("uint64", 2)]
F32x1 = Annotated[Array, Layout("float32", 1)]
F32x2 = Annotated[Array, Layout("float32", 2)]
F32x3 = Annotated[Array, Layout("float32", 3)]
F64x1 = Annotated[Array, Layout("float64", 1)]
F64x2 = Annotated[Array, Layout("float64", 2)]
F64x3 = Annotated[Array, Layout("float64", 3)]


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
