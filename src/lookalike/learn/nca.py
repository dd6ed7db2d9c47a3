"""Neighbourhood components analysis (Goldberger, Roweis, Hinton and Salakhutdinov, 2004) on binary codes.

Each example picks a neighbour at random, with a chance that falls exponentially with the distance between
their codes. The loss is minus the log of the chance that it picks a similar one. The distance is the Hamming
distance expected between stochastic units, which rewards outputs near −1 and 1: those survive thresholding.
"""

import numpy as np

from lookalike.base.types import Array, Floats
from lookalike.learn.similarity import DIFFERENT, SAME

_SHARPNESS = 8.0  # The log odds of picking an equal code over an unrelated one.


def nca_gradient(codes: Floats, relations: Array) -> Floats:
    """The gradient of the mean loss by the codes, given the table of relations between their rows.

    Explicit pairs leave many rows with partners of one kind only. Such a row competes with a stand-in of the
    other kind, a quarter of the bits away.
    """
    scale = _SHARPNESS / codes.shape[1]
    odds = np.exp(codes @ codes.T * scale - _SHARPNESS / 2)  # Against the stand-in.
    same, different = odds * (relations == SAME), odds * (relations == DIFFERENT)
    good, bad = same.sum(axis=1, keepdims=True), different.sum(axis=1, keepdims=True)
    good[good == 0], bad[bad == 0] = 1, 1
    by_product = (different - same * (bad / good)) * (scale / len(codes) / (good + bad))
    return np.asarray(by_product @ codes + by_product.T @ codes)


def backpropagate(
    weights: list[Floats], biases: list[Floats], inputs: Floats, relations: Array
) -> list[Floats]:
    """The loss's gradients by a tanh network's weights, and then by its biases."""
    values = [inputs]
    for matrix, bias in zip(weights, biases, strict=True):
        values.append(np.tanh(values[-1] @ matrix + bias))
    gradient = nca_gradient(values[-1], relations)
    by_weights, by_biases = [], []
    for layer in reversed(range(len(weights))):
        gradient *= 1 - values[layer + 1] ** 2
        by_weights.append(values[layer].T @ gradient)
        by_biases.append(gradient.sum(axis=0))
        if layer:
            gradient = gradient @ weights[layer].T
    return by_weights[::-1] + by_biases[::-1]
