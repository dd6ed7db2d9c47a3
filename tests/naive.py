"""Slow, obvious references for the search kernels."""

import numpy as np


def distances(queries, rows, metric="l2", matrix=None):
    """Every distance from a query to a row, in float64."""
    q, x = np.asarray(queries, np.float64)[:, None], np.asarray(rows, np.float64)[None]
    if metric == "l2":
        return np.sqrt(((q - x) ** 2).sum(-1))
    if metric == "l1":
        return np.abs(q - x).sum(-1)
    if metric == "ip":
        return -(q * x).sum(-1)
    if metric == "cosine":
        return 1 - (q * x).sum(-1) / np.linalg.norm(q, axis=-1) / np.linalg.norm(x, axis=-1)
    if metric == "chi2":
        return 0.5 * ((q - x) ** 2 / np.where(q + x > 0, q + x, 1)).sum(-1)
    if metric == "intersection":
        return 1 - np.minimum(q, x).sum(-1)
    assert metric == "mahalanobis"
    return np.sqrt((((q - x) @ matrix) * (q - x)).sum(-1))


def hamming(queries, codes, weights=None):
    differ = np.unpackbits(queries[:, None] ^ codes[None], axis=-1)
    return differ.sum(-1, dtype=np.int64) if weights is None else differ[..., : len(weights)] @ weights


def nearest(table, k):
    """Column numbers and distances of each row's k smallest, ties going to the smaller column."""
    order = np.argsort(table, axis=1, kind="stable")[:, :k]
    return order, np.take_along_axis(table, order, 1)


def assert_nearest(found, table, k, tolerance=1e-5):
    """`found` is a right answer for the table of distances, allowing swaps of near ties."""
    expected = nearest(table, k)[1]
    np.testing.assert_allclose(found.distances, expected, rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(
        np.take_along_axis(table, found.ids, 1), expected, rtol=tolerance, atol=tolerance
    )
    assert all(len(set(ids)) == len(ids) for ids in found.ids.tolist())


def recall(found_ids, true_ids):
    return np.mean([np.isin(true, ids).mean() for ids, true in zip(found_ids, true_ids, strict=True)])


def assert_same(found, other):
    np.testing.assert_array_equal(found.ids, other.ids)
    np.testing.assert_array_equal(found.distances, other.distances)
