"""Semantic hashing (Salakhutdinov and Hinton, 2007), as in Torralba, Fergus and Weiss's small codes.

A stack of RBMs is trained layer by layer without labels, the first with Gaussian visible units. The stack is
then fine-tuned as a feed-forward network, so that similar examples get near codes.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from lookalike.base.errors import InputError, whole_number
from lookalike.base.progress import task
from lookalike.base.threads import spans
from lookalike.base.types import Array, Floats, Ints
from lookalike.hashing import NetworkHasher
from lookalike.hashing.rotations import principal_axes
from lookalike.learn.adam import Adam
from lookalike.learn.estimator import HashLearner
from lookalike.learn.maps import LinearMap
from lookalike.learn.nca import backpropagate
from lookalike.learn.rbm import train_rbm
from lookalike.learn.similarity import Pairs, Similarity

_VISIBLE_UNITS = 256
_MOST_SAMPLED_ROWS, _MOST_SAMPLED_VALUES = 10_000, 1 << 25
_SAME_A_STEP, _DIFFERENT_A_STEP = 128, 16
_MOST_SAME = 50_000
_RATE = 5e-3
_NOISE = 0.7
_WHITEN = 0.25


class SemanticHasher(HashLearner):
    """A small network whose top layer is the code.

    `hidden` gives the sizes of the layers below the top. Each RBM takes `pretraining_steps` batches from all
    rows, labelled or not. Fine-tuning takes `steps` batches; 0 leaves the codes unsupervised.
    """

    def __init__(
        self, bits: int = 64, *, hidden: Sequence[int] = (256,), pretraining_steps: int = 200,
        steps: int = 600, random_state: Any = 0,
    ) -> None:  # fmt: skip
        self.bits = bits
        self.hidden = hidden
        self.pretraining_steps = pretraining_steps
        self.steps = steps
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        if np.ndim(self.hidden) != 1:
            raise InputError(f"hidden must be a list of layer sizes, such as [256], not {self.hidden!r}")
        sizes = [*(whole_number("a size in hidden", size) for size in self.hidden)]
        sizes.append(whole_number("bits", self.bits))
        pretraining_steps = whole_number("pretraining_steps", self.pretraining_steps, 0)
        steps = whole_number("steps", self.steps, 0)
        vectors, similarity = self._examples(X, y)
        rng = self._rng()
        pairs = self._pairs(similarity, _MOST_SAME, _MOST_SAME * _DIFFERENT_A_STEP // _SAME_A_STEP, rng)
        sampled = min(_MOST_SAMPLED_ROWS, _MOST_SAMPLED_VALUES // vectors.shape[1] + 2)
        sample = vectors[np.sort(rng.permutation(len(vectors))[:sampled])]
        with threadpool_limits(1, "blas"):  # Training magnifies rounding, which varies with the threads.
            visible = _visible_units(sample)
            weights, biases = _pretrain(visible.apply(sample), sizes, pretraining_steps, rng)
            _fine_tune(weights, biases, vectors, visible, similarity, pairs, steps, rng)
            first = visible.matrix @ weights[0]
        self.hasher_ = NetworkHasher(
            [first, *(matrix.astype(np.float64) for matrix in weights[1:])],
            [biases[0] - visible.mean @ first, *(bias.astype(np.float64) for bias in biases[1:])],
        )
        return self


def _visible_units(sample: Array) -> LinearMap:
    standard = sample.astype(np.float64)
    mean, ranges = standard.mean(axis=0), np.ptp(standard, axis=0)
    if not ranges.any():
        raise InputError("the rows of X are all equal, so no code can tell them apart")
    ranges[ranges == 0] = np.inf
    standard -= mean
    standard /= ranges
    deviations = standard.std(axis=0).clip(0.1)
    standard /= deviations
    _, axes = principal_axes(standard, min(_VISIBLE_UNITS, len(sample) - 1))
    variances = (standard @ axes).var(axis=0)
    gains = (variances + 0.01 * variances.mean()) ** -_WHITEN
    gains /= np.sqrt(np.mean(variances * gains**2))
    return LinearMap(mean, axes * gains / (ranges * deviations)[:, None])


def _pretrain(
    data: Floats, sizes: list[int], steps: int, rng: np.random.Generator
) -> tuple[list[Floats], list[Floats]]:
    machines = []
    with task("Training RBMs", len(sizes)) as advance:
        for layer, units in enumerate(sizes):
            machines.append(train_rbm(data, units, layer == 0, steps, rng))
            data = machines[-1].hidden_means(data)
            advance(1)
    return [machine.weights for machine in machines], [machine.hidden_biases for machine in machines]


def _fine_tune(weights, biases, vectors, visible, similarity, pairs, steps, rng) -> None:
    rows, ends = np.unique(np.stack([pairs.first, pairs.second], axis=1), return_inverse=True)
    inputs = np.concatenate([visible.apply(vectors[rows[a:b]]) for a, b in spans(len(rows), 1024)])
    same, different = ends[pairs.same], ends[~pairs.same]
    optimiser = Adam(weights + biases, _RATE, steps)
    with task("Fine-tuning codes", steps) as advance:
        for _ in range(steps):
            batch = np.union1d(rng.choice(same, _SAME_A_STEP), rng.choice(different, _DIFFERENT_A_STEP))
            noisy = inputs[batch] + _NOISE * rng.standard_normal((len(batch), inputs.shape[1]), np.float32)
            relations = similarity.relation(rows[batch, None], rows[batch])
            optimiser.descend(backpropagate(weights, biases, noisy, relations))
            advance(1)
