"""Fitted hash functions: small objects of plain arrays that turn vectors into packed bits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.threads import spans
from lookalike.base.types import Array, Bytes, Doubles, Ints
from lookalike.files.saved import Contents, array_in, require
from lookalike.files.vectors import as_matrix, is_sparse, refuse_non_finite

_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Hasher(ABC):
    """Bit j of a vector is whether its j-th margin is at least zero."""

    kind: ClassVar[str]
    _kinds: ClassVar[dict[str, type["Hasher"]]] = {}

    def __init_subclass__(cls) -> None:
        Hasher._kinds[cls.kind] = cls

    @property
    @abstractmethod
    def bits(self) -> int: ...

    @property
    @abstractmethod
    def dimensions(self) -> int: ...

    @abstractmethod
    def margins(self, vectors: Any) -> Array:
        """For a checked matrix, dense or sparse: count × bits signed distances to each bit's boundary."""

    @abstractmethod
    def check(self) -> None:
        """Refuse restored arrays that do not fit together (see `files.saved.require`)."""

    def encode(self, vectors: Any) -> Bytes:
        """A row of packed bits for each vector, as `HammingIndex` takes them."""
        sparse = is_sparse(vectors)
        matrix = vectors.reshape(-1, vectors.shape[-1]).tocsr() if sparse else as_matrix(vectors, "vectors")
        count, dimensions = matrix.shape
        if count and dimensions != self.dimensions:
            raise InputError(f"vectors have {dimensions} dimensions, but the hasher takes {self.dimensions}")
        refuse_non_finite(matrix, "vectors")
        codes = np.empty((count, -(-self.bits // 8)), np.uint8)
        for start, stop in spans(count, _VALUES_AT_ONCE // max(self.bits, 0 if sparse else dimensions) + 1):
            codes[start:stop] = np.packbits(self.margins(matrix[start:stop]) >= 0, axis=1)
        return codes

    def contents(self) -> Contents:
        """What `files.saved.save` stores, and `restore` takes."""
        return {"kind": self.kind, **{field.name: getattr(self, field.name) for field in fields(self)}}

    @staticmethod
    def restore(contents: Contents) -> "Hasher":
        if contents["kind"] not in Hasher._kinds:
            import_module("lookalike.learn.space")  # Some learned kinds need a search, so they live above us.
        hasher = Hasher._kinds[contents["kind"]](**{k: v for k, v in contents.items() if k != "kind"})
        hasher.check()
        return hasher


@dataclass(frozen=True, eq=False)
class LinearHasher(Hasher):
    """Hyperplanes: bit j is x · normals[:, j] >= thresholds[j]."""

    kind = "hyperplanes"
    normals: Doubles  # dimensions × bits
    thresholds: Doubles

    @property
    def bits(self) -> int:
        return len(self.thresholds)

    @property
    def dimensions(self) -> int:
        return len(self.normals)

    def margins(self, vectors: Any) -> Array:
        return np.asarray(vectors @ self.normals - self.thresholds)

    def check(self) -> None:
        array_in(
            vars(self), "normals", "float64", None, len(array_in(vars(self), "thresholds", "float64", None))
        )


@dataclass(frozen=True, eq=False)
class StumpHasher(Hasher):
    """Decision stumps: bit j is x[features[j]] >= thresholds[j]."""

    kind = "stumps"
    features: Ints
    thresholds: Doubles
    width: int  # Of the vectors.

    @property
    def bits(self) -> int:
        return len(self.thresholds)

    @property
    def dimensions(self) -> int:
        return self.width

    def margins(self, vectors: Any) -> Array:
        columns = vectors[:, self.features]
        return np.asarray((columns.toarray() if is_sparse(columns) else columns) - self.thresholds)

    def check(self) -> None:
        count = len(array_in(vars(self), "thresholds", "float64", None))
        features = array_in(vars(self), "features", "int64", count)
        require(
            ((features >= 0) & (features < self.width)).all(), "a stump tests a feature that is not there"
        )
