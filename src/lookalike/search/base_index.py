"""The one wrapper that gives every structure ids, additions, removals, filters and saving.

An index is a tuple of parts, replaced whole at each change, so a search needs no lock to see a snapshot.
Added rows wait in plain scans. The next search builds their structure, merging it into the part before
when it has reached a quarter of that size, so each row is rebuilt a logarithmic number of times.
"""

import math
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from lookalike.base.errors import InputError, whole_number
from lookalike.base.types import Array, Bools, Doubles, FilePath, Ints
from lookalike.files import saved
from lookalike.files.saved import Contents, array_in, require
from lookalike.kernels.arrays import aligned_zeros
from lookalike.kernels.topk import Collector
from lookalike.search.parts import Among, Collect, Part, as_ids
from lookalike.search.results import Neighbors, RaggedNeighbors, nearest_among
from lookalike.search.structure import EVERY_ROW, Rows, Structure

_GROWTH = 4
_LARGEST_MERGED_ON_ADD = 4096


class _State(NamedTuple):
    parts: tuple[Part, ...] = ()  # None of them is empty.
    next_id: int = 0
    settled: bool = True


def _collect(structure: Structure, queries: Rows, found: Collector, allowed: Bools) -> None:
    structure.collect(queries, found, allowed)


_alive: "weakref.WeakSet[BaseIndex]" = weakref.WeakSet()


def _unlock_in_child() -> None:
    """The thread that held a lock is not in a forked child, and the state that it was building is unseen."""
    for index in _alive:
        index._writing = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_child)


