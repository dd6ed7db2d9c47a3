"""The one format for saved indexes and models: `.npy` arrays and a JSON manifest in a single file.

    magic | .npy | .npy | ... | manifest | manifest length (8 bytes) | manifest CRC-32 (4 bytes)

The magic and each `.npy` are padded with zeros to a multiple of 64 bytes, so that mapped arrays start on a
cache line. The manifest gives each array's place and CRC-32. Nothing is pickled.
"""

import io
import json
import math
import mmap
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from lookalike.base.atomic import replacing, replacing_result
from lookalike.base.errors import InputError, LookalikeError
from lookalike.base.types import Array, FilePath
from lookalike.kernels.arrays import CACHE_LINE, aligned_zeros, round_up

FORMAT_VERSION = 1
MAGIC = b"\x89Lookalike\r\n".ljust(CACHE_LINE, b"\0")
_TRAILER = struct.Struct("<QI")
MAX_MANIFEST_BYTES = 64 * 2**20
_LARGEST_CHECKED_WHEN_MAPPED = 1 << 24
_LONGEST_EMPTY_SIDE = 1 << 20

# Nested dicts and lists of JSON values and arrays.
Contents = dict[str, Any]


@dataclass(frozen=True)
class Saved:
    kind: str
    contents: Contents


def save(path: FilePath, kind: str, contents: Contents, *, result: bool = False) -> None:
    """Write `contents` atomically. `kind` names what they describe. A `result` lies outside any store."""
    try:
        with (replacing_result if result else replacing)(Path(path)) as file:
            file.write(MAGIC)
            fields = {"version": FORMAT_VERSION, "kind": kind, "contents": contents}
            manifest = json.dumps(fields, default=lambda array: _write_array(file, array)).encode()
            if len(manifest) > MAX_MANIFEST_BYTES:
                raise InputError(f"cannot write {path}: its names take over {MAX_MANIFEST_BYTES >> 20} MB")
            file.write(manifest + _TRAILER.pack(len(manifest), zlib.crc32(manifest)))
    except OSError as error:
        raise LookalikeError(f"cannot write {path}: {error.strerror}") from error


def _write_array(file: BinaryIO, array: Array | np.generic) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    array = np.asarray(array, order="C")
    header = io.BytesIO()
    npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
    start, checksum = file.tell(), 0
    for piece in (
        header.getvalue(),
        array.reshape(-1).view(np.uint8).data,
        bytes(-array.nbytes % CACHE_LINE),
    ):
        file.write(piece)
        checksum = zlib.crc32(piece, checksum)
    return {"$npy": [start, file.tell(), checksum]}


def read(path: FilePath, *, mapped: bool = False) -> Saved:
    """Read a saved file, checking every byte.

    With `mapped`, arrays are read from disk as they are used, and those over 16 MiB go unchecked.
    """
    try:
        with Path(path).open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise InputError(f"{path} was not saved by Lookalike, or its start is damaged")
            data = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not mapped and len(data) > (memory := machine_memory()):
        raise InputError(f"{path} is larger than this machine's memory, {memory / 2**30:.1f} GB")
    with checking(path):
        length, checksum = _TRAILER.unpack(data[-_TRAILER.size :].tobytes())
        require(
            length <= MAX_MANIFEST_BYTES,
            f"it is cut short, or its manifest is over the limit of {MAX_MANIFEST_BYTES >> 20} MB",
        )
        manifest = data[-_TRAILER.size - length : -_TRAILER.size].tobytes()
        require(zlib.crc32(manifest) == checksum, "it is cut short, or its manifest has changed")
        version = json.loads(manifest)["version"]
        newer = version > FORMAT_VERSION
    if newer:
        raise InputError(
            f"{path} has format version {version}, newer than {FORMAT_VERSION}: upgrade Lookalike to read it"
        )
    reached = len(MAGIC)

    def resolve(node: Contents) -> Contents | Array:
        nonlocal reached
        if "$npy" not in node:
            return node
        start, stop, checksum = node["$npy"]
        # So no byte is read twice, and the arrays take no more memory than the file has bytes.
        require(reached == start < stop, "its arrays are out of order")
        reached = stop
        return _read_array(data[start:stop], checksum, mapped, len(data))

    with checking(path):
        fields = json.loads(manifest, object_hook=resolve)
        require(isinstance(fields["kind"], str), "it does not say what it holds")
        return Saved(fields["kind"], fields["contents"])


def machine_memory() -> float:
    """In bytes. Windows does not tell, but it refuses an allocation that it cannot honour."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf


def _read_array(stored: Array, checksum: int, mapped: bool, file_size: int) -> Array:
    if not mapped or len(stored) <= _LARGEST_CHECKED_WHEN_MAPPED:
        require(zlib.crc32(stored.data) == checksum, "an array has changed")
    header = io.BytesIO(stored[:4096].tobytes())
    npy.read_magic(header)
    shape, fortran_order, dtype = npy.read_array_header_1_0(header)
    require(dtype.kind in "biufU" and dtype.isnative and not fortran_order, "an array has an unknown layout")
    size = math.prod(shape) * dtype.itemsize
    require(
        header.tell() % CACHE_LINE == 0 == len(stored) - header.tell() - round_up(size, CACHE_LINE),
        "an array has the wrong size",
    )
    # An empty array takes no room, whatever length it claims.
    require(all(0 <= side <= max(file_size, _LONGEST_EMPTY_SIDE) for side in shape), "an array is too long")
    array: Array = np.frombuffer(stored, dtype, math.prod(shape), header.tell()).reshape(shape)
    if mapped:
        return array
    copy = aligned_zeros(shape, dtype)
    copy[...] = array
    return copy


@contextmanager
def checking(path: FilePath) -> Iterator[None]:
    """Report whatever goes wrong while a file's contents are taken apart as damage to that file."""
    try:
        yield
    except (
        ValueError,
        KeyError,
        TypeError,
        IndexError,
        AttributeError,
        ArithmeticError,
        RecursionError,
        struct.error,
        SyntaxError,
        TokenError,
    ) as error:
        raise InputError(f"{path} is damaged ({error}): restore it from a copy, or build it again") from error


def require(condition: object, fault: str) -> None:
    """Inside `checking`, refuse contents that would lead a kernel astray."""
    if not condition:
        raise ValueError(fault)


def array_in(contents: Contents, name: str, dtypes: str, *shape: int | None) -> Array:
    """The array called `name`, which must have one of the dtypes listed, and the shape (None: any length)."""
    array: Array = contents[name]
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    require(fits and array.dtype.name in dtypes.split(), f"{name} has the wrong shape or type")
    return array


def all_finite(node: Any) -> bool:
    """Whether no number or array in these contents holds NaN or inf."""
    if isinstance(node, dict | list):
        return all(map(all_finite, node.values() if isinstance(node, dict) else node))
    return not isinstance(node, float | np.ndarray) or bool(np.isfinite(node).all())
