"""Vectors on disk, in immutable `.npy` files: written, synced and renamed first, and only then committed."""

import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np

from lookalike.base.atomic import replacing
from lookalike.base.errors import LookalikeError
from lookalike.base.threads import spans
from lookalike.base.types import Floats, Ints
from lookalike.collection.store import Database, Store

# Each mapped segment holds a file descriptor, so small ones are merged once there are this many.
_MANY_SEGMENTS = 16
_FULL_BYTES = 32 * 2**20
_OWN_FILE = re.compile(r"[0-9a-f]{24}\.npy|\.[0-9a-f]{16}\.part")


@dataclass(frozen=True)
class Block:
    """A mapped segment, with the ids of the rows that are wanted and their positions in it."""

    matrix: Floats
    ids: Ints
    positions: Ints


def append(store: Store, database: Database, feature: int, contents: list[int], vectors: Floats) -> None:
    """Store one vector for each content, as a new segment, within the caller's transaction."""
    segment = _write(store, database, feature, [vectors], vectors.shape)
    database.executemany(
        "INSERT INTO vectors (content, feature, segment, position) VALUES (?, ?, ?, ?)",
        ((content, feature, segment, position) for position, content in enumerate(contents)),
    )
    database.revise()


def searchable(store: Store, database: Database, feature: int) -> Iterator[Block]:
    """The vectors of the images that are in the folder. Use it within a transaction."""
    present = "AND EXISTS (SELECT 1 FROM images WHERE images.content = vectors.content AND present)"
    for (segment,) in database.execute("SELECT id FROM segments WHERE feature = ?", (feature,)).fetchall():
        yield _block(store, database, segment, present)


def stored_vector(store: Store, database: Database, feature: int, content: int) -> Floats | None:
    """One content's vector, if it has been described. Use it within a transaction."""
    query = "SELECT segment, position FROM vectors WHERE content = ? AND feature = ?"
    place = database.execute(query, (content, feature)).fetchone()
    return place and np.array(_mapped(store, database, place[0])[place[1]])


def merge(store: Store, database: Database, feature: int, *, reclaim: bool = False) -> None:
    """Join small segments if there are many. With `reclaim`, also rewrite those that hold deleted rows."""
    query = "SELECT id, bytes FROM segments WHERE feature = ? AND "
    chosen = database.execute(query + "bytes < ? ORDER BY id", (feature, _FULL_BYTES)).fetchall()
    if reclaim:
        holed = "rows > (SELECT count(*) FROM vectors WHERE segment = segments.id) ORDER BY id"
        chosen = database.execute(query + holed, (feature,)).fetchall()
    elif len(chosen) < _MANY_SEGMENTS:
        return
    group, size = [], 0
    for segment, length in chosen:
        group.append(segment)
        size += length
        if size >= _FULL_BYTES or segment == chosen[-1][0]:
            _rewrite(store, database, feature, group)
            group, size = [], 0
    remove_orphans(store, database)


def remove_orphans(store: Store, database: Database) -> None:
    """Delete what a merge or a crash left behind. Only the writer may call this."""
    used = {file for (file,) in database.execute("SELECT file FROM segments")}
    for path in store.segments.iterdir():
        if path.name not in used and _OWN_FILE.fullmatch(path.name):
            with suppress(PermissionError):  # Windows keeps a file while a reader maps it.
                path.unlink()


def _rewrite(store: Store, database: Database, feature: int, group: list[int]) -> None:
    listed = ",".join(map(str, group))
    dimensions = database.value("SELECT dimensions FROM features WHERE id = ?", feature)
    rows = database.value(f"SELECT count(*) FROM vectors WHERE segment IN ({listed})")
    moved: list[int] = []

    def pieces() -> Iterator[Floats]:
        for segment in group:
            block = _block(store, database, segment)
            moved.extend(block.ids.tolist())
            for start, stop in spans(len(block.ids), 256):
                yield block.matrix[block.positions[start:stop]]

    with database.transaction():
        if rows:
            merged = _write(store, database, feature, pieces(), (rows, dimensions))
            database.executemany(
                "UPDATE vectors SET segment = ?, position = ? WHERE id = ?",
                ((merged, position, vector) for position, vector in enumerate(moved)),
            )
        database.execute(f"DELETE FROM segments WHERE id IN ({listed})")


def _write(
    store: Store, database: Database, feature: int, pieces: Iterable[Floats], shape: tuple[int, ...]
) -> int:
    path = store.segments / f"{secrets.token_hex(12)}.npy"
    with replacing(path) as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for piece in pieces:
            file.write(np.ascontiguousarray(piece, "<f4").data)
    query = "INSERT INTO segments (feature, file, rows, bytes) VALUES (?, ?, ?, ?) RETURNING id"
    return int(database.value(query, feature, path.name, shape[0], path.stat().st_size))


def _mapped(store: Store, database: Database, segment: int) -> Floats:
    path = store.segments / database.value("SELECT file FROM segments WHERE id = ?", segment)
    try:
        matrix: Floats = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise LookalikeError(
            f"cannot read the vectors in {path} ({error}); `lookalike index` computes lost vectors again"
        ) from error
    return matrix


def _block(store: Store, database: Database, segment: int, condition: str = "") -> Block:
    query = f"SELECT id, position FROM vectors WHERE segment = ? {condition} ORDER BY position"
    pairs = np.fromiter(chain.from_iterable(database.execute(query, (segment,))), np.int64).reshape(-1, 2)
    return Block(_mapped(store, database, segment), pairs[:, 0], pairs[:, 1])


def forget_lost(store: Store, database: Database) -> None:
    """Forget segments whose files are gone or cut short, so that their images are described again."""
    for segment, name, size in database.execute("SELECT id, file, bytes FROM segments").fetchall():
        path = store.segments / name
        if not path.exists() or path.stat().st_size != size:
            with database.transaction():
                database.execute("DELETE FROM vectors WHERE segment = ?", (segment,))
                database.execute("DELETE FROM segments WHERE id = ?", (segment,))
                database.revise()
