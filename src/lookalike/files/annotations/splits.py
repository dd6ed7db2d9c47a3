"""The one rule that says which images are for training, and which are held out.

An image's parts come from the first of these that speaks of it:

1. What the set declares: its data.yaml or obj.data, or else lists such as train.txt.
2. What its annotation file states, in its name or in a field.
3. The names of the folders that hold it.

Where the set declares its training images, no other image is one. An image in both a training and a held-out
part is held out.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path

from lookalike.base.errors import InputError
from lookalike.files.annotations.instances import Part
from lookalike.files.annotations.locating import (
    ANNOTATION_FOLDERS,
    IMAGE_FOLDERS,
    Locator,
    folders_up,
    images_below,
)
from lookalike.files.annotations.reading import read_lines
from lookalike.files.annotations.settings import Settings, settings_in
from lookalike.files.folders import has_image_suffix
from lookalike.files.resolver import Resolver, Rule, absolute, best_rule, first_found, path_steps

PARTS: tuple[Part, ...] = ("train", "val", "test")

_WORDS: dict[str, Part] = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "valset", "eval"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "holdout", "heldout"), "test"),
}
_TRAIN_AND_VAL = re.compile(r"train(?:ing)?[-_+ ]?val(?:id|idation)?", re.IGNORECASE)
_LIST_SUFFIXES = (".txt", ".lst", ".list", ".csv")
_LIST_FOLDERS = ("splits", "split", "lists", "list", "imagesets")
_INNER_FOLDERS = {*IMAGE_FOLDERS, *ANNOTATION_FOLDERS}
_YOLO_LINE = re.compile(r"\d+(\s+-?[\d.]+(e-?\d+)?){4,}")


def part_named(names: Iterable[str]) -> Part | None:
    """The last part that these names mention, as `val2017` and `obj_train_data` do."""
    return next((_WORDS[word] for word in reversed(_words(" ".join(names))) if word in _WORDS), None)


def is_part_name(name: str) -> bool:
    """Whether a name says nothing but a part, as `train` and `val2017` do."""
    return len(words := _words(name)) == 1 and words[0] in _WORDS


def joins_train_and_val(name: str) -> bool:
    """Whether a file of this name repeats the training and validation parts, as `trainval.txt` does."""
    return bool(_TRAIN_AND_VAL.search(name))


def folder_parts(folders: Iterable[Path]) -> dict[Path, Part | None]:
    """The part that each folder's path names, in the steps in which these folders differ."""
    steps = {folder: absolute(folder).parts for folder in set(folders)}
    levels = takewhile(lambda names: len(set(names)) == 1, zip(*steps.values(), strict=False))
    shared = [names[0] for names in levels]
    # If they all lie in one part, it is named by the last step that is not a folder such as images/.
    last = next((step for step in reversed(shared) if step.casefold() not in _INNER_FOLDERS), "")
    common = part_named([last]) if is_part_name(last) else None
    parts = {}
    for folder, names in steps.items():
        own = names[len(shared) :]
        named = (part_named([name]) for name in [*filter(is_part_name, own), *own])
        parts[folder] = next(filter(None, named), None)
    return parts if any(parts.values()) else dict.fromkeys(parts, common)


@dataclass
class Declaration:
    """What the settings and the lists in one folder say. Paths are absolute."""

    home: Path | None = None
    places: dict[Path, set[Part]] = field(default_factory=dict)
    """The parts of single images, and of whole folders."""
    parts: set[Part] = field(default_factory=set)
    listed: dict[Path, Path] = field(default_factory=dict)
    """The list that names each image."""
    fault: str = ""
    """Why the training images that the settings give cannot be told from the others."""

    def add(self, places: Iterable[Path], part: Part) -> None:
        for place in places:
            self.places.setdefault(absolute(place), set()).add(part)
            self.parts.add(part)

    def parts_of(self, image: Path) -> set[Part]:
        return {part for place in (image, *image.parents) for part in self.places.get(place, ())}


