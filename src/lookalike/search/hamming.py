"""`HammingIndex`: search over binary codes."""

from typing import Any

import numpy as np

from lookalike.base.errors import InputError, whole_number
from lookalike.base.types import Array, Bytes, Doubles
from lookalike.files.saved import Contents, require
from lookalike.files.vectors import as_matrix
from lookalike.search.base_index import BaseIndex
from lookalike.search.bit_planes import BitPlanes
from lookalike.search.structure import Structure


class HammingIndex(BaseIndex):
    """Exact search by the number of differing bits.

    Codes are rows of uint8, as `np.packbits` and FAISS write them.

    >>> codes = np.packbits([[1, 0, 1, 1], [0, 0, 0, 1]], axis=1)
    >>> HammingIndex(bits=4).add(codes).search(codes[1], k=2).distances
    array([[0, 2]], dtype=int32)
    """

    saved_as = "HammingIndex"

    def __init__(self, bits: int) -> None:
        super().__init__()
        self.bits = whole_number("bits", bits)

    def _as_matrix(self, vectors: Any, name: str) -> Array:
        codes, size = as_matrix(vectors, name), -(-self.bits // 8)
        if not len(codes):
            return codes
        if codes.shape[1] != size:
            raise InputError(
                f"codes of {self.bits} bits are rows of {size} bytes, but {name} have "
                f"{codes.shape[1]} columns: pack them with np.packbits(bits, axis=1)"
            )
        if codes.dtype != np.uint8 and (codes.dtype.kind not in "iu" or codes.min() < 0 or codes.max() > 255):
            raise InputError(
                f"{name} must be bytes from 0 to 255, as np.packbits gives; these are {codes.dtype}"
            )
        if self.bits % 8 and len(stray := np.flatnonzero(codes[:, -1] & np.uint8(0xFF >> self.bits % 8))):
            raise InputError(
                f"row {stray[0]} of {name} has a one beyond its {self.bits} bits: "
                "pack with np.packbits' default bit order, or raise bits"
            )
        return codes

    def _rows(self, matrix: Array) -> Bytes:
        return np.array(matrix, np.uint8, order="C")

    def _queries(self, matrix: Array) -> Bytes:
        return np.ascontiguousarray(matrix, np.uint8)

    def _reported(self, inner: Doubles) -> Array:
        return inner.astype(np.int32)

    def _scan(self, rows: Bytes) -> Structure:
        return BitPlanes.build(rows, self.bits)

    def _settings(self) -> Contents:
        return {"bits": self.bits}

    def _restore(self, kind: str, contents: Contents, count: int) -> Structure:
        require(kind == BitPlanes.kind, f"its structure {kind!r} is unknown")
        return BitPlanes.restore(contents, count, self.bits)
