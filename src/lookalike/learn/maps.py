"""Fitted maps: small objects of plain arrays under which L2 distance follows a learned notion of similar."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from lookalike.base.errors import InputError
from lookalike.base.threads import spans
from lookalike.base.types import Array, Doubles, Floats
from lookalike.files.saved import Contents, array_in
from lookalike.files.vectors import as_matrix, refuse_non_finite

_VALUES_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class VectorMap(ABC):
    kind: ClassVar[str]
    _kinds: ClassVar[dict[str, type["VectorMap"]]] = {}

    def __init_subclass__(cls) -> None:
        VectorMap._kinds[cls.kind] = cls

    @property
    @abstractmethod
    def dimensions(self) -> int:
        """Of the vectors that it takes."""

    @property
    @abstractmethod
    def width(self) -> int:
        """Of the vectors that it gives."""

    @abstractmethod
    def _map(self, vectors: Doubles) -> Doubles: ...

    @abstractmethod
    def check(self) -> None:
        """Refuse restored arrays that do not fit together (see `files.saved.require`)."""

    def apply(self, vectors: ArrayLike) -> Floats:
        """Working in float64 keeps the float32 result all but independent of the batch."""
        matrix = as_matrix(vectors, "vectors")
        if len(matrix) and matrix.shape[1] != self.dimensions:
            raise InputError(
                f"vectors have {matrix.shape[1]} dimensions, but the map takes {self.dimensions}"
            )
        refuse_non_finite(matrix, "vectors")
        mapped = np.empty((len(matrix), self.width), np.float32)
        for start, stop in spans(len(matrix), _VALUES_AT_ONCE // max(self.dimensions, self.width, 1024) + 1):
            mapped[start:stop] = self._map(matrix[start:stop].astype(np.float64))
        return mapped

    def contents(self) -> Contents:
        """What `files.saved.save` stores, and `restore` takes."""
        return {"kind": self.kind, **{field.name: getattr(self, field.name) for field in fields(self)}}

    @staticmethod
    def restore(contents: Contents) -> "VectorMap":
        restored = VectorMap._kinds[contents["kind"]](**{k: v for k, v in contents.items() if k != "kind"})
        restored.check()
        return restored


@dataclass(frozen=True, eq=False)
class LinearMap(VectorMap):
    """x ↦ (x − mean) @ matrix. The Mahalanobis matrix is matrix @ matrix.T."""

    kind = "linear"
    mean: Doubles
    matrix: Doubles

    @property
    def dimensions(self) -> int:
        return len(self.mean)

    @property
    def width(self) -> int:
        return int(self.matrix.shape[1])

    def _map(self, vectors: Doubles) -> Doubles:
        return (vectors - self.mean) @ self.matrix

    def check(self) -> None:
        array_in(vars(self), "matrix", "float64", len(array_in(vars(self), "mean", "float64", None)), None)


@dataclass(frozen=True, eq=False)
class BlendedMap(LinearMap):
    """x ↦ (x, a linear map of x), so that no distance shrinks below the plain one."""

    kind = "blended"

    @classmethod
    def of(cls, learned: LinearMap, examples: Array, strength: float) -> Self:
        """On the examples, the learned part spreads `strength` times as widely as the plain part."""
        sample = examples[:: len(examples) // 4096 + 1]
        plain, mapped = (
            float(rows.var(axis=0, dtype=float).sum()) for rows in (sample, learned.apply(sample))
        )
        return cls(learned.mean, learned.matrix * (strength * np.sqrt(plain / (mapped or 1))))

    @property
    def width(self) -> int:
        return self.dimensions + super().width

    def _map(self, vectors: Doubles) -> Doubles:
        return np.hstack([vectors - self.mean, super()._map(vectors)])
