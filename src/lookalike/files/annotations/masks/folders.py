"""Finding the folder of masks in a set, and telling it from one that only outlines the field of view."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from lookalike.base.errors import InputError
from lookalike.base.progress import notice
from lookalike.base.types import Bools
from lookalike.files.annotations.locating import Locator, folders_up, images_below, parent_of
from lookalike.files.annotations.masks.files import stored_mask
from lookalike.files.annotations.reading import some_of
from lookalike.files.folders import has_image_suffix
from lookalike.files.resolver import absolute

_MASK_FOLDER = re.compile(
    r"((train(ing)?|val(id|idation)?|test(ing)?)[-_ ]?)?"
    r"(masks?|labels?|annot(ations?)?|ann_dir|gt|ground[-_ ]?truths?|segmentation(s|class)?"
    r"|(1st[-_ ])?manual[-_ ]?1?)",
    re.IGNORECASE,
)
_SAMPLED = 5
_SIDE = 64  # Masks are compared at this size.


def masks_among(files: list[Path], root: Path, locator: Locator) -> list[Path]:
    """The images among these files, all below `root`, that lie in a folder of masks beside one of images."""

    @cache
    def mask_folder(folder: Path) -> Path | None:
        if _MASK_FOLDER.fullmatch(absolute(folder).name) and locator.image_folders_beside(folder):
            return folder
        return None if folder == folders_up(root)[1] else mask_folder(parent_of(folder))

    masks: dict[Path, list[Path]] = {}
    for file in files:
        if has_image_suffix(file.name) and (folder := mask_folder(file.parent)):
            masks.setdefault(folder, []).append(file)
    rivals: dict[Path, dict[Path, list[Path]]] = {}  # By the folder of images that they belong to.
    for folder, found in masks.items():
        rivals.setdefault(locator.image_folders_beside(folder)[0], {})[folder] = found
    chosen = []
    for images, folders in rivals.items():
        is_given = not absolute(images).is_relative_to(absolute(root))  # The user named the masks themselves.
        for folder in folders if is_given else [_labels_among(folders, images, locator)]:
            chosen += masks[folder]
    return sorted(chosen)


def _labels_among(folders: dict[Path, list[Path]], images: Path, locator: Locator) -> Path:
    """The one folder that holds the labels. In many sets, mask/ shows only where the camera sees."""
    views = [folder for folder, masks in folders.items() if _is_field_of_view(masks)]
    labels = [folder for folder in folders if folder not in views]
    if len(labels) == 1:
        if views:
            notice(f"Reading the labels in {labels[0]}, as {some_of(views)} only outlines the field of view")
        return labels[0]
    candidates = list(folders)
    if not labels:  # The labels may then lie in a folder of any name.
        others = (each for each in locator.inside(parent_of(images)) if each not in (images, *folders))
        candidates += [each for each in others if each.is_dir() and _figures(images_below(each))]
    if len(candidates) > 1:
        raise InputError(
            f"the labels could be in any of {some_of(candidates)}: give the right folder as DATA"
        )
    return candidates[0]


def _is_field_of_view(masks: list[Path]) -> bool:
    """Whether the masks all show nearly the same large region."""
    if not (figures := _figures(masks)):
        return False
    shared, covered = np.all(figures, axis=0), np.any(figures, axis=0)
    return bool(shared.mean() > 0.3 and shared.sum() > 0.8 * covered.sum())


def _figures(masks: list[Path]) -> list[Bools]:
    """Small copies of a few of the masks, or none unless all of those are binary."""
    figures = []
    for path in masks[:: len(masks) // _SAMPLED + 1]:
        with suppress(ValueError):
            values = stored_mask(path)[0]
            if len(np.unique(values)) > 2:
                return []
            small = Image.fromarray(values > 0).resize((_SIDE, _SIDE), Image.Resampling.NEAREST)
            figures.append(np.asarray(small))
    return figures
