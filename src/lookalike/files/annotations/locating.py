"""Finding the images that annotations name.

The names were often written on another machine, so folders, slashes, letter case and the suffix may all be
off. The names in one file, or one folder of files, are all looked up in the same place, so that an image
that is gone does not lead to a namesake in another set.
"""

import os
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar, cast

from lookalike.base.errors import InputError
from lookalike.files.annotations.frames import Frame, open_frames
from lookalike.files.annotations.reading import left_out, some_of
from lookalike.files.folders import Found, find_images, has_image_suffix

IMAGE_FOLDERS = ("images", "jpegimages", "image", "imgs", "img", "photos", "pictures", "frames", "data")
_LEVELS_UP = 3

Key = TypeVar("Key")
Content = TypeVar("Content")


def folded(name: str) -> str:
    """A name as file systems that ignore letter case compare it."""
    return unicodedata.normalize("NFC", name).casefold()


def path_parts(name: str) -> list[str]:
    """The steps of a path from any system."""
    return [part for part in re.split(r"[\\/]", name.strip()) if part not in ("", ".")] or [""]


def folders_up(folder: Path) -> list[Path]:
    """A folder and the few above it in which the rest of its data set may lie."""
    return [folder, *(Path(os.path.normpath(folder / ("../" * up))) for up in range(1, _LEVELS_UP))]


