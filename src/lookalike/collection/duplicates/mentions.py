"""Plain tables and notes that name a folder's images: labels.csv, captions.txt, .picasa.ini and the like."""

import re
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from lookalike.base.errors import InputError
from lookalike.collection.duplicates.shelf import Shelf
from lookalike.files.images import IMAGE_SUFFIXES
from lookalike.files.outputs import is_ours
from lookalike.files.resolver import Resolver, first_found
from lookalike.files.text import decode_text

_TABLES = ".csv", ".tsv"
_NOTES = ".txt", ".jsonl", ".lst", ".ini", ".ion"
_MOST_BYTES = 256 * 2**20
_SUFFIX = rf"\.(?:{'|'.join(suffix[1:] for suffix in IMAGE_SUFFIXES)})\b"
_CELL = re.compile(r'[^,;|"\[\]\t\r\n]+')
_PRINTED_BY_DUPES = b"keep  ", b'{"keep"'


class Mentions:
    """Reads those that lie in an image's folder or above it, up to the tables beside the collection."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._named_in = cache(self._read_folder)

    def of(self, path: str) -> Path | None:
        """The nearest file that names an image."""
        root = self._shelf.folder
        folders = *(root / parent for parent in Path(path).parents), root.parent
        return next(filter(None, (self._named_in(folder).get(root / path) for folder in folders)), None)

    @cached_property
    def _resolver(self) -> Resolver[Path]:
        files = (file for entry in self._shelf.entries.values() for file in entry.files)
        paths = [self._shelf.folder / file.path for file in files]
        return Resolver({path: path.as_posix() for path in paths}, any_suffix=False)

    def _read_folder(self, folder: Path) -> dict[Path, Path]:
        suffixes = _TABLES if folder == self._shelf.folder.parent else _TABLES + _NOTES
        files = []
        with suppress(OSError):
            files = sorted(file for file in folder.iterdir() if file.suffix.lower() in suffixes)
        named: dict[Path, Path] = {}
        for file in files:
            if names := _names_in(file):
                nearby, anywhere = self._resolver.relative_to(folder), self._resolver.by_ending(names)
                for name in names:
                    forms = name, name.split()[-1]  # A name may hold spaces, or follow one.
                    images = first_found(nearby, forms) or first_found(anywhere, forms)
                    named.update(dict.fromkeys(images, file))
        return named


def _names_in(file: Path) -> list[str]:
    with suppress(OSError, InputError):
        if file.is_file() and file.stat().st_size <= _MOST_BYTES:
            data = file.read_bytes()
            promising = re.search(_SUFFIX.encode(), data.replace(b"\0", b""), re.IGNORECASE)
            if promising and not data.startswith(_PRINTED_BY_DUPES) and not is_ours(file):
                cells = (cell[0] for cell in _CELL.finditer(decode_text(data, file)))
                ends = ((cell, re.search(_SUFFIX, cell, re.IGNORECASE)) for cell in cells)
                return list(dict.fromkeys(cell[: end.end()].strip() for cell, end in ends if end))
    return []
