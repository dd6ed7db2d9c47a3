"""Data on which there is something to learn."""

import numpy as np

from lookalike.learn.scoring import average_precisions


def classes_in_noise(count=400, kinds=8, nuisance=3.0, seed=0):
    """Classes that differ in 12 dimensions, beside 4 loud ones that mean nothing."""
    rng = np.random.default_rng(seed)
    classes = np.arange(count) % kinds
    telling = rng.standard_normal((kinds, 12))[classes] + 0.4 * rng.standard_normal((count, 12))
    return np.hstack([telling, nuisance * rng.standard_normal((count, 4))]).astype(np.float32), classes


def mean_precision(space, vectors, classes, split, chosen=None):
    """Of the rows after `split` (those `chosen`), searching the rows before it."""
    precisions = average_precisions(
        space.distances(vectors[split:], vectors[:split]), classes[split:, None] == classes[:split]
    )
    return precisions.mean() if chosen is None else precisions[chosen[split:]].mean()
