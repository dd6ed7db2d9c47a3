"""Checking a store's database, and making a sound one from what a damaged one still holds."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from lookalike.collection.store import Database, Store, StoreDamaged, is_damage

_NEEDED = "settings", "contents", "images", "labels", "verdicts", "queries", "feedback", "features"
_DERIVED = ("files",), ("segments", "vectors"), ("sketches", "searched", "comparisons"), ("sqlite_sequence",)
KEPT_AS = "collection.damaged.sqlite"


def fault_in(database: Database, table: str | None = None) -> str | None:
    """The first thing that SQLite finds wrong with the database, or with one table and its indexes."""
    try:
        verdict = database.value(f"PRAGMA integrity_check({table or 1})")
        if verdict == "ok" and (
            row := database.value(f"PRAGMA foreign_key_check{f'({table})' if table else ''}")
        ):
            verdict = f"a row of {row} refers to one that is gone"
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        if not is_damage(error):
            raise
        verdict = str(error)
    return None if verdict == "ok" else " ".join(verdict.split())[:200]


def salvage(store: Store, damaged: Database) -> None:
    """Rebuild the database in place, leaving out derived tables that are unsound. The caller is the writer.

    If the user's work cannot all be read, nothing changes.
    """
    damaged.execute("PRAGMA locking_mode = EXCLUSIVE")  # Labels are entered without the writer's lock.
    damaged.executescript("BEGIN EXCLUSIVE; COMMIT")
    with TemporaryDirectory(dir=store.place) as place, Store(Path(place)).connect() as fresh:
        fresh.execute("PRAGMA foreign_keys = OFF")
        sound = [tables for tables in _DERIVED if not any(fault_in(damaged, table) for table in tables)]
        with fresh.transaction():
            for table in (*_NEEDED, *(table for tables in sound for table in tables)):
                _copy(damaged, fresh, table)
            fresh.revise()
        if fault := fault_in(fresh):
            raise StoreDamaged(fault)
        for index in store.indexes.glob("*.index"):  # They hold ids, which may now be given out again.
            index.unlink(missing_ok=True)
        shutil.copyfile(store.database, store.place / KEPT_AS)
        fresh.backup(damaged)


def _copy(damaged: Database, fresh: Database, table: str) -> None:
    # Asking for the table's own order keeps SQLite from reading an index, which may be the damaged part.
    keys = [
        name
        for (name,) in fresh.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", (table,))
    ]
    try:
        with closing(
            damaged.execute(f"SELECT * FROM {table} NOT INDEXED ORDER BY {', '.join(keys) or 1}")
        ) as rows:
            fresh.execute(f"DELETE FROM {table}")
            fresh.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows)
    except sqlite3.DatabaseError as error:
        if is_damage(error):
            raise StoreDamaged(f"the table {table} cannot be read: {error}") from None
        raise
