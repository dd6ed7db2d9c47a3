"""Moving copies out of a collection, and back.

The record of a run is on disk before the first file moves, and a file gets its new name before it loses its
old one. So whenever a run is killed, each file is whole in one place or in both, and the record finds it.
"""

import json
import os
import secrets
import shutil
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import count
from pathlib import Path, PurePosixPath

from lookalike.base.atomic import replacing
from lookalike.base.errors import InputError
from lookalike.base.progress import task
from lookalike.collection.duplicates.reach import Reach
from lookalike.collection.duplicates.results import KINDS, Copy, Duplicates, Group, MoveReport
from lookalike.collection.store import Database
from lookalike.collection.verdicts import digest_of
from lookalike.files.folders import stamp_of

RECORD_FORMAT = 1
_RECORDS = "lookalike-moves-*Z.json"
_OWN_RECORDS = "move_records"  # The setting that lists their paths


def check_move(destination: Path, kinds: Collection[str], folders: Collection[Path]) -> None:
    """Refuse kinds that are not copies, and a destination in which the next sync would find them again."""
    if unknown := sorted(set(kinds) - set(KINDS[:-1])):
        raise InputError(f"the kinds that can be moved are {', '.join(KINDS[:-1])}, not {unknown[0]!r}")
    if destination.exists() and not destination.is_dir():
        raise InputError(f"cannot move copies to {destination}: it is not a folder")
    for folder in (destination, *destination.parents):
        if folder in folders:
            raise InputError(
                f"{destination} lies inside {folder}, where the copies would become a class of their own; "
                f"choose a folder outside it, or a hidden one such as {folder / '.copies'}"
            )
        if folder.name.startswith("."):
            return


def move(database: Database, found: Duplicates, destination: Path, kinds: Collection[str]) -> MoveReport:
    """Move the copies of these kinds. The caller holds the writer's lock."""
    folder = found.folder
    reach = Reach(folder, found.keep_folder)
    check_move(destination, kinds, reach.folders)
    left, plan = {}, []
    taken: set[str] = set()
    for group in found.groups:
        for copy in (copy for copy in group.copies if copy.kind in kinds):
            if reason := _reason_to_stay(group, copy, reach):
                left[copy.path] = reason
            else:
                taken.add(name := _free_name(destination, copy.path, taken))
                plan.append((group, copy, name))
    if not plan:
        return MoveReport(left=left)
    for place in {(destination / name).parent for _, _, name in plan}:  # Sub-folders may lead back in.
        check_move(place.resolve(), kinds, reach.folders)

    destination.mkdir(parents=True, exist_ok=True)
    record = destination / _RECORDS.replace("*", f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}")
    database.set(_OWN_RECORDS, [*(database.setting(_OWN_RECORDS) or []), str(record)])
    entries = [
        {"path": copy.path, "to": name, "sha256": copy.sha256, "keep": group.keep}
        for group, copy, name in plan
    ]
    with replacing(record) as file:
        file.write(
            json.dumps({"format": RECORD_FORMAT, "folder": str(folder), "moves": entries}, indent=1).encode()
        )

    digest = cache(lambda path, stamp: digest_of(path).hex())  # One keeper may have thousands of copies.
    moved = {}
    with task("Moving", len(plan)) as advance:
        for group, copy, name in plan:
            source, keeper = folder / copy.path, found.keep_folder / group.keep
            try:
                if keeper.is_symlink() or digest(keeper, stamp_of(keeper.stat())) != group.sha256:
                    left[copy.path] = "its keeper has changed since they were compared"
                elif digest_of(source).hex() != copy.sha256:
                    left[copy.path] = "it has changed since it was compared"
                else:
                    _relocate(source, destination / name)
                    moved[copy.path] = destination / name
            except OSError as error:
                left[copy.path] = f"{error.strerror}: {error.filename or source}"
            advance(1)
    if not moved:
        record.unlink()  # Or the next undo would spend itself on this run.
    return MoveReport(moved, left, record if moved else None)