class BaseIndex(ABC):
    """What every index offers. All methods are safe to call from several threads."""

    saved_as: ClassVar[str]

    def __init__(self) -> None:
        self.dimensions: int | None = None
        self._state = _State()
        self._writing = threading.RLock()
        _alive.add(self)

    @abstractmethod
    def _as_matrix(self, vectors: Any, name: str) -> Rows:
        """The caller's vectors in two dimensions, not yet checked or copied."""

    @abstractmethod
    def _rows(self, matrix: Rows) -> Rows:
        """Checked rows to store, sharing no memory with the caller's."""

    @abstractmethod
    def _queries(self, matrix: Rows) -> Rows:
        """Checked queries, as the structures take them."""

    @abstractmethod
    def _scan(self, rows: Rows) -> Structure:
        """An exact structure that costs next to nothing to make."""

    @abstractmethod
    def _restore(self, kind: str, contents: Contents, count: int) -> Structure:
        """A saved structure of `count` rows, checked so that no kernel can stray outside its arrays."""

    @abstractmethod
    def _settings(self) -> Contents:
        """The constructor's arguments."""

    def _build(self, rows: Rows) -> Structure:
        """The structure that this index is about."""
        return self._scan(rows)

    def _join(self, pieces: Sequence[Rows]) -> Rows:
        shape = sum(map(len, pieces)), pieces[0].shape[1]
        return np.concatenate(pieces, out=aligned_zeros(shape, np.result_type(*{p.dtype for p in pieces})))

    def _reported(self, inner: Doubles) -> Array:
        """The structures' distances as users see them."""
        return inner

    def _inner(self, reported: float) -> float:
        return reported

    def __len__(self) -> int:
        return sum(map(len, self._state.parts))

    def __repr__(self) -> str:
        settings = [f"{k}={v!r}" for k, v in self._settings().items() if isinstance(v, str | Real)]
        return f"<{type(self).__name__}({', '.join(settings)}) of {len(self):,} items>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Through what a file would hold, since structures cache arrays that are laid out for this CPU.
        return type(self).from_contents, (self.contents(),)

    @property
    def ids(self) -> Ints:
        """The ids in the index, ascending."""
        return np.sort(np.concatenate([np.empty(0, np.int64), *(p.live_ids() for p in self._state.parts)]))

    def add(self, vectors: Any, ids: ArrayLike | None = None) -> Self:
        """Add a copy of the vectors. Ids default to the numbers after the largest ever used, from 0."""
        matrix = self._as_matrix(vectors, "vectors")
        count = matrix.shape[0]
        chosen = None if ids is None else as_ids(ids, "ids")
        if chosen is not None and len(chosen) != count:
            raise InputError(f"there are {count} vectors but {len(chosen)} ids")
        if not count:
            return self
        self._check_dimensions(matrix, "vectors")
        rows = self._rows(matrix)
        with self._writing:
            self._check_dimensions(matrix, "vectors")
            parts, next_id, _ = self._state
            if chosen is None:
                if next_id + count > 2**63:
                    raise InputError("no ids are left above the largest one used: pass ids=")
                chosen = next_id + np.arange(count)
            chosen, rows = _by_id(chosen, rows)
            self._refuse_repeats(chosen)
            parts = (*parts, Part(self._scan(rows), chosen))
            while (
                len(parts) > 1
                and not parts[-2].built
                and len(parts[-2]) <= min(len(parts[-1]), _LARGEST_MERGED_ON_ADD)
            ):
                parts = (*parts[:-2], self._merge(parts[-2:], build=False))
            self.dimensions = int(matrix.shape[1])
            self._state = _State(parts, max(next_id, int(chosen[-1]) + 1), settled=False)
        return self

    def remove(self, ids: ArrayLike) -> Self:
        """Remove items. An id that is not in the index is an error, and then nothing is removed."""
        ids = as_ids(ids, "ids")
        with self._writing:
            known, parts = np.zeros(len(ids), np.bool_), []
            for part in self._state.parts:
                here, rows = part.locate(ids)
                known |= here
                parts.append(part.without(rows))
            if not known.all():
                raise InputError(f"id {ids[~known][0]} is not in the index, so nothing was removed")
            self._state = _State(tuple(filter(len, parts)), self._state.next_id, settled=False)
        return self

    def build(self) -> Self:
        """Put everything into one structure now, instead of leaving the work to later searches."""
        with self._writing:
            parts = self._state.parts
            if len(parts) > 1 or any(part.removed or not part.built for part in parts):
                if parts[0].built:  # Searches can go on meanwhile, scanning whatever is still waiting.
                    self._state = self._state._replace(settled=True)
                self._state = _State((self._merge(parts, build=True),), self._state.next_id)
        return self

    def search(self, queries: Any, k: int = 10, *, among: Among = None) -> Neighbors:
        """The k nearest items of each query. `among` limits them to some ids, before ranking."""
        return self._search(queries, k, among, _collect)

    def within(self, queries: Any, radius: float, *, among: Among = None) -> RaggedNeighbors:
        """The items at a distance of at most `radius` from each query."""
        return self._within(queries, radius, among, _collect)

    def save(self, path: FilePath) -> None:
        """Write the index to one file. An interrupted save leaves the old file as it was."""
        saved.save(path, self.saved_as, self.contents())

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a saved index into memory, checking every byte."""
        return cls._read(path, mapped=False)

    @classmethod
    def open(cls, path: FilePath) -> Self:
        """Map a saved index, so that searches read only what they need. Changes stay in memory."""
        return cls._read(path, mapped=True)

    @classmethod
    def _from_settings(cls, settings: Contents) -> Self:
        return cls(**settings)

    @classmethod
    def _read(cls, path: FilePath, mapped: bool) -> Self:
        file = saved.read(path, mapped=mapped)
        if file.kind != cls.saved_as:
            raise InputError(f"{path} holds a saved {file.kind}, which {cls.__name__} cannot read")
        with saved.checking(path):
            return cls.from_contents(file.contents)

    def contents(self) -> Contents:
        """What a file holds of it, for a model that has an index as one of its parts."""
        with self._writing:
            parts, next_id = self._parts(), self._state.next_id
        contents = {"settings": self._settings(), "dimensions": self.dimensions, "next_id": next_id}
        return {**contents, "parts": [_part_contents(part) for part in parts]}

    @classmethod
    def from_contents(cls, contents: Contents) -> Self:
        index = cls._from_settings(contents["settings"])
        if contents["dimensions"] is not None:
            index.dimensions = whole_number("dimensions", contents["dimensions"])
        parts = tuple(index._restore_part(part) for part in contents["parts"])
        index._state = _State(parts, whole_number("next_id", contents["next_id"], 0))
        return index

    def _restore_part(self, contents: Contents) -> Part:
        ids = array_in(contents, "ids", "int64", None)
        require(self.dimensions and (ids[1:] > ids[:-1]).all(), "its ids are out of order")
        structure = self._restore(contents["kind"], contents["structure"], len(ids))
        removed = array_in(contents, "removed", "int64", None)
        part = Part(structure, ids, EVERY_ROW, built=bool(contents["built"])).without(removed)
        require(len(part), "a part is empty")
        return part

    def _check_dimensions(self, matrix: Rows, name: str) -> None:
        if self.dimensions not in (None, matrix.shape[1]) and matrix.shape[0]:
            raise InputError(f"{name} have {matrix.shape[1]} dimensions, but the index has {self.dimensions}")

    def _refuse_repeats(self, ids: Ints) -> None:
        repeats = [ids[1:][ids[1:] == ids[:-1]]]
        if ids[0] < self._state.next_id:
            repeats += [ids[part.locate(ids)[0]] for part in self._state.parts]
        for repeated in filter(len, repeats):
            raise InputError(
                f"id {repeated[0]} is repeated, so nothing was added: remove it first, or use another"
            )

    def _merge(self, parts: Sequence[Part], build: bool) -> Part:
        ids, rows = parts[0].live_ids(), parts[0].live_rows()
        if len(parts) > 1:
            ids = np.concatenate([part.live_ids() for part in parts])
            ids, rows = _by_id(ids, self._join([rows, *(part.live_rows() for part in parts[1:])]))
        return Part((self._build if build else self._scan)(rows), ids, built=build)

    def _settle(self, parts: tuple[Part, ...], build: bool = True) -> tuple[Part, ...]:
        """The parts with waiting rows merged in, and those that are mostly removed made anew."""
        groups: list[list[Part]] = []
        for part in parts:
            groups.append([part])
            while len(groups) > 1 and _GROWTH * sum(map(len, groups[-1])) >= sum(map(len, groups[-2])):
                groups[-2:] = [groups[-2] + groups[-1]]
        return tuple(
            first if not others and (first.built or not build) and first.removed <= len(first)
            else self._merge([first, *others], build)
            for first, *others in groups
        )  # fmt: skip

    def _parts(self, among: Among = None) -> tuple[Part, ...]:
        """A snapshot to search."""
        state = self._state
        if not state.settled:
            with self._writing:
                if not (state := self._state).settled:
                    state = self._state = _State(self._settle(state.parts), state.next_id)
        return state.parts if among is None else tuple(filter(len, (p.among(among) for p in state.parts)))

    def _prepared(self, queries: Any, among: Among) -> tuple[Rows, tuple[Part, ...]]:
        matrix = self._as_matrix(queries, "queries")
        parts = self._parts(among)
        self._check_dimensions(matrix, "queries")
        return (self._queries(matrix) if matrix.shape[0] else matrix), parts

    def _search(self, queries: Any, k: int, among: Among, collect: Collect) -> Neighbors:
        k = whole_number("k", k)
        queries, parts = self._prepared(queries, among)
        count = queries.shape[0]
        if not parts or not count:
            shape = count, min(k, sum(map(len, parts)))
            return Neighbors(
                np.empty(shape, np.int64), self._reported(np.empty(shape)), np.zeros(count, np.int64)
            )
        ids, distances, compared = parts[0].nearest(queries, k, collect)
        for part in parts[1:]:
            more_ids, more_distances, more_compared = part.nearest(queries, k, collect)
            ids, distances = nearest_among([ids, more_ids], [distances, more_distances], k)
            compared += more_compared
        return Neighbors(ids, self._reported(distances), compared)

    def _within(self, queries: Any, radius: float, among: Among, collect: Collect) -> RaggedNeighbors:
        if not isinstance(radius, (int, float, Real)) or math.isnan(radius):
            raise InputError(f"radius must be a number, not {radius!r}")
        queries, parts = self._prepared(queries, among)
        count, inner = queries.shape[0], self._inner(float(radius))
        converted = inner != radius
        if converted:  # That rounds, so search a little wider and let the reported distance decide.
            inner *= 1 + math.copysign(1e-12, inner)
        pieces = [part.within(queries, inner, collect) for part in parts if count]
        near = pieces[0] if len(pieces) == 1 else _merged(pieces, count)
        near.flat_distances = self._reported(near.flat_distances)
        if converted and not (inside := near.flat_distances <= float(radius)).all():
            kept = np.flatnonzero(inside)
            return RaggedNeighbors.gather(
                near.owners, near.flat_ids, near.flat_distances, kept, near.compared
            )
        return near


def _merged(pieces: list[RaggedNeighbors], queries: int) -> RaggedNeighbors:
    none = np.empty(0, np.int64)
    columns = [(none, none, np.empty(0)), *((p.owners, p.flat_ids, p.flat_distances) for p in pieces)]
    owners, ids, distances = (np.concatenate(column) for column in zip(*columns, strict=True))
    compared = sum((piece.compared for piece in pieces), np.zeros(queries, np.int64))
    return RaggedNeighbors.gather(owners, ids, distances, np.lexsort((ids, distances, owners)), compared)


def _by_id(ids: Ints, rows: Rows) -> tuple[Ints, Rows]:
    if (ids[1:] > ids[:-1]).all():
        return ids, rows
    order = np.argsort(ids, kind="stable")
    return ids[order], rows[order]


def _part_contents(part: Part) -> Contents:
    structure = part.structure
    removed = np.flatnonzero(~part.alive)
    return {
        "kind": structure.kind,
        "structure": structure.contents(),
        "ids": part.ids,
        "removed": removed,
        "built": part.built,
    }
