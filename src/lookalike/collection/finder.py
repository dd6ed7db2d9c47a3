"""From a feature's stored vectors to matches.

This is the one place where vectors and queries enter a search index. Identical files share one vector, which
becomes a match for each of them.
"""

import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lookalike.base.errors import InputError, LookalikeError
from lookalike.base.progress import task
from lookalike.base.types import Bools, Floats, Ints
from lookalike.collection import segments
from lookalike.collection.labels import Filter, labels_of
from lookalike.collection.results import Match
from lookalike.collection.store import Database, Store

if TYPE_CHECKING:
    from lookalike.search import Index

RECALL = 0.99
SAVED_FROM = 20_000
"""Fewer vectors than this are simply read from their segments on each run."""
_STALE_SHARE = 0.02
_MOST_RUNS = 64


class Finder:
    """Searches one feature of a store, following its commits. The caller keeps threads apart."""

    def __init__(self, store: Store, feature: int, metric: str) -> None:
        self._store, self._feature, self._metric = store, feature, metric
        self._index: Index | None = None
        self._revision: int | None = None
        self._unsaved = 0

    def find(self, database: Database, queries: Floats, k: int, allowed: Filter | None) -> list[list[Match]]:
        """The k nearest images of each query, all from one commit."""
        with database.transaction(write=False):
            index = self._refresh(database)
            among = self._among(database, allowed)
        if self._worth_saving():
            with suppress(LookalikeError, OSError), self._store.writing(wait=False):  # It is only a cache.
                self._save(database)
        # A first search may compile or build for a while, and an open transaction would stall the writer.
        found = index.search(queries, k=k, among=among) if len(index) else None
        with database.transaction(write=False):
            if database.setting("revision") != self._revision:
                index = self._refresh(database)
                found = (
                    index.search(queries, k=k, among=self._among(database, allowed)) if len(index) else None
                )
            if found is None:
                return [[] for _ in queries]
            return [
                _matches(database, ids, distances, k, allowed or Filter())
                for ids, distances in zip(found.ids, found.distances, strict=True)
            ]

    def make_ready(self, database: Database) -> None:
        """Leave a large collection's index saved. The caller holds the writer's lock."""
        if database.value("SELECT count(*) FROM vectors WHERE feature = ?", self._feature) >= SAVED_FROM:
            with database.transaction(write=False):
                self._refresh(database)
            if self._worth_saving():
                self._save(database)

    def _refresh(self, database: Database) -> "Index":
        if self._index is None:
            self._index = self._open(database)
        index, revision = self._index, database.setting("revision")
        if revision != self._revision:
            blocks = list(segments.searchable(self._store, database, self._feature))
            held = np.asarray(index.ids)
            wanted = np.concatenate([block.ids for block in blocks]) if blocks else held[:0]
            if len(gone := held[~np.isin(held, wanted)]):
                index.remove(gone)
            new = ~np.isin(wanted, held)
            edges = pairwise(np.cumsum([0] + [len(block.ids) for block in blocks]))
            for block, (start, stop) in zip(blocks, edges, strict=True):
                _add(index, block, new[start:stop])
            self._unsaved += len(gone) + int(new.sum())
            self._revision = revision
        return index

    def _open(self, database: Database) -> "Index":
        from lookalike.search import Index

        for revision, path in sorted(self._saved(database).items(), reverse=True):
            # A later revision than the database's means that it was put back from a backup, ids and all.
            if revision <= database.setting("revision"):
                with suppress(InputError, OSError):
                    index = Index.open(path)
                    self._revision = revision
                    return index
            with suppress(OSError):
                path.unlink()
        return Index(metric=self._metric, recall=RECALL)

    def _worth_saving(self) -> bool:
        size = 0 if self._index is None else len(self._index)
        return size >= SAVED_FROM and self._unsaved > _STALE_SHARE * size

    def _save(self, database: Database) -> None:
        assert self._index is not None
        path = self._store.indexes / f"{self._stem(database)}{self._revision}.index"
        with task("Building the search index"):
            self._index.save(path)
        self._unsaved = 0
        for old in [*self._saved(database).values(), *self._store.indexes.glob(f".{'?' * 16}.part")]:
            if old != path:
                with suppress(OSError):  # Windows keeps a file while a reader maps it.
                    old.unlink()

    def _stem(self, database: Database) -> str:
        return f"{database.setting('identity')}-{self._feature}-"

    def _saved(self, database: Database) -> dict[int, Path]:
        pattern = re.compile(self._stem(database) + r"(\d+)\.index")
        names = ((pattern.fullmatch(path.name), path) for path in self._store.indexes.glob("*.index"))
        return {int(match[1]): path for match, path in names if match}

    def _among(self, database: Database, allowed: Filter | None) -> Ints | None:
        if allowed is None:
            return None
        query = f"""SELECT vectors.id FROM images JOIN vectors USING (content)
                    WHERE feature = ? AND present AND {allowed.condition}"""
        rows = database.execute(query, (self._feature, *allowed.arguments))
        return np.unique(np.fromiter((vector for (vector,) in rows), np.int64))


def _add(index: "Index", block: segments.Block, chosen: Bools) -> None:
    """Add rows as slices of the mapped file, which are not copied, unless they are too scattered."""
    ids, positions = block.ids[chosen], block.positions[chosen]
    breaks = np.flatnonzero(np.diff(positions) != 1) + 1
    if len(breaks) > _MOST_RUNS:
        index.add(block.matrix[positions], ids=ids)
    elif len(ids):
        for start, stop in pairwise([0, *breaks, len(ids)]):
            index.add(block.matrix[positions[start] : positions[stop - 1] + 1], ids=ids[start:stop])


def _matches(database: Database, ids: Ints, distances: Floats, k: int, allowed: Filter) -> list[Match]:
    query = f"""SELECT images.id, path FROM vectors JOIN images USING (content)
                WHERE vectors.id = ? AND present AND {allowed.condition} ORDER BY images.id LIMIT ?"""
    matches: list[Match] = []
    for vector, distance in zip(ids.tolist(), distances.tolist(), strict=True):
        room = min(k - len(matches), 2**62)
        for image, path in database.execute(query, (vector, *allowed.arguments, room)).fetchall():
            matches.append(Match(path, distance, labels_of(database, image)))
    return matches
