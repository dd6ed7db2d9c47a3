"""The nearest-neighbour classifier as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from lookalike.base.errors import InputError, whole_number
from lookalike.base.types import Array, Bools, Doubles, Ints
from lookalike.learn.estimator import as_input_errors, own_index, validated
from lookalike.learn.splits import group_numbers
from lookalike.predict import held_out, votes
from lookalike.predict.confidence import Trust
from lookalike.search import BaseIndex

_HELD_OUT = 2000
_COUNTS_TRIED = 5, 3, 9, 1, 15, 31  # The first of equally good ones wins.


@dataclass(frozen=True, eq=False)
class Explanation:
    """For each query: the likeliest class, the chance that it is right, and the examples that voted."""

    classes: Array
    confidence: Doubles
    known: Bools  # False if the query is unlike every example.
    ids: Ints
    distances: Array


class NeighborsClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Lets a query's k nearest examples vote. In a tie, the class with the nearest example wins.

    - `n_neighbors`: by default it is chosen by leaving one example, or one of `fit`'s `groups`, out.
    - `weights`: "distance" or "uniform".
    - `index`: any empty index of `lookalike.search`, which is copied; by default `Index(metric)`.
    - `priors`: "equal", a mapping, or a number for each of `classes_`. By default, the examples' proportions.
    - `loss`: classes × classes, the cost of answering the column's class for the row's.
    - `unknown`: what `predict` gives for a query farther than `threshold` from every example. Without it,
      `predict` always names a class. The default `threshold` rejects almost nothing that belongs.

    >>> NeighborsClassifier().fit([[0], [1], [8], [9]], ["a", "a", "b", "b"]).predict([[2], [7]])
    array(['a', 'b'], dtype='<U1')
    """

    def __init__(
        self,
        n_neighbors: int | None = None,
        *,
        weights: str = "distance",
        metric: str = "l2",
        index: BaseIndex | None = None,
        priors: str | Mapping[Any, float] | ArrayLike | None = None,
        loss: ArrayLike | None = None,
        unknown: object = None,
        threshold: float | None = None,
    ) -> None:
        self.n_neighbors, self.weights, self.metric, self.index = n_neighbors, weights, metric, index
        self.priors, self.loss, self.unknown, self.threshold = priors, loss, unknown, threshold

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Examples that share a value of `groups` are held out together when the confidence is calibrated."""
        vectors, names = validated(self, X, y)
        with as_input_errors():
            check_classification_targets(names)
        if self.weights not in ("distance", "uniform"):
            raise InputError(f'weights must be "distance" or "uniform", not {self.weights!r}')
        if not isinstance(self.threshold, Real | None):
            raise InputError(f"threshold must be a distance, not {self.threshold!r}")
        self.classes_, self._labels, self._sizes = np.unique(names, return_inverse=True, return_counts=True)
        self.priors_, self._loss = self._checked_priors(), self._checked_loss()
        self.index_ = own_index(self.index, self.metric).add(vectors, ids=np.arange(len(vectors)))
        self.n_neighbors_, trust = self._tune(vectors, group_numbers(groups, len(vectors)))
        self._trust = trust if self.threshold is None else replace(trust, limit=self.threshold)
        self.threshold_ = self._trust.limit
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The class with the least expected loss, or `unknown`."""
        found = self.explain(X)
        if self.unknown is None:
            return found.classes
        alike = isinstance(self.unknown, str) == (self.classes_.dtype.kind == "U")
        return np.where(found.known, found.classes, np.array(self.unknown, None if alike else object))

    def predict_proba(self, X: ArrayLike) -> Doubles:
        """Posteriors from the votes and the priors. `explain` gives the calibrated confidence."""
        return self._posteriors(*self._search(X), self.n_neighbors_)

    def explain(self, X: ArrayLike) -> Explanation:
        """The likeliest `classes`, their `confidence`, which are `known`, and the examples that voted."""
        ids, distances = self._search(X)
        guesses, k = self._decide(ids, distances, self.n_neighbors_), self.n_neighbors_
        signs = votes.support(self._labels[ids], distances, guesses)
        confidence, known = self._trust.judge(signs, distances[:, 0])
        return Explanation(self.classes_[guesses], confidence, known, ids[:, :k], distances[:, :k])

    def log_densities(self, X: ArrayLike) -> Doubles:
        """log p(x | class): the share of the class's examples in the ball of k neighbours, over its volume.

        The volume is the Euclidean ball's, so under another metric the values are off by a constant.
        """
        ids, distances = (part[:, : self.n_neighbors_] for part in self._search(X))
        counts = np.rint(votes.shares(self._labels[ids], np.ones(ids.shape), len(self._sizes)) * ids.shape[1])
        half, radii = self.n_features_in_ / 2, np.maximum(distances[:, -1:], 1e-30, dtype=float)
        with np.errstate(divide="ignore"):
            return np.asarray(
                np.log(counts / self._sizes) - half * np.log(np.pi * radii**2) + gammaln(half + 1)
            )

    def _search(self, X: ArrayLike) -> tuple[Ints, Array]:
        check_is_fitted(self)
        vectors = validated(self, X, reset=False)
        found = self.index_.search(vectors, max(self.n_neighbors_, held_out.NEIGHBOURS))
        return found.ids, found.distances

    def _posteriors(self, ids: Ints, distances: Array, k: int) -> Doubles:
        labels = self._labels[ids[:, :k]]
        weights = votes.vote_weights(distances[:, :k], self.weights) * (self.priors_ / self._sizes)[labels]
        return votes.shares(labels, weights, len(self._sizes))

    def _decide(self, ids: Ints, distances: Array, k: int) -> Ints:
        posteriors = self._posteriors(ids, distances, k)
        return np.asarray((-posteriors if self._loss is None else posteriors @ self._loss).argmin(axis=1))

    def _tune(self, vectors: Array, groups: Ints) -> tuple[int, Trust]:
        """Choose k, calibrate the confidence and set the threshold, on examples held out in turn."""
        counts: Sequence[int] = (
            _COUNTS_TRIED if self.n_neighbors is None else [whole_number("n_neighbors", self.n_neighbors)]
        )
        answerable = np.flatnonzero(held_out.answerable(self._labels, groups))
        if not len(rows := np.random.default_rng(0).permutation(answerable)[:_HELD_OUT]):
            return min(counts), Trust.untested()
        if len(answerable) < len(vectors):  # Votes would drown a class of one, and no trial would show it.
            counts = sorted(counts)
        fetched = held_out.neighbour_count(groups, max(*counts, held_out.NEIGHBOURS))
        ids, distances = held_out.search_apart(self.index_, vectors[rows], groups[rows], groups, fetched)
        truth, guesses = self._labels[rows], {k: self._decide(ids, distances, k) for k in counts}

        def risk(k: int) -> float:
            losses = guesses[k] != truth if self._loss is None else self._loss[truth, guesses[k]]
            return float((self.priors_ / self._sizes)[truth] @ losses)

        k = min(counts, key=risk)
        signs = votes.support(self._labels[ids], distances, guesses[k])
        unlike = held_out.unlike_distance(self.index_, vectors, self._labels)
        return k, Trust.fit(signs, distances[:, 0], guesses[k] == truth, unlike, by_distance=True)

    def _checked_priors(self) -> Doubles:
        given: Any = self._sizes if self.priors is None else self.priors
        if isinstance(given, Mapping):
            given = [given.get(name, np.nan) for name in self.classes_.tolist()]
        priors = np.asarray(
            np.ones(len(self._sizes)) if isinstance(given, str) and given == "equal" else given
        )
        if priors.shape != self._sizes.shape or priors.dtype.kind not in "iuf" or not (priors > 0).all():
            raise InputError(f'priors must be "equal", or a positive number for each of {self.classes_}')
        return np.asarray(priors / priors.sum())

    def _checked_loss(self) -> Doubles | None:
        loss, count = None if self.loss is None else np.asarray(self.loss, float), len(self._sizes)
        if loss is not None and (loss.shape != (count, count) or not np.isfinite(loss).all()):
            raise InputError(f"loss must be {count} × {count} finite numbers, in the order {self.classes_}")
        return loss
