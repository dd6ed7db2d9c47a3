"""Leibe and Schiele's multi-cue decision tree.

A cue is a feature with its distance, and its evidence for a class is the distance to its nearest example.
Each node consults the cue that best separates the examples that reach it, and branches on the class that then
leads. Their tree listens only to the last cue. Here earlier ones keep a weight, which is fitted at each node.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from lookalike.base.types import Array, Doubles, Ints
from lookalike.files.saved import Contents, require

OTHERS = -1  # The branch of the classes that have none of their own.
_FEWEST_FOR_A_BRANCH = 40
_LEAST_GAIN = 2.0  # In log-likelihood.
_PULL = 0.03  # Towards the parent's weights.
_NEAREST = 0.02  # As a share of the farthest neighbour's distance: an exact copy counts as this far.


def log_shares(distances: Array) -> Doubles:
    """The log of each neighbour's distance, as a share of one just beyond the farthest."""
    shares = np.divide(
        distances, 1.01 * distances[:, -1:], out=np.zeros(distances.shape), where=distances > 0
    )
    return np.asarray(np.log(shares.clip(_NEAREST)))


def evidence_from(labels: Ints, distances: Array, classes: int) -> Doubles:
    """Queries × classes: the `log_shares` of each class's nearest neighbour, or 0 if it has none."""
    evidence = np.zeros((len(labels), classes))
    np.minimum.at(evidence, (np.arange(len(labels))[:, None], labels), log_shares(distances))
    return evidence


@dataclass(frozen=True, eq=False)
class Node:
    cues: list[int]  # From the root's to its own.
    weights: Doubles  # Of those cues.
    branches: dict[int, "Node | None"] = field(default_factory=dict)  # By the class that leads. None ends.

    @classmethod
    def grow(cls, evidence: Doubles, labels: Ints) -> "Node":
        """From examples × cues × classes, each example's evidence found without its group."""
        return _grown(evidence, labels, cls([], np.empty(0)))[0]

    def scores(self, evidence: Doubles) -> Doubles:
        """From … × cues × classes to … × classes. The least leads."""
        return np.asarray(self.weights @ evidence[..., self.cues, :])

    def walk(self, evidence: Doubles) -> "list[tuple[Node, int]]":
        """For one query's cues × classes, each node that it visits, and the class that leads there."""
        leader = int(self.scores(evidence).argmin())
        onward = self.branches.get(leader, self.branches.get(OTHERS))
        return [(self, leader), *(onward.walk(evidence) if onward else [])]

    def lines(self, cues: Sequence[str], classes: Sequence[object]) -> list[str]:
        """The tree as indented text."""
        lines = [cues[self.cues[-1]]]
        for leader, node in self.branches.items() if any(self.branches.values()) else ():
            first, *rest = node.lines(cues, classes) if node else ["done"]
            name = "any other" if leader == OTHERS else classes[leader]
            lines += [f"  {name}: {first}", *(f"  {line}" for line in rest)]
        return lines

    def contents(self) -> Contents:
        branches = [[leader, node and node.contents()] for leader, node in self.branches.items()]
        return {"cues": self.cues, "weights": self.weights.tolist(), "branches": branches}

    @classmethod
    def restore(cls, contents: Contents, cue_count: int) -> Self:
        cues, weights = list(contents["cues"]), np.array(contents["weights"], float)
        require(len(cues) == len(weights) > 0 and set(cues) <= set(range(cue_count)), "a cue is missing")
        return cls(
            cues, weights, {at: node and cls.restore(node, cue_count) for at, node in contents["branches"]}
        )


def _grown(evidence: Doubles, labels: Ints, parent: Node) -> tuple[Node, float]:
    """The best node below `parent`, with its branches, and how much its own cue gains."""
    start = np.append(parent.weights, 0)
    fits = {
        cue: _fit_weights(evidence[:, [*parent.cues, cue]], labels, start)
        for cue in range(evidence.shape[1])
        if cue not in parent.cues
    }
    cue = max(fits, key=lambda each: fits[each][1])
    node, gain = Node([*parent.cues, cue], fits[cue][0]), fits[cue][1]
    if len(fits) == 1 or (parent.cues and gain < _LEAST_GAIN):
        return node, gain
    leaders = node.scores(evidence).argmin(axis=1)
    leaders[np.bincount(leaders)[leaders] < _FEWEST_FOR_A_BRANCH] = OTHERS
    for leader in sorted(set(leaders.tolist()), key=lambda each: (each == OTHERS, each)):
        child, its_gain = _grown(evidence[leaders == leader], labels[leaders == leader], node)
        node.branches[leader] = child if its_gain >= _LEAST_GAIN else None
    return node, gain


def _fit_weights(evidence: Doubles, labels: Ints, start: Doubles) -> tuple[Doubles, float]:
    """The weights under which the labels are likeliest, and their gain over `start`."""
    from scipy import optimize, special  # Answering does without them.

    rows = np.arange(len(labels))
    own = evidence[rows, :, labels]

    def loss(weights: Doubles) -> tuple[float, Doubles]:
        logs, moved = special.log_softmax(-weights @ evidence, axis=1), weights - start
        expected = np.einsum("ijk,ik->j", evidence, np.exp(logs))
        return _PULL * moved @ moved / 2 - logs[rows, labels].sum(), _PULL * moved + own.sum(
            axis=0
        ) - expected

    best = optimize.minimize(loss, start, jac=True, bounds=[(1e-6, None)] * len(start), tol=1e-5)
    return best.x, loss(start)[0] - best.fun
