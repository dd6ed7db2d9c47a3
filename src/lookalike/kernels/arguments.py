"""How arrays enter a kernel.

Numba's dispatcher finds the type of each array and gives it a reference count, which costs more than a small
search. A kernel borrows its arrays instead: its entry point checks each one's header in a few instructions,
and the caller keeps them alive. So a kernel must not return a view of an argument.
"""

import sys
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import NativeValue, lower_cast, models, register_model, unbox

_BYTE, _INT, _WORD = ir.IntType(8), ir.IntType(32), cgutils.intp_t
_POINTER = _BYTE.as_pointer()
_OBJECT_HEAD = ir.ArrayType(_BYTE, object.__basicsize__)
# NumPy's PyArrayObject: head, data, nd, dimensions, strides, base, descr, flags.
_ARRAY = ir.LiteralStructType([_OBJECT_HEAD, _POINTER, _INT, _POINTER, _POINTER, _POINTER, _POINTER, _INT])
# NumPy's PyArray_Descr: head, typeobj, kind, type, byteorder, unused, type_num, flags, elsize.
_DTYPE = ir.LiteralStructType([_OBJECT_HEAD, _POINTER, *[_BYTE] * 4, _INT, ir.IntType(64), _WORD])
_C_ORDERED, _WRITABLE = 0x1, 0x400
_FOREIGN_ORDER = ">" if sys.byteorder == "little" else "<"
_LONGEST_HEADER = 5 + 2 * 64  # Words that Numba writes for an array of NumPy's most dimensions.


class Half(types.Type):  # type: ignore[misc]
    """An element of a float16 array, which Numba lacks on a CPU. It can only be read, as a wider real."""

    bitwidth = 16

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return {types.float32: Conversion.promote, types.float64: Conversion.safe}.get(other)


half = Half("half")
register_model(Half)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.IntType(16)))


class Borrowed(types.Type):  # type: ignore[misc]
    """A C-ordered array as an argument. Inside the kernel it has the ordinary type `array`."""

    def __init__(self, dtype: np.dtype[Any], ndim: int, writable: bool) -> None:
        self.kind, self.itemsize = dtype.kind, dtype.itemsize
        element = half if dtype == np.float16 else numba.from_dtype(dtype)
        self.array = types.Array(element, ndim, "C", readonly=not writable)
        super().__init__(f"{'writable ' * writable}{ndim}-d {dtype}")

    def can_convert_to(self, context: Any, other: Any) -> Any:
        return Conversion.safe if other == self.array else None


register_model(Borrowed)(lambda manager, kind: models.ArrayModel(manager, kind.array))
lower_cast(Borrowed, types.Array)(lambda context, builder, old, new, value: value)


def _checker(module: Any, pyapi: Any) -> Any:
    """`refused(object, header, kind, itemsize, ndim, flags, message)`, which fills `header` or raises."""
    signature = ir.FunctionType(cgutils.bool_t, [_POINTER, _POINTER, _BYTE, _WORD, _INT, _INT, _POINTER])
    function = cgutils.get_or_insert_function(module, signature, "lookalike_refused")
    if not function.is_declaration:
        return function
    function.linkage = "internal"
    function.attributes.add("noinline")
    builder = ir.IRBuilder(function.append_basic_block())
    python = pyapi.context.get_python_api(builder)
    given, header, kind, itemsize, ndim, flags, message = function.args

    def field(pointer: Any, layout: Any, at: int) -> Any:
        return builder.load(
            cgutils.gep_inbounds(builder, builder.bitcast(pointer, layout.as_pointer()), 0, at)
        )

    adapt = cgutils.get_or_insert_function(
        module, ir.FunctionType(_INT, [_POINTER] * 2), "numba_adapt_ndarray"
    )
    is_array = cgutils.is_null(builder, builder.call(adapt, [given, header]))
    with builder.if_then(is_array, likely=True):
        dtype = field(given, _ARRAY, 6)
        fits = builder.icmp_unsigned("!=", field(dtype, _DTYPE, 4), _BYTE(ord(_FOREIGN_ORDER)))
        for found, wanted in [
            (field(dtype, _DTYPE, 2), kind),
            (field(dtype, _DTYPE, 8), itemsize),
            (field(given, _ARRAY, 2), ndim),
            (builder.and_(field(given, _ARRAY, 7), flags), flags),
        ]:
            fits = builder.and_(fits, builder.icmp_unsigned("==", found, wanted))
        with builder.if_then(fits, likely=True):
            builder.ret(cgutils.false_bit)
    python.err_set_string("PyExc_TypeError", message)
    builder.ret(cgutils.true_bit)
    return function


def _borrow(borrowed: Borrowed, given: Any, unboxing: Any) -> Any:
    builder, context, array = unboxing.builder, unboxing.context, borrowed.array
    header = cgutils.alloca_once(builder, _WORD, size=_LONGEST_HEADER)
    message = context.insert_const_string(builder.module, f"the kernel takes a C-ordered {borrowed} array")
    flags = _C_ORDERED | _WRITABLE * array.mutable
    wanted = _BYTE(ord(borrowed.kind)), _WORD(borrowed.itemsize), _INT(array.ndim), _INT(flags)
    refused = builder.call(
        _checker(builder.module, unboxing.pyapi), [given, builder.bitcast(header, _POINTER), *wanted, message]
    )
    value = builder.load(builder.bitcast(header, context.get_value_type(array).as_pointer()))
    # With a constant for its missing reference count, the compiler drops all the counting.
    return NativeValue(builder.insert_value(value, value.type.elements[0](None), 0), is_error=refused)


unbox(Borrowed)(_borrow)
