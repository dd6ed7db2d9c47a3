"""What the scikit-learn estimators share."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from lookalike.base.errors import InputError
from lookalike.base.types import Array, Bytes
from lookalike.hashing import Hasher
from lookalike.learn.maps import VectorMap
from lookalike.learn.similarity import Pairs, Similarity, as_similarity
from lookalike.search import Index
from lookalike.search.base_index import BaseIndex

KEPT_TYPES = [np.float64, np.float32, np.uint8]  # Large inputs of these types are not copied.


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Around scikit-learn's checks, so that what they refuse is a `LookalikeError` too."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error


validated = as_input_errors()(validate_data)


def own_index(index: BaseIndex | None, metric: str = "l2") -> BaseIndex:
    """A copy of the empty index that an estimator was given, or else the default one."""
    if index is None:
        return Index(metric)
    if not isinstance(index, BaseIndex) or len(index):
        raise InputError(f"index must be an empty index, such as KDTree(), not {index!r}")
    return deepcopy(index)


class Learner(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`fit(X, y)` takes as `y` class labels, numeric parameters, or any `Similarity`."""

    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _vectors(self, X: Any, *, reset: bool = False) -> Any:
        if not reset:
            check_is_fitted(self)
        sparse = "csr" if self.__sklearn_tags__().input_tags.sparse else False
        return validated(
            self, X, reset=reset, dtype=KEPT_TYPES, accept_sparse=sparse, ensure_min_samples=1 + reset
        )

    def _examples(self, X: Any, y: Any) -> tuple[Any, Similarity]:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        vectors = self._vectors(X, reset=True)
        return vectors, as_similarity(y, vectors.shape[0])

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.random_state)

    @staticmethod
    def _pairs(similarity: Similarity, same: int, different: int, rng: np.random.Generator) -> Pairs:
        """A sample that holds pairs of both kinds."""
        pairs = similarity.sample(same, different, rng)
        if pairs.same.all():
            raise InputError(
                "y marks no pair as different, as with only 1 class: label a second kind of example"
            )
        if not pairs.same.any():
            raise InputError("y marks no pair as the same: label at least two examples alike")
        return pairs


class MetricLearner(Learner):
    """After `fit`, `map_` holds the result, and L2 between transformed vectors is the learned metric."""

    map_: VectorMap

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def transform(self, X: Any) -> Array:
        vectors = self._vectors(X)
        return self.map_.apply(vectors)


class HashLearner(Learner):
    """After `fit`, `hasher_` holds the result, and `transform` gives packed codes for `HammingIndex`."""

    hasher_: Hasher

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        return tags

    def transform(self, X: Any) -> Bytes:
        vectors = self._vectors(X)
        return self.hasher_.encode(vectors)
