"""DINOv2's patch vectors, kept in their places: for poses and other numbers that the class token ignores."""

import hashlib

import numpy as np

from lookalike.base.types import Bytes, Floats
from lookalike.features.dinov2 import Dinov2
from lookalike.features.feature import Feature, unit

_CELLS, _CHANNELS, _KEPT = 8, 384, 96
# Random signs from a hash, since a random generator's stream may change between versions of NumPy.
_BITS = np.frombuffer(hashlib.shake_256(b"dinov2-grid").digest(_CHANNELS * _KEPT // 8), np.uint8)
_PROJECTION = np.unpackbits(_BITS).reshape(_CHANNELS, _KEPT) * np.float32(2) - 1


class Dinov2Grid(Feature):
    """6,144 numbers of unit length: patches averaged on an 8 × 8 grid, and projected to 96 numbers each."""

    name = "dinov2-grid"
    metric = "cosine"
    side = Dinov2.side

    def __init__(self) -> None:
        self._network = Dinov2()

    @property
    def settings(self) -> dict[str, object]:
        return super().settings | {"network": self._network.key}

    def prepare(self) -> None:
        self._network.prepare()

    def describe(self, pixels: Bytes) -> Floats:
        cells = self._network.patches(pixels).reshape(_CELLS, 2, _CELLS, 2, _CHANNELS).mean(axis=(1, 3))
        return unit(np.einsum("yxc,ck->yxk", cells, _PROJECTION).ravel())
