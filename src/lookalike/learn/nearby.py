"""Confining a learned map to the kinds of example that taught it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lookalike.base.types import Array, Doubles, Floats
from lookalike.files.saved import Contents, array_in, require
from lookalike.learn.maps import VectorMap

_LANDMARKS = 2048
_STRENGTH = 3.0
_COVERED = 0.9  # The share of new examples of the taught kinds on which the map acts in full.
_FADED = 1.15  # It is gone at so many times that distance.


@dataclass(frozen=True, eq=False)
class NearbyMap(VectorMap):
    """x ↦ (x, what the inner map gives, faded out as x lies farther from every example)."""

    kind = "nearby"
    inner: VectorMap
    mean: Doubles
    scale: float
    inner_mean: Doubles
    inner_scale: float
    landmarks: Floats  # Centred and scaled.
    reach: float

    @classmethod
    def around(cls, inner: VectorMap, examples: Array) -> Self:
        sample = examples[np.random.default_rng(0).permutation(len(examples))[:_LANDMARKS]].astype(float)
        mapped = inner.apply(sample).astype(float)
        scale, inner_scale = (1 / (float(np.sqrt(rows.var(axis=0).sum())) or 1) for rows in (sample, mapped))
        landmarks = (sample - sample.mean(axis=0)) * scale
        apart = _distances(landmarks, landmarks)
        np.fill_diagonal(apart, apart.max())
        reach = max(float(np.quantile(apart.min(axis=1), _COVERED)), 1e-6)
        inner_fit = mapped.mean(axis=0), _STRENGTH * inner_scale
        return cls(inner, sample.mean(axis=0), scale, *inner_fit, landmarks.astype(np.float32), reach)

    @property
    def dimensions(self) -> int:
        return len(self.mean)

    @property
    def width(self) -> int:
        return self.dimensions + self.inner.width

    def _map(self, vectors: Doubles) -> Doubles:
        plain = (vectors - self.mean) * self.scale
        nearest = _distances(plain, self.landmarks.astype(float)).min(axis=1, keepdims=True)
        share = ((_FADED - nearest / self.reach) / (_FADED - 1)).clip(0, 1)
        return np.hstack([plain, share * (self.inner._map(vectors) - self.inner_mean) * self.inner_scale])

    def contents(self) -> Contents:
        return {**super().contents(), "inner": self.inner.contents()}

    def check(self) -> None:
        arrays = vars(self)
        if isinstance(arrays["inner"], dict):
            arrays["inner"] = VectorMap.restore(arrays["inner"])
        array_in(arrays, "mean", "float64", self.inner.dimensions)
        array_in(arrays, "inner_mean", "float64", self.inner.width)
        require(len(array_in(arrays, "landmarks", "float32", None, self.dimensions)), "it has no examples")


def _distances(left: Doubles, right: Doubles) -> Doubles:
    squared = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    return np.asarray(np.sqrt(squared.clip(0)))
