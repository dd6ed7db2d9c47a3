"""Verifying every file of a store, and dropping the damaged ones that can be made again."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace

from lookalike.base.errors import InputError, LookalikeError
from lookalike.base.progress import task
from lookalike.collection import learned, segments
from lookalike.collection.salvage import KEPT_AS, fault_in, salvage
from lookalike.collection.store import Database, Store, StoreDamaged
from lookalike.copies import Sketch
from lookalike.files import saved

_RESTORE = "restore the store from a backup; to start afresh without its labels and verdicts, move it away"


@dataclass(frozen=True)
class Problem:
    """A damaged part of a store. `remedy` is what is left for the user to do, or None if it was rebuilt."""

    part: str
    fault: str
    remedy: str | None = None


def check(store: Store, rebuild: Callable[[list[learned.Lesson]], None] | None) -> list[Problem]:
    """Without `rebuild`, change nothing. It must sync, and learn again the lessons of a lost model."""
    with store.writing() if rebuild else nullcontext(), task("Checking the store"):
        problems, lessons = _verify(store, repair=rebuild is not None)
    remedy = None if rebuild else "run `lookalike info --check` without --no-sync to rebuild it"
    if rebuild and problems and problems[0].remedy != _RESTORE:
        try:
            rebuild(lessons)
        except LookalikeError as error:
            remedy = f"it was dropped, but not made again: {error}"
    return [replace(problem, remedy=problem.remedy or remedy) for problem in problems]


def _verify(store: Store, *, repair: bool) -> tuple[list[Problem], list[learned.Lesson]]:
    problems, name = [], store.database.name
    try:
        with store.connect() as database:
            if fault := fault_in(database):
                if not repair:
                    return [Problem(name, fault)], []
                salvage(store, database)
                problems.append(Problem(name, f"{fault}; a copy is kept as {KEPT_AS}"))
    except StoreDamaged as error:
        return [Problem(name, str(error.__cause__ or error), _RESTORE)], []
    with store.connect() as database:
        lessons = learned.lessons(database)
        for part in (_vectors, _comparisons, _saved_files):
            problems += part(store, database, repair)
        return problems, [] if database.setting("learned") else lessons


def _vectors(store: Store, database: Database, repair: bool) -> Iterator[Problem]:
    with database.transaction(write=False):
        faults = segments.faults(store, database, thorough=True)
    for file, fault in faults.items():
        query = """SELECT name FROM segments JOIN features ON features.id = feature
                   WHERE file = ? AND json_extract(settings, '$.kind') = 'given'"""
        given = database.value(query, file)
        yield Problem(
            f"segments/{file}", fault, given and f"give {given} to `lookalike index --vectors` again"
        )
    if repair:
        segments.forget(store, database, faults)


def _comparisons(store: Store, database: Database, repair: bool) -> Iterator[Problem]:
    try:
        for (data,) in database.execute("SELECT data FROM sketches"):
            if Sketch.from_bytes(data).to_bytes() != data:
                raise ValueError
        if database.value("SELECT 1 FROM comparisons WHERE kind NOT NULL AND NOT json_valid(edits)"):
            raise ValueError
    except (ValueError, TypeError):
        yield Problem("the sketches and comparisons of dupes", "some cannot be read")
        if repair:
            database.executescript("DELETE FROM searched; DELETE FROM sketches; DELETE FROM comparisons")


def _saved_files(store: Store, database: Database, repair: bool) -> Iterator[Problem]:
    current, *earlier = (
        learned.file_of(store, record["model"]) if record else None for record in learned.records(database)
    )
    caches = [*store.indexes.glob("*.index"), *store.models.glob("predictor-*.model")]
    for path in filter(None, (*caches, *earlier, current)):
        try:
            saved.read(path)
        except InputError as error:
            if path in caches and not path.exists():  # Another process has replaced it.
                continue
            fault = str(error).replace(str(path), "it").partition(": restore")[0]
            forgotten = path == current and not learned.lessons(database)
            yield Problem(
                f"{path.parent.name}/{path.name}", fault, "run `lookalike learn` again" if forgotten else None
            )
            if repair:
                learned.discard(store, database, path.stem)
                path.unlink(missing_ok=True)
