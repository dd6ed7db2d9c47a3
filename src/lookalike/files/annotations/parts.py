"""Keeping a data set's training, validation and test parts apart."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from lookalike.files.annotations.locating import Locator, folded, path_parts
from lookalike.files.annotations.reading import read_lines
from lookalike.files.folders import has_image_suffix

Part = Literal["train", "val", "test"]

_PARTS: dict[str, Part] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def part_named(names: Iterable[str]) -> Part | None:
    """The last part that these names mention, as `val2017` and `obj_train_data` do."""
    words = re.findall(r"[^\W\d_]+", " ".join(names).casefold())
    return next((_PARTS[word] for word in reversed(words) if word in _PARTS), None)


class Parts:
    """Which part each annotation file below `root` is in, by the set's own lists or else by its folders."""

    def __init__(self, root: Path, locator: Locator, settings: dict[str, Any]) -> None:
        self._root = root
        self._by_folder: dict[str, set[Part]] = {}
        self._by_stem: dict[str, set[Part]] = {}
        for word, part in _PARTS.items():
            lists = [locator.child(root, *place, f"{word}.txt") for place in ((), ("ImageSets", "Main"))]
            entries = settings.get(word)
            for entry in entries if isinstance(entries, list) else [entries]:
                if isinstance(entry, str) and entry.strip():
                    steps = [step for step in path_parts(entry) if step != ".."]
                    lists.append(locator.child(root, *steps) if entry.endswith(".txt") else None)
                    folder = "/".join("labels" if step == "images" else step for step in map(folded, steps))
                    self._by_folder.setdefault(folder, set()).add(part)
            for line in (line for path in filter(None, lists) for line in read_lines(path) if line):
                name = folded(path_parts(line)[-1])
                stem = posixpath.splitext(name)[0] if has_image_suffix(name) else name
                self._by_stem.setdefault(stem, set()).add(part)

    def of(self, file: Path, *, whole_set: bool) -> set[Part]:
        """The parts that hold a file. Its own name counts only if it annotates a whole set, not one image."""
        within = file.relative_to(self._root)
        for folder in within.parents:
            if declared := self._by_folder.get(folded(folder.as_posix())):
                return declared
        if named := part_named(within.parts if whole_set else within.parts[:-1]):
            return {named}
        return set() if whole_set else self._by_stem.get(folded(file.stem), set())
