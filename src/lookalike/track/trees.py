"""Randomised trees (Lepetit and Fua, 2006), the forerunner of ferns, for comparison with them.

Each node has a test of its own, chosen at random, and the trees' posteriors are averaged, not multiplied.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lookalike.base.types import Array, Bytes, Ints
from lookalike.track.ferns import likelihoods, random_tests


@dataclass(frozen=True)
class RandomisedTrees:
    """Randomised trees, for the same job as `Ferns`. Make them with `fit`."""

    tests: Bytes
    """Trees × nodes × the two points compared. The root is node 1, and node n has children 2n and 2n + 1."""
    posteriors: Array
    """Trees × leaves × classes."""

    @classmethod
    def fit(cls, patches: Bytes, labels: Ints, trees: int, depth: int, seed: int = 0) -> Self:
        """Learn from patches (`POINTS` × n) whose classes are numbered from 0."""
        tests, classes = random_tests((trees, 1 << depth), seed), int(labels.max()) + 1
        shares = np.stack(
            [likelihoods(_leaves(tree, patches), labels, 1 << depth, classes) for tree in tests]
        )
        return cls(tests, shares / shares.sum(axis=2, keepdims=True))

    def classify(self, patches: Bytes) -> tuple[Ints, Array]:
        """Each patch's likeliest class, and its mean posterior."""
        total = np.zeros((patches.shape[1], self.posteriors.shape[2]), np.float32)
        for tree, posteriors in zip(self.tests, self.posteriors, strict=True):
            total += posteriors[_leaves(tree, patches)]
        return total.argmax(axis=1), total.max(axis=1) / len(self.tests)


def _leaves(tree: Bytes, patches: Bytes) -> Ints:
    columns, nodes = np.arange(patches.shape[1]), np.ones(patches.shape[1], np.int64)
    for _ in range(len(tree).bit_length() - 1):
        nodes = 2 * nodes + (patches[tree[nodes, 0], columns] < patches[tree[nodes, 1], columns])
    return nodes - len(tree)
