"""A fitted feed-forward network as a hash function."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lookalike.base.threads import spans
from lookalike.base.types import Array, Doubles
from lookalike.files.saved import array_in, require
from lookalike.hashing.hasher import Hasher

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class NetworkHasher(Hasher):
    """Layers x ↦ x @ weights + biases, with tanh between them. Bit j is whether output j is at least 0."""

    kind = "tanh network"
    weights: list[Doubles]  # For each layer, inputs × outputs.
    biases: list[Doubles]

    @property
    def bits(self) -> int:
        return len(self.biases[-1])

    @property
    def dimensions(self) -> int:
        return len(self.weights[0])

    def margins(self, vectors: Any) -> Array:
        margins = np.empty((vectors.shape[0], self.bits))
        for start, stop in spans(len(margins), _ROWS_AT_ONCE):
            values = vectors[start:stop] @ self.weights[0] + self.biases[0]
            for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
                values = np.tanh(values) @ weights + biases
            margins[start:stop] = values
        return margins

    def check(self) -> None:
        require(len(self.weights) == len(self.biases) > 0, "the network's layers are incomplete")
        width = None
        for weights, biases in zip(self.weights, self.biases, strict=True):
            layer = {"weights": weights, "biases": biases}
            width = array_in(layer, "weights", "float64", width, None).shape[1]
            array_in(layer, "biases", "float64", width)
