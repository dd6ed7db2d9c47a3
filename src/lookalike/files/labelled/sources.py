"""Working out whether a folder or a file holds masks or outlines."""

import os
from collections.abc import Sequence
from pathlib import Path

from lookalike.base.errors import InputError
from lookalike.base.progress import notice
from lookalike.base.types import FilePath
from lookalike.files.annotations import part_named, read_annotations
from lookalike.files.annotations.locating import IMAGE_FOLDERS, Locator
from lookalike.files.annotations.parts import Part
from lookalike.files.annotations.reading import left_out
from lookalike.files.folders import Found, find_images
from lookalike.files.labelled.legend import LabelledSet, Legend
from lookalike.files.labelled.masks import read_masks
from lookalike.files.labelled.polygons import from_outlines

_MASK_FOLDERS = ("masks", "mask", "labels", "annotations")


def read_labelled(
    data: FilePath,
    part: Part | None = None,
    *,
    ignore: Sequence[int | str] | None = None,
    like: Legend | None = None,
    images: Sequence[Path] = (),
) -> LabelledSet:
    """The images in `images/` beside `masks/`, or those of COCO or LabelMe outlines.

    `ignore` lists the values or "#rrggbb" colours that mean unlabelled, in place of 255. With `like`, the
    values mean what they did in a model's training set. Given `images`, `data` may be their masks' folder.
    """
    data = Path(os.path.normpath(Path(data).expanduser()))
    locator = Locator(data if data.is_dir() else data.parent, images)
    masks = _masks_of(data, part, locator) if data.is_dir() else []
    if not masks and data.is_dir() and (images or data.name.casefold() in _MASK_FOLDERS):
        masks = [] if any(data.rglob("*.[jJ][sS][oO][nN]")) else _images_below(data)
    if not masks:
        return from_outlines(read_annotations(data, part, images=images), ignore, like)
    found = read_masks(masks, locator, ignore, like)
    if not found.images:
        raise InputError(f"{data} has a mask for no image that can be read")
    if like is None:
        read = {image.path for image in found.images}
        near = {path for folder in {path.parent for path in read} for path in locator.images_in(folder)}
        left_out("having no mask", sorted(near - read - set(masks)))
    return found


def _masks_of(data: Path, part: Part | None, locator: Locator) -> list[Path]:
    """Those in masks/, train/masks/ or masks/train/."""
    if any(locator.child(data, name) for name in IMAGE_FOLDERS):
        folders = filter(None, (locator.child(data, name) for name in _MASK_FOLDERS))
        found = (_images_below(_part_of(folder, part)) for folder in folders if folder.is_dir())
        return next(filter(None, found), [])
    inner = _part_of(data, part)
    return _masks_of(inner, part, locator) if inner != data else []


def _part_of(folder: Path, part: Part | None) -> Path:
    parts = {
        name: each for each in sorted(folder.iterdir()) if each.is_dir() and (name := part_named([each.name]))
    }
    if len(parts) < 2:
        return folder
    if part not in parts:
        raise InputError(f"{folder} holds the parts {' and '.join(parts)}: give the folder of one")
    notice(f"{folder} holds the parts {' and '.join(parts)}; reading {part}")
    return parts[part]


def _images_below(folder: Path) -> list[Path]:
    return sorted(folder / each.path for each in find_images(folder) if isinstance(each, Found))