class _Names:
    """Images by their file names: exactly, or else in any letter case, or else with any suffix."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths: dict[str, list[Path]] = {}
        for path in sorted(paths):
            for spelling in (folded(path.name), f"{folded(path.stem)}/"):
                self._paths.setdefault(spelling, []).append(path)

    def find(self, name: str) -> list[Path]:
        stem = posixpath.splitext(name)[0] if has_image_suffix(name) else name
        found = self._paths.get(folded(name)) or self._paths.get(f"{folded(stem)}/", [])
        return [path for path in found if name in (path.name, path.stem)] or found


class Locator:
    """Looks beside the annotations, in the usual places nearby, and then anywhere below `root`."""

    def __init__(self, root: Path, also: Sequence[Path] = (), masks: frozenset[Path] = frozenset()) -> None:
        self._root, self._also, self._masks = root, also, masks
        self._entries = cache(_entries)
        self._names = cache(lambda folder: _Names(set(self.images_in(folder)) - masks))
        self._read: dict[tuple[Any, ...], Any] = {}

    def once(self, read: Callable[..., Content], *arguments: object) -> Content:
        """`read(*arguments)`, kept for when a file that was read to recognise it is needed again."""
        if (read, arguments) not in self._read:
            self._read[read, arguments] = read(*arguments)
        return cast(Content, self._read[read, arguments])

    def images_in(self, folder: Path) -> list[Path]:
        """The images in this folder itself."""
        return [
            path for paths in self._entries(folder).values() for path in paths if has_image_suffix(path.name)
        ]

    def child(self, folder: Path, *names: str) -> Path | None:
        """What lies at this path below `folder`, in any letter case."""
        for name in names:
            found = [folder / name] if name == ".." else self._entries(folder).get(folded(name))
            if not found:
                return None
            folder = next((path for path in found if path.name == name), found[0])
        return Path(os.path.normpath(folder))

    def is_near(self, source: Path) -> Callable[[str], bool]:
        """A test of whether a name is that of an image in one of the usual places for this file."""
        folders = list(self._folders(source.parent, source.stem))
        return lambda name: any(self._below(folder, name) for folder in folders)

    def frames_in(self, source: Path, names: Iterable[str]) -> dict[str, Frame]:
        """The images that one file names. Those that are missing or unreadable are reported and left out."""
        found = self._search(source.parent, source.stem, {name: [name] for name in names})
        return _opened(found, f"{source} names")

    def frames_for(self, files: dict[Path, str]) -> dict[Path, Frame]:
        """The image of each file: its namesake, or else the one that it states."""
        return _opened(self._search_each(files), "belong to")

    def with_images(self, files: Iterable[Path]) -> list[Path]:
        """Those that have an image as their namesake."""
        return [file for file, found in self._search_each(dict.fromkeys(files, "")).items() if found]

    def without(self, masks: Iterable[Path]) -> "Locator":
        """A locator that does not take these for images."""
        return Locator(self._root, self._also, frozenset(masks))

    def _search_each(self, files: dict[Path, str]) -> dict[Path, list[Path]]:
        found: dict[Path, list[Path]] = {}
        for folder, group in groupby(sorted(files, key=lambda file: file.parent), lambda file: file.parent):
            found |= self._search(folder, "", {file: _spellings(file, files[file]) for file in group})
        return found

    def _search(self, folder: Path, stem: str, names: dict[Key, list[str]]) -> dict[Key, list[Path]]:
        """The images by the first rule that finds the most. One that finds some twice is the last resort."""
        best: dict[Key, list[Path]] = {key: [] for key in names}
        most = (False, 0)
        for rule in self._rules(folder, stem):
            found = {key: next(filter(None, map(rule, each)), []) for key, each in names.items()}
            hits = [paths for paths in found.values() if paths]
            merit = all(len(paths) == 1 for paths in hits), len({paths[0] for paths in hits})
            if hits and merit > most:
                best, most = found, merit
                if merit[0] and len(hits) == len(names):
                    break
        return best

    def _rules(self, folder: Path, stem: str) -> Iterator[Callable[[str], list[Path]]]:
        for place in dict.fromkeys(self._folders(folder, stem)):
            yield partial(self._below, place)
        yield partial(_anywhere, self._given)
        yield partial(_anywhere, self._under_root)

    def _folders(self, folder: Path, stem: str) -> Iterator[Path]:
        # The images of test.csv are in test/, and those of annotations/instances_val.json in val/.
        named = [[name] for name in (stem, stem.rpartition("_")[2], stem.partition("_")[0]) if name]
        steps = folder.absolute().parts
        places: list[Path | None] = [folder]
        for level, above in enumerate(folders_up(folder)):
            # Those of labels/val/ are in images/val/.
            mirrored = [list(steps[len(steps) - level + 1 :])] if level > 1 else [*named, []]
            places += [self.child(above, name, *tail) for tail in mirrored for name in IMAGE_FOLDERS]
            if level < 2:
                places += [*(self.child(above, *name) for name in named), above]
        yield from filter(None, places)

    def _below(self, folder: Path, name: str) -> list[Path]:
        *steps, last = path_parts(name)
        for start in range(len(steps) + 1):
            if (place := self.child(folder, *steps[start:])) and (found := self._names(place).find(last)):
                return found
        return []

    @cached_property
    def _given(self) -> _Names:
        return _Names(set(self._also) - self._masks)

    @cached_property
    def _under_root(self) -> _Names:
        found = {self._root / each.path for each in find_images(self._root) if isinstance(each, Found)}
        return _Names(found - self._masks)


def _entries(folder: Path) -> dict[str, list[Path]]:
    entries: dict[str, list[Path]] = {}
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            if not path.name.startswith("."):
                entries.setdefault(folded(path.name), []).append(path)
    return entries


def _anywhere(names: _Names, name: str) -> list[Path]:
    steps = [folded(step) for step in path_parts(name)]
    found = names.find(path_parts(name)[-1])
    for back in range(2, len(steps) + 1):
        found = [
            path for path in found if folded("".join(path.parts[-back : 1 - back])) == steps[-back]
        ] or found
    return found


def _spellings(file: Path, stated: str) -> list[str]:
    """Files get renamed together with their images, which leaves the name inside them stale."""
    agrees = folded(posixpath.splitext(path_parts(stated)[-1])[0]) == folded(file.stem)
    return [stated] if agrees else [file.stem, stated]


def _opened(found: dict[Key, list[Path]], relation: str) -> dict[Key, Frame]:
    for key, paths in found.items():
        if len(paths) > 1:
            raise InputError(
                f"the image for {key} could be any of {some_of(paths)}: "
                "put the annotations beside their own images, and give those distinct names"
            )
    missing = [key for key, paths in found.items() if not paths]
    if missing and len(missing) == len(found):
        raise InputError(
            f"cannot find the images that {relation} {some_of(missing)}: "
            "put them beside the annotations, or in a folder called images there"
        )
    left_out("as the image is missing", missing)
    frames = open_frames(paths[0] for paths in found.values() if paths)
    return {key: frames[paths[0]] for key, paths in found.items() if paths and paths[0] in frames}
