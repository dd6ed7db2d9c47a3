"""Writing a file so that a crash leaves either the old one or the new one."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from lookalike.base.permissions import Permissions, readers_of
from lookalike.base.sources import readers_of_result
from lookalike.base.types import FilePath

DRAFTS = f".{'[0-9a-f]' * 16}.part"
"""The pattern of the names of drafts, which a kill leaves behind."""


def draft_beside(path: Path) -> Path:
    return path.parent / f".{secrets.token_hex(8)}.part"


@contextmanager
def replacing(path: Path, sources: Iterable[FilePath] = ()) -> Iterator[BinaryIO]:
    """Open a hidden file beside `path`, which takes its place once the block ends without error.

    It keeps the permissions of the file that it replaces. It is closed to whoever may not read all of
    `sources`, the files and folders that its contents come from.
    """
    readers = readers_of(sources, path)
    usual = readers.everyone and not path.is_file()
    with _drafting(path, None if usual else lambda: _kept_or_usual(path).limited_to(readers)) as file:
        yield file


@contextmanager
def replacing_result(path: Path) -> Iterator[BinaryIO]:
    """Like `replacing`, and also as closed as all that the command has read by the end of the block."""
    with _drafting(path, lambda: _kept_or_usual(path).limited_to(readers_of_result(path))) as file:
        yield file


def copy_file(source: Path, target: Path) -> None:
    """Copy a file with its times and permissions, replacing `target`.

    The copy is never more open to other users than its source, even if a folder is what closes the source.
    """
    with source.open("rb") as original:
        status = os.fstat(original.fileno())
        permissions = replace(Permissions.of(source), owner=None).limited_to(readers_of([source], target))
        with _drafting(target, lambda: permissions) as file:
            shutil.copyfileobj(original, file)
            file.flush()
            with suppress(OSError):  # Some file systems keep no times.
                os.utime(file.name, ns=(status.st_atime_ns, status.st_mtime_ns))


def sync_folder(folder: Path) -> None:
    """Make a rename in the folder outlast a power cut. Windows cannot do this."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _kept_or_usual(path: Path) -> Permissions:
    with suppress(FileNotFoundError):
        if path.is_file():
            return Permissions.of(path)
    return Permissions.usual()


@contextmanager
def _drafting(path: Path, permissions: Callable[[], Permissions] | None) -> Iterator[BinaryIO]:
    draft = draft_beside(path)
    # It starts closed, since whoever opened it while it was empty could read all that is written later.
    mode = 0o600 if permissions else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            if permissions:
                permissions().give_to(file.fileno())
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)
