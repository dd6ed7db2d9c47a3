"""The words by which files, folders and cells name a part of a set."""

import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path

from lookalike.files.annotations.instances import Part
from lookalike.files.annotations.locating import ANNOTATION_FOLDERS, IMAGE_FOLDERS
from lookalike.files.resolver import absolute

PARTS: tuple[Part, ...] = ("train", "val", "test")
PART_WORDS: dict[str, Part] = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "valset", "eval", "evaluation"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "holdout", "heldout"), "test"),
}
INNER_FOLDERS = {*IMAGE_FOLDERS, *ANNOTATION_FOLDERS}
SPLIT_HEADINGS = ("split", "subset", "set", "partition", "phase", "usage", "datasplit", "splitname")
"""What a table calls its column of parts, in lower case and without punctuation."""

_TRAIN_AND_VAL = re.compile(r"train(?:ing)?[-_+ ]?val(?:idation|id)?", re.IGNORECASE)
_WORD_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])")


def parts_named(name: str) -> list[Part]:
    """The parts that a name mentions, as `val2017`, `obj_train_data` and `TestImages` do."""
    return [PART_WORDS[word] for word in _words(name) if word in PART_WORDS]


def part_named(names: Iterable[str]) -> Part | None:
    """The last part that these names mention, as `val2017` and `obj_train_data` do."""
    return next(reversed(parts_named(" ".join(names))), None)


def is_part_name(name: str) -> bool:
    """Whether a name says nothing but a part, as `train` and `val2017` do."""
    return "".join(_words(name)) in PART_WORDS


def part_in_row(cells: Mapping[str, str]) -> Part | None:
    """The part that a table's row states. Its headings are spelled as in `SPLIT_HEADINGS`."""
    stated = [cells[heading] for heading in SPLIT_HEADINGS if heading in cells]
    return "val" if "dev" in stated else part_named(stated)


def joins_train_and_val(name: str) -> bool:
    """Whether a file of this name repeats the training and validation parts, as `trainval.txt` does."""
    return bool(_TRAIN_AND_VAL.search(name))


def folder_parts(folders: Iterable[Path]) -> dict[Path, Part | None]:
    """The part that each folder's path names, in the steps in which these folders differ."""
    steps = {folder: absolute(folder).parts for folder in set(folders)}
    levels = takewhile(lambda names: len(set(names)) == 1, zip(*steps.values(), strict=False))
    shared = [names[0] for names in levels]
    # If they all lie in one part, it is named by the last step that is not a folder such as images/.
    last = next((step for step in reversed(shared) if step.casefold() not in INNER_FOLDERS), "")
    common = part_named([last]) if is_part_name(last) else None
    parts = {}
    for folder, names in steps.items():
        own = names[len(shared) :]
        named = (part_named([name]) for name in [*filter(is_part_name, own), *own])
        parts[folder] = next(filter(None, named), None)
    if "train" in parts.values():  # Anywhere else, dev/ is more likely a programmer's folder.
        parts |= {folder: "val" for folder in parts if "dev" in steps[folder][len(shared) :][:1]}
    return parts if any(parts.values()) else dict.fromkeys(parts, common)


def _words(name: str) -> list[str]:
    spaced = _WORD_JOINT.sub(" ", _TRAIN_AND_VAL.sub(" trainval ", name))
    return re.findall(
        r"[^\W\d_]+", spaced.casefold().replace("hold out", "holdout").replace("held out", "heldout")
    )