class Declarations:
    """The settings and lists that govern the images below `root`. Masks prefer VOC's lists for masks.

    With `by_names_alone` none is read, so that only the names of files and folders give parts.
    """

    def __init__(
        self,
        root: Path,
        locator: Locator,
        settings: Settings | None = None,
        *,
        of_masks: bool = False,
        by_names_alone: bool = False,
    ) -> None:
        self._locator, self._given = locator, settings
        self._tasks = ("Segmentation", "Main") if of_masks else ("Main", "Segmentation")
        # Lists above the folder given are its own only if it is a piece of a set, such as images/val/.
        ups = folders_up(absolute(root))
        inner = [up.name.casefold() in _INNER_FOLDERS or is_part_name(up.name) for up in ups[:-1]]
        self._top = ups[max((level for level, is_inner in enumerate(inner, 1) if is_inner), default=0)]
        self._in = cache((lambda home: Declaration()) if by_names_alone else self._read)
        self._for_folder = cache(self._nearest)

    def governing(self, image: Path) -> Declaration:
        """The nearest declaration above an image. It is empty if there is none."""
        return self._for_folder(image.parent)

    def _nearest(self, folder: Path) -> Declaration:
        if self._given:
            return self._in(absolute(self._given.source.parent))
        folder = absolute(folder)
        homes = [home for home in (folder, *folder.parents) if home.is_relative_to(self._top)]
        found = (self._in(home) for home in [*homes, self._top])
        return next((each for each in found if each.parts or each.fault), Declaration())

    def _read(self, home: Path) -> Declaration:
        declared = Declaration(home)
        if settings := self._given or settings_in(home, self._locator):
            self._add_settings(declared, settings)
        by_settings, home = set(declared.parts), absolute(settings.root()) if settings else home
        for folder in self._list_folders(home):
            before = set(declared.parts)
            lists = [file for file in self._locator.inside(folder) if _names_one_part(file)]
            both = [file for file in lists if joins_train_and_val(file.stem)]
            for part in set(PARTS) - by_settings:
                named = [file for file in lists if part_named([file.stem]) == part and file not in both]
                for file in [file for file in named if is_part_name(file.stem)] or named:
                    declared.add(self._listed_if_a_list(declared, file, home), part)
            # Beside train.txt, the rest of trainval.txt is for validation.
            rest: Part = "val" if "train" in declared.parts else "train"
            for file in [file for file in both if is_part_name(file.stem)] or both:
                images = self._listed_if_a_list(declared, file, home)
                declared.add([image for image in images if not declared.parts_of(image)], rest)
            if declared.parts != before:
                break
        return declared

    def _list_folders(self, home: Path) -> list[Path]:
        folders = [self._locator.child(home, "ImageSets", task) for task in self._tasks]
        folders += [home, *(self._locator.child(home, name) for name in _LIST_FOLDERS)]
        return list(filter(None, folders))

    def _add_settings(self, declared: Declaration, settings: Settings) -> None:
        paths = [(path, part) for word, part in _WORDS.items() for path in settings.paths(word)]
        guesses = {path: self._moved(settings, path) for path, _ in paths}
        home, own = absolute(settings.root()), absolute(settings.source.parent)
        for path, part in paths:
            written, guess = settings.as_written(path), guesses[path]
            # Two paths that lead to one place only after losing their start cannot be told apart.
            if any(other != path and guesses[other] == guess and each != part for other, each in paths):
                guess = None
            # A copied set may still point to its original.
            is_elsewhere = written and not self._given and not absolute(written).is_relative_to(own)
            places = [written, guess if is_elsewhere else None] if written else [guess]
            for place in filter(None, places):
                is_list = place.is_file() and not has_image_suffix(place.name)
                declared.add(self._listed(declared, place, home) if is_list else [place], part)
        training = [path for path, part in paths if part == "train"]
        if training and "train" not in declared.parts and {path for path, _ in paths} != set(training):
            declared.fault = f"{settings.source} gives {training[0]} as train, but those images are not there"

    def _moved(self, settings: Settings, path: str) -> Path | None:
        """What a path from another machine, or one like Roboflow's ../train/images, stands for here."""
        steps = [step for each in [*settings.paths("path"), path] for step in path_steps(each)]
        steps = [step for step in steps if step not in ("", "..")]
        for level, folder in enumerate(folders_up(settings.source.parent)):
            for start in range(len(steps) - (level > 0)):
                if start and is_part_name(steps[start - 1]):  # The end of test/images is not images/.
                    continue
                if found := self._locator.child(folder, *steps[start:]):
                    return found
        return None

    def _listed_if_a_list(self, declared: Declaration, file: Path, home: Path) -> list[Path]:
        """A file such as train_log.txt is a list only if most of its lines name images."""
        if is_part_name(file.stem):
            return self._listed(declared, file, home)
        with suppress(InputError):
            lines = list(filter(None, read_lines(file)))
            images = self._listed(Declaration(), file, home)
            if 2 * max(len(images), sum(map(has_image_suffix, lines))) >= len(lines):
                declared.listed |= dict.fromkeys(images, file)
                return images
        return []

    def _listed(self, declared: Declaration, file: Path, home: Path) -> list[Path]:
        """The images that a list names. It is read against all the set's images, whichever are wanted."""
        lines = list(filter(None, read_lines(file)))
        if not lines or _YOLO_LINE.fullmatch(lines[0]) or self._locator.once(_has_boxes, file, self._locator):
            return []
        names, part = [_names_in(line) for line in lines], part_named([file.stem])
        resolver = self._locator.once(_images_of, home)
        inner = [
            self._locator.child(home, name, *tail) for tail in ([file.stem], []) for name in IMAGE_FOLDERS
        ]
        bases = [file.parent, home, *filter(None, inner)]
        rules: list[Rule[Path]] = [resolver.relative_to(base) for base in bases]
        by_ending = resolver.by_ending([each[0] for each in names])
        rule = best_rule([*rules, by_ending], names) or by_ending
        images = []
        for each in names:
            found = first_found(rule, each) or (by_ending(each[0]) if len(path_steps(each[0])) > 1 else [])
            if len(found) > 1:  # train/1.jpg and val/1.jpg are both called 1.
                parts = folder_parts(image.parent for image in found)
                found = [image for image in found if parts[image.parent] == part] or found
            images += found
        declared.listed |= dict.fromkeys(images, file)
        return images


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", _TRAIN_AND_VAL.sub("trainval", name).casefold())


