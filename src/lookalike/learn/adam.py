"""Adam (Kingma and Ba, 2015): gradient steps whose size does not depend on the gradient's scale."""

from collections.abc import Sequence

import numpy as np

from lookalike.base.types import Array

_MEAN_KEPT, _SQUARE_KEPT = 0.9, 0.99


class Adam:
    """Changes `parameters` in place. The step size falls evenly from `rate` to 0 over `steps`."""

    def __init__(self, parameters: Sequence[Array], rate: float, steps: int) -> None:
        self._state = [(values, np.zeros_like(values), np.zeros_like(values)) for values in parameters]
        self._rate, self._steps, self._taken = rate, steps, 0

    def descend(self, gradients: Sequence[Array]) -> None:
        rate = self._rate * (1 - self._taken / self._steps)
        self._taken += 1
        rate *= (1 - _SQUARE_KEPT**self._taken) ** 0.5 / (1 - _MEAN_KEPT**self._taken)
        for (values, mean, square), gradient in zip(self._state, gradients, strict=True):
            mean += (1 - _MEAN_KEPT) * (gradient - mean)
            square += (1 - _SQUARE_KEPT) * (gradient * gradient - square)
            values -= rate * mean / (np.sqrt(square) + 1e-8)
