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
from lookalike.base.types import Floats, Ints
from lookalike.collection import segments
from lookalike.collection.labels import Filter, labels_of
from lookalike.collection.results import Match
from lookalike.collection.store import Database, Store

if TYPE_CHECKING:
    from lookalike.learn.space import Space
    from lookalike.search import BaseIndex

RECALL = 0.99
SAVED_FROM = 50_000  # Fewer vectors are read from their segments on each run, and searched exactly.
_STALE_SHARE = 0.02
_MOST_UNSAVED = 5000  # Every run adds these again, so they must stay few enough for a plain scan.


class Finder:
    """Searches one feature of a store, following its commits. The caller keeps threads apart."""

    def __init__(self, store: Store, feature: int, space: "Space", model: str | None) -> None:
        self._store, self._feature, self._space = store, feature, space
        self.model = model  # The name of the learned space, or None for the plain one.
        self._index: BaseIndex | None = None
        self._revision: int | None = None
        self._unsaved = 0

    def find(self, database: Database, queries: Floats, k: int, allowed: Filter | None) -> list[list[Match]]:
        """The k nearest images of each query, all from one commit."""
        rows = self._space.encode(queries)
        with database.transaction(write=False):
            index = self._refresh(database)
            among = self._among(database, allowed)
        if self._worth_saving():
            with suppress(LookalikeError, OSError), self._store.writing(wait=False):  # It is only a cache.
                self._save(database)
        # A first search may compile or build for a while, and an open transaction would stall the writer.
        found = index.search(rows, k=k, among=among)
        with database.transaction(write=False):
            if database.setting("revision") != self._revision:
                index = self._refresh(database)
                found = index.search(rows, k=k, among=self._among(database, allowed))
            return [
                _matches(database, ids, distances, k, allowed or Filter())
                for ids, distances in zip(found.ids, found.distances, strict=True)
            ]

    def _refresh(self, database: Database) -> "BaseIndex":
        if self._index is None:
            self._index = self._open(database)
        revision = database.setting("revision")
        if self._index is not None and revision == self._revision:
            return self._index
        blocks = list(segments.searchable(self._store, database, self._feature))
        wanted = np.concatenate([np.empty(0, np.int64), *(block.ids for block in blocks)])
        recall = RECALL if len(wanted) >= SAVED_FROM else 1.0
        if self._index is None or getattr(self._index, "recall", recall) != recall:
            self._index = self._space.index(recall)
        held = self._index.ids
        gone, new = held[~np.isin(held, wanted)], ~np.isin(wanted, held)
        self._index.remove(gone)
        edges = pairwise(np.cumsum([0] + [len(block.ids) for block in blocks]))
        with task("Loading vectors", int(new.sum())) as advance:
            for block, (start, stop) in zip(blocks, edges, strict=True):
                chosen = new[start:stop]
                self._index.add(
                    self._space.encode(block.matrix[block.positions[chosen]]), ids=block.ids[chosen]
                )
                advance(int(chosen.sum()))
        self._unsaved += len(gone) + int(new.sum())
        self._revision = revision
        return self._index

    def _open(self, database: Database) -> "BaseIndex | None":
        for revision, path in sorted(self._saved(database).items(), reverse=True):
            # A later revision than the database's means that it was put back from a backup, ids and all.
            if revision <= database.setting("revision"):
                with suppress(InputError, OSError):
                    index = self._space.index_type.open(path)
                    self._revision = revision
                    return index
            with suppress(OSError):
                path.unlink()
        return None

    def _worth_saving(self) -> bool:
        size = 0 if self._index is None else len(self._index)
        costly = size >= SAVED_FROM or self.model is not None
        return costly and self._unsaved > min(_STALE_SHARE * size, _MOST_UNSAVED)

    def _save(self, database: Database) -> None:
        assert self._index is not None
        path = self._store.indexes / f"{self._stem(database)}{self._revision}.index"
        self._index.save(path)
        self._unsaved = 0
        for old in [*self._saved(database).values(), *self._store.indexes.glob(f".{'?' * 16}.part")]:
            if old != path:
                with suppress(OSError):  # Windows keeps a file while a reader maps it.
                    old.unlink()

    def _stem(self, database: Database) -> str:
        return f"{database.setting('identity')}-{self._feature}-" + (f"{self.model}-" if self.model else "")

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


def _matches(database: Database, ids: Ints, distances: Floats, k: int, allowed: Filter) -> list[Match]:
    query = f"""SELECT images.id, path FROM vectors JOIN images USING (content)
                WHERE vectors.id = ? AND present AND {allowed.condition} ORDER BY images.id LIMIT ?"""
    matches: list[Match] = []
    for vector, distance in zip(ids.tolist(), distances.tolist(), strict=True):
        room = min(k - len(matches), 2**62)
        for image, path in database.execute(query, (vector, *allowed.arguments, room)).fetchall():
            matches.append(Match(path, float(distance), labels_of(database, image)))
    return matches
