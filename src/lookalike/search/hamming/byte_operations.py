"""Two more operations on the vectors of `kernels.simd`, for sums of small table entries."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from lookalike.kernels.simd import REGISTER_BYTES

TABLE_ENTRIES = 16
_SHUFFLES = {32: "llvm.x86.avx2.pshuf.b", 64: "llvm.x86.avx512.pshuf.b.512"}
_INT32 = ir.IntType(32)


def _call(builder: Any, name: str, left: Any, right: Any) -> Any:
    kind = ir.FunctionType(left.type, [left.type, right.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [left, right])


@intrinsic  # type: ignore[untyped-decorator]
def look_up(_: Any, table: Any, places: Any) -> Any:
    """For a register of bytes below 16, the entries at those places of a vector of 16 bytes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entries, wanted = values
        if REGISTER_BYTES in _SHUFFLES:  # The instruction wants a copy of the table in every 16 bytes.
            lanes = [lane % TABLE_ENTRIES for lane in range(REGISTER_BYTES)]
            copies = builder.shuffle_vector(entries, entries, ir.VectorType(_INT32, REGISTER_BYTES)(lanes))
            return _call(builder, _SHUFFLES[REGISTER_BYTES], copies, wanted)
        result = wanted
        for lane in map(_INT32, range(REGISTER_BYTES)):
            entry = builder.extract_element(entries, builder.extract_element(wanted, lane))
            result = builder.insert_element(result, entry, lane)
        return result

    return places(table, places), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_capped(_: Any, left: Any, right: Any) -> Any:
    """The sums of unsigned lanes, which stop at the largest value instead of wrapping."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.uadd.sat.{left.suffix}", *values)

    return left(left, right), generate