def undo(database: Database, folder: Path, destination: Path | None) -> MoveReport:
    """Bring back the files of the latest run that has not been undone."""
    own = [Path(path) for path in database.setting(_OWN_RECORDS) or []]
    records = destination.glob(_RECORDS) if destination else filter(Path.exists, own)
    for record in sorted(records, key=lambda file: file.name, reverse=True):
        owner, entries = _read(record)
        # A folder that was renamed keeps its store, and so its records.
        if owner == folder or (record in own and not owner.exists()):
            break
    else:
        remedy = (
            f"in {destination}"
            if destination
            else "in its store; name the folder they went to with --move-to"
        )
        raise InputError(f"there is no record of copies moved from {folder} {remedy}")
    moved, left, waiting = {}, {}, False
    with task("Moving back", len(entries)) as advance:
        for path, name, sha256 in entries:
            source, target = record.parent / name, folder / path
            try:
                if not os.path.lexists(source):
                    if not os.path.lexists(target):
                        left[path] = f"it is no longer at {source}"
                elif not source.is_symlink() and digest_of(source).hex() != sha256:
                    if not os.path.lexists(target):
                        left[path] = f"{source} is no longer the file that was moved there"
                elif not os.path.lexists(target):
                    _relocate(source, target)
                    moved[path] = source
                elif digest_of(target).hex() == sha256:
                    left[path] = f"it is in place already, and also at {source}"
                else:
                    left[path], waiting = f"another file has taken its place; it stays at {source}", True
            except OSError as error:
                left[path], waiting = f"{error.strerror}: {error.filename or source}", True
            advance(1)
    return MoveReport(moved, left, record if waiting else record.rename(record.with_suffix(".undone.json")))


def _reason_to_stay(group: Group, copy: Copy, reach: Reach) -> str | None:
    if group.label_conflicts:
        return f"the group disagrees on {', '.join(map(repr, group.label_conflicts))}"
    if copy.companions:
        return f"{', '.join(copy.companions)} would be left behind"
    return reach.obstacle(copy.path, group.keep)


def _free_name(destination: Path, path: str, taken: set[str]) -> str:
    wanted = PurePosixPath(path)
    names = (str(wanted.with_stem(f"{wanted.stem}-{number}")) if number > 1 else path for number in count(1))
    return next(name for name in names if name not in taken and not os.path.lexists(destination / name))


def _relocate(source: Path, target: Path) -> None:
    """Give a file another name, on any file system, without ever replacing one."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target.symlink_to(source.readlink())
    else:
        try:
            os.link(source, target)
        except FileExistsError:
            raise
        except OSError:  # Another file system, or one without hard links
            _copy(source, target)
    try:
        source.unlink()
    except OSError:
        if os.path.lexists(source):
            target.unlink()  # It could not leave, so it has not moved.
        raise


def _copy(source: Path, target: Path) -> None:
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        with replacing(draft) as file, source.open("rb") as original:
            shutil.copyfileobj(original, file)
        with suppress(OSError):  # Some file systems keep no permissions.
            shutil.copystat(source, draft)
        if digest_of(draft) != digest_of(source):
            raise OSError(0, "It changed while it was being copied", str(source))
        if os.path.lexists(target):
            raise FileExistsError(0, "File exists", str(target))
        draft.rename(target)
    finally:
        draft.unlink(missing_ok=True)


def _read(record: Path) -> tuple[Path, list[tuple[str, str, str]]]:
    try:
        contents = json.loads(record.read_bytes())
        if contents["format"] > RECORD_FORMAT:
            raise ValueError(f"it has format {contents['format']}; upgrade Lookalike")
        entries = [(entry["path"], entry["to"], entry["sha256"]) for entry in contents["moves"]]
        for name in (Path(name) for entry in entries for name in entry[:2]):
            if name.anchor or ".." in name.parts:
                raise ValueError(f"{name} leads out of its folder")
        return Path(contents["folder"]), entries
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"cannot use the record {record}: {error}") from error
