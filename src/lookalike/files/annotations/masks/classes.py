"""The file that names the values or colours of a set's masks."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lookalike.base.errors import InputError
from lookalike.files.annotations.locating import IMAGE_FOLDERS, Locator, folders_up
from lookalike.files.annotations.parts import part_named
from lookalike.files.annotations.reading import class_name, naming, read_lines
from lookalike.files.resolver import absolute

HEX_COLOUR = re.compile(r"#([0-9a-f]{6})\b", re.IGNORECASE)

_FILES = ("classes.txt", "labelmap.txt", "class_names.txt", "_classes.csv")
_LABEL_MAP_LINE = re.compile(r"(.+?):(?:\s*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*)?(?::[^:]*){2}")


@dataclass(frozen=True)
class ClassList:
    """A classes.txt, LabelMe's class_names.txt, CVAT's labelmap.txt or Roboflow's _classes.csv."""

    path: Path
    names: list[str]
    """The class of each value, from 0."""
    colours: dict[int, str]
    """The class of each colour 0xRRGGBB, if the file gives colours."""


def find_class_list(masks: Iterable[Path]) -> ClassList | None:
    """The list for these masks. If each part of a set has its own, they must agree."""
    folders = sorted({mask.parent for mask in masks})
    locator = Locator(folders[0])
    lists = [found for folder in folders if (found := _nearest(folder, locator))]
    for other in lists[1:]:
        if (other.names, other.colours) != (lists[0].names, lists[0].colours):
            raise InputError(f"{lists[0].path} and {other.path} name other classes: make them agree")
    return lists[0] if lists else None


def _nearest(folder: Path, locator: Locator) -> ClassList | None:
    """A list that merely lies above the set may belong to another."""
    for place in folders_up(folder):
        if found := next(filter(None, (locator.child(place, name) for name in _FILES)), None):
            with naming(found):
                return _read(found)
        is_root = place != folder and any(locator.child(place, name) for name in IMAGE_FOLDERS)
        if is_root and not part_named([absolute(place).name]):
            break
    return None


def is_background(name: str) -> bool:
    """Whether a class is `background`, or LabelMe's `_background_`."""
    return name.strip("_").casefold() == "background"


def _read(path: Path) -> ClassList | None:
    names: list[str] = []
    colours: dict[int, str] = {}
    is_label_map = path.name.lower() == "labelmap.txt"
    lines = list(filter(None, read_lines(path)))
    if path.suffix.lower() == ".csv":  # After a header, each line has a value and its class.
        rows = [line.partition(",") for line in lines[1:]]
        if [value.strip() for value, _, _ in rows] != list(map(str, range(len(rows)))):
            raise ValueError("its first column must count the masks' values from 0")
        lines = [name for _, _, name in rows]
    for line in lines:
        colour = None
        if is_label_map and line.startswith("#"):
            continue
        if is_label_map and (found := _LABEL_MAP_LINE.fullmatch(line)):  # name:r,g,b:parts:actions
            line, colour = found[1], found[2] and int.from_bytes(bytes(map(int, found.groups()[1:])))
        elif is_label_map and "::" in line:
            raise ValueError(f"the line {line!r} must be written as in name:255,0,0::")
        elif found := HEX_COLOUR.search(line):
            line, colour = line.replace(found[0], "").strip(" ,;:") or found[0], int(found[1], 16)
        names.append(class_name(line))
        if isinstance(colour, int) and colours.setdefault(colour, names[-1]) != names[-1]:
            raise ValueError(f"{colours[colour]!r} and {names[-1]!r} have one colour; give each its own")
    if is_label_map and colours:  # CVAT numbers the background 0, wherever its line is, and paints it black.
        names.sort(key=lambda name: not is_background(name))
        if not is_background(names[0]) and 0 not in colours:
            names, colours = ["background", *names], {0: "background"} | colours
    return ClassList(path, names, colours) if names else None
