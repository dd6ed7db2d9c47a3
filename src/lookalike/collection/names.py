"""Working out which image a table's cell names."""

import os
import posixpath
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path

from lookalike.collection.store import Database
from lookalike.files.folders import has_image_suffix
from lookalike.files.key_columns import HINT, STEM, WHOLE

Rule = Callable[[str], list[int]]


class _Spellings:
    """Finds images by name: exactly, or failing that in any letter case, or without the suffix."""

    def __init__(self, names: Iterable[tuple[int, str]]) -> None:
        self._exact: dict[str, list[int]] = {}
        self._loose: dict[str, list[int]] = {}
        for image, name in names:
            self._exact.setdefault(name, []).append(image)
            for spelling in (name, name.rpartition(".")[0]):
                self._loose.setdefault(_loosely(spelling), []).append(image)

    def find(self, name: str) -> list[int]:
        return self._exact.get(name) or self._loose.get(_loosely(name), [])


def _loosely(name: str) -> str:
    """A table's cells come with plain spaces, where a screenshot's name may hold a non-breaking one."""
    return name.casefold().replace("\xa0", " ").replace("\u202f", " ")


class Names:
    """The ways in which a cell can name an image."""

    def __init__(self, database: Database, folder: Path, table_folder: Path) -> None:
        self._folder, self._table_folder = folder, table_folder
        self._inside = cache(self._place_in_folder)
        self.present: dict[int, str] = {}
        self.labelled: set[int] = set()
        self.labelled_by: dict[str, set[int]] = {}
        for image, path, present, key in database.execute("SELECT id, path, present, table_key FROM images"):
            if present:
                self.present[image] = unicodedata.normalize("NFC", path)
            if key is not None:
                self.labelled.add(image)
                self.labelled_by.setdefault(key, set()).add(image)
        self._paths = _Spellings(self.present.items())

    @cached_property
    def _file_names(self) -> _Spellings:
        return _Spellings((image, posixpath.basename(path)) for image, path in self.present.items())

    def recognize(self, cell: str) -> int:
        """A whole name is surer than a bare stem, which may be any number; a suffix alone is only a hint."""
        found = cell in self.labelled_by or self._from_folder(cell) or self._from_table(cell)
        if found or self._file_names.find(cell):
            return WHOLE if has_image_suffix(cell) or "/" in cell.replace("\\", "/") else STEM
        return HINT if has_image_suffix(cell) else 0

    def best_rule(self, cells: list[str]) -> Rule:
        """One reading for the whole table, so that a row whose file is gone cannot land on a namesake."""
        rules: list[Rule] = [self._from_table, self._from_folder, self._file_names.find]
        hits = [sum(len(rule(cell)) == 1 for cell in cells) for rule in rules]
        best = rules[hits.index(max(hits))] if any(hits) else self._file_names.find

        def lookup(cell: str) -> list[int]:
            if "/" not in cell.replace("\\", "/"):
                return best(cell)
            return best(cell) or self._from_folder(cell) or self._from_table(cell)

        return lookup

    def _from_folder(self, cell: str) -> list[int]:
        return self._relative_to(self._folder, cell)

    def _from_table(self, cell: str) -> list[int]:
        return self._relative_to(self._table_folder, cell)

    def _relative_to(self, base: Path, cell: str) -> list[int]:
        parent, name = posixpath.split(cell.replace("\\", "/"))
        prefix = self._inside(base, parent)
        return [] if prefix is None else self._paths.find(prefix + name)

    def _place_in_folder(self, base: Path, parent: str) -> str | None:
        place = Path(os.path.normpath(base / parent))
        if not place.is_relative_to(self._folder) and "\0" not in parent and not parent.startswith("//"):
            place = Path(os.path.realpath(place))  # It may reach the folder through a link.
        if not place.is_relative_to(self._folder):
            return None
        return unicodedata.normalize(
            "NFC", "".join(f"{part}/" for part in place.parts[len(self._folder.parts) :])
        )