def _names_one_part(file: Path) -> bool:
    """Not train_test_split.txt, which does not list one part."""
    if file.suffix.lower() not in _LIST_SUFFIXES:
        return False
    return len({_WORDS[word] for word in _words(file.stem) if word in _WORDS}) == 1 and file.is_file()


def _has_boxes(file: Path, locator: Locator) -> bool:
    from lookalike.files.annotations.formats.box_tables import holds_boxes  # It needs `part_named`.

    return file.suffix.lower() == ".csv" and holds_boxes(file, locator)


def _images_of(home: Path) -> Resolver[Path]:
    return Resolver.of(images_below(home))


def _names_in(line: str) -> list[str]:
    """What a line may call its image. A class or a mask may follow, or it may name an annotation file."""
    fields = [each.strip("\"' ") for each in re.split(r"[,;\t]", line)]
    words = (line[: gap.start()] for gap in re.finditer(r"\s|$", line))  # A name may hold spaces.
    whole = [*filter(has_image_suffix, words), *filter(has_image_suffix, fields)]
    whole = sorted(whole, key=lambda name: bool(re.search(r"[,;\t]", name)))
    names = [*whole, line, fields[0], re.sub(r"\s+-?\d+$", "", line), line.split()[0]]
    return list(dict.fromkeys(re.sub(r"\.(txt|xml|json)$", "", name) for name in names))
