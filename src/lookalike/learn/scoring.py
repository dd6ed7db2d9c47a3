"""How well a ranking follows a notion of similar."""

import numpy as np

from lookalike.base.types import Array, Doubles


def average_precisions(distances: Array, relevant: Array, counted: Array | None = None) -> Doubles:
    """The average precision of each row of a queries × items table; NaN where nothing is relevant.

    Items that are not `counted` are left out of the ranking. Tied items all take the rank of the last of
    them, as in scikit-learn, so that codes with few distinct distances gain nothing from the order of the
    items.
    """
    order = np.argsort(distances, axis=1)
    ranked = np.take_along_axis(distances, order, 1)
    seen = np.ones(order.shape, bool) if counted is None else np.take_along_axis(counted, order, 1)
    hits = np.take_along_axis(relevant, order, 1) & seen
    precisions = hits.cumsum(axis=1) / seen.cumsum(axis=1).clip(1)
    columns = np.arange(order.shape[1])
    ends_tie = np.concatenate([ranked[:, 1:] != ranked[:, :-1], np.ones((len(order), 1), bool)], axis=1)
    last = np.minimum.accumulate(np.where(ends_tie, columns, len(columns))[:, ::-1], axis=1)[:, ::-1]
    sums, counts = (np.take_along_axis(precisions, last, 1) * hits).sum(axis=1), hits.sum(axis=1)
    return np.where(counts > 0, sums / counts.clip(1), np.nan)


def r_precisions(distances: Array, relevant: Array, counted: Array) -> Doubles:
    """For each query with R relevant items, the share of its first R that are relevant; NaN if R is 0.

    Unlike average precision, it gives a confident guess no more than a random order. Ties count in
    proportion.
    """
    relevant, distances = relevant & counted, np.where(counted, distances, np.inf)
    wanted = relevant.sum(axis=1)
    edge = np.take_along_axis(np.sort(distances, axis=1), (wanted[:, None] - 1).clip(0), 1)
    inside, tied = distances < edge, distances == edge
    share_of_tied = (wanted - inside.sum(axis=1)) / tied.sum(axis=1)
    hits = (inside & relevant).sum(axis=1) + share_of_tied * (tied & relevant).sum(axis=1)
    return np.where(wanted > 0, hits / wanted.clip(1), np.nan)
