"""Neighbours vote for their classes."""

import numpy as np

from lookalike.base.types import Array, Doubles, Ints

_TIE_BREAK = 1e-9


def vote_weights(distances: Array, weights: str) -> Doubles:
    """Equal weights, or else inverse distances, which ascend. Then exact matches outvote all others."""
    if weights == "uniform":
        return np.ones(distances.shape)
    gaps = distances - np.minimum(distances[:, :1], 0, dtype=float)  # Inner products can be negative.
    return np.asarray(np.divide(gaps[:, :1], gaps, out=np.ones(gaps.shape), where=gaps > 0))


def shares(labels: Ints, weights: Doubles, classes: int) -> Doubles:
    """Queries × classes: each class's share of the votes. Of tied classes, the nearest is a hair ahead."""
    weights = weights * (1 + _TIE_BREAK * 0.5 ** np.arange(weights.shape[1]))
    cells = np.arange(len(labels))[:, None] * classes + labels
    totals = np.bincount(cells.ravel(), weights.ravel(), len(labels) * classes).reshape(-1, classes)
    return np.asarray(totals / totals.sum(axis=1, keepdims=True))


def winners(labels: Ints, weights: Doubles) -> Ints:
    """The class with the most votes, without a table of all classes."""
    firsts = (labels[:, :, None] == labels[:, None]).argmax(axis=2)  # A class is known by its nearest voter.
    return np.asarray(labels[np.arange(len(labels)), shares(firsts, weights, labels.shape[1]).argmax(axis=1)])


def support(labels: Ints, distances: Array, guesses: Ints) -> Doubles:
    """Queries × 3 signs that a guess is right: its lead over other classes, its nearness and its share."""
    agree, farthest = labels == guesses[:, None], distances[:, -1:].astype(float)
    own, rival = (np.where(side, distances, farthest).min(axis=1) for side in (agree, ~agree))
    lead = (rival - own) / np.maximum(np.abs(rival) + np.abs(own), 1e-30)
    return np.column_stack(
        [lead, -own, np.average(agree, axis=1, weights=1 / (1 + np.arange(agree.shape[1])))]
    )
