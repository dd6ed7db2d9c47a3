"""Re-ranking: a cheap index proposes a shortlist, and a costly distance orders it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookalike.base.errors import InputError, whole_number
from lookalike.base.types import Array, Doubles, Ints
from lookalike.files.vectors import as_matrix
from lookalike.search.base_index import BaseIndex
from lookalike.search.flat import measure_pairs
from lookalike.search.ids import are_strings
from lookalike.search.metrics import Metric
from lookalike.search.parts import Among
from lookalike.search.results import Neighbors

# From one query and an array of ids to their distances.
Distance = Callable[[Any, Ints], ArrayLike]


@dataclass
class Reranked:
    """Search `index` for `shortlist` items, and return those that are nearest by `distance`.

    `encode` turns a batch of queries into what the index holds, such as binary codes. `distance` gets each
    query as it was given, so queries can be anything: vectors, images, contours.
    """

    index: BaseIndex
    distance: Distance
    shortlist: int = 100
    encode: Callable[[Any], Any] | None = None

    def search(self, queries: Sequence[Any] | Array, k: int = 10, *, among: Among = None) -> Neighbors:
        """The k nearest of each query's shortlist. `among` limits that to some ids."""
        if isinstance(queries, np.ndarray) and queries.ndim == 1 and queries.dtype != object:
            queries = queries[None]
        length = max(whole_number("k", k), whole_number("shortlist", self.shortlist))
        proposed = self.index.search(self.encode(queries) if self.encode else queries, length, among=among)
        distances = np.empty(proposed.ids.shape)
        for row, (query, ids) in enumerate(zip(queries, proposed.ids, strict=True)):
            if len(ids):
                distances[row] = self.distance(query, ids)
        order = np.lexsort((self.index._tie_order(proposed.ids), distances))[:, :k]
        ids, distances = np.take_along_axis(proposed.ids, order, 1), np.take_along_axis(distances, order, 1)
        return Neighbors(ids, distances, proposed.compared)

    def tune(self, queries: Sequence[Any] | Array, true_ids: ArrayLike, recall: float = 0.95) -> float:
        """Set the shortest shortlist that reaches `recall` on these queries. Returns the recall reached."""
        rows = np.atleast_2d(np.asarray(true_ids, object))
        strings = rows.size and isinstance(rows.flat[0], str)
        truth = rows if strings else as_matrix(true_ids, "true_ids")
        if not 0 < recall <= 1 or not truth.size or len(truth) != len(queries):
            raise InputError(
                "tuning needs a recall above 0 and at most 1, and a row of true_ids for each query"
            )
        encoded = self.encode(queries) if self.encode else queries
        length, needed = truth.shape[1], int(np.ceil(recall * truth.size))
        while True:
            length *= 4
            proposed = self.index.search(encoded, length).ids
            hits = np.sum(
                [np.isin(ids, true) for ids, true in zip(proposed, truth, strict=True)], axis=0
            ).cumsum()
            if not len(hits):
                raise InputError("the index is empty: add to it before tuning")
            if hits[-1] >= needed or len(hits) < length:
                self.shortlist = min(int(np.searchsorted(hits, needed)) + 1, len(hits))
                return float(hits[self.shortlist - 1] / truth.size)


def vector_distance(vectors: ArrayLike, metric: str = "l2", *, matrix: ArrayLike | None = None) -> Distance:
    """The exact distance to `vectors[id]`, for `Reranked`. It reads only the shortlisted rows."""
    measure, stored = Metric.named(metric, matrix), as_matrix(vectors, "vectors")

    def to_ids(query: ArrayLike, ids: Ints) -> Doubles:
        if are_strings(ids) or ids.min() < 0 or ids.max() >= len(stored):
            raise InputError(f"ids must be row numbers of the {len(stored)} vectors, counted from 0")
        rows, single = (
            measure.queries(stored[ids], "the shortlist"),
            measure.queries(as_matrix(query, "the query")),
        )
        if single.shape != (1, rows.shape[1]):
            raise InputError(f"each query must be one vector of {stored.shape[1]} dimensions")
        distances = np.empty(len(ids))
        measure_pairs(measure.kind, single.astype(rows.dtype), rows, distances)
        return measure.reported(distances)

    return to_ids
