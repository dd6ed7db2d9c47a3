"""Vectors as directions."""

import numpy as np

from lookalike.base.types import Array


def unit(vectors: Array) -> Array:
    """Scaled to length 1 along the last axis. A zero vector stays zero."""
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-30))
