"""Where on disk to look for the images that annotations name. `files.resolver` then matches the names."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from lookalike.files.folders import Found, find_images, has_image_suffix
from lookalike.files.resolver import (
    Resolver,
    Rule,
    absolute,
    best_rule,
    first_found,
    folded,
    path_steps,
    spellings,
)

IMAGE_FOLDERS: tuple[str, ...] = ("images", "jpegimages", "image", "imgs", "img", "img_dir")
IMAGE_FOLDERS += ("photos", "pictures", "frames", "data")
ANNOTATION_FOLDERS = ("labels", "annotations", "masks", "mask", "segmentationclass")
_LEVELS_UP = 3
_ANNOTATION_SUFFIX = re.compile(r"(.+?)([-_ ]?)(?:masks?|labels?|annot(?:ations?)?|gt)", re.IGNORECASE)

Key = TypeVar("Key")
Content = TypeVar("Content")


def parent_of(folder: Path) -> Path:
    """The folder above, also for `.` and `..`."""
    return Path(os.path.normpath(folder / ".."))


def folders_up(folder: Path) -> list[Path]:
    """A folder and the few above it in which the rest of its data set may lie."""
    return [folder, *(Path(os.path.normpath(folder / ("../" * up))) for up in range(1, _LEVELS_UP))]


def image_folder_above(folder: Path) -> tuple[Path, tuple[str, ...]] | None:
    """For a folder such as set/images/val, the set's folder of images and the steps from there."""
    steps = absolute(folder).parts
    for level, above in enumerate(folders_up(folder)[:-1], 1):
        if len(steps) > level and steps[-level].casefold() in IMAGE_FOLDERS:
            return parent_of(above) / steps[-level], steps[len(steps) - level + 1 :]
    return None


def images_below(folder: Path) -> list[Path]:
    """The images in a folder and its sub-folders."""
    return sorted(folder / each.path for each in find_images(folder) if isinstance(each, Found))


class Locator:
    """Looks beside the annotations, in the usual places nearby, among `also`, and anywhere below `root`."""

    def __init__(self, root: Path, also: Sequence[Path] = (), masks: frozenset[Path] = frozenset()) -> None:
        self._root, self._also, self._masks = root, also, masks
        self._entries = cache(_entries)
        self._resolver = cache(lambda folder: Resolver.of(set(self.images_in(folder)) - masks))
        self._read: dict[tuple[Any, ...], Any] = {}
        self.child = cache(self._child)

    def once(self, read: Callable[..., Content], *arguments: object) -> Content:
        """`read(*arguments)`, kept for when it is needed again."""
        if (read, arguments) not in self._read:
            self._read[read, arguments] = read(*arguments)
        return cast(Content, self._read[read, arguments])

    def inside(self, folder: Path) -> list[Path]:
        """The files and folders in this folder itself, but for hidden ones."""
        return [path for paths in self._entries(folder).values() for path in paths]

    def folders_in(self, folder: Path) -> list[Path]:
        """The folders in this folder itself."""
        return [path for path in self.inside(folder) if not has_image_suffix(path.name) and path.is_dir()]

    def images_in(self, folder: Path) -> list[Path]:
        """The images in this folder itself."""
        return [path for path in self.inside(folder) if has_image_suffix(path.name)]

    def image_folders_beside(self, folder: Path) -> list[Path]:
        """Such as images/ beside masks/, or train_images/ or train/ beside train_masks/."""
        names = list(IMAGE_FOLDERS)
        if named := _ANNOTATION_SUFFIX.fullmatch(absolute(folder).name):
            names = [*(named[1] + named[2] + name for name in IMAGE_FOLDERS), named[1], *names]
        return [found for name in names if (found := self.child(parent_of(folder), name)) and found.is_dir()]

    def is_near(self, source: Path) -> Callable[[str], bool]:
        """A test of whether a name is that of an image in one of the usual places for this file."""
        folders = list(self._folders(source.parent, source.stem))
        return lambda name: any(self._below(folder, name) for folder in folders)

    def search(self, folder: Path, stem: str, names: dict[Key, list[str]]) -> dict[Key, list[Path]]:
        """The images that each key could mean. A key has several names, the likeliest first.

        They come from the file called `stem` in `folder`, or with an empty stem from all the files there.
        """
        rule = best_rule(self._rules(folder, stem, names.values()), list(names.values()))
        return {key: first_found(rule, each) if rule else [] for key, each in names.items()}

    def without(self, masks: Iterable[Path]) -> "Locator":
        """A locator that does not take these for images."""
        return Locator(self._root, self._also, frozenset(masks))

    def _child(self, folder: Path, *names: str) -> Path | None:
        """What lies at this path below `folder`, in any letter case."""
        for name in names:
            found = [folder / name] if name == ".." else self._entries(folder).get(folded(name))
            if not found:
                return None
            folder = next((path for path in found if path.name == name), found[0])
        return Path(os.path.normpath(folder))

    def _rules(self, folder: Path, stem: str, names: Iterable[list[str]]) -> Iterator[Rule[Path]]:
        for place in dict.fromkeys(self._folders(folder, stem)):
            yield partial(self._below, place)
        likeliest = [each[0] for each in names]
        yield self._given.by_ending(likeliest)
        yield self._under_root.by_ending(likeliest)

    def _folders(self, folder: Path, stem: str) -> Iterator[Path]:
        # The images of test.csv are in test/, and those of annotations/instances_val.json in val/.
        named = [[name] for name in (stem, stem.rpartition("_")[2], stem.partition("_")[0]) if name]
        steps = absolute(folder).parts
        places: list[Path | None] = [folder]
        if _ANNOTATION_SUFFIX.fullmatch(steps[-1]):
            places += self.image_folders_beside(folder)
        # Those of labels/val/day/ are in images/val/day/.
        above = parent_of(folder)
        for level in range(2, len(steps)):
            above = parent_of(above)
            if steps[-level].casefold() in ANNOTATION_FOLDERS:
                places += [self.child(above, name, *steps[1 - level :]) for name in IMAGE_FOLDERS]
                break
        for level, above in enumerate(folders_up(folder)):
            mirrored = [list(steps[len(steps) - level + 1 :])] if level > 1 else [*named, []]
            places += [self.child(above, name, *tail) for tail in mirrored for name in IMAGE_FOLDERS]
            if level < 2:
                places += [*(self.child(above, *name) for name in named), above]
        yield from filter(None, places)

    def _below(self, folder: Path, name: str) -> list[Path]:
        for path in spellings(name):
            *steps, last = path_steps(path)
            for start in range(len(steps) + 1):
                place = self.child(folder, *steps[start:])
                if place and (found := self._resolver(place).named(last)):
                    return found
        return []

    @cached_property
    def _given(self) -> Resolver[Path]:
        return Resolver.of(set(self._also) - self._masks)

    @cached_property
    def _under_root(self) -> Resolver[Path]:
        return Resolver.of(set(images_below(self._root)) - self._masks)


def _entries(folder: Path) -> dict[str, list[Path]]:
    entries: dict[str, list[Path]] = {}
    with suppress(OSError):
        for path in sorted(folder.iterdir()):
            if not path.name.startswith("."):
                entries.setdefault(folded(path.name), []).append(path)
    return entries
