"""What searches return. Distances ascend, and no id is padding.

Ties go to the smaller id or, among strings, to the one added first. Strings come in arrays of dtype object.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lookalike.base.types import Array, Ints


@dataclass(slots=True, eq=False)
class Neighbors:
    """The k nearest items of each query. One query gives one row."""

    ids: Array  # queries × min(k, eligible items)
    distances: Array  # The same shape.
    compared: Ints  # For each query, how many items the search looked at.

    def __len__(self) -> int:
        return len(self.ids)


def nearest_among(ids: list[Ints], distances: list[Array], k: int) -> tuple[Ints, Array]:
    """The k nearest of several searches for the same queries, by distance and then by id."""
    all_ids, all_distances = np.hstack(ids), np.hstack(distances)
    order = np.lexsort((all_ids, all_distances))[:, :k]
    return np.take_along_axis(all_ids, order, 1), np.take_along_axis(all_distances, order, 1)


@dataclass(slots=True, eq=False)
class RaggedNeighbors:
    """The items within a radius of each query: `ids[i]` and `distances[i]` are arrays for query i."""

    flat_ids: Array
    flat_distances: Array
    offsets: Ints  # Query i owns flat_ids[offsets[i]:offsets[i + 1]].
    compared: Ints

    @classmethod
    def gather(cls, owners: Ints, ids: Ints, distances: Array, order: Ints, compared: Ints) -> Self:
        """From finds in any order, the query that owns each, and the positions of those to keep, in order."""
        offsets = np.searchsorted(owners[order], np.arange(len(compared) + 1))
        return cls(ids[order], distances[order], offsets, compared)

    @classmethod
    def merge(cls, pieces: list[Self], queries: int) -> Self:
        """The finds of several searches for the same queries, by distance and then by id."""
        none = np.empty(0, np.int64)
        columns = [(none, none, np.empty(0)), *((p.owners, p.flat_ids, p.flat_distances) for p in pieces)]
        owners, ids, distances = (np.concatenate(column) for column in zip(*columns, strict=True))
        compared = sum((piece.compared for piece in pieces), np.zeros(queries, np.int64))
        return cls.gather(owners, ids, distances, np.lexsort((ids, distances, owners)), compared)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def counts(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Ints:
        """The query of each item in `flat_ids`."""
        return np.repeat(np.arange(len(self)), self.counts)

    @property
    def ids(self) -> "Ragged":
        return Ragged(self.flat_ids, self.offsets)

    @property
    def distances(self) -> "Ragged":
        return Ragged(self.flat_distances, self.offsets)


@dataclass(slots=True, eq=False, repr=False)
class Ragged:
    """A sequence of arrays of varying length, held end to end."""

    values: Array
    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int | slice) -> Any:
        """One array, or for a slice a list of them."""
        at = range(len(self))[index]
        if isinstance(at, range):
            return [self[each] for each in at]
        return self.values[self.offsets[at] : self.offsets[at + 1]]

    def __iter__(self) -> Iterator[Array]:
        return (self[at] for at in range(len(self)))

    def __repr__(self) -> str:
        return f"Ragged({len(self)} arrays, {len(self.values)} values)"
