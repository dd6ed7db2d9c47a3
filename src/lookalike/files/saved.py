"""The one format for saved indexes and models: `.npy` arrays and a JSON manifest in a single file.

    magic | .npy | .npy | ... | manifest | manifest length (8 bytes) | manifest CRC-32 (4 bytes)

The magic and each `.npy` are padded with zeros to a multiple of 64 bytes, so that mapped arrays start on a
cache line. The manifest gives each array's place and CRC-32. Nothing is pickled.
"""

import io
import json
import math
import mmap
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from lookalike.base.atomic import replacing
from lookalike.base.errors import InputError, LookalikeError
from lookalike.base.types import Array, FilePath
from lookalike.kernels.arrays import CACHE_LINE, aligned_zeros, round_up

FORMAT_VERSION = 1
MAGIC = b"\x89Lookalike\r\n".ljust(CACHE_LINE, b"\0")
_TRAILER = struct.Struct("<QI")
_LONGEST_MANIFEST = 1 << 26
_LARGEST_CHECKED_WHEN_MAPPED = 1 << 24

# Nested dicts and lists of JSON values and arrays.
Contents = dict[str, Any]


@dataclass(frozen=True)
class Saved:
    kind: str
    contents: Contents


def save(path: FilePath, kind: str, contents: Contents) -> None:
    """Write `contents` atomically. `kind` names what they describe."""
    try:
        with replacing(Path(path)) as file:
            file.write(MAGIC)
            fields = {"version": FORMAT_VERSION, "kind": kind, "contents": contents}
            manifest = json.dumps(fields, default=lambda array: _write_array(file, array)).encode()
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
    with checking(path):
        length, checksum = _TRAILER.unpack(data[-_TRAILER.size :].tobytes())
        require(length <= _LONGEST_MANIFEST, "it is cut short")
        manifest = data[-_TRAILER.size - length : -_TRAILER.size].tobytes()
        require(zlib.crc32(manifest) == checksum, "it is cut short, or its manifest has changed")
        version = json.loads(manifest)["version"]
        newer = version > FORMAT_VERSION
    if newer:
        raise InputError(
            f"{path} has format version {version}, newer than {FORMAT_VERSION}: upgrade Lookalike to read it"
        )
    with checking(path):
        fields = json.loads(
            manifest, object_hook=lambda node: _read_array(data, node, mapped) if "$npy" in node else node
        )
        return Saved(fields["kind"], fields["contents"])


def _read_array(data: Array, node: Mapping[str, Any], mapped: bool) -> Array:
    start, stop, checksum = node["$npy"]
    stored = data[start:stop]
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
